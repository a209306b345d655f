"""Removing a folder, or starting a command again, destroys nothing that exists only there."""

import os
import shutil
import tempfile
import time

import pytest

from tests.jobs.test_worktree_places import add_submodule
from tests.support.job_bench import JobBench
from tests.support.waiting import eventually
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.service.jobs.checkouts import kept_from_worktrees
from wavedeck.supervisor.system.trees import files_under

KEPT = ".git/wavedeck-kept/T-1"
BUMP = "echo more >> notes.txt; echo line >> new; echo line >> log"


@pytest.fixture
def bench(repo, monkeypatch):
    repo.write(".gitignore", ".env*\nbuild/\ndeps/\nnode_modules/\n__pycache__/\nplay/\nlog\n")
    repo.commit()
    return JobBench(repo, monkeypatch)


async def test_ignored_work_is_kept_and_named_but_caches_and_setups_output_are_not(bench, repo):
    repo.write(".env", "A=1\n")
    repo.write(".env.test", "A=2\n")
    repo.write("../outside/precious", "mine\n")
    bench.configure(copy=(".env*",), setup=("mkdir deps; touch deps/a deps/b",))
    folder = await bench.prepare()
    await bench.sh(
        "for d in build node_modules/x src/__pycache__ src/build; do mkdir -p $d; touch $d/f; done;"
        'echo B=1 >> .env; echo patch > deps/b; ln -s "$HOME/outside" build/link; chmod -R a-w node_modules'
    )
    assert await bench.clean() == jobs.Clear() and not folder.exists() and repo.read("../outside/precious")
    kept = {str(path.relative_to(repo.root / KEPT)) for path in files_under(repo.root / KEPT)}
    assert kept == {".env", "build/f", "build/link", "deps/b", "src/build/f"}
    assert "deps/b" in bench.notes and "deps/b" in kept_from_worktrees(bench.cx)[0]


async def test_nested_repositories_and_worktrees_and_detached_commits_are_kept(bench, repo):
    await bench.sh(
        "git init -q node_modules/own; git -C node_modules/own commit -qm Own --allow-empty;"
        "git worktree add -q --detach play/side; echo draft > play/side/notes.txt;"
        "git switch -q --detach; git commit -qm Adrift --allow-empty; git switch -q t-1"
    )
    assert await bench.clean() == jobs.Clear()
    assert repo.git("log", "--format=%s", cwd=f"{KEPT}/node_modules/own") == "Own"
    assert repo.git("status", "--porcelain", cwd=f"{KEPT}/play/side") == "M notes.txt"
    repo.git("worktree", "prune")
    assert KEPT in repo.git("worktree", "list")
    assert "Adrift" in repo.git("log", "--branches", "--format=%s") and "t-1-kept-" in bench.notes


@pytest.mark.parametrize(
    ("how", "deleted"), [("git stash -qm Mine", False), ("git commit -qam Mine; git checkout -q HEAD^", True)]
)
async def test_what_was_committed_or_stashed_in_a_submodule_is_kept(bench, repo, how, deleted):
    add_submodule(repo)
    folder = await bench.prepare()
    await bench.sh(f"cd vendor; echo mine > notes.txt; {how}")
    if deleted:
        shutil.rmtree(folder)
    assert await bench.clean() == jobs.Clear()
    assert "Mine" in repo.git("log", "--all", "--reflog", cwd=f"{KEPT}/vendor.git")


async def test_an_untouched_submodule_is_not_kept(bench, repo):
    add_submodule(repo)
    await bench.prepare()
    assert await bench.clean() == jobs.Clear() and not bench.notes


@pytest.mark.parametrize("commit", ["", "; git add -A; git commit -qm Bump"])
async def test_a_command_starts_again_from_the_files_that_it_first_met(bench, repo, commit):
    folder = await bench.prepare()
    (folder / "notes.txt").write_text("before\n")
    await bench.sh(BUMP + commit, visit="1")
    ended = time.time()
    await eventually(
        lambda: (folder / "after").write_text("x") and (folder / "after").stat().st_ctime > ended
    )
    await bench.sh(BUMP + commit, visit="1")
    found = [(folder / name).read_text() for name in ("notes.txt", "new", "log", "after")]
    assert found == ["before\nmore\n", "line\n", "line\n", "x"] and "notes.txt" in bench.notes
    assert repo.git("rev-list", "--count", "main..t-1") == str(int(bool(commit)))
    await bench.sh(BUMP, visit="2")
    assert (folder / "new").read_text() == "line\nline\n"


async def test_after_a_crash_a_commands_changes_are_told_from_later_edits(bench, repo):
    folder = await bench.prepare()
    await bench.sh(f"rm .gitignore; {BUMP}", visit="1")
    os.unlink(repo.root / ".git/worktrees/T-1/wavedeck-command/ended")
    later = time.time() + 0.6
    await eventually(
        lambda: (folder / "after").write_text("x") and (folder / "after").stat().st_ctime > later
    )
    assert await bench.sh("git status --porcelain", visit="1") == "?? after"


async def test_work_is_kept_from_a_data_folder_on_another_file_system(bench, repo, monkeypatch):
    if not os.access("/dev/shm", os.W_OK):
        pytest.skip("there is no second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as data:
        monkeypatch.setenv("XDG_DATA_HOME", data)
        await bench.sh("git init -q play; git -C play commit -qm Own --allow-empty; chmod -R a-w play")
        assert await bench.clean() == jobs.Clear() and not os.listdir(data)
    assert repo.git("log", "--format=%s", cwd=f"{KEPT}/play") == "Own"
