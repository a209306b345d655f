"""wavedeck's own commits, under a commit-msg hook or a convention."""

import pytest

from tests.support.job_bench import TICKET, JobBench
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.engine.job_base import BaseJob
from wavedeck.supervisor.service.jobs.tracker_writes import commit_files


@pytest.fixture
async def bench(repo, monkeypatch):
    return JobBench(repo, monkeypatch)


async def make_each_kind_of_commit(bench):
    repo, start = bench.repo, bench.repo.git("rev-parse", "main")
    await bench.hand_in({"a": "a\n"})
    repo.ticket("T-1")
    commit_files(bench.cx, BaseJob(settings=bench.settings), ["tickets"], "Add its tickets", "E-1")
    bench.write("b", "b\n")
    assert isinstance(await bench.attempt(jobs.Update(TICKET)), jobs.Updated)
    assert await bench.attempt(await bench.candidate({})) == jobs.Landing("landed")
    return set(repo.git("log", "--format=%s", f"{start}..main").splitlines())


async def test_other_repositories_get_plain_messages(bench):
    assert await make_each_kind_of_commit(bench) == {
        *("T-1: Mend the Till.", "Add its tickets", "T-1: work in progress"),
        *("Bring t-1 up to date", "Merge T-1: Mend the Till."),
    }


async def test_a_history_of_conventional_commits_is_followed(bench, repo):
    repo.git("commit", "-qm", "feat(till): open it", "--allow-empty")
    assert await make_each_kind_of_commit(bench) == {
        *("fix: mend the Till (T-1)", "chore: add its tickets (E-1)", "fix: work in progress (T-1)"),
        *("chore: bring t-1 up to date (T-1)", "chore: merge T-1: Mend the Till"),
    }


@pytest.mark.parametrize(
    "form", [r"^(fix|chore): [a-z].{0,60}[^.]$", r"^\[[A-Z]-1\] ", r"^[a-z]+\([A-Z]-1\): "]
)
@pytest.mark.slow
async def test_a_hook_takes_every_commit_and_may_add_to_it(bench, repo, form):
    bench.hook("commit-msg", f"""head -1 "$1" | grep -Eq '{form}' && printf '\\nChange-Id: I1\\n' >> "$1" """)
    assert len(await make_each_kind_of_commit(bench)) == 5
    assert len(repo.git("log", "--oneline", "--grep=Change-Id").splitlines()) == 5


async def test_when_no_wording_passes_the_hook_is_quoted_and_the_agents_own_is_borrowed(bench, repo):
    bench.hook("commit-msg", 'grep -q SHOP-7 "$1" || { echo Name a SHOP issue; false; }')
    assert "Name a SHOP issue" in (await bench.hand_in({"a": "a\n"})).reason
    bench.git("commit", "-qnm", "Anything")
    assert "Name a SHOP issue" in (await bench.build(bench.git("rev-parse", "HEAD"))).reason
    bench.git("commit", "--amend", "-qm", "SHOP-7 Mend it")
    assert await bench.attempt(await bench.candidate({})) == jobs.Landing("landed")
    assert repo.read("a") and repo.git("log", "-1", "--format=%s") == "SHOP-7 Mend it"
