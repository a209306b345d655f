"""JobBench's former twin. Use JobBench in new tests."""

from functools import cached_property

from tests.support.job_bench import TICKET, JobBench
from wavedeck.supervisor.engine import jobs

CHECKOUT = TICKET


class JobRig(JobBench):
    do = JobBench.attempt

    @cached_property
    def cx(self):
        cx = super().cx
        cx.project.make_private_folders()
        return cx

    async def prepare(self):
        return (await self.do(jobs.Prepare(TICKET, None))).head
