"""Random epics, failures, timings, orders and crashes, against what must always hold."""

import contextlib
import random

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.simulation import EPIC, Simulation
from wavedeck.supervisor.engine import jobs, orders, status
from wavedeck.supervisor.engine.agent import sessions
from wavedeck.supervisor.engine.inputs import Switch
from wavedeck.supervisor.errors import Refusal


class Stormy(Simulation):
    def __init__(self, seed, **settings):
        self.dice = dice = random.Random(seed)
        names = [f"T-{n}" for n in range(1, dice.randint(2, 9))]
        dice.shuffle(names)
        self.blockers = {name: [b for b in names[:i] if dice.random() < 0.3] for i, name in enumerate(names)}
        self.clashing = {(dice.choice(names), dice.choice(names)) for _ in range(2)}
        self.trouble = dice.choice([0, 0.1, 0.3])
        self.faulty = {}
        super().__init__(self.blockers, **settings)

    def unlucky(self):
        return self.dice.random() < self.trouble

    def work_time(self, ticket, role, step):
        return self.dice.lognormvariate(5, 1)

    def gate_time(self, commit):
        return self.dice.lognormvariate(4, 1)

    def delay(self, job):
        return self.dice.choice([0, 0, 0.1, 20])

    def passes(self, edits):
        """An author's last edit may be faulty, and a check may be flaky."""
        latest = dict(sorted(edits))
        broken = any(self.faulty.setdefault(edit, self.unlucky()) for edit in latest.items())
        return not self.trouble or not (broken or self.dice.random() < self.trouble / 3)

    def conflict(self, ours, theirs):
        return any((a, b) in self.clashing for a, _ in ours for b, _ in theirs if a != b)

    def report(self, ticket, role, step):
        if not self.unlucky():
            return super().report(ticket, role, step)
        if role == "reviewer":
            return self.dice.choice(
                [None, {"status": "done"}, {"status": "done", "outputs": {"verdict": "reject"}}]
            )
        return self.dice.choice(
            [
                None,
                {"status": "nonsense"},
                {"status": "ask", "question": "Which?"},
                {"status": "blocked", "reason": "No key."},
                {"status": "checkpoint", "summary": "Half done."},
            ]
        )

    def meddle(self):
        what = self.dice.random()
        if what < 0.1:
            self.crash()
        elif what < 0.2:
            self.commit_to_base()
        elif what < 0.25:
            self.tell(Switch(self.dice.choice(["down", "pause"])))
            self.tell(Switch("resume"))
        else:
            with contextlib.suppress(Refusal):
                verb = self.dice.choice(orders.VERBS)
                self.order(verb, self.dice.choice([*self.blockers, *self.state.runs]), "Because.")

    def attend(self, merges=1.0):
        """Types the command that each need shows. Putting off merges lets tickets stack up."""
        for name, waiting in [*self.state.runs.items(), *self.state.queued.items()]:
            need = getattr(waiting, "needs", waiting.need)
            if need and (need.kind != "merge" or self.dice.random() < merges):
                self.order(need.command.split()[1], name, "This one.")

    def _do_land(self, job):
        before, run = self.base, self.state.runs[job.checkout.ticket]
        result = super()._do_land(job)
        if result == jobs.Landing("landed"):
            assert job.commit in self.passed, "only checked code lands"
            assert self.edits[before] <= self.edits[job.commit], "nothing falls off the base"
            assert set(self.blockers.get(run.id, ())) <= set(self.order_of_landing), "blockers land first"
            brought = {who for who, _ in self.edits[job.commit] - self.edits[before]}
            assert brought == {run.id}, "a merge brings no other ticket's work"
            assert self.state.scopes[EPIC].auto or run.allowed == job.head, "a person let this commit ship"
            for blocker in run.stacked:
                beneath = self.state.runs.get(blocker) or self.state.past[blocker]
                assert self.edits[beneath.shipped_head] <= self.edits[job.head], "it was brought up to date"
            if run.template == "feature":
                reviews = [e for e in self.events if e.ticket == run.id and getattr(e, "verdict", "")]
                assert (reviews[-1].verdict, reviews[-1].commit) == ("pass", job.head)
        return result

    def after_step(self):
        runs, limits = self.state.runs.values(), self.world.settings
        assert set(self.state.closed) - {EPIC} <= set(self.order_of_landing), "done means merged"
        assert EPIC not in self.state.closed or set(self.blockers) <= set(self.order_of_landing)
        assert sum(run.stage == "turn" and sessions.at_work(run) for run in runs) <= limits.max_agents
        gates = [pending.job for pending in self.state.jobs.values() if isinstance(pending.job, jobs.Gate)]
        assert len({gate.slot for gate in gates}) == len(gates)
        assert len(gates) <= 1 or (limits.gates.parallel and not any(gate.alone for gate in gates))
        assert sum(isinstance(pending.job, jobs.Land) for pending in self.state.jobs.values()) <= 1


def weather(seed, auto, **settings):
    world = Stormy(seed, **settings).start(auto)
    for _ in range(40):
        world.run(world.dice.expovariate(1 / 150))
        world.meddle()
        if world.dice.random() < 0.7:
            world.attend(merges=0.15)
    world.trouble = 0
    world.start(auto)
    for _ in range(100):
        if world.run().finished:
            break
        assert not status.is_moving(world.context, EPIC), "a run at rest says so"
        assert any(r.needs for r in world.state.runs.values()), "a stopped run says what to type"
        world.attend()
    assert world.finished
    tickets = [name for name in world.order_of_landing if name in world.blockers]
    assert sorted(tickets) == sorted(world.blockers), "each ticket lands exactly once"
    assert not (world.state.jobs or world.state.runs or world.state.queued)


@settings(max_examples=300)
@given(
    seed=st.integers(0, 2**32),
    auto=st.booleans(),
    schedule=st.sampled_from(["flow", "waves", "serial"]),
    template=st.sampled_from(["chore", "feature"]),
    stack=st.booleans(),
    depth=st.sampled_from([1, 2, 4]),
    max_agents=st.sampled_from([1, 2, 4]),
    parallel=st.booleans(),
)
def test_only_checked_work_lands_and_every_ticket_lands_once(seed, auto, depth, parallel, **settings):
    weather(seed, auto, ship={"depth": depth}, gates={"check": ["test"], "parallel": parallel}, **settings)
