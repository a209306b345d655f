"""Drives the real engine on a virtual clock, with a model of git, agents and gates in the service's place."""

import heapq
import itertools
import json
from dataclasses import replace
from functools import cache

from pydantic import TypeAdapter

from wavedeck.supervisor.agents.states import AgentStatus
from wavedeck.supervisor.board.ticket import Board, Ticket
from wavedeck.supervisor.engine import core, jobs, status
from wavedeck.supervisor.engine.agent_jobs import AgentSeen, Launched, Reported
from wavedeck.supervisor.engine.context import Context
from wavedeck.supervisor.engine.inputs import BaseSeen, Finished, Order, RunEpic, Tick, WorldChanged
from wavedeck.supervisor.engine.state import State
from wavedeck.supervisor.engine.world import World
from wavedeck.supervisor.settings import Settings
from wavedeck.supervisor.workflow.loading import BUILTIN, load_graph

STATE = TypeAdapter(State)
EPIC = "E"


@cache
def templates():
    return {path.stem: load_graph(path) for path in BUILTIN.glob("*.dot")}


class Simulation:
    """A commit is a set of edits, each a ticket and a number. Subclasses choose times and outcomes."""

    def __init__(self, blockers, details=None, **settings):
        tickets = {EPIC: Ticket(EPIC, "The epic", type="epic")} | {
            name: Ticket(
                name, f"Part {name}", epic=EPIC, blocked_by=tuple(by), **(details or {}).get(name, {})
            )
            for name, by in blockers.items()
        }
        given = {"base": "main", "template": "chore", "gates": {"check": ["test"]}, **settings}
        self.world = World(Settings.model_validate(given), Board(tickets), templates())
        self.state = State()
        self.now = 1.0
        self.events = []
        self.edits = {"c0": frozenset()}
        self.base = "c0"
        self.branches = {}
        self.passed = set()
        self.gated = []  # Each commit, with the time that its gate began.
        self.landed = []  # Each ticket, with its commit.
        self.launches = []
        self._agenda = []
        self._numbers = itertools.count(1)
        self._running = set()
        self._launched = set()
        self._wake = None

    # What a subclass may change.

    def work_time(self, ticket, role, step):
        return 600 if role != "reviewer" and step != "plan" else 1

    def gate_time(self, commit):
        return 60

    def delay(self, job):
        return 0

    def passes(self, edits):
        return True

    def conflict(self, ours, theirs):
        return False

    def report(self, ticket, role, step):
        """None makes the agent exit without one."""
        outputs = {"verdict": "pass"} if role == "reviewer" else {"plan": "A plan."} if step == "plan" else {}
        return {"status": "done", "outputs": outputs}

    def after_step(self):
        pass

    # The operator's side.

    def start(self, auto=True):
        self.tell(RunEpic(EPIC, auto=auto))
        return self

    def order(self, verb, ticket, text="", token=None):
        return self.tell(Order(verb, ticket, text, token)).reply

    def change(self, name, **fields):
        tickets = dict(self.world.board.tickets)
        tickets[name] = replace(tickets.get(name) or Ticket(name, epic=EPIC), **fields)
        self.world = replace(self.world, board=Board(tickets))
        self.tell(WorldChanged())

    def commit_to_base(self, who="person"):
        self.base = self._commit(self.edits[self.base] | {(who, next(self._numbers))})

    def crash(self):
        """The state goes through its stored form, and every unfinished job is done again."""
        self.state = STATE.validate_json(STATE.dump_json(self.state))
        self._running = set()
        self._agenda = [entry for entry in self._agenda if entry[2] != self._finish]
        heapq.heapify(self._agenda)
        self.tell(WorldChanged())

    @property
    def context(self):
        return Context(self.state, self.world, self.now)

    @property
    def finished(self):
        return bool(self.state.scopes[EPIC].ended)

    @property
    def order_of_landing(self):
        return [ticket for ticket, _ in self.landed]

    def phase(self, name):
        run = self.state.runs.get(name) or self.state.past.get(name)
        return status.phase(run) if run else "queued" if name in self.state.queued else "todo"

    def said(self, ticket, type):
        return [event.text for event in self.events if (event.ticket, event.type) == (ticket, type)]

    # The clock.

    def at(self, delay, action, *arguments):
        heapq.heappush(self._agenda, (self.now + delay, next(self._numbers), action, arguments))

    def run(self, seconds=1e7, until=lambda: False):
        end = self.now + seconds
        for _ in range(1_000_000):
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
        step = core.step(self.state, self.world, told, self.now)
        self.events += step.events
        self._wake = step.wake
        for number, pending in self.state.jobs.items():
            if number not in self._running:
                self._running.add(number)
                job = pending.job
                if isinstance(job, jobs.Gate):
                    self.gated.append((job.commit, self.now))
                took = self.gate_time(job.commit) if isinstance(job, jobs.Gate) else 0
                self.at(max(pending.not_before - self.now, 0) + took + self.delay(job), self._finish, number)
        self.after_step()
        return step

    def _finish(self, number):
        if pending := self.state.jobs.get(number):
            result = getattr(self, "_do_" + pending.job.do.replace("-", "_"))(pending.job)
            self._running.discard(number)
            self.tell(Finished(number, result))

    # The model of the service.

    def _commit(self, edits):
        name = f"c{len(self.edits)}"
        self.edits[name] = frozenset(edits)
        return name

    def _see_base(self):
        if self.state.shared.base != self.base:
            self.tell(BaseSeen(self.base))

    def _do_inspect(self, job):
        self._see_base()
        return (
            jobs.Obstacle("The branch exists")
            if job.checkout.ticket in self.branches and not job.resuming
            else jobs.Clear()
        )

    def _do_prepare(self, job):
        self._see_base()
        return jobs.Prepared(self.branches.setdefault(job.checkout.ticket, self.base), "The text.")

    def _do_launch(self, job):
        launch, step = job.launch, job.step
        if launch.number not in self._launched:
            self._launched.add(launch.number)
            self.launches.append(job)
            self.at(self.work_time(launch.ticket, launch.role, step), self._end_turn, launch, step)
        return Launched(f"%{launch.number}", "agent", None, False)

    def _end_turn(self, launch, step):
        run = self.state.runs.get(launch.ticket)
        session = run and run.sessions.get(launch.role)
        if not session or session.launch != launch:
            return
        if not session.pane:
            self.at(1, self._end_turn, launch, step)
            return
        report = self.report(launch.ticket, launch.role, step)
        if report and launch.role != "reviewer" and step != "plan":
            edit = (launch.ticket, next(self._numbers))
            self.branches[launch.ticket] = self._commit(self.edits[self.branches[launch.ticket]] | {edit})
        if report:
            self.tell(Reported(launch.number, json.dumps(report)))
        self.tell(AgentSeen(launch.number, AgentStatus("gone", exit_status=0 if report else 1)))

    def _do_dismiss(self, job):
        return jobs.Clear()

    def _do_hand_in(self, job):
        head = self.branches[job.checkout.ticket]
        own = self.edits[head].difference(self.edits[self.base], *(self.edits[c] for c in job.stacked))
        return jobs.HandedIn(head, tuple(sorted({who for who, _ in own})))

    def _do_update(self, job):
        self._see_base()
        ours, theirs = self.edits[self.branches[job.checkout.ticket]], self.edits[job.commit or self.base]
        if not theirs <= ours:
            self.branches[job.checkout.ticket] = self._commit(ours | theirs)
        clash = self.conflict(ours - theirs, theirs - ours)
        return jobs.Updated(job.commit or self.base, ("shared.txt",) if clash else ())

    def _do_build(self, job):
        self._see_base()
        onto, head = self.edits[job.onto], self.edits[job.head]
        if head <= onto:
            return jobs.Built("contained", job.onto)
        if self.conflict(head - onto, onto - head):
            return jobs.Built("conflict", conflicts=("shared.txt",))
        return jobs.Built("built", self._commit(onto | head), job.closes)

    def _do_gate(self, job):
        if passed := self.passes(self.edits[job.commit]):
            self.passed.add(job.commit)
        self._see_base()
        return jobs.CommandResult(passed, "" if passed else "test", "" if passed else "1 failed")

    def _do_land(self, job):
        self._see_base()
        if self.base != job.onto:
            return jobs.Landing("base-moved")
        if self.branches[job.checkout.ticket] != job.head:
            return jobs.Landing("branch-moved")
        self.base = job.commit
        self.landed.append((job.checkout.ticket, job.commit))
        self._see_base()
        return jobs.Landing("landed")

    def _do_write_status(self, job):
        return jobs.Clear()

    def _do_clean(self, job):
        head = self.branches.get(job.checkout.ticket)
        if head and not self.edits[head] <= self.edits[self.base]:
            return jobs.Obstacle("it has commits that are not merged")
        self.branches.pop(job.checkout.ticket, None)
        return jobs.Clear()
