"""Moves of the base that are cut short, candidates that are pruned, and edits that come late."""

import os
import shutil
import subprocess
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.support.job_bench import TICKET, JobBench
from tests.support.waiting import until
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.engine.job_base import BaseJob
from wavedeck.supervisor.service.jobs.tracker_writes import commit_files
from wavedeck.supervisor.system.git import base_branch
from wavedeck.supervisor.system.git.command import WRITING, Git, GitError
from wavedeck.supervisor.system.git.move_journal import mend_cut_move

LANDED = jobs.Landing("landed")
CHANGE = {"a": "new a\n", "b": "new b\nand more\n", "c": "new c\n", "gone": None, "new/d": "d\n"}
LOCKS = ".git/index.lock .git/HEAD.lock .git/ORIG_HEAD.lock .git/refs/heads/main.lock"
# What git may have done by the time that the power went. `$new` is the candidate.
CUTS = {
    "nothing": ":",
    "half the files": "rm gone; echo 'new a' > a; printf 'new b\\nan' > b",
    "a missing file": "rm gone a",
    "unwritten blocks": "rm gone; printf '\\0\\0\\0' > a; : > b",
    "files and index": "git read-tree -mu HEAD $new",
    "all but the contents": "git merge -q $new; : > b; : > new/d",
}


class PowerCut(BaseException):
    pass


@pytest.fixture
async def bench(repo, monkeypatch):
    for name in ("a", "b", "c", "gone"):
        repo.write(name, f"old {name}\n")
    repo.commit()
    return JobBench(repo, monkeypatch)


def cut_short(bench, act, script):
    def durably(self, *args):
        subprocess.run(["sh", "-ec", f"new={args[-1]}; {script}"], cwd=bench.repo.root, check=True)
        raise PowerCut

    with pytest.MonkeyPatch.context() as patch, pytest.raises(PowerCut):
        patch.setattr(Git, "durably", durably)
        act()


async def cut_landing(bench, script):
    job = await bench.candidate(CHANGE)
    base = base_branch.BaseBranch(bench.cx.repo, "main")
    cut_short(bench, lambda: base.advance(job.onto, job.commit, lambda name: False, print), script)
    return job


@pytest.mark.parametrize("cut", CUTS)
async def test_a_cut_landing_is_finished_and_other_edits_are_kept(bench, repo, cut):
    repo.write("notes.txt", "staged\n")
    repo.git("add", "notes.txt")
    job = await cut_landing(bench, f"{CUTS[cut]}; touch {LOCKS}")
    repo.write("notes.txt", "edited\n")
    assert await bench.attempt(job) == LANDED
    assert repo.git("status", "--porcelain") == "MM notes.txt" and repo.read("b") == CHANGE["b"]
    assert not [*repo.root.glob(".git/**/*.lock"), *repo.root.glob(".git/wavedeck-*.json")]


async def test_what_the_operator_does_after_the_cut_stays(bench, repo):
    job = await cut_landing(bench, "rm gone; printf new > a")
    repo.write("a", "mine\n")
    (repo.root / "c").unlink()
    assert "changes to a, c are" in (await bench.attempt(job)).reason
    assert (repo.read("a"), repo.read("c"), repo.read("gone")) == ("mine\n", "", "old gone\n")


async def test_a_commit_that_overtakes_the_move_is_not_undone_in_the_index(bench, repo):
    overtaken = "git rm -q notes.txt; git commit -qm Remove; git read-tree $new; git checkout -- a"
    await cut_landing(bench, overtaken)
    mend_cut_move(bench.cx.repo)
    assert not repo.git("status", "--porcelain") and not (repo.root / "notes.txt").exists()


async def test_a_candidate_that_has_lost_its_tree_is_built_again(bench, repo):
    job = await bench.candidate(CHANGE)
    assert bench.cx.repo.is_whole(job.commit)
    tree = repo.git("rev-parse", f"{job.commit}:new")
    (repo.root / ".git/objects" / tree[:2] / tree[2:]).unlink()
    gate = jobs.Gate(job.commit, ("true",), ".worktrees/.gates/0", 0, False, "check")
    assert (await bench.attempt(gate)).commit_lost


async def test_a_git_that_is_killed_is_cleaned_up_after_at_once(bench, repo):
    job = await bench.candidate(CHANGE)
    repo.write(".git/info/attributes", "b filter=fatal\n")
    repo.git("config", "filter.fatal.smudge", "mkdir ../once && kill -9 $PPID; cat")
    assert (await bench.attempt(job)).transient
    assert not repo.git("status", "--porcelain") and await bench.attempt(job) == LANDED


async def test_a_lock_that_is_live_or_not_ours_stays(bench, repo):
    job = await cut_landing(bench, ":")
    lock = repo.root / ".git/index.lock"
    with lock.open("w"):
        assert (await bench.attempt(job)).transient and lock.exists()
    os.utime(lock, (later := time.time() + 60, later))
    for _ in range(2):
        obstacle = await bench.attempt(job)
        assert obstacle.shared and "index.lock" in obstacle.reason and lock.exists()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_a_shortage(repo):
    with pytest.raises(GitError) as raised:
        Git(repo.root)("archive", "--output=/dev/full", "HEAD")
    assert raised.value.shortage


async def test_a_cut_commit_of_tickets_is_made_again_with_no_lock_held_through_hooks(bench, repo):
    cx = bench.cx

    def commit():
        commit_files(cx, BaseJob(settings=bench.settings), ["tickets"], "Add tickets")

    repo.ticket("T-1")
    cut_short(bench, commit, f"touch {LOCKS}")
    bench.hook("pre-commit", "touch ../began; while [ ! -e ../go ]; do sleep 0.02; done")
    (thread := threading.Thread(target=commit)).start()
    try:
        until((repo.home / "began").exists)
        assert WRITING.acquire(blocking=False)
        WRITING.release()
        repo.git("commit", "-qnm", "Meanwhile", "--only", "--allow-empty")
    finally:
        repo.write("../go", "")
        thread.join()
    assert repo.git("log", "-2", "--format=%s") == "Add tickets\nMeanwhile"
    assert not repo.git("status", "--porcelain")


async def test_a_status_that_a_script_wrote_is_committed_by_the_next_attempt(bench, repo):
    answers = iter([["a"], []])
    script = SimpleNamespace(paths=[], set_status=lambda ticket, status: next(answers))
    bench.tickets = replace(bench.tickets, tracker=script)
    repo.write("a", "done\n")
    lock = repo.write(".git/index.lock", "")
    assert (await bench.attempt(jobs.WriteStatus("T-1", "done"))).transient
    lock.unlink()
    assert await bench.attempt(jobs.WriteStatus("T-1", "done")) == jobs.Clear()
    assert repo.git("show", "main:a") == "done"


async def test_a_candidate_outlives_gc_or_is_said_to_be_lost(bench, repo):
    job = await bench.candidate(CHANGE)
    repo.git("gc", "-q", "--prune=now")
    assert await bench.attempt(jobs.Probe(job.onto, job.commit)) == jobs.Clear()
    shutil.rmtree(repo.root / ".git/worktrees")
    repo.git("gc", "-q", "--prune=now")
    behind = jobs.Build(TICKET, job.commit, job.head, (), "Merge T-1")
    for each in (job, jobs.Probe(job.onto, job.commit), behind):
        assert (await bench.attempt(each)).commit_lost


@pytest.mark.parametrize("detached", [False, True])
async def test_a_late_edit_stops_a_landing_unless_it_has_happened(bench, repo, detached):
    job = await bench.candidate(CHANGE)
    bench.write("a", "by hand\n")
    if detached:
        bench.git("switch", "-q", "--detach")
        bench.git("commit", "-qam", "By hand")
    assert await bench.attempt(job) == jobs.Landing("branch-moved")
    repo.git("merge", "-q", job.commit)
    assert await bench.attempt(job) == LANDED


async def test_with_pull_requests_edited_tickets_and_settings_follow_the_upstream(bench, repo):
    repo.ticket("T-1")
    repo.commit()
    repo.git("clone", "-q", ".", "../theirs")
    repo.git("remote", "add", "-f", "origin", "../theirs")
    repo.git("branch", "-qu", "origin/main")
    text = repo.read("tickets/T-1.md")
    repo.write("../theirs/tickets/T-1.md", text.replace("todo", "done"))
    repo.write("../theirs/tickets/T-2.md", "same\n")
    repo.write("../theirs/.wavedeck/config.toml", "theirs\n")
    repo.git("add", "-A", cwd="../theirs")
    repo.git("commit", "-qm", "Merged there", cwd="../theirs")
    repo.write("tickets/T-1.md", text.replace("Part", "Edited"))
    repo.write("tickets/T-2.md", "same\n")
    repo.write(".wavedeck/config.toml", "mine\n")
    bench.settings, bench.tickets = (
        replace(bench.settings, via="pr"),
        replace(bench.tickets, paths=["tickets"]),
    )
    tip = repo.git("rev-parse", "HEAD", cwd="../theirs")
    repo.git("fetch", "-q")
    base = base_branch.BaseBranch(bench.cx.repo, "main")
    cut_short(bench, lambda: base.advance(repo.start, tip, lambda name: True, print), ":")
    mend_cut_move(bench.cx.repo)
    assert not repo.git("diff", "--cached") and repo.read("tickets/T-2.md")
    assert isinstance(await bench.attempt(jobs.Pull(tip)), jobs.Pulled)
    assert repo.read("tickets/T-1.md") == text.replace("Part", "Edited").replace("todo", "done")
    assert repo.git("status", "--porcelain").split() == ["M", ".wavedeck/config.toml", "M", "tickets/T-1.md"]
