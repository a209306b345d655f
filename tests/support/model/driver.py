"""A model of the daemon's driver: a virtual clock, and a task for every job that the engine has stored."""

import heapq
import itertools
from collections import defaultdict
from dataclasses import dataclass

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from wavedeck.supervisor.engine import core, jobs
from wavedeck.supervisor.engine.inputs import Finished, Tick
from wavedeck.supervisor.engine.scheduling.staying_down import due_jobs
from wavedeck.supervisor.engine.state import SharedState, State
from wavedeck.supervisor.service.storage.saved_records import SECTIONS, records_of


class StoredForm:
    """The whole state as one JSON text, of the records that the store would keep."""

    _kinds = {name: dict[kinds[:2]] for name, kinds in SECTIONS.items()} | {"shared": SharedState}
    _sections = TypeAdapter(TypedDict("Sections", _kinds))

    def dump_json(self, state):
        records = {name: dict(records_of(state, name)) for name in SECTIONS}
        return self._sections.dump_json(records | {"shared": state.shared})

    def validate_json(self, text):
        sections = self._sections.validate_json(text)
        state = State(sections.pop("shared"))
        for name, records in sections.items():
            getattr(state, name).update(records)
        state.past.pack(state.past)
        return state


STATE = StoredForm()


@dataclass(eq=False)
class Task:
    number: int
    job: jobs.Job
    over: bool = False
    acted: bool = False

    @property
    def lock(self):
        """Jobs on one ticket's worktree and agents run in the order that they were asked for."""
        if hasattr(self.job, "launch"):
            return self.job.launch.ticket
        return self.job.checkout.ticket if hasattr(self.job, "checkout") and self.job.do != "build" else self


class Driver:
    """A job is done by the method `_do_<its kind>`. It has its effect first, and gives its result later."""

    def __init__(self, world):
        super().__init__()
        self.world, self.state, self.now = world, State(), 1.0
        self.slept = 0  # By this much the wall clock is ahead.
        self.events = []
        self.tasks = {}
        self.numbers = itertools.count(1)
        self._agenda = []
        self._locks = defaultdict(list)
        self._wake = None

    # What a subclass may change.

    def delay(self, job):
        """Before its effect."""
        return 0

    def lag(self, job):
        """Between its effect and its result."""
        return 0

    def failure(self, job):
        """A `Failed` to give in place of doing the job, or None."""

    def after_step(self):
        pass

    # The clock.

    def at(self, delay, action, *arguments):
        heapq.heappush(self._agenda, (self.now + delay, next(self.numbers), action, arguments))

    def run(self, seconds=1e7, until=lambda: False):
        end = self.now + seconds
        for _ in range(200_000):
            due = min(self._agenda[0][0] if self._agenda else 1e18, self._wake or 1e18)
            if until() or due == 1e18:
                return self
            if due > end:
                self.now = end
                return self
            self.now = max(self.now, due)
            if due == self._wake:
                self.tell(Tick())
            else:
                _, _, action, arguments = heapq.heappop(self._agenda)
                action(*arguments)
        raise AssertionError("the engine never comes to rest")

    def tell(self, told):
        step = core.step(self.state, self.world, told, self.now, self.slept)
        self.events += step.events
        self._wake = step.wake
        self._match_tasks()
        self._follow(core.watched(self.state))
        self.after_step()
        return step

    # Tasks.

    def _match_tasks(self):
        wanted = {(number, pending.attempts): pending for number, pending in due_jobs(self.state).items()}
        for key in sorted(self.tasks.keys() - wanted.keys()):
            self._end(self.tasks.pop(key))
        for key in sorted(wanted.keys() - self.tasks.keys()):
            self.tasks[key] = task = Task(key[0], wanted[key].job)
            if (wait := wanted[key].not_before - self.now) > 0:
                self.at(wait, self._take_lock, task)
            else:
                self._take_lock(task)

    def _drop_tasks(self):
        for task in self.tasks.values():
            task.over = True
        self.tasks.clear()
        self._locks.clear()

    def _take_lock(self, task):
        if not task.over:
            self._locks[task.lock].append(task)
            if len(self._locks[task.lock]) == 1:
                self._begin(task)

    def _begin(self, task):
        took = self._begin_gate(task.job) if isinstance(task.job, jobs.Gate) else 0
        self.at(took + self.delay(task.job), self._act, task)

    def _act(self, task):
        if task.over:
            return
        job, task.acted = task.job, True
        result = self.failure(job) or getattr(self, "_do_" + job.do.replace("-", "_"))(job)
        if lag := self.lag(job):
            self.at(lag, self._finish, task, result)
        else:
            self._finish(task, result)

    def _finish(self, task, result):
        if not task.over:
            self._end(task)
            self.tell(Finished(task.number, result))
            self._after_result(task.job, result)

    def _end(self, task):
        task.over = True
        waiting = self._locks.pop(task.lock, [])
        if others := [other for other in waiting if other is not task]:
            self._locks[task.lock] = others
            if waiting[0] is task:
                self._begin(others[0])
