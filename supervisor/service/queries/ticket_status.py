"""One ticket as clients see it: the board's word, overlaid with its place in the queue or its run."""

from ...board.ticket import Ticket
from ...codes import Verb
from ...digraph import reachable, reverse
from ...engine import order_checks, status
from ...engine.agent import authors, provider_limits, sessions, spending
from ...engine.context import Context
from ...engine.merge import reverting
from ...engine.needs import Need
from ...engine.scheduling import tasks
from ...engine.state import Run
from ...engine.world import World
from ..api.views import AgentView, NeedView, TicketView
from .host_views import host_of
from .plan_status import ticket_view
from .usage_views import budget_view, usage_view

UNSTARTED_VERBS: tuple[Verb, ...] = ("queue", "retry", "stop", "drop", "reassign", "queue-next")


class TicketViews:
    """A ticket with no run keeps the very same view until something about it changes."""

    def __init__(self) -> None:
        self._resting: dict[str, tuple[tuple[object, ...], TicketView]] = {}
        self._world: World | None = None
        self._dependants: dict[str, list[str]] | None = None
        self.drift = 0  # What turns the engine's times into the wall clock's.
        self.no_host = ""  # Why no queued ticket can start anywhere.

    def of(self, cx: Context, ticket: Ticket, wave: int | None) -> TicketView:
        if cx.world is not self._world:
            same_settings = self._world and self._world.settings == cx.settings
            self._world, self._dependants = cx.world, None
            self._resting = self._resting if same_settings else {}
        state, name = cx.state, ticket.id
        if name in state.runs:
            return self._build(cx, ticket, wave)
        facts = (
            ticket,
            wave,
            state.queued.get(name),
            state.past.kept.get(name),
            name in state.closed,
            cx.is_parked(name),
            (*cx.shared.reverted, *cx.shared.reverts),
            cx.board.rank(name),
            name in cx.shared.dropped,
            cx.shared.parked_for.get(name),
            self.no_host,
        )
        known = self._resting.get(name)
        if known is None or known[0] != facts or getattr(facts[2], "need", None):
            known = self._resting[name] = (facts, self._build(cx, ticket, wave))
        return known[1]

    def _build(self, cx: Context, ticket: Ticket, wave: int | None) -> TicketView:
        state, name = cx.state, ticket.id
        view = ticket_view(ticket, cx.settings, wave, cx.board.priority(name))
        past, closed = state.past.get(name), cx.is_closed(name)
        if name in state.closed:
            view["status"] = view["phase"] = "done"
        elif name in cx.shared.dropped:
            view["status"] = view["phase"] = "archived"
        if run := state.runs.get(name):
            self._show_run(cx, view, run)
        elif entry := state.queued.get(name):
            view["phase"], view["reason"] = (
                "queued",
                entry.hold.reason if entry.hold else self.no_host or None,
            )
            self._show_need(cx, view, entry.need)
            view["priority"] = "next" if entry.first else view["priority"]
            if entry.agent not in (None, ticket.agent or cx.settings.agent.use):
                view["model"] = cx.settings.agent.model_for("ticket", entry.agent or "")
            view["author"], view["model"] = entry.agent or view["author"], entry.model or view["model"]
        elif (
            name in cx.shared.parked_for and not closed and (ticket.status == "backlog" or cx.is_parked(name))
        ):
            view["status"] = view["phase"] = "backlog"
            view["reason"] = f"Its blocker {cx.shared.parked_for[name]} was dropped"
        elif past and past.given_up and past.kept and closed:
            view["branch"], view["worktree"] = past.checkout.branch, past.checkout.folder
            view["reason"] = f"Its work is on the branch {past.checkout.branch}"
        elif cx.is_parked(name) or (past and tasks.is_taken_out(cx, past)):
            view["status"] = view["phase"] = "backlog"
            view["reason"] = f"Its merge was reverted. `wavedeck queue {name}` starts it again"
        elif past and (past.kind != "ticket" or (not past.given_up and bool(past.merge_commit) == closed)):
            self._show_run(cx, view, past)
        if latest := run or past:
            view["usage"] = usage_view(latest.usage)
        if run:
            view["budget"] = budget_view(cx.settings.budget.ticket, spending.ticket_share(cx, run))
        verbs = order_checks.VERBS if run else () if closed else UNSTARTED_VERBS
        view["can"] = [verb for verb in verbs if not order_checks.why_not(cx, verb, name)]
        if past and tasks.can_run_again(cx, past):
            view["can"] = ["queue"]
        elif (
            (name in state.closed or past)
            and (merge := reverting.merge_of(cx, name))
            and not reverting.why_not_revert(cx, name)
        ):
            view["can"], view["token"] = [*view["can"], "revert"], reverting.revert_token(merge.commit)
        return view

    def _show_run(self, cx: Context, view: TicketView, run: Run) -> None:
        view["template"], view["phase"] = run.template, status.phase(run)
        view["reason"] = (
            run.failure or (run.hold and run.hold.reason) or (run.kept and f"Kept, since {run.kept}") or None
        )
        view["commit"] = (run.merge_commit if run.stage == "closing" else run.files and run.commit) or None
        view["pr"], view["flaky"], view["confined"] = run.pr, run.flaky, run.confined
        view["author"], view["host"] = authors.author_of(cx, run), host_of(cx, run)
        view["model"] = authors.model_of(cx, run, "ticket", view["author"])
        if not run.ended or run.kept:
            view["branch"], view["worktree"] = run.checkout.branch, run.checkout.folder
        if run.stage == "closing":
            return
        if cx.is_down(run.scope) and run.leaving and not run.leaving.keep_as:
            view["phase"], view["token"] = "archived", order_checks.token(run)
            view["reason"] = "Dropped. `wavedeck resume` puts its work away and sees to its dependants"
            return
        view["step"], view["token"] = run.progress.node, order_checks.token(run)
        view["agent"] = self._agent(run)
        self._show_need(cx, view, run.needs)
        if for_host := status.wait_for_host(cx, run):
            view["reason"] = for_host
        elif view["phase"] == "pr-open" and run.published and run.published.is_pending and not run.needs:
            view["reason"] = view["reason"] or f"Waits for the checks of {run.pr}"
        elif run.milestones and not provider_limits.waits_for_provider(run):  # Or it would hide why.
            milestone = run.milestones[-1]
            view["moment"] = {
                "name": milestone.name,
                "steps": list(milestone.steps),
                "current": milestone.current,
            }

    def _agent(self, run: Run) -> AgentView | None:
        session = status.main_session(run)
        owes_report = session and run.stage == "turn" and (run.blocked or sessions.has_turn(run, session))
        if run.cut_off and run.cut_off.trouble:
            return None  # What was last seen of it may no longer be so.
        if session is None or (session.state == "gone" and not (owes_report or session.suspended)):
            return None
        return {
            "name": session.agent,
            "model": session.model,
            "role": session.role,
            "state": "suspended" if session.shown_as_suspended else session.state,
            "kind": session.dialog.kind if session.dialog else None,
            "since": round(session.since + self.drift, 3),
            "pane": session.pane,
        }

    def _show_need(self, cx: Context, view: TicketView, need: Need | None) -> None:
        if need and (first := next(cx.sharing(need), need.ticket)) != need.ticket:
            view["reason"] = f"As for {first}: {need.reason}"
        elif need:
            view["needs"] = self._need(cx, need)

    def _need(self, cx: Context, need: Need) -> NeedView:
        if self._dependants is None:
            self._dependants = reverse({t.id: t.blocked_by for t in cx.board.tickets.values() if t.is_open})
        dependants, run = self._dependants, cx.state.runs.get(need.ticket)
        is_refused = run and run.comments and need.kind != "dialog" and need.verb in ("merge", "approve")
        return {
            "kind": need.kind,
            "code": need.code,
            "reason": need.reason,
            "lead": need.lead,
            "verb": need.verb,
            "command": f"wavedeck reject {need.ticket}" if is_refused else need.command,
            "detail": need.detail,
            "options": list(need.options),
            "since": round(need.since + self.drift, 3),
            "holds_up": len(
                reachable([need.ticket, *cx.sharing(need)], lambda other: dependants.get(other, ()))
            )
            - 1,
        }
