"""An epic in which a seed chooses everything: settings, timings, failures, and what people do."""

import contextlib
import random

from tests.engine.invariants import Checked
from tests.support.model.agents import DIALOGS
from tests.support.simulation import EPIC
from wavedeck.supervisor.agents.usage import UsageSum
from wavedeck.supervisor.budget import parse_budget
from wavedeck.supervisor.engine import jobs, order_checks, status
from wavedeck.supervisor.engine.agent_jobs import AgentSeen, UsageSeen
from wavedeck.supervisor.engine.inputs import Attaching, Finished, SetBudget, Switch
from wavedeck.supervisor.errors import Refusal

HOUR = 3600
CHECKS = (["test"], ["test"], ["test", "lint"], [], None)
ONE_PROCESS_MISHAPS = ("limit and exit", "stuck", "exit", "lose pane", "outage")
MISHAPS = (*ONE_PROCESS_MISHAPS, *DIALOGS, "allowed", "idle", "idle", "ask", "limit", "error", "silent")
MISHAPS += ("retrying", "full", "background", "still")
FLAGS = ("attended", "pane_lost", "outage", "retrying", "background")
DRASTIC = ("drop", "start-over")
# A lasting failure of these would leave an agent running, which the engine can only say.
ENDS_AGENTS = ("dismiss", "clean")


def random_settings(dice):
    return {
        "schedule": dice.choice(["flow", "flow", "waves", "serial"]),
        "template": dice.choice(["chore", "feature"]),
        "agent": {"fallback": dice.choice([None, "codex"]), "model": dice.choice([None, "claude-1"])},
        "stack": dice.random() < 0.5,
        "max_agents": dice.choice([1, 2, 4]),
        "gates": {"check": ["test"], "parallel": dice.random() < 0.5},
        "watch": {
            "nudge_after": "20s",
            "deny_after": "3m",
            "suspend_after": dice.choice(["15s", "1m", "5m"]),
        },
        "ship": {
            "via": dice.choice(["merge", "pr"]),
            "method": dice.choice(["merge", "squash"]),
            "depth": dice.choice([1, 2, 4]),
            "poll": "90s",
        },
    }


class RandomEpic(Checked):
    def __init__(self, seed, **settings):
        self.dice = dice = random.Random(seed)
        names = [f"T-{n}" for n in range(1, dice.randint(2, 7))]
        dice.shuffle(names)
        blockers = {name: [b for b in names[:i] if dice.random() < 0.3] for i, name in enumerate(names)}
        self.purse = purse = random.Random(f"budgets {seed}")
        self.spends = purse.random() < 0.25
        budget = {"ticket": purse.choice([6, 15, 50]), "run": purse.choice(["none", 8, 25])}
        super().__init__(blockers, budget=budget, **random_settings(dice) | settings)
        self.clashing = {(dice.choice(names), dice.choice(names)) for _ in range(2)}
        self.trouble = dice.choice([0.05, 0.15, 0.3])
        self.auto, self.strict = dice.random() < 0.5, dice.random() < 0.3
        self.interactive = dice.choice([0, 0.7, 1, 1])
        self.faulty = {}
        self.reached = set()  # The situations that have come about.

    def unlucky(self, scale=1.0):
        return self.dice.random() < self.trouble * scale

    def tell(self, told):
        if isinstance(told, Finished) and (pending := self.state.jobs.get(told.job)):
            result = told.result
            how = getattr(result, "outcome", None) or type(result).__name__
            self.reached.add(f"{pending.job.do}: {how}")
            if how == "PullRequest":
                self.reached.add(
                    f"pull request: {result.readiness if result.state == 'open' else result.state}"
                )
                if any(remark.key.startswith("ci") for remark in result.remarks):
                    self.reached.add("seen: failed CI")
                if result.merge_commit and not self.contains(result.merge_commit, result.head):
                    self.reached.add("seen: squash merge")
            elif how == "Failed":
                self.reached.add(f"failure: {'transient' if result.transient else 'lasting'}")
        elif isinstance(told, AgentSeen):
            seen = told.status
            self.reached.add(f"{'exit' if seen.exit_status else 'agent'}: {seen.state}")
            self.reached.update(f"agent: {flag}" for flag in FLAGS if getattr(seen, flag))
        step = super().tell(told)
        for event in step.events:
            said = (getattr(event, name, None) for name in ("code", "by", "step"))
            self.reached.add(f"{event.type}: {next(filter(None, said), '')}".removesuffix(": "))
        return step

    # Times and outcomes.

    def delay(self, job):
        if job.do in ("launch", "deliver", "answer", "check-idle", "publish", "land") and self.unlucky():
            self.at(self.dice.uniform(0, 15), self._interfere, job)
            return 10
        return self.dice.choice([0, 0, 0.1, 20])

    def lag(self, job):
        return self.dice.choice([0, 0, 0.1, 10])

    def watch_delay(self):
        return self.dice.choice([0, 0.1, 1])

    def work_time(self, ticket, role, step):
        return self.dice.lognormvariate(4, 1)

    def gate_time(self, commit):
        return self.dice.lognormvariate(3.5, 1)

    def limit_time(self):
        return self.dice.uniform(30, 600) if self.dice.random() < 0.95 else 1.2 * HOUR

    def outage_time(self):
        return self.dice.uniform(5, 100)

    def failure(self, job):
        if not self.unlucky(0.15):
            return None
        if self.dice.random() < 0.2:
            return jobs.Failed("No space left.", shortage=True)
        if job.do in ("gate", "land", "probe") and self.dice.random() < 0.3 and not self._has_landed(job):
            return jobs.Failed("No such commit.", commit_lost=True)
        return jobs.Failed("It failed.", transient=job.do in ENDS_AGENTS or self.dice.random() < 0.7)

    def _has_landed(self, job):
        return self.contains(self.base, job.commit)

    def passes(self, edits):
        """An author's last edit may be faulty, and a check may be flaky."""
        latest = dict(sorted(edits))
        broken = any(self.faulty.setdefault(edit, self.unlucky()) for edit in latest.items())
        return not self.trouble or not (broken or self.unlucky(1 / 3))

    def weakens(self, edits):
        return tuple(f"{who} skips a test" for who, number in edits if number % 7 == 0)

    def conflict(self, ours, theirs):
        return any((a, b) in self.clashing for a, _ in ours for b, _ in theirs if a != b)

    def ci(self, commit):
        return self.dice.uniform(0, 200), not self.unlucky()

    def is_interactive(self, launch):
        return random.Random(f"{launch.ticket} {launch.role}").random() < self.interactive

    def can_resume(self, launch):
        return random.Random(f"{launch.role} {launch.ticket}").random() < 0.9

    def comes_up(self, job):
        if not job.prompted:
            self.reached.add(f"woken: {job.launch.role}")
        if job.launch.agent == "codex":
            self.reached.add(f"fallback: {job.launch.role}")
        if job.conversation:
            self.reached.add("seen: conversation resumed")
        return not self.unlucky(0.3)

    def start_working(self, agent):
        super().start_working(agent)
        if self.spends:  # Some of it is heard of only after the agent has gone.
            spent = UsageSum(dollars=self.purse.randint(0, 2), requests=1)
            self.at(self.purse.uniform(0, 60), self.tell, UsageSeen({agent.launch.ticket: spent}))

    def is_deaf(self, agent):
        return self.unlucky(0.3)

    def moves_again(self):
        return self.dice.random() < 0.5

    def next_move(self, agent):
        if not self.unlucky(0.7 if agent.reported else 1.8):
            return super().next_move(agent)
        return self.dice.choice(MISHAPS if agent.interactive else ONE_PROCESS_MISHAPS)

    def report(self, ticket, role, step):
        if not self.unlucky():
            return super().report(ticket, role, step)
        if role == "reviewer" and self.dice.random() < 0.7:
            return self.dice.choice(
                [{"status": "done"}, {"status": "done", "outputs": {"verdict": "reject"}}]
            )
        return self.dice.choice(
            [
                {"status": "nonsense"},
                {"status": "ask", "question": "Which?"},
                {"status": "blocked", "reason": "No key."},
                {"status": "checkpoint", "summary": "Half done."},
            ]
        )

    # What happens to it.

    def disturb(self):
        kinds = [
            self._crash,
            self._switch,
            self._change_checks,
            self._move_base,
            self._get_in_the_way,
            self._edit_ticket,
            self._edit_fields,
            self._attach_to_suspended,
            lambda: self.sleep(self.dice.uniform(10, 500)),
        ]
        kinds += [self._order_anything] * 5 + [self._order_late, self._disturb_agent] * 3
        if self.world.settings.ship.via == "pr":
            kinds += [self._disturb_request] * 3 + [self._lose_remote]
        self.dice.choice(kinds)()

    def _interfere(self, job):
        """Most faults are in what happens to a ticket while one of its jobs is under way."""
        ticket = job.launch.ticket if hasattr(job, "launch") else job.checkout.ticket
        agent, what = self.agent(ticket), self.dice.random()
        if what < 0.1:
            self._crash()
        elif what < 0.4:
            self._order_anything(ticket)
        elif what < 0.6:
            self._disturb_request()
        elif agent and agent.interactive and what < 0.8:
            self.move(agent, self.dice.choice(["report", "report", "permission", "ask"]))
        elif agent and agent.interactive:
            self.attach(agent, self.dice.uniform(1, 20), types=False)

    def _crash(self):
        if any(task.acted for task in self.tasks.values()):
            self.reached.add("seen: crash after an effect")
        self.check_stored_form()
        self.crash()

    def _switch(self):
        self.tell(Switch(self.dice.choice(["down", "down", "pause"])))
        if self.state.shared.down and self.unheard:
            self.reached.add("seen: message held while down")
        self.run(self.dice.choice([0, 5, 100]))
        self._order_anything()
        self.tell(Switch("resume"))

    def _change_checks(self):
        before, checks = self.world.settings.gates.check, self.dice.choice(CHECKS)
        self.set_checks(checks)
        self.at(self.dice.expovariate(1 / 100), self._change_checks_again, before, checks)

    def _change_checks_again(self, before, meanwhile):
        checks = self.dice.choice(CHECKS[:3])
        if checks == before != meanwhile and any(run.passed for run in self.state.runs.values()):
            self.reached.add("seen: checks changed back")
        self.set_checks(checks)

    def _edit_ticket(self):
        self.change(self.dice.choice(list(self.blockers)), body=f"<edit {next(self.numbers)}>")

    def _edit_fields(self):
        agent, rank = self.dice.choice([None, "gemini"]), self.dice.randrange(4)
        model = self.dice.choice([None, f"{agent or 'claude'}-3"])
        self.change(self.dice.choice(list(self.blockers)), agent=agent, model=model, priority=rank)

    def _move_base(self):
        self.commit_to_base()

    def _get_in_the_way(self):
        self.in_the_way = True
        self.at(self.dice.uniform(5, 100), setattr, self, "in_the_way", False)

    def _lose_remote(self):
        self.reachable = False
        self.at(self.dice.uniform(5, 500), setattr, self, "reachable", True)

    def _text(self):
        return f"<message {next(self.numbers)}>"

    def _order_anything(self, ticket=None):
        needy = [need.ticket for need in self.needs()]
        ticket = ticket or self.dice.choice([*self.blockers, *self.state.runs, *needy * 2])
        with contextlib.suppress(Refusal):
            verb = self.dice.choice([*order_checks.VERBS, "send", "reject"])
            if verb not in DRASTIC or self.dice.random() < 0.3:
                self.order(verb, ticket, self._text(), **self._options(verb, ticket))
                self.reached.add(f"order: {verb}")

    def _options(self, verb, ticket):
        if verb in ("reassign", "start-over") and self.dice.random() < 0.7:
            agent = self.dice.choice(["claude", "gemini"])
            return {"agent": agent, "model": self.dice.choice([None, f"{agent}-2"])}
        if verb == "hand-in" and self.dice.random() < 0.3:
            return {"outputs": {"plan": "By hand."}}
        return {"dependants": self.dice.choice(["park", "keep", "drop"])}

    def _order_late(self):
        """The operator looks, and decides only after things may have changed."""
        for run in self.state.runs.values():
            if shown := self.dialogs(run.id):
                self.at(self.dice.uniform(0, 30), self._decide, run.id, order_checks.token(run), shown)

    def _decide(self, ticket, token, shown):
        self.shown = shown
        try:
            self.order(self.dice.choice(["approve", "reject", "answer"]), ticket, self._text(), token)
        except Refusal:
            self.reached.add("seen: late decision refused")
        self.shown = None

    def _disturb_agent(self):
        live = [agent for agent in self.agents.values() if agent.interactive and not agent.exited]
        if not live:
            return
        agent, what = self.dice.choice([a for a in live if a.dialog] or live), self.dice.random()
        if agent.dialog and what < 0.7:
            self._order_late()
            self.at(self.dice.uniform(0, 30), self._replace_dialog, agent)
        elif what < 0.5:
            self.attach(agent, self.dice.uniform(5, 60), types=self.dice.random() < 0.6)
        elif what < 0.7:
            agent.draft = True
            self.at(self.dice.uniform(5, 60), setattr, agent, "draft", False)
        elif what < 0.8:
            self.move(agent, "lose pane")
        else:
            self.start_working(agent)  # As when a task that it left in the background ends.

    def _attach_to_suspended(self):
        for run in list(self.state.runs.values()):
            if (session := status.main_session(run)) and session.suspended:
                with contextlib.suppress(Refusal):
                    self.tell(Attaching(run.id))
                    self.at(self.dice.uniform(0, 30), self._enter_pane, run.id, session.role)

    def _enter_pane(self, ticket, role):
        if (agent := self.agent(ticket, role)) and agent.interactive:
            self.attach(agent, self.dice.uniform(5, 60), types=self.dice.random() < 0.6)

    def _replace_dialog(self, agent):
        if agent.dialog and not agent.exited:
            self.move(agent, self.dice.choice([*DIALOGS, "idle"]))

    def _disturb_request(self):
        known = [run.published.request.number for run in self.state.runs.values() if run.published]
        if not (requests := [self.requests[n] for n in known if self.requests[n].state == "open"]):
            return
        request, what = self.dice.choice(requests), self.dice.choice(["push", "object", "merge", "close"])
        self.reached.add(f"person: {what}")
        if what == "push":
            self.push_by_hand(request)
        elif what == "object":
            self.request_changes(request)
        elif what == "merge":
            self.merge_by_hand(request, self.dice.choice(["merge", "squash"]))
        else:
            request.state = "closed"

    # The operator, doing what each need asks.

    def needs(self):
        waiting = [*self.state.runs.values(), *self.state.queued.values()]
        return list(filter(None, (getattr(each, "needs", each.need) for each in waiting)))

    def attend(self, merges=1.0):
        """Putting off merges lets tickets stack up."""
        for need in self.needs():
            if need in self.needs() and (need.kind != "merge" or self.dice.random() < merges):
                self._meet(need)

    def _meet(self, need):
        run, request = self.state.runs.get(need.ticket), self.open_request(need.ticket)
        if need.code == "pr-waits" and request:
            request.objections.clear()
        elif need.code == "job-failed" and not request:
            self.remote_branches.pop(need.ticket, None)
        if need.code == "run-budget":
            *_, scope, _, amount = need.command.split()
            self.tell(SetBudget(scope, parse_budget(amount)))
        elif need.verb == "attach":
            if (agent := self.agents.get(status.main_session(run).launch.number)) and not agent.attended:
                self.attach(agent, 10, types=True)
        elif not (run and self._is_busy(run)):
            self.order(need.verb, need.ticket, self._text())

    def _is_busy(self, run):
        """An order is refused for the moment that a landing or an answer takes."""
        landing = isinstance(self.context.job(run.job), jobs.Land | jobs.MergePullRequest)
        return landing or any(session.job and session.need for session in run.sessions.values())

    # The whole of it.

    def play(self):
        self.start(self.auto)
        for _ in range(60):
            self.run(self.dice.expovariate(1 / self.dice.choice([5, 100])))
            self.disturb()
            if self.dice.random() < 0.4:
                self.attend(merges=0.2)
        self.trouble = 0
        self.start(self.auto)
        for _ in range(150):
            self.run(4 * HOUR, until=lambda: not status.is_moving(self.context, EPIC))
            if self.finished:
                break
            assert not status.is_moving(self.context, EPIC), "a run at rest says so"
            if parked := [name for name in self.state.shared.parked_for if name in self.state.shared.parking]:
                self.order("queue", parked[0])
                continue
            assert self.needs(), "a stopped run says what to type"
            self.attend()
            self.run(30)
        assert self.finished, "typing what it says moves things"
        for _ in range(10):  # A fixer may outlast the epic, in the scope of a ticket that was queued alone.
            if self.run(HOUR).needs():
                self.attend()
        self.run()
        tickets = [name for name in self.order_of_landing if name in self.blockers]
        tickets += self.state.shared.dropped
        assert sorted(tickets) == sorted(self.blockers), "each ticket lands exactly once, or is dropped"
        assert not (self.state.jobs or self.state.runs or self.state.queued)
        assert not self.agents, "no agent outlives its run"
        return self
