"""Work that is given up is kept whole, and leaves the checkout."""

import pytest

from tests.support.job_rig import CHECKOUT, JobRig
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.system.git.command import Git, GitError

JOB = jobs.SetAside(CHECKOUT, "t-1-rejected", "")


@pytest.fixture
async def rig(repo, monkeypatch):
    return JobRig(repo, monkeypatch)


async def test_a_merge_in_progress_and_new_files_are_kept_without_hooks(rig, repo):
    await rig.hand_in({"notes.txt": "ours\n", ".gitignore": "made\n", "made": "hidden\n"})
    repo.write("notes.txt", "theirs\n")
    repo.commit()
    assert (await rig.do(jobs.Update(CHECKOUT))).conflicts
    rig.write("new", "draft\n")
    rig.hook("pre-commit", "false")
    for _ in range(2):
        assert await rig.do(JOB) == jobs.WasSetAside(repo.start, "t-1-rejected")
    assert repo.git("show", "t-1-rejected:new", "t-1-rejected:made") == "draft\nhidden"
    assert not rig.git("status", "--porcelain")
    assert not Git(repo.root / CHECKOUT.folder).unfinished_operation()
    await rig.prepare()
    rig.write("other", "second try\n")
    assert (await rig.do(JOB)).branch == "t-1-rejected-2"


async def test_nothing_to_keep_makes_no_branch(rig, repo):
    assert await rig.do(JOB) == jobs.WasSetAside(repo.start, "")


@pytest.mark.parametrize("fatal", ["update-ref", "symbolic-ref", "reset"])
async def test_it_is_safe_to_repeat_after_a_crash(rig, repo, monkeypatch, fatal):
    first = (await rig.hand_in({"a": "good\n"})).head
    await rig.hand_in({"b": "bad\n"})
    rig.write("c", "worse\n")
    job, run = jobs.SetAside(CHECKOUT, "t-1-rejected", first), Git.run

    def crashing(self, *args, **options):
        outcome = run(self, *args, **options)
        if args[0] == fatal:
            raise GitError("crashed")
        return outcome

    with monkeypatch.context() as patch:
        patch.setattr(Git, "run", crashing)
        assert isinstance(await rig.do(job), jobs.Failed)
    assert await rig.do(job) == jobs.WasSetAside(first, "t-1-rejected")
    assert repo.git("ls-tree", "--name-only", "t-1-rejected").split() == ["a", "b", "c", "notes.txt"]
    assert rig.git("ls-files", "-co").split() == ["a", "notes.txt"]
