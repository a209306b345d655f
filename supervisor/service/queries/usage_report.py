"""The answer to `usage`: the ledger's sums by ticket, role and model."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from ...agents.usage import NO_USAGE
from ...board.plan import natural_key
from ...digraph import reachable
from ...engine.context import Context
from ...engine.state import RunOutline
from ..api.views import ModelUsageView, StatusView, TicketUsageView, UsageReport, UsageView
from ..storage.store import Store
from ..storage.usage_ledger import ModelUsage
from .usage_views import allowance_views, usage_view


def report_usage(cx: Context, store: Path, status: StatusView | None) -> Callable[[], UsageReport]:
    """Of an epic's status, or else of every ticket. Reads the state now, and the ledger when called."""
    runs = {**cx.state.past.outlines, **{name: RunOutline.of(run) for name, run in cx.state.runs.items()}}
    titles = {name: run.title for name, run in runs.items()}
    members = None
    if status:
        shown = [ticket["id"] for ticket in status["tickets"]]
        members = {name for name, run in runs.items() if run.scope == status["epic"]}
        members.update(reachable(shown, lambda name: [it.id for it in cx.board.children.get(name, ())]))
    allowances = allowance_views(cx)

    def finish() -> UsageReport:
        with closing(Store(store)) as opened:
            rows = [row for row in opened.ledger.by_model() if members is None or row.ticket in members]
        rows = [row._replace(role="author" if row.role == "ticket" else row.role) for row in rows]
        by_ticket = _grouped(rows, lambda row: row.ticket)
        tickets = [
            TicketUsageView(id=name, title=titles.get(name, ""), usage=_total(its), parts=[*map(_part, its)])
            for name, its in sorted(by_ticket.items(), key=lambda pair: natural_key(pair[0]))
        ]
        return {
            "epic": status["epic"] if status else None,
            "title": status["title"] if status else "",
            "usage": _total(rows),
            "run": status["run"] if status else None,
            "tickets": tickets,
            "roles": _totals(rows, lambda row: row.role),
            "models": _totals(rows, lambda row: row.model),
            "allowances": allowances,
        }

    return finish


def _grouped(rows: list[ModelUsage], key: Callable[[ModelUsage], str]) -> dict[str, list[ModelUsage]]:
    groups: dict[str, list[ModelUsage]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def _total(rows: list[ModelUsage]) -> UsageView:
    return usage_view(sum((row.usage for row in rows), NO_USAGE))


def _totals(rows: list[ModelUsage], key: Callable[[ModelUsage], str]) -> dict[str, UsageView]:
    """The dearest first."""
    totals = ((name, _total(its)) for name, its in _grouped(rows, key).items())
    return dict(sorted(totals, key=lambda pair: -pair[1]["priced_usd"]))


def _part(row: ModelUsage) -> ModelUsageView:
    return {"role": row.role, "agent": row.agent, "model": row.model, "usage": usage_view(row.usage)}
