"""An epic in which one ticket's work is at fault, and a count of the gates until its author is told."""

import random
from collections import Counter
from dataclasses import replace

from tests.support.simulation import Simulation
from wavedeck.supervisor.engine import jobs

CULPRIT = "T-3"
GATE = 60


class OwnFailure(Simulation):
    """The fault shows at the `check` step, or at `ship`, once the base has moved under work that passed."""

    def __init__(self, seed, step, via="merge", commits_every=None, others=4):
        names = [CULPRIT, *(f"T-{n}" for n in (1, 2, 4, 5)[:others])]
        super().__init__({name: [] for name in names}, max_agents=5, ship={"via": via})
        self.dice, self.step, self.commits_every = random.Random(seed), step, commits_every
        self.is_faulty = step == "check"
        self.count = Counter()
        self.counts = []  # Each time that its author was told: the gates of its `work` and of the `base`.

    def work_time(self, ticket, role, step):
        return self.dice.uniform(30, 400)

    def gate_time(self, commit):
        return GATE

    def passes(self, edits):
        return not (self.is_faulty and any(who == CULPRIT for who, _ in edits))

    def _do_gate(self, job):
        """Every other repair changes what the failure says."""
        result = super()._do_gate(job)
        return result if result.passed else replace(result, tail="x" * (1 + len(self.counts) // 2))

    def _begin_gate(self, job):
        candidate = self.state.runs[CULPRIT].candidate
        if self.is_faulty and candidate and self.context.job(candidate.job) is job:
            self.count["base" if job.purpose == "base" else "work"] += 1
            if job.purpose == "base" and self.count["work"] > 1:
                gated = (self.edits[commit] for commit, _ in self.passed if self.contains(job.commit, commit))
                assert self.edits[job.commit] not in gated, (
                    "a third gate is only of a base that none has seen"
                )
        return super()._begin_gate(job)

    def _do_launch(self, job):
        if job.launch.ticket == CULPRIT and self.count:
            self.counts.append(self.count)
            self.count = Counter()
        return super()._do_launch(job)

    def _keep_committing(self):
        self.commit_to_base()
        self._follow_upstream(jobs.Sync(settings=self.world.job_settings))
        self._see_base()
        self.at(self.dice.expovariate(1 / self.commits_every), self._keep_committing)

    def play(self, failures=1):
        self.start(auto=self.step == "check")
        if self.step == "ship":
            self.run(
                until=lambda: all(run.need for run in self.state.runs.values()) and not self.state.queued
            )
            self.is_faulty = True
            if self.world.settings.ship.via == "pr" and not self.commits_every:  # Or it might need no gate.
                self.order("merge", "T-1")
                self.run(until=lambda: self.phase("T-1") == "merged")
        if self.commits_every:
            self._keep_committing()
        self.start(auto=True).run(4 * 3600, until=lambda: len(self.counts) >= failures)
        return self
