"""A random epic on several hosts, whose links are cut, mended, and lost for good."""

import random
from collections import Counter
from dataclasses import replace

from tests.engine.random_epic import RandomEpic
from wavedeck.supervisor.engine.agent import sessions
from wavedeck.supervisor.engine.inputs import Order

KINDS = {"a": {"ssh": "a"}, "b": {"prefix": ["b"]}, "c": {"container": {"image": "box"}}}


class HostedEpic(RandomEpic):
    def __init__(self, seed):
        self.links = links = random.Random(f"hosts {seed}")
        hosts = {name: {**kind, "max_agents": links.choice([1, 1, 2])} for name, kind in KINDS.items()}
        hosts["local"] = {"max_agents": links.choice([0, 0, 1])}
        super().__init__(
            seed, hosts=hosts, watch={"nudge_after": "20s", "deny_after": "3m", "lost_after": "2m"}
        )
        self.world = replace(self.world, known_agents=frozenset({"claude", "codex", "gemini"}))
        self.confining = {name for name in "ab" if links.random() < 0.5}
        self.doomed = links.choice(["a", "b", None])
        self._may_exceed = False

    def disturb(self):
        super().disturb()
        if self.links.random() < 0.3:
            host = self.links.choice(list(KINDS))
            there = [run.id for run in self.state.runs.values() if run.host == host == "c"]
            ticket = self.links.choice([None, *there])
            self.cut(host, ticket)
            if host != self.doomed:
                self.at(self.links.choice([1, 30, 500]), self.mend, host, ticket)

    def after_step(self):
        super().after_step()
        runs, settings = self.state.runs.values(), self.world.settings
        working = [run for run in runs if run.stage == "turn" and sessions.at_work(run)]
        load = Counter(run.host or "local" for run in working if run.id not in self._woken_by_hand)
        assert all(load[name] <= host.max_agents for name, host in settings.hosts.items()), (
            "no host is over its limit"
        )
        for pending in self.state.jobs.values():
            job, run = pending.job, self.state.runs.get(pending.ticket)
            where = job.settings.host, job.settings.placement
            if job.do in ("launch", "deliver", "answer", "prepare", "hand-in", "update", "command"):
                assert run.placement and where == (run.host, run.placement), "a job goes where its run is"
            if job.do in ("launch", "gate"):
                assert job.settings.host or settings.hosts["local"].max_agents, "nothing runs at home"
                assert job.settings.confined >= run.confined, "confined work stays so"
                assert job.settings.confined <= (job.settings.host in ("c", *self.confining))

    def _check_total(self, working):
        """An agent that worked on through a cut is not ended for the one that took its place."""
        within_reach = {name for name in working if not self.state.runs[name].cut_off}
        self._may_exceed = len(working) > self.world.max_agents and (
            self._may_exceed or within_reach < working
        )
        assert self._may_exceed or len(working) <= self.world.max_agents

    def _check_new_job(self, job):
        super()._check_new_job(job)
        if job.do in ("launch", "deliver", "answer") and not isinstance(self.told, Order):
            assert not self.state.runs[job.launch.ticket].cut_off, "an agent out of reach is left alone"
