"""Setting up again, merging, resetting, copying and undoing lose nothing that someone wrote."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from tests.support.job_bench import TICKET, JobBench
from tests.support.waiting import eventually
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.system.git.command import Git
from wavedeck.supervisor.system.trees import files_under

SET_ASIDE = jobs.SetAside(TICKET, "t-1-rejected", "")
VISIT = ".git/worktrees/T-1/wavedeck-command"


@pytest.fixture
def bench(repo, monkeypatch):
    repo.write(".gitignore", ".env\n*.cfg\ndata\ndeps\nout/\ndist/\ntarget/\ncoverage/\nbuild/\n")
    repo.write("src/code", "code\n")
    repo.commit()
    return JobBench(repo, monkeypatch)


def kept(repo):
    top = repo.root / ".git/wavedeck-kept/T-1"
    return {str(path.relative_to(top)): path.read_text() for path in files_under(top)}


async def after_the_cut(repo):
    ended = (repo.root / VISIT / "ended").stat().st_mtime
    await eventually(lambda: repo.write("../clock", "x").stat().st_mtime > ended)


async def test_a_file_whose_copy_is_lost_stays_and_a_deleted_one_goes_again(bench, repo):
    await bench.sh("echo mine > draft; rm notes.txt")
    await bench.sh("echo back > notes.txt", visit="1")
    (repo.root / VISIT / "files/draft").unlink()
    assert await bench.sh("cat draft; test ! -e notes.txt", visit="1") == "mine"


@pytest.mark.parametrize("ignore", ["echo > .gitignore", "echo drafts/ >> .gitignore"])
async def test_an_undo_leaves_older_files_when_the_command_changed_what_is_ignored(bench, ignore):
    bench.configure(setup=("mkdir deps; echo lib > deps/a",))
    await bench.sh("mkdir data drafts; echo data > data/a; echo draft > drafts/a")
    await bench.sh(f"{ignore}; mv src moved", visit="1")
    found = await bench.sh("cat deps/a data/a drafts/a src/code; test ! -e moved/code", visit="1")
    assert found.split() == ["lib", "data", "draft", "code"]


async def test_an_undo_leaves_what_was_committed_after_the_cut(bench, repo):
    await bench.sh("echo more | tee -a notes.txt src/code; rm .gitignore", visit="1")
    await after_the_cut(repo)
    bench.git("commit", "-qm", "Mine", "notes.txt", ".gitignore")
    await bench.sh("true", visit="1")
    assert bench.git("log", "-1", "--format=%s") == "Mine" and not bench.git("status", "--porcelain")


async def test_commits_that_an_undo_drops_get_a_branch(bench, repo):
    head = await bench.sh("git commit -qm Meanwhile --allow-empty; git rev-parse HEAD", visit="1")
    assert await bench.sh("git rev-parse HEAD", visit="1") == repo.start
    assert repo.git("rev-parse", branch := f"t-1-kept-{head[:8]}") == head and branch in bench.notes


@pytest.mark.parametrize("later", [{}, {"copy": (), "setup": ()}])
async def test_a_later_setup_does_not_claim_what_was_written_before_it(bench, repo, later):
    repo.write(".env", "A=1\n")
    bench.configure(copy=(".env",), setup=("mkdir -p data; date > data/made",))
    await bench.sh("echo B=2 >> .env; echo mine > data/mine")
    bench.configure(**later)
    for _ in range(2):
        await bench.do(SET_ASIDE)
        await bench.prepare()
    assert await bench.clean() == jobs.Clear()
    assert kept(repo) == {".env": "A=1\nB=2\n", "data/mine": "mine\n"}


@pytest.mark.parametrize(
    ("manifest", "remade"),
    [
        ("Makefile", ""),
        ("pyproject.toml", "build dist"),
        ("package.json", "build dist coverage"),
        ("Cargo.toml", "target"),
    ],
)
async def test_a_folder_is_build_output_only_beside_its_own_tools_manifest(bench, repo, manifest, remade):
    repo.write(manifest, "")
    repo.commit()
    folders = {"out", "build", "dist", "coverage", "target"}
    await bench.sh(f"for d in {' '.join(folders)}; do mkdir $d; touch $d/f; done")
    await bench.clean()
    assert set(kept(repo)) == {f"{name}/f" for name in folders.difference(remade.split())}


@pytest.mark.parametrize("how", ["update", "set aside", "blocker"])
async def test_ignored_files_are_kept_when_a_commit_takes_their_names(bench, repo, how):
    for name in (".env", "copied.cfg"):
        repo.write(name, "A=1\n")
    bench.configure(copy=(".env", "copied.cfg"))
    await bench.sh("echo B=2 >> .env; mkdir deps; echo mine | tee own.cfg data deps/a other.cfg")
    if how == "blocker":
        await bench.do(SET_ASIDE)
    for name in (names := (".env", "copied.cfg", "own.cfg", "data/a", "deps")):
        repo.write(name, "base\n")
    repo.git("add", "-f", *names)
    repo.commit()
    blocker = jobs.Prepare(TICKET, None, beneath=(repo.start,))
    await bench.do({"update": jobs.Update(TICKET), "set aside": SET_ASIDE, "blocker": blocker}[how])
    mine = {".env": "A=1\nB=2\n", **dict.fromkeys(("own.cfg", "data", "deps/a"), "mine\n")}
    assert kept(repo) == {f"overwritten/{name}": text for name, text in mine.items()}
    assert "own.cfg" in bench.notes and await bench.sh("cat .env other.cfg") == "base\nmine"


async def test_a_merge_leaves_a_file_that_the_ticket_stopped_tracking(bench, repo):
    await bench.sh("git rm -q --cached notes.txt; echo notes.txt >> .gitignore")
    repo.write("newer", "")
    repo.commit()
    await bench.do(jobs.Update(TICKET))
    assert await bench.sh("cat notes.txt newer") == "kept" and not bench.notes


@pytest.mark.parametrize("mark", ["--skip-worktree", "--assume-unchanged"])
async def test_a_hidden_edit_is_kept_and_never_checked(bench, repo, mark):
    hide = f"git update-index {mark} notes.txt .gitignore; echo mine > notes.txt"
    await bench.gate(hide)
    assert await bench.gate("cat notes.txt") == "kept"
    bench.configure(setup=(f"git update-index {mark} src/code; echo setup > src/code",))
    await bench.sh(hide)
    await bench.do(SET_ASIDE)
    assert await bench.sh(f"cat notes.txt; {hide}") == "kept" and await bench.clean() == jobs.Clear()
    assert kept(repo) == {"notes.txt": "mine\n", "overwritten/notes.txt": "mine\n"}


async def test_a_sparse_checkout_is_no_edit_and_does_not_outlast_its_gate(bench):
    await bench.gate(narrow := "git sparse-checkout set other; test ! -e src")
    assert await bench.gate("cat src/code") == "code"
    await bench.sh(narrow)
    assert await bench.clean() == jobs.Clear() and not bench.notes


async def test_copied_links_to_outside_folders_lead_to_private_copies(bench, repo):
    files = [repo.write(f"../{name}", "mine\n") for name in ("shared/a", "shared/b", "far/c", "near/d")]
    (repo.root / "data").mkdir()
    links = {"deps": "../shared", "deps/b2": files[1], "deps/far": "../far", "deps/far/back": "../shared"}
    for name, target in {**links, "data/near": "../../near"}.items():
        (repo.root / name).symlink_to(target)
    bench.configure(copy=("deps", "data"))
    spoil = "test -L deps && rm deps/far/back/a deps/far/c data/near/d && echo gate > deps/b2 && cat deps/b"
    assert [await bench.gate(spoil) for _ in range(2)] == ["gate", "gate"]
    assert [path.read_text() for path in files] == ["mine\n"] * 4
    assert (await bench.hand_in()).files == () and await bench.clean() == jobs.Clear() and not bench.notes


async def test_a_link_to_a_data_set_is_not_followed(bench, repo):
    os.truncate(corpus := repo.write("../corpus/all", ""), 1 << 30)
    repo.write("data/small", "").with_name("corpus").symlink_to(corpus.parent)
    bench.configure(copy=("data",))
    assert Path(await bench.gate("readlink data/corpus")) == corpus.parent


@pytest.mark.parametrize("hooks", [False, True])
async def test_a_copy_that_is_cut_short_is_made_again(bench, repo, monkeypatch, hooks):
    for name in "ab":
        repo.write(f"local/{name}", "whole\n")
    if hooks:
        repo.git("config", "core.hooksPath", "local")
    else:
        bench.configure(copy=("local",))

    copied = []

    def fill_the_disk(source, target):
        target.write(b"wh" if copied else source.read())
        copied.append(source)
        if len(copied) > 1:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfileobj", fill_the_disk)
        assert isinstance(await bench.attempt(jobs.Prepare(TICKET, None)), jobs.Failed)
    assert await bench.sh("cat local/*") == "whole\nwhole" and (await bench.hand_in()).files == ()


async def test_providing_hooks_lists_only_their_folder(bench, repo, monkeypatch):
    repo.write(".husky/pre-commit", "")
    repo.commit()
    repo.git("config", "core.hooksPath", ".husky/_")
    listed, attempt = set(), Git.attempt

    def listening(self, *args, **options):
        outcome = attempt(self, *args, **options)
        listed.update(outcome.fields if args[0] == "ls-tree" else ())
        return outcome

    monkeypatch.setattr(Git, "attempt", listening)
    await bench.prepare()
    assert listed == {".husky/pre-commit"}
