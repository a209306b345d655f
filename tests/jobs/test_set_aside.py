"""Work that is given up is kept whole, and leaves the checkout."""

import pytest

from tests.support.job_bench import TICKET, JobBench
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.system.git.command import Git, GitError

JOB = jobs.SetAside(TICKET, "t-1-rejected", "")


@pytest.fixture
async def bench(repo, monkeypatch):
    return JobBench(repo, monkeypatch)


async def test_a_merge_in_progress_and_new_files_are_kept_without_hooks(bench, repo):
    await bench.hand_in({"notes.txt": "ours\n", ".gitignore": "made\n", "made": "hidden\n"})
    repo.write("notes.txt", "theirs\n")
    repo.commit()
    assert (await bench.attempt(jobs.Update(TICKET))).conflicts
    bench.write("new", "draft\n")
    bench.hook("pre-commit", "false")
    for _ in range(2):
        assert await bench.attempt(JOB) == jobs.WasSetAside(repo.start, "t-1-rejected")
    assert repo.git("show", "t-1-rejected:new", "t-1-rejected:made") == "draft\nhidden"
    assert not bench.git("status", "--porcelain")
    assert not Git(repo.root / TICKET.folder).unfinished_operation()
    await bench.prepare()
    bench.write("other", "second try\n")
    assert (await bench.attempt(JOB)).branch == "t-1-rejected-2"


async def test_nothing_to_keep_makes_no_branch(bench, repo):
    assert await bench.attempt(JOB) == jobs.WasSetAside(repo.start, "")


@pytest.mark.parametrize("fatal", ["update-ref", "symbolic-ref", "reset"])
async def test_it_is_safe_to_repeat_after_a_crash(bench, repo, monkeypatch, fatal):
    first = (await bench.hand_in({"a": "good\n"})).head
    await bench.hand_in({"b": "bad\n"})
    bench.write("c", "worse\n")
    job, run = jobs.SetAside(TICKET, "t-1-rejected", first), Git.run

    def crashing(self, *args, **options):
        outcome = run(self, *args, **options)
        if args[0] == fatal:
            raise GitError("crashed")
        return outcome

    with monkeypatch.context() as patch:
        patch.setattr(Git, "run", crashing)
        assert isinstance(await bench.attempt(job), jobs.Failed)
    assert await bench.attempt(job) == jobs.WasSetAside(first, "t-1-rejected")
    assert repo.git("ls-tree", "--name-only", "t-1-rejected").split() == ["a", "b", "c", "notes.txt"]
    assert bench.git("ls-files", "-co").split() == ["a", "notes.txt"]


async def test_dropped_work_is_committed_where_it_is_even_in_a_merge_and_off_its_branch(bench, repo):
    assert await bench.do(jobs.KeepWork(TICKET)) == jobs.Clear(), "it may have no folder yet"
    await bench.hand_in({"notes.txt": "ours\n"})
    repo.write("notes.txt", "theirs\n")
    repo.commit()
    bench.git("checkout", "-q", "--detach")
    with pytest.raises(AssertionError):
        bench.git("merge", "main")
    bench.write("new", "draft\n")
    bench.hook("pre-commit", "false")
    await bench.do(jobs.KeepWork(TICKET))
    kept = repo.git("rev-parse", "t-1")
    await bench.do(jobs.KeepWork(TICKET))
    assert repo.git("show", "t-1:new") == "draft" and "ours" in repo.git("show", "t-1:notes.txt")
    assert bench.git("status", "--short", "--branch") == "## t-1" and repo.git("rev-parse", "t-1") == kept
