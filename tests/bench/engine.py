"""The driver's whole step on a long queue, and what it keeps of finished tickets."""

import asyncio
import gc
import tempfile
import time
from collections import defaultdict
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median

from tests.bench.commands import blockers
from tests.support.simulation import Simulation
from wavedeck.supervisor.engine import core
from wavedeck.supervisor.engine.context import Context
from wavedeck.supervisor.engine.inputs import RunEpic, WorldChanged
from wavedeck.supervisor.service.daemon.driver import Driver
from wavedeck.supervisor.service.daemon.notices import Reminders
from wavedeck.supervisor.service.storage.store import Store

SHAPES = {
    "all ready": lambda n: [],
    "most blocked": blockers,
}


class Driven(Simulation):
    """Each step goes through the supervisor's own driver, store and reminders. The models do its jobs."""

    def __init__(self, store, blockers, **settings):
        super().__init__(blockers, **settings)
        reminders = Reminders(store.path.with_name("unfinished.json"))

        def on_stored(events):
            core.watched(self.state)
            reminders.update(Context(self.state, self.world, self.now))

        self.driver = Driver(store, None, lambda told: told, on_stored)
        self.driver.now, self.driver.slept = lambda: self.now, lambda: 0
        self.driver._halted = True  # So it makes no tasks.
        self.state = self.driver.state
        self.seconds = defaultdict(list)  # Of CPU, by the kind of step.

    def tell(self, told):
        self.driver.world, began = self.world, time.thread_time()
        (step,) = self.driver._take([told])
        took = time.thread_time() - began
        kind = "landing" if any(event.type == "merged" for event in step.events) else "step"
        self.seconds["board" if isinstance(told, WorldChanged | RunEpic) else kind].append(took)
        self._wake = step.wake
        self._match_tasks()
        self._follow(core.watched(self.state))
        return step

    def finish(self, count):
        return self.run(until=lambda: len(self.state.past) >= count)


@contextmanager
def driven(path, size, shape=blockers, **settings):
    """Needs a running event loop."""
    with closing(Store(path, create=True)) as store:
        tickets = {f"T-{n}": [f"T-{b}" for b in shape(n)] for n in range(1, size + 1)}
        yield Driven(store, tickets, **settings)


def in_ms(seconds):
    return round(seconds * 1000, 2)


async def steps(path, size, shape, schedule):
    with driven(path, size, SHAPES[shape], schedule=schedule) as run:
        run.start().finish(40)
        for n in range(5):
            run.change(f"T-{size - n}", title="Edited")
        usual = sorted(run.seconds["step"])
        return {
            "work": f"a step with {size:,} queued, {shape}, {schedule}",
            "median ms": in_ms(median(usual)),
            "p95": in_ms(usual[len(usual) * 95 // 100]),
            "a landing": in_ms(median(run.seconds["landing"])),
            "a new board": in_ms(median(run.seconds["board"][1:])),
        }


def deep_size(value):
    seen, todo, size = set(), [value], 0
    while todo:
        if id(it := todo.pop()) not in seen and not isinstance(it, type) and not callable(it):
            seen.add(id(it))
            size += it.__sizeof__() + 16 * gc.is_tracked(it)
            todo += gc.get_referents(it)
    return size


async def memory(path, size):
    """What the models remember is not the supervisor's, so the state is measured, and not the process."""
    with driven(path, size) as run:
        run.start().finish(100)
        before = deep_size([run.state, run.driver.store])
        after = deep_size([run.finish(size - 10).state, run.driver.store])
        return {
            "work": f"the state in memory, over an epic of {size:,} tickets",
            "MB after 100": round(before / 1e6, 2),
            "MB at the end": round(after / 1e6, 2),
            "KB a ticket": round((after - before) / (size - 110) / 1e3, 2),
        }


def measure(quick):
    cases = [
        (size, shape, schedule)
        for size in (100, 10_000)
        for shape in SHAPES
        for schedule in (("flow",) if quick else ("flow", "waves"))
    ]
    with tempfile.TemporaryDirectory() as folder:
        rows = [asyncio.run(steps(Path(folder, str(n)), *case)) for n, case in enumerate(cases)]
        return [*rows, asyncio.run(memory(Path(folder, "memory"), 500 if quick else 3_000))]
