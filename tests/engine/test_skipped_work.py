"""Rules skip the tickets that cannot have changed. A twin that remembers nothing must decide the same."""

import copy
import os
import random
from contextlib import suppress
from dataclasses import replace

import pytest

from tests.engine.random_epic import RandomEpic, random_settings
from tests.support.simulation import EPIC, Simulation
from wavedeck.supervisor.board.ticket import NO_EPIC
from wavedeck.supervisor.engine import core, jobs
from wavedeck.supervisor.engine.inputs import RunEpic, Switch, WorldChanged
from wavedeck.supervisor.engine.state import State
from wavedeck.supervisor.errors import Refusal

SEEDS = range(int(os.environ.get("WAVEDECK_SEEDS", 12)))
DETAILS = {
    "scope": [("src/**",), ("src/a.py",), ("docs/",)],
    "priority": [0, 1, 3],
    "epic": [None, "T-1", "T-2"],
    "other_epics": [("T-1",)],
    "status": ["backlog", "doing", "done", "todo", "todo"],
    "sign_off": ["give it"],
    "attention_required": ["Look", None],
    "conflicts_with": [("T-3",), ("T-5", "T-8")],
}


class Forgetful(dict):
    def setdefault(self, key, value):
        return value


class Twinned:
    twin = None

    def tell(self, told):
        if self.twin is None:
            self.twin = State()
            self.twin.memos = Forgetful()
        self._expected = None
        with suppress(Refusal):
            self._expected = core.step(self.twin, self.world, copy.deepcopy(told), self.now, self.slept)
        step = super().tell(told)
        if step is not None:
            assert [*map(vars, step.events)] == [*map(vars, self._expected.events)]
            assert step.wake == self._expected.wake
        return step

    def after_step(self):
        assert self.state == self.twin
        super().after_step()


class TwinnedEpic(Twinned, RandomEpic):
    pass


class RandomBoard(Twinned, Simulation):
    """Inner epics, conflicts, sign-offs, obstacles and runs that share tickets, edited as they go."""

    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        self.names = [f"T-{n}" for n in range(1, 15)]
        blockers = {
            name: [b for b in self.names[:i] if dice.random() < 0.12] for i, name in enumerate(self.names)
        }
        super().__init__(blockers, **random_settings(dice))
        for name in dice.choices(self.names[2:], k=12):
            self._edit(name)

    def _edit(self, name):
        field = self.dice.choice(list(DETAILS))
        self.change(name, **{field: self.dice.choice(DETAILS[field])})

    def failure(self, job):
        if isinstance(job, jobs.Inspect) and self.dice.random() < 0.15:
            return jobs.Obstacle("In the way.", shared=self.dice.random() < 0.5)
        return None

    def _disturb(self):
        dice, name = self.dice, self.dice.choice(self.names[2:])
        match dice.choice(["order"] * 4 + ["run", "run", "edit", "switch", "uncommitted"]):
            case "order":
                self.order(
                    dice.choice(["queue", "queue-next", "stop", "retry", "drop", "merge", "approve"]), name
                )
            case "run":
                chosen = tuple(sorted(dice.sample(self.names, 3)))
                target = dice.choice(
                    [(EPIC, None), ("T-1", None), (NO_EPIC, None), (",".join(chosen), chosen)]
                )
                self.tell(RunEpic(*target, auto=dice.random() < 0.5))
            case "edit":
                self._edit(name)
            case "switch":
                self.tell(Switch(dice.choice(["pause", "resume", "resume"])))
            case "uncommitted":
                self.world = replace(self.world, uncommitted=frozenset(dice.sample(self.names, 2)))
                self.tell(WorldChanged())

    def play(self):
        self.start(auto=self.dice.random() < 0.5)
        for _ in range(40):
            self.run(self.dice.expovariate(1 / 20))
            with suppress(Refusal):
                self._disturb()


@pytest.mark.parametrize("kind", [TwinnedEpic, RandomBoard])
def test_looking_at_every_ticket_at_every_step_would_change_nothing(kind):
    for seed in SEEDS:
        try:
            kind(seed).play()
        except Exception as error:
            raise AssertionError(f"{kind.__name__}({seed}).play() fails: {error!r}") from error
