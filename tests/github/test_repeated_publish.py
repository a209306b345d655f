import pytest

from tests.support.job_bench import TICKET, JobBench
from wavedeck.supervisor.engine import jobs


@pytest.mark.parametrize("pushed_to", [False, True])
async def test_a_pull_request_merged_before_its_opening_was_heard_of_is_found(github, monkeypatch, pushed_to):
    github.publish().deletes_branches = True
    bench = JobBench(github.repo, monkeypatch)
    bench.configure(via="pr")

    async def publish(files):
        head = (await bench.hand_in(files)).head
        job = jobs.Publish(TICKET, head, head, (head,), "Title", f"Passed on {head}" * pushed_to)
        return job, await bench.do(job)

    job, first = await publish({"a": "a\n"})
    if pushed_to:
        github.commit("t-1", "more")
    github.pull("t-1").merge("squash")
    again = await bench.do(job)
    assert (again.number, again.state, len(github.pulls)) == (first.number, "merged", 1)
    assert (await publish({"b": "b\n"}))[1].state == "open"
