"""What git says in a sandbox is the ticket's word, and the links that it leaves may lead anywhere."""

import hashlib
import struct

import pytest

from tests.support.job_bench import TICKET, JobBench
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.settings import SandboxSettings
from wavedeck.supervisor.system.git import setup_files
from wavedeck.supervisor.system.git.command import Git
from wavedeck.supervisor.system.git.lent_config import LentConfig

from .box import need_sandbox


@pytest.fixture
def bench(repo, monkeypatch):
    need_sandbox()
    (bench := JobBench(repo, monkeypatch)).configure(confined=True)
    return bench


def worktree_of(bench):
    return bench.cx.under(bench.settings).worktree(TICKET.folder)


def index_of(name):
    """git itself would refuse to add some names."""
    entry = struct.pack(">10I20sH", *[0] * 6, 0o100644, 0, 0, 0, b"\1" * 20, len(name)) + name.encode()
    body = struct.pack(">4sII", b"DIRC", 2, 1) + entry + b"\0" * (8 - len(entry) % 8)
    return body + hashlib.sha1(body).digest()


async def test_a_replaced_commit_hides_no_change_from_the_guard(bench):
    await bench.sh(
        "mkdir -p .wavedeck; echo '# mine' >> .wavedeck/config.toml; git add -A; git commit -qm Work;"
        "git replace main $(git commit-tree -m Decoy HEAD^{tree})"
    )
    assert (await bench.hand_in()).guarded == (".wavedeck/config.toml",)


async def test_a_link_in_place_of_a_folder_that_settings_name_waits_for_a_person(bench, repo):
    repo.git("config", "core.hooksPath", "tools/hooks")
    bench.configure(copy=("conf/*.env",), sandbox=SandboxSettings(read=("data",)))
    await bench.sh(f"for name in tools conf data other; do ln -s {repo.home} $name; done")
    assert (await bench.hand_in()).guarded == ("conf", "data", "tools")


async def test_only_a_commits_id_comes_out(bench, repo):
    await bench.sh(
        "mkdir -p .venv/bin; touch .venv/pyvenv.cfg;"
        """printf '#!/bin/sh\\nexec %s pack-objects --stdout </dev/null' "$(command -v git) -C $PWD" """
        "> .venv/bin/git; chmod +x .venv/bin/git"
    )
    with pytest.raises(Refusal, match="no commit"):
        worktree_of(bench).export(f"--output={repo.root}/notes.txt")


async def test_a_name_with_dots_writes_nothing_outside(bench, repo):
    folder = await bench.prepare()
    await bench.sh("mkdir -p a/b/c/d/e a/hooks; ln -s a/b/c/d/e deep; echo planted > a/hooks/post-merge")
    worktree = worktree_of(bench)
    (worktree.git.own_folder() / "index").write_bytes(index_of("deep/../../../../hooks/post-merge"))
    setup_files.begin_setup(worktree)
    assert not (repo.root / ".git/hooks/post-merge").exists()

    (folder / "made").mkdir()
    victim = repo.write("../victim", "mine")
    record = worktree.record()
    record.made, record.set_up_at = ["made/"], float("inf")
    worktree.keep(record)
    setup_files.vacate(worktree, [f"made{'/..' * 30}{victim}"])
    assert victim.exists()


async def test_a_command_that_starts_again_is_handed_nothing_from_behind_a_link(bench, repo):
    repo.write("../keys/id", "mauve")
    await bench.sh(f"mkdir k; touch k/id; git add k; git commit -qm K; rm -r k; ln -s {repo.home}/keys k")
    for _ in range(2):
        assert "mauve" not in await bench.sh("cat k/id; rm -r k; mkdir k; touch k/id", visit="same")


@pytest.mark.parametrize("confined", [True, False])
async def test_a_folder_that_became_a_link_is_no_trouble(bench, repo, confined):
    repo.write("docs/a", "a")
    repo.commit()
    bench.configure(confined=confined)
    await bench.sh("echo edited > docs/a")
    for _ in range(2):
        moves = "cat docs/a && mv -T docs site && ln -s site docs"
        assert await bench.sh(moves, visit="same") == "edited"
    setup_files.begin_setup(worktree := worktree_of(bench))
    setup_files.end_setup(worktree, succeeded=True)
    assert await bench.sh("readlink docs; cat docs/a") == "site\nedited"


async def test_a_hook_that_protects_the_base_damages_nothing(bench, repo):
    await bench.sh("echo a > notes.txt; git stash -q")
    repo.write("new", "new")
    repo.commit("Newer")
    bench.hook("reference-transaction", "! grep -q refs/heads/main")
    assert await bench.sh("git log -1 --format=%s main; git stash list | wc -l") == "Newer\n1"


async def test_a_commit_amended_after_a_failed_sync_does_not_come_back(bench, repo):
    await bench.prepare()
    inside = (worktree := worktree_of(bench)).git
    repo.git("tag", "v1")
    inside("commit", "-q", "--allow-empty", "-m", "Wrong")
    (lock := inside.own_folder() / "refs/tags/v1.lock").parent.mkdir(exist_ok=True)
    lock.touch()
    with pytest.raises(Refusal):
        worktree.sync("t-1")
    lock.unlink()
    inside("commit", "-q", "--amend", "--allow-empty", "-m", "Right")
    worktree.sync("t-1")
    assert repo.git("log", "--format=%s", "main..t-1") == "Right"


async def test_a_commit_made_in_the_middle_of_a_sync_is_kept(bench, repo, monkeypatch):
    await bench.prepare()
    inside = (worktree := worktree_of(bench)).git
    bench.git("commit", "-q", "--allow-empty", "-m", "By hand")
    once, asked = ["By agent"], type(inside).current_branch

    def commit_meanwhile(git):
        if once:
            inside("commit", "-q", "--allow-empty", "-m", once.pop())
        return asked(git)

    monkeypatch.setattr(type(inside), "current_branch", commit_meanwhile)
    worktree.sync("t-1")
    assert {"By hand", "By agent"} <= set(repo.git("log", "--format=%s", "t-1").splitlines())


def test_the_token_of_a_hook_or_an_alias_is_not_lent_but_the_user_git_is(repo):
    repo.git("config", "hooks.apitoken", "mauve1234mauve")
    repo.git("config", "hooks.allownonascii", "true")
    repo.git("config", "submodule.lib.url", url := "ssh://git@github.com/shop/lib")
    repo.git("config", "submodule.own.url", "https://ann:p@ssword@git.example/own")
    repo.git("config", "alias.pr", "!GH_TOKEN=mauve1234mauve gh pr")
    repo.git("config", "alias.brief", "log --pretty=format:'%h %s' --author=ann")
    lent = dict(LentConfig.of(Git(repo.root)).local)
    assert lent["submodule.own.url"] == "https://git.example/own"
    assert "hooks.apitoken" not in lent and "hooks.allownonascii" in lent
    assert "alias.pr" not in lent and "alias.brief" in lent
    assert lent["submodule.lib.url"] == url


async def test_a_folder_made_to_look_like_the_operators_environment_waits_for_a_person(bench):
    files = dict.fromkeys(("conf/pyvenv.cfg", "tests/data/pyvenv.cfg"), "")
    assert (await bench.hand_in(files)).guarded == ("conf/pyvenv.cfg",)
