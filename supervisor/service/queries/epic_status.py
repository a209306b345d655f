"""An epic's live status: its plan, overlaid with what the engine knows."""

from collections.abc import Iterator
from itertools import groupby

from ...agents.usage import NO_USAGE
from ...board.plan import Plan
from ...board.ticket import NO_EPIC, Ticket
from ...engine import capacity, status
from ...engine.agent import spending
from ...engine.context import Context
from ...engine.state import RunOutline, Scope
from ...errors import Refusal
from ..api.views import FINISHED, EpicView, RunView, StatusView, TimeSpent, confined_overall
from .host_views import host_views
from .plan_status import loose_name, loose_view, means_epic, outsider_warnings, plan_targets, status_view
from .ticket_status import TicketViews
from .usage_views import allowance_views, budget_view, usage_view


class EpicStatus:
    def __init__(self) -> None:
        self.tickets = TicketViews()

    def status(self, cx: Context, name: str | None, *, supervised: bool) -> StatusView:
        names = [resolve(cx, name)] if name else current_scopes(cx)
        views = [self._of_scope(cx, name, supervised) for name in names]
        view = views[0] if len(views) == 1 else _together(views)
        self._show_outside_needs(cx, view)
        view["paused"], view["merge_queue"] = cx.shared.paused, list(cx.shared.merge_queue)
        scopes = [cx.state.scopes[name] for name in names if name in cx.state.scopes]
        if view["run"] and len(scopes) > 1:
            view["run"]["usage"] = usage_view(sum((it.usage - it.shared_usage for it in scopes), NO_USAGE))
            view["run"]["budget"] = None
        view["allowances"], view["hosts"] = allowance_views(cx), host_views(cx, supervised=supervised)
        unpriced = (spending.unpriced_warning(cx, scope) for scope in scopes if not scope.ended)
        unwritten = (
            f"Could not set {ticket} to {write.status}: {write.fault}"
            for ticket, write in cx.state.writes.items()
            if write.fault
        )
        more = filter(None, (*dict.fromkeys(unpriced), cx.shared.upstream_trouble, *unwritten))
        view["warnings"] = [*view["warnings"], *more]
        return view

    def _of_scope(self, cx: Context, name: str, supervised: bool) -> StatusView:
        scope = cx.state.scopes.get(name)
        self.tickets.no_host = capacity.why_no_host(cx) if supervised else ""
        plan, fault = _plan(cx, name, scope)
        numbers = {**(plan.wave_of if plan else {}), **(scope.waves if scope else {})}
        members = {ticket.id: ticket for ticket in _members(cx, name, scope, plan)}
        view = status_view(name, plan, (self.tickets.of(cx, t, numbers.get(t.id)) for t in members.values()))
        view["errors"] = view["errors"] + fault
        if plan and not scope:
            view["warnings"] = view["warnings"] + outsider_warnings(plan)
        if scope:
            view["waves"] = _waves_of(view)
            view["next"] = [t for t in view["next"] if t not in cx.state.runs and t not in cx.state.closed]
            view["run"] = self._run(cx, name, scope, plan, supervised)
            view["title"] = view["title"] or (members[name].title if name in members else name)
            closed = map(cx.is_closed, _owed(cx, name, plan)) if plan else [bool(scope.ended)]
            view["complete"] = all(closed) and not view["errors"] and not scope.failed
        return view

    def _show_outside_needs(self, cx: Context, view: StatusView) -> None:
        """One cause is one need, on the first ticket that it holds. That may be another epic's."""
        tickets = view["tickets"]
        shown = {ticket["id"] for ticket in tickets}
        for place, ticket in enumerate(tickets):
            if ticket["reason"] and (first := _first_held(cx, ticket["id"])) and first not in shown:
                shown.add(first)
                other = cx.board.tickets.get(first) or Ticket(first, first)
                tickets[place] = {**ticket, "needs": self.tickets.of(cx, other, None)["needs"]}

    def _run(self, cx: Context, name: str, scope: Scope, plan: Plan | None, supervised: bool) -> RunView:
        runs = [run for run in _runs(cx, name) if run.started >= scope.started or not run.ended]
        drift = self.tickets.drift
        view: RunView = {
            "state": "down",
            "auto": scope.auto,
            "started": round(scope.started + drift, 3),
            "ended": scope.ended and round(scope.ended + drift, 3),
            "seconds_left": status.estimate_remaining(cx, runs, plan) if plan and not scope.ended else None,
            "spent": TimeSpent(
                agents=sum(run.agents for run in runs),
                gates=sum(run.gates for run in runs),
                person=sum(run.person for run in runs),
            ),
            "confined": confined_overall(run.confined for run in runs),
            "usage": usage_view(scope.usage),
            "budget": budget_view(spending.run_budget(cx, scope), spending.run_share(cx, scope)),
        }
        if scope.ended:
            view["state"] = "failed" if scope.failed else "finished"
        elif supervised and not cx.is_down(name):
            view["state"] = "moving" if status.is_moving(cx, name) else "stalled"
        return view

    def epics(self, cx: Context, *, supervised: bool) -> list[EpicView]:
        running = []
        for name, scope in cx.state.scopes.items():
            if not scope.ended:
                view = self._of_scope(cx, name, supervised)
                self._show_outside_needs(cx, view)
                total = len(view["tickets"])
                finished = sum(t["phase"] in FINISHED for t in view["tickets"])
                needs = sum(ticket["needs"] is not None for ticket in view["tickets"])
                running.append(
                    EpicView(
                        id=name,
                        title=view["title"],
                        total=total,
                        finished=finished,
                        needs=needs,
                        running=True,
                        state=view["run"]["state"] if view["run"] else None,
                    )
                )
        listed = {epic["id"] for epic in running}
        # An epic whose file is broken has no tickets, and must not vanish for that.
        broken = {it.epic: it.message for it in reversed(cx.board.problems) if it.epic and it.warns_others}
        names = dict.fromkeys((*cx.board.children, *sorted(broken)))
        others = (
            _idle_epic(cx, e, broken.get(e)) for e in names if e in cx.board.tickets and e not in listed
        )
        unfinished = [epic for epic in others if epic["finished"] < epic["total"] or not epic["total"]]
        return running + unfinished + ([] if NO_EPIC in listed else loose_view(cx.board))


def _idle_epic(cx: Context, name: str, fault: str | None) -> EpicView:
    """The board may not yet show what has just landed."""
    children, title = cx.board.children.get(name, []), cx.board.tickets[name].title
    finished = sum(not child.is_open or child.id in cx.state.closed for child in children)
    view = EpicView(
        id=name, title=title, total=len(children), finished=finished, needs=0, running=False, state=None
    )
    if fault and not children:
        view["fault"] = fault
    return view


def resolve(cx: Context, name: str) -> str:
    """The name under which a run of these targets is, or would be, kept."""
    if name in cx.state.scopes:
        return name
    plan = plan_targets(cx.board, [name] if cx.board.find(name) else name.split(","), cx.settings)
    return plan.epic or loose_name(plan)


def _first_held(cx: Context, name: str) -> str | None:
    """The ticket whose need speaks for this one."""
    run, entry = cx.state.runs.get(name), cx.state.queued.get(name)
    if entry and entry.hold and entry.hold.code == "same-cause":
        return cx.shared.obstructed
    if run and (fixer := cx.state.runs.get(run.fixer or "")) and fixer.at_budget:
        run = fixer
    need = run.needs if run else entry and entry.need
    return next(cx.sharing(need), need.ticket) if need else None


def current_scopes(cx: Context) -> list[str]:
    """The unfinished runs, or else the one that ended last."""
    scopes = cx.state.scopes
    unfinished = [name for name, scope in scopes.items() if not scope.ended]
    return unfinished or sorted(scopes, key=lambda name: scopes[name].ended or 0)[-1:]


def _plan(cx: Context, name: str, scope: Scope | None) -> tuple[Plan | None, list[str]]:
    if scope is None:
        is_epic = means_epic(cx.board, cx.board.tickets.get(name)) or cx.board.means_loose(name)
        return cx.world.plan(name, None if is_epic else tuple(name.split(","))), []
    try:
        return (None if scope.tickets == () else cx.world.plan(name, scope.tickets)), []
    except Refusal as gone:
        return None, [] if scope.ended else [str(gone)]


def _owed(cx: Context, name: str, plan: Plan) -> list[str]:
    """A loose ticket leaves the plan when its agent closes it on the board, which is before it has landed."""
    if not cx.board.means_loose(name):
        return [ticket.id for ticket in plan.tickets]
    under_way = [run.id for run in cx.state.runs.values() if (run.scope, run.kind) == (name, "ticket")]
    return under_way + [ticket.id for ticket in plan.tickets if ticket.status != "backlog"]


def _runs(cx: Context, scope: str) -> Iterator[RunOutline]:
    yield from (run for run in cx.state.past.outlines.values() if run.scope == scope)
    yield from (RunOutline.of(run) for run in cx.state.runs.values() if run.scope == scope)


def _members(cx: Context, name: str, scope: Scope | None, plan: Plan | None) -> Iterator[Ticket]:
    yield from plan.tickets if plan else ()
    for inner in scope.inner if scope else ():
        yield from cx.board.children.get(inner, ())
    for run in _runs(cx, name):
        is_current = not run.ended or (scope and run.started >= scope.started)
        if (ticket := cx.board.tickets.get(run.id)) and (is_current or not cx.board.means_loose(name)):
            yield ticket
        elif is_current:
            yield Ticket(run.id, run.title, "done" if run.ended else "doing")


def _waves_of(view: StatusView) -> list[list[str]]:
    numbered = (ticket for ticket in view["tickets"] if ticket["wave"])
    return [[t["id"] for t in wave] for _, wave in groupby(numbered, lambda t: t["wave"])]


def _together(views: list[StatusView]) -> StatusView:
    whole = status_view(None, None, {t["id"]: t for view in views for t in view["tickets"]}.values())
    whole["title"] = ", ".join(view["epic"] or "" for view in views)
    whole["waves"] = _waves_of(whole)
    for view in views:
        whole["next"] += view["next"]
        whole["held"] += view["held"]
        whole["backlog"] += view["backlog"]
        whole["errors"] += view["errors"]
        whole["warnings"] += view["warnings"]
    if runs := [view["run"] for view in views if view["run"]]:
        liveliest = min(runs, key=lambda run: (run["state"] != "moving", run["state"] == "down"))
        whole["run"] = {
            **liveliest,
            "auto": all(run["auto"] for run in runs),
            "started": min(run["started"] for run in runs),
            "seconds_left": None,
            "spent": TimeSpent(
                agents=sum(run["spent"]["agents"] for run in runs),
                gates=sum(run["spent"]["gates"] for run in runs),
                person=sum(run["spent"]["person"] for run in runs),
            ),
            "confined": confined_overall(run["confined"] for run in runs),
        }
    return whole
