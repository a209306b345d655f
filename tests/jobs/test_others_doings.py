"""What hooks, editors, the operator and a full disk do around wavedeck's own git."""

import os
import shutil
import subprocess
import time
from dataclasses import replace

import pytest

from tests.jobs.test_cut_landings import PowerCut
from tests.support.job_bench import TICKET, JobBench
from tests.support.waiting import eventually
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.engine.job_base import BaseJob
from wavedeck.supervisor.service.jobs import dispatch
from wavedeck.supervisor.service.jobs.land import advance_base, mend_base
from wavedeck.supervisor.service.jobs.tracker_writes import commit_files
from wavedeck.supervisor.system.git import move_journal, worktree_locks
from wavedeck.supervisor.system.git.command import Git

LONG_AGO = (1e9, 1e9)


@pytest.fixture
def bench(repo, monkeypatch):
    return JobBench(repo, monkeypatch)


async def test_a_hook_may_reword_tickets_but_add_nothing_to_their_commit(bench, repo):
    bench.hook("pre-commit", "echo tidy >> tickets/T-1.md; git add -A")
    repo.ticket("T-1")
    repo.write("notes.txt", "unfinished\n")
    repo.write("draft.py", "")
    commit_files(bench.cx, BaseJob(settings=bench.settings), ["tickets"], "Add tickets")
    assert repo.git("show", "--name-only", "--format=") == "tickets/T-1.md"
    assert repo.git("status", "--porcelain").split() == ["M", "notes.txt", "??", "draft.py"]


@pytest.mark.parametrize("hook", ["pre-commit", "commit-msg"])
async def test_the_agent_hears_a_hook_whatever_its_words(bench, hook):
    bench.hook(hook, "echo 'expected No space left on device; unable to write'; false")
    assert "expected No space" in (await bench.hand_in({"a": "a\n"})).reason


async def test_a_full_disk_under_the_work_folders_is_no_fault_of_the_commit(bench, repo, monkeypatch):
    monkeypatch.setattr(dispatch, "is_full", lambda folder: folder.is_relative_to(bench.data))
    gate = jobs.Gate(repo.start, ("false",), ".worktrees/.gates/0", 0, False, "check")
    assert (await bench.attempt(gate)).shortage


async def test_only_a_worktrees_idle_git_locks_are_cleared(bench, repo):
    git = Git(await bench.prepare())
    names = ("HEAD.lock", "modules/lib/index.lock", "wavedeck-command/files/uv.lock", "index.lock")
    locks = [repo.write(f".git/worktrees/T-1/{name}", "") for name in names]
    for lock in locks:
        os.utime(lock, LONG_AGO)
    with locks[-1].open():  # As an editor's library holds it.
        worktree_locks.clear_own_locks(git, git.own_folder())
    assert [lock.exists() for lock in locks] == [False, False, True, True]


async def test_a_lock_of_a_git_that_works_from_afar_stays(bench, repo):
    lock, env = repo.root / ".git/refs/heads/t-1.lock", {**repo.env, "GIT_DIR": "shop/.git"}
    command = ["git", "update-ref", "--stdin"]
    with subprocess.Popen(command, cwd=repo.home, env=env, stdin=subprocess.PIPE, text=True) as git:
        print(f"start\ncreate refs/heads/t-1 {repo.start}\nprepare", file=git.stdin, flush=True)
        await eventually(lock.exists)
        worktree_locks.clear_branch_lock(Git(repo.root), "t-1")
        assert lock.exists()


async def test_a_lock_made_long_after_a_crash_is_not_ours(bench, repo):
    with pytest.raises(PowerCut), worktree_locks.changing_shared_files(Git(repo.root)):
        raise PowerCut
    turn_back(repo)
    lock = repo.write(".git/config.lock", "")
    await bench.prepare()
    assert lock.exists()


async def test_a_fetch_gets_past_a_stale_lock(bench, repo):
    repo.git("clone", "-q", ".", "../theirs")
    repo.git("remote", "add", "-f", "origin", "../theirs")
    repo.git("branch", "-qu", "origin/main")
    repo.git("commit", "-qm", "Theirs", "--allow-empty", cwd="../theirs")
    os.utime(repo.write(".git/refs/remotes/origin/main.lock", ""), LONG_AGO)
    assert isinstance(await bench.do(jobs.Pull(repo.git("rev-parse", "HEAD", cwd="../theirs"))), jobs.Pulled)


def turn_back(repo):
    for record in repo.root.glob(".git/wavedeck-*.json"):
        os.utime(record, (time.time() - 3600,) * 2)


async def cut_landing(bench, script):
    def durably(git, *args):
        subprocess.run(["sh", "-ec", script], cwd=git.folder, check=True)
        raise PowerCut

    job = await bench.candidate({"notes.txt": "new\n"})
    with pytest.MonkeyPatch.context() as patch, pytest.raises(PowerCut):
        patch.setattr(Git, "durably", durably)
        advance_base(bench.cx, replace(job, settings=bench.settings), job.onto, job.commit)
    return job


async def test_a_rename_long_after_a_cut_landing_stays(bench, repo):
    await cut_landing(bench, ":")
    turn_back(repo)
    (repo.root / "notes.txt").rename(repo.root / "renamed.txt")
    mend_base(bench.cx)
    assert not (repo.root / "notes.txt").exists()


async def test_a_mend_that_is_cut_too_is_finished_and_told_of(bench, repo, monkeypatch):
    await cut_landing(bench, "echo new > notes.txt")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(move_journal._Mender, "_restore", lambda *args: 1 / 0)
        mend_base(bench.cx)
    turn_back(repo)
    mend_base(bench.cx)
    assert repo.read("notes.txt") == "kept\n"
    await eventually(lambda: "notes.txt" in bench.notes)


async def test_a_cut_landing_with_reftable_is_finished(bench, repo):
    shutil.rmtree(repo.root / ".git")
    if subprocess.run(["git", "init", "-qb", "main", "--ref-format=reftable"], cwd=repo.root).returncode:
        pytest.skip("this git has no reftable")
    repo.commit()
    job = await cut_landing(bench, "rm notes.txt; touch .git/index.lock .git/reftable/tables.list.lock")
    assert await bench.do(job) == jobs.Landing("landed") and repo.read("notes.txt") == "new\n"


async def test_edits_that_hide_a_change_from_upstream_are_named(bench, repo):
    def write(**files):
        for name, text in files.items():
            repo.write(name, text)

    write(apart="a\nb\n", clash="a\n", repeated="a\nb\n")
    repo.commit()
    write(apart="a\nB\n", clash="theirs\n", repeated="a\nB\n", new="theirs\n", same="same\n")
    repo.commit()
    new, old = repo.git("rev-parse", "HEAD", "HEAD^").split()
    repo.git("reset", "-q", "--hard", old)
    write(apart="A\nb\n", clash="mine\n", repeated="A\nB\n", new="mine\n", same="same\n")
    advance_base(bench.cx, BaseJob(settings=bench.settings), old, new, lambda name: True)
    await eventually(lambda: bench.notes)
    assert "version of clash, new hides" in bench.notes


async def test_a_commit_that_a_blocker_took_back_goes_once(bench, repo):
    kept = (await bench.hand_in({"kept": "k\n"})).head
    dropped = (await bench.hand_in({"dropped": "d\n"})).head
    await bench.hand_in({"own": "o\n"})
    await bench.do(update := jobs.Update(TICKET, kept, dropped))
    assert bench.git("ls-files").split() == ["kept", "notes.txt", "own"]
    head = (await bench.hand_in({"dropped": "wanted after all\n"})).head
    assert not (await bench.do(update)).conflicts and bench.git("rev-parse", "HEAD") == head


@pytest.mark.parametrize("rewrite", [("reset", "--hard", "HEAD~"), ("commit", "--amend", "-m", "Reworded")])
async def test_a_rewrite_of_the_base_is_known_even_with_its_reflog_expired(bench, repo, rewrite):
    (repo.root / ".git/wavedeck").mkdir(exist_ok=True)
    repo.write("oops.txt", "a secret")
    repo.commit()
    await bench.prepare()
    repo.git(*rewrite)
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "-q", "--prune=now")
    handed_in = await bench.hand_in({"a": "a"})
    assert handed_in.files == ("a",)
    assert isinstance(await bench.build(handed_in.head), jobs.Obstacle) == (rewrite[0] == "reset")
