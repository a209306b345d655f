"""How long epics take under each schedule: the real engine on a virtual clock."""

import json
import math
import random
from functools import cache
from itertools import product
from statistics import geometric_mean, mean

from tests.support.own_failure import OwnFailure
from tests.support.shared import SHARED
from tests.support.simulation import Simulation

AGENTS = 4
HOUR = 3600


class Timed(Simulation):
    def __init__(self, blockers, seed, gate, **settings):
        super().__init__(blockers, max_agents=AGENTS, **settings)
        dice = random.Random(seed)
        self.blockers, self.gate = blockers, gate
        self.work = {name: dice.lognormvariate(math.log(600), 0.7) for name in blockers}
        self.phase_of_hour = dice.uniform(0, HOUR)

    def work_time(self, ticket, role, step):
        return self.work[ticket]

    def gate_time(self, commit):
        return self.gate

    def floor(self):
        @cache
        def chain(name):
            return self.work[name] + 2 * self.gate + max(map(chain, self.blockers[name]), default=0)

        return max(*map(chain, self.blockers), sum(self.work.values()) / AGENTS + 2 * self.gate)

    def unattended(self):
        began = self.now
        assert self.start().run().finished
        return self.now - began

    def approved_hourly(self):
        began = self.now
        self.at(self.phase_of_hour, self._approve)
        assert self.start(auto=False).run(until=lambda: self.finished).finished
        return self.now - began

    def _approve(self):
        for run in list(self.state.runs.values()):
            if run.need:
                self.order("merge", run.id)
        self.at(HOUR, self._approve)


def random_shapes(count):
    """Larger graphs than the public ones, which nothing was tuned to."""
    for seed in range(count):
        dice = random.Random(seed)
        names = [f"T-{n}" for n in range(dice.randint(20, 60))]
        yield {
            name: dice.sample(names[:i], min(i, dice.choice([0, 1, 1, 2, 3]))) for i, name in enumerate(names)
        }


def measure(quick):
    sets = {"random epics of 20 to 60 tickets": (list(random_shapes(16)), 1 if quick else 10)}
    if (path := SHARED / "data/epic-shapes.json").exists():
        sets = {"public epics": (list(json.loads(path.read_text()).values()), 5 if quick else 100), **sets}
    rows = []
    for name, (shapes, seeds) in sets.items():
        for gate in (60, 300):
            cases = [
                (shape, f"{index} {seed}", gate)
                for index, shape in enumerate(shapes)
                for seed in range(seeds)
            ]
            floor = geometric_mean(Timed(*case).floor() for case in cases)
            flow = geometric_mean(Timed(*case).unattended() for case in cases)
            waves = geometric_mean(Timed(*case, schedule="waves").unattended() for case in cases)
            stacked = geometric_mean(Timed(*case, stack=True).approved_hourly() for case in cases)
            hourly = geometric_mean(Timed(*case, schedule="waves").approved_hourly() for case in cases)
            rows.append(
                {
                    "work": f"{name}, gate of {gate // 60} min",
                    "flow / floor": round(flow / floor, 3),
                    "waves / flow": round(waves / flow, 2),
                    "hourly: waves / stacked flow": round(hourly / stacked, 2),
                }
            )
    return rows + own_failures(20 if quick else 200)


def own_failures(seeds):
    rows = []
    for name, every in {"other tickets land": None, "you also commit every minute": 60}.items():
        cases = product(range(seeds), ("check", "ship"), ("merge", "pr"))
        counts = [count for case in cases for count in OwnFailure(*case, every).play().counts]
        rows.append(
            {
                "work": f"gates until an author is told, as {name}",
                "most of its work": max(count["work"] for count in counts),
                "most in all": max(count.total() for count in counts),
                "mean": round(mean(count.total() for count in counts), 2),
            }
        )
    return rows
