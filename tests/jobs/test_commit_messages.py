"""wavedeck's own commits, under a commit-msg hook or a convention."""

import pytest

from tests.support.job_rig import CHECKOUT, JobRig
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.engine.job_base import BaseJob
from wavedeck.supervisor.service.jobs.tracker_writes import commit_files


@pytest.fixture
async def rig(repo, monkeypatch):
    return JobRig(repo, monkeypatch)


async def make_each_kind_of_commit(rig):
    repo, start = rig.repo, rig.repo.git("rev-parse", "main")
    await rig.hand_in({"a": "a\n"})
    repo.ticket("T-1")
    commit_files(rig.cx, BaseJob(settings=rig.settings), ["tickets"], "Add its tickets", "E-1")
    rig.write("b", "b\n")
    assert isinstance(await rig.do(jobs.Update(CHECKOUT)), jobs.Updated)
    assert await rig.do(await rig.candidate({})) == jobs.Landing("landed")
    return set(repo.git("log", "--format=%s", f"{start}..main").splitlines())


async def test_other_repositories_get_plain_messages(rig):
    assert await make_each_kind_of_commit(rig) == {
        *("T-1: Mend the Till.", "Add its tickets", "T-1: work in progress"),
        *("Bring t-1 up to date", "Merge T-1: Mend the Till."),
    }


async def test_a_history_of_conventional_commits_is_followed(rig, repo):
    repo.git("commit", "-qm", "feat(till): open it", "--allow-empty")
    assert await make_each_kind_of_commit(rig) == {
        *("fix: mend the Till (T-1)", "chore: add its tickets (E-1)", "fix: work in progress (T-1)"),
        *("chore: bring t-1 up to date (T-1)", "chore: merge T-1: Mend the Till"),
    }


@pytest.mark.parametrize(
    "form", [r"^(fix|chore): [a-z].{0,60}[^.]$", r"^\[[A-Z]-1\] ", r"^[a-z]+\([A-Z]-1\): "]
)
async def test_a_hook_takes_every_commit_and_may_add_to_it(rig, repo, form):
    rig.hook("commit-msg", f"""head -1 "$1" | grep -Eq '{form}' && printf '\\nChange-Id: I1\\n' >> "$1" """)
    assert len(await make_each_kind_of_commit(rig)) == 5
    assert len(repo.git("log", "--oneline", "--grep=Change-Id").splitlines()) == 5


async def test_when_no_wording_passes_the_hook_is_quoted_and_the_agents_own_is_borrowed(rig, repo):
    rig.hook("commit-msg", 'grep -q SHOP-7 "$1" || { echo Name a SHOP issue; false; }')
    assert "Name a SHOP issue" in (await rig.hand_in({"a": "a\n"})).reason
    rig.git("commit", "-qnm", "Anything")
    assert "Name a SHOP issue" in (await rig.build(rig.git("rev-parse", "HEAD"))).reason
    rig.git("commit", "--amend", "-qm", "SHOP-7 Mend it")
    assert await rig.do(await rig.candidate({})) == jobs.Landing("landed")
    assert repo.read("a") and repo.git("log", "-1", "--format=%s") == "SHOP-7 Mend it"
