"""A simulation that asserts the design's promises after every step of the engine."""

from collections import Counter
from contextlib import suppress

from tests.support.simulation import EPIC, STATE, Simulation
from wavedeck.supervisor.engine import jobs, order_checks
from wavedeck.supervisor.engine.agent import sessions
from wavedeck.supervisor.engine.agent_jobs import (
    AgentSeen,
    Answer,
    Answered,
    CheckIdle,
    Deliver,
    IdleChecked,
    Launch,
    Reported,
    UsageSeen,
)
from wavedeck.supervisor.engine.inputs import Attaching, Finished, Order, Switch, Tick
from wavedeck.supervisor.errors import Refusal

HOUR = 3600
LAG = 11  # At most, until the engine hears that an agent has taken a message.
STORED_EVERY = 50  # Steps. The round trip costs as much as many of them.


def owned_jobs(state):
    runs = state.runs.values()
    owners = [*runs, *state.queued.values(), *state.writes.values()]
    for run in runs:
        owners += [*run.sessions.values(), *filter(None, (run.candidate, run.published))]
    checks = [session.idle_check for run in runs for session in run.sessions.values()]
    return sorted(filter(None, [*(owner.job for owner in owners), *checks]))


class Checked(Simulation):
    def __init__(self, blockers, **settings):
        super().__init__(blockers, **settings)
        self.blockers = blockers
        self.told = None
        self.steps = 0
        self.shown = None  # The dialogs that the operator saw before an order, if not the present ones.
        self.unheard = {}  # Each text from the operator, with its ticket and whether it is for a reviewer.
        self.dropped = set()  # At any time.
        self.given_up = set()  # Dropped, or started over.
        self.spent, self._granted_at = Counter(), Counter()  # Dollars, by ticket.
        self._last_job = 0
        self._decided_under = {}  # The commit of each landing, with the checks that were set then.
        self._known_limit = self._limit_seen = 0
        self._woken_by_hand = set()
        self._denials = {}
        self._messages = {}
        self._begun = set()
        self._shown_now = set()
        self._prompted = {}  # Each launch, with the entry into a step whose prompt it was last given.
        self._prompted_last = {}  # The same, by ticket and role.

    def dialogs(self, ticket):
        run = self.state.runs.get(ticket)
        asking = (s for s in run.sessions.values() if s.need and s.dialog) if run else ()
        return {(s.launch, s.dialog.fingerprint) for s in asking if s.need.detail == s.dialog.text}

    def tell(self, told):
        self.told = told
        if told == Switch("resume"):
            self._known_limit = 0
        if isinstance(told, Order):
            return self._tell_order(told)
        if isinstance(told, UsageSeen):
            self.spent.update({name: usage.dollars for name, usage in told.added.items()})
        elif isinstance(told, AgentSeen):
            self._note_status(told)
        elif isinstance(told, Reported):
            launch = self.agents[told.launch].launch
            assert self._prompted[launch] == self._entry(launch.ticket), "a report answers the present step"
        elif isinstance(told, Finished) and told.job in self._denials and told.result == Answered():
            self.unheard |= self._denials.pop(told.job)
        if (agent := self.agents.get(getattr(told, "launch", None))) and agent.reported:
            self._known_limit *= agent.woke + LAG < self._limit_seen  # It has worked since.
        out = {
            (run.id, s.role): (s.agent, s.restarts)
            for run in self.state.runs.values()
            for s in run.sessions.values()
            if s.status.outage
        }
        if isinstance(told, Attaching):
            return self._keeping_token(told.ticket, told)
        if isinstance(told, Finished) and isinstance(job := self.context.job(told.job), CheckIdle):
            return self._keeping_token(job.launch.ticket, told)
        step = super().tell(told)
        for (ticket, role), (agent, restarts) in out.items() if isinstance(told, Tick) else ():
            now = self.state.runs[ticket].sessions.get(role)
            assert not now or now.agent != agent or now.restarts == restarts, "an outage spends no restart"
        return step

    def _keeping_token(self, ticket, told):
        run = self.state.runs.get(ticket)
        before = run and (order_checks.token(run), run.needs and run.needs.kind, run.allowed)
        step = super().tell(told)
        after = run and (order_checks.token(run), run.needs and run.needs.kind, run.allowed)
        assert before == after, "a decision outlasts its agent's process"
        return step

    def sleep(self, seconds):
        super().sleep(seconds)
        self._known_limit -= seconds

    def _tell_order(self, order):
        run = self.state.runs.get(order.ticket)
        self._shown_now = self.dialogs(order.ticket) if self.shown is None else self.shown
        asking = (
            [s for s in run.sessions.values() if s.need and s.need.kind not in ("held", "still")]
            if run
            else []
        )
        asker = run.turn if run and run.need and run.need.kind == "question" else next(iter(asking), None)
        before = self.state.shared.numbers
        if order.verb == "hand-in" and not order_checks.why_not(self.context, order.verb, order.ticket):
            self.unheard = {text: whom for text, whom in self.unheard.items() if whom[0] != order.ticket}
        if order.verb == "retry" or (order.verb == "restart" and run and run.blocked):
            self._known_limit = 0
        is_retry = order.verb in ("retry", "restart", "reassign", "reject") and run and run.blocked
        if (is_retry or order.verb == "start-over") and self._is_over_own_budget(order.ticket):
            with suppress(Refusal):
                order_checks.check_order(self.context, order)
                self._granted_at[order.ticket] = self.spent[order.ticket]
        if run and run.turn and run.turn.aside and order.verb == "restart":
            self._woken_by_hand.add(run.id)
        step = super().tell(order)
        if run and order.verb in ("send", "answer", "reject"):
            new = {n: p.job for n, p in self.state.jobs.items() if n > before}
            keys = [(n, job) for n, job in new.items() if isinstance(job, Answer)]
            if keys and order.verb == "reject":
                number, job = keys[0]
                self._denials[number] = {order.text: (run.id, job.launch.role == "reviewer")}
            elif not keys:
                answered = order.verb != "reject" and not any(e.type == "message" for e in step.events)
                self.unheard[order.text] = run.id, bool(answered and asker and asker.role == "reviewer")
                self._check_messages()
        return step

    def _note_status(self, seen):
        agent = self.agents[seen.launch]
        is_usual = agent.launch.agent == self.world.settings.agent.use
        if is_usual and seen.status.state == "limited" and agent.retry_in and self.now < self.limit_ends:
            run = self.state.runs[agent.launch.ticket]
            known = run.sessions[agent.launch.role]
            if known.launch == agent.launch and (known.state, known.status.retry_in) != (
                "limited",
                agent.retry_in,
            ):
                self._limit_seen = self.now
                self._known_limit = min(self.limit_ends, self.now + min(agent.retry_in, HOUR))
        turn = self.state.runs[agent.launch.ticket].turn
        if seen.status.state in ("working", "prompt") and (seen.status.attended or (turn and turn.aside)):
            self._woken_by_hand.add(agent.launch.ticket)

    def _entry(self, ticket):
        return next(e for e in reversed(self.events) if e.ticket == ticket and e.type == "step")

    def hear(self, agent, text, opens_step):
        super().hear(agent, text, opens_step)
        launch = agent.launch
        if opens_step:
            self._prompted[launch] = self._entry(launch.ticket)
            self._prompted_last[launch.ticket, launch.role] = self._prompted[launch]
        for said, whom in list(self.unheard.items()):
            if said in text and whom == (launch.ticket, launch.role == "reviewer"):
                del self.unheard[said]

    # After every step.

    def after_step(self):
        self.steps += 1
        self.given_up.update(run.id for run in self.state.runs.values() if run.leaving)
        for number, pending in self.state.jobs.items():
            if number > self._last_job:
                self._check_new_job(pending.job)
        self._last_job = self.state.shared.numbers
        self._check_jobs()
        self._check_agents()
        self._check_budgets()
        self._check_messages()
        landed = set(self.order_of_landing)
        assert set(self.state.closed) - {EPIC} <= landed, "done means merged"
        self.dropped.update(self.state.shared.dropped)
        assert landed.isdisjoint(self.state.shared.dropped), "a dropped ticket does not land"
        for name in self.state.shared.dropped:
            assert not self.open_request(name), "a dropped ticket has no open pull request"
        for name in self.state.shared.parked_for:
            assert name not in self.state.queued, "a parked ticket stays parked"
        assert EPIC not in self.state.closed or set(self.blockers) <= landed | self.dropped, (
            "done means merged"
        )
        assert len(landed) == len(self.landed), "no ticket lands twice"
        if self.steps % STORED_EVERY == 0:
            self.check_stored_form()

    def _is_over_own_budget(self, ticket):
        return self.spent[ticket] - self._granted_at[ticket] >= self.world.settings.budget.ticket.amount

    def _is_over_run_budget(self, run):
        return any(
            (budget := scope.budget or self.world.settings.budget.run)
            and scope.usage.dollars >= budget.amount
            for name, scope in self.state.scopes.items()
            if name == run.scope or (run.id in scope.waves and not scope.ended)
        )

    def _check_budgets(self):
        for name, spent in self.spent.items():
            run = self.state.runs.get(name) or self.state.past[name]
            assert run.usage.dollars == spent, "what is spent is counted once"
        for run in self.state.runs.values():
            if run.usage.requests and run.budget_start.requests and run.started == self.now:
                self._granted_at[run.id] = self.spent[run.id]  # It has been accepted anew.
            own, whole = self._is_over_own_budget(run.id), self._is_over_run_budget(run)
            if own or whole:
                assert not any(s.launch for s in run.sessions.values()), "no agent works beyond a budget"
            if run.need and not self.state.shared.down:
                assert own or run.need.code != "ticket-budget", "only a budget that is reached stops work"
                assert whole or run.need.code != "run-budget", "only a budget that is reached stops work"
            if whole and run.kind == "ticket":
                assert run.id in self._begun, "nothing starts beyond a run's budget"
        self._begun = set(self.state.runs)

    def check_stored_form(self):
        assert STATE.validate_json(STATE.dump_json(self.state)) == self.state, "it survives its stored form"

    def _is_deserted(self):
        shared = self.state.shared
        return shared.unanswered or not (shared.alone_since is None or self.world.settings.awaits_operator)

    def _check_new_job(self, job):
        if isinstance(job, jobs.Land | jobs.MergePullRequest):
            self._decided_under[job.commit] = self.world.checks
        if job.do == "dismiss" and job.keeps_folder:
            self._check_suspended(self.state.runs[job.launch.ticket], job.launch)
        if not isinstance(job, Launch | Deliver | Answer):
            return
        run = self.state.runs[job.launch.ticket]
        session, ordered = run.sessions[job.launch.role], isinstance(self.told, Order)
        if isinstance(job, Answer):
            chosen = ordered and (job.launch, job.fingerprint) in self._shown_now
            by_rule = (job.choice, job.fingerprint) == ("approve", "allowed")
            overdue = self.now >= session.since + self.world.settings.watch.deny_after
            denied = (
                job.choice == "reject" and (overdue or self._is_deserted()) and self.state.scopes[EPIC].auto
            )
            assert chosen or ((by_rule or denied) and not session.status.attended), "no key is pressed blind"
            return
        if isinstance(job, Launch):
            assert not run.leaving, "no agent starts on work that is given up"
            assert not job.model or job.model.startswith(job.launch.agent), "a model goes to its own agent"
            if not job.prompted:
                assert job.conversation, "only a conversation is woken"
                self._prompted[job.launch] = self._prompted_last[run.id, job.launch.role]
                return
        if isinstance(job, Deliver):
            assert self._messages.setdefault(job.number, job.message) == job.message, (
                "one number, one message"
            )
            rests = session.status.background or session.state in ("idle", "error", "limited")
            assert rests, "a message goes to an agent at rest"
            assert not (session.dialog or session.status.attended), "a message goes to a free input box"
            assert session.status.exit_status is None, "a message goes to a live agent"
        if (
            not (ordered and self.told.verb == "restart")
            and job.launch.agent == self.world.settings.agent.use
        ):
            assert self.now >= self._known_limit - 1e-6, "no work starts at a usage limit"

    def _check_suspended(self, run, launch):
        agent, session = self.agents.get(launch.number), run.sessions.get(launch.role)
        if isinstance(getattr(self.told, "result", None), IdleChecked) and agent and session:
            assert agent.interactive and session.conversation, "only what can be resumed is suspended"
            assert run.needs or run.stage == "ready", "only a ticket that waits has its agent suspended"

    def _check_jobs(self):
        pending = {number: each.job for number, each in self.state.jobs.items()}
        needing = sorted(number for number, job in pending.items() if job.do not in ("dismiss", "sync"))
        assert needing == owned_jobs(self.state), "every job has one owner, and every owner its job"
        gates = [job for job in pending.values() if job.do == "gate"]
        assert len({gate.slot for gate in gates}) == len(gates)
        parallel = self.world.settings.gates.parallel
        assert len(gates) <= 1 or (parallel and not any(gate.alone for gate in gates))
        assert sum(job.do == "land" for job in pending.values()) <= 1

    def _check_total(self, working):
        assert len(working) <= self.world.settings.max_agents

    def _check_agents(self):
        runs = self.state.runs.values()
        working = {run.id for run in runs if run.stage == "turn" and sessions.at_work(run)}
        self._woken_by_hand &= working  # A person who answers in the pane waits for no free place.
        self._check_total(working - self._woken_by_hand)
        watched = set()
        for run in runs:
            for session in run.sessions.values():
                if session.pane:
                    watched.add(session.launch)
                prompted = sessions.has_turn(run, session) and not any(m.opens_step for m in session.outbox)
                assert prompted or not session.report_due, "a report is due only once its prompt is given"
                if session.need and session.need.code == "still":
                    assert session.state == "still", "stillness clears itself"
                    assert sessions.has_turn(run, session), "only an agent with work to do is waited for"
                if session.dialog and not (
                    session.job or run.blocked or run.cut_off or self.state.shared.down
                ):
                    doomed = session.dialog.kind == "permission" and self.state.scopes[run.scope].auto
                    shown = session.need and session.need.kind == "dialog"
                    assert shown or (doomed and self._is_deserted()), "a dialog is shown"
        live = [agent.launch for agent in self.agents.values() if not agent.exited]
        assert len({(launch.ticket, launch.role) for launch in live}) == len(live), "one agent for a role"
        for launch in set(live) - watched:
            assert self._will_be_dealt_with(launch), "every live agent is watched, or about to be ended"

    def _will_be_dealt_with(self, launch):
        pending = [each.job for each in self.state.jobs.values()]
        named = [job.launch for job in pending if job.do in ("launch", "dismiss")]
        named += [other for job in pending if job.do == "clean" for other in job.launches]
        return any(
            (other.ticket, other.role) == (launch.ticket, launch.role) and other.number >= launch.number
            for other in named
        )

    def _check_messages(self):
        for text, (ticket, for_reviewer) in list(self.unheard.items()):
            run = self.state.runs.get(ticket)
            if run and run.leaving:
                del self.unheard[text]  # It may have been about the work that is given up.
            elif for_reviewer and not (run and run.turn and run.turn.role == "reviewer"):
                del self.unheard[text]  # The review that asked for it is over.
            elif not run or run.stage == "closing":
                told = (e for e in self.events if e.ticket == ticket and e.type == "note")
                assert any(text in event.detail for event in told), "a message is never dropped in silence"
                del self.unheard[text]
            else:
                turns = [turn.prompt.text for turn in (run.turn, run.paused_turn) if turn]
                outboxes = [message.text for s in run.sessions.values() for message in s.outbox]
                held = [*run.notes.values(), *turns, *outboxes, str(run.progress.outputs.get("feedback"))]
                assert any(text in each for each in held), "an operator's message is heard, or still held"

    # As work ships.

    def before_pushing(self, job, replaced):
        theirs = {edit for edit in self.edits[replaced] if edit[0] == "person"}
        closed = (r.head for r in self.requests.values() if r.state == "closed" and r.ticket in self.given_up)
        theirs.difference_update(*(self.edits[head] for head in closed))
        assert theirs <= self.edits[job.commit], "no person's work is pushed over"

    def before_shipping(self, job, onto):
        ticket = job.checkout.ticket if job.do == "land" else self.requests[job.number].ticket
        run, edits = self.state.runs[ticket], self.edits[job.commit]
        head = job.head if job.do == "land" else run.published.candidate.head
        assert (job.commit, self._decided_under[job.commit]) in self.passed, "only checked code lands"
        assert self.edits[onto] <= edits, "nothing falls off the base"
        assert set(self.blockers.get(ticket, ())) <= {*self.order_of_landing, *self.dropped}, (
            "blockers land first"
        )
        brought = {who for who, _ in edits - self.edits[onto]} - {"person"} - self.merged_by_hand
        assert brought <= {ticket}, "a merge brings no other ticket's work"
        assert self.state.scopes[EPIC].auto or run.allowed == head, "a person let this commit ship"
        assert (ticket, False) not in self.unheard.values(), "nothing ships before the operator is heard"
        for blocker in run.stacked:
            beneath = self.state.runs.get(blocker) or self.state.past[blocker]
            assert self.edits[beneath.shipped_head] <= self.edits[head], "it was brought up to date"
        if run.template == "feature" or run.weakens or run.kind == "fixer":
            reviews = [e for e in self.events if e.ticket == ticket and getattr(e, "verdict", "")]
            assert (reviews[-1].verdict, reviews[-1].commit) == ("pass", head), "rejected work never ships"
