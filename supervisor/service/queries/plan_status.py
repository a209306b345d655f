"""A plan as clients see it. It needs no supervisor, and imports no engine."""

from collections.abc import Iterable, Sequence
from typing import cast

from ...board.plan import LOOSE_TITLE, SUGGESTIONS, Plan, plan_epic, plan_tickets
from ...board.ticket import NO_EPIC, Board, Ticket
from ...settings import Settings
from ...workflow.templates import template_for
from ..api.views import NOTHING_TOLD, EpicView, Phase, StatusView, TicketView
from ..project.config import Config
from ..project.masked_board import masked_for_client
from ..project.paths import Project


def plan_view(project: Project, targets: Sequence[str]) -> StatusView:
    config = Config(project)
    board = masked_for_client(config, config.read_board(targets))
    plan = plan_targets(board, targets, config.written)
    tickets = [
        ticket_view(t, config.written, plan.wave_of.get(t.id), board.priority(t.id)) for t in plan.tickets
    ]
    view = status_view(plan.epic or loose_name(plan), plan, tickets)
    view["warnings"] = view["warnings"] + outsider_warnings(plan)
    return view


def outsider_warnings(plan: Plan) -> list[str]:
    """For before a run. Once it has begun, each such ticket asks for itself."""
    names = [ticket.id for ticket in plan.tickets if ticket.outsider and ticket.id in plan.wave_of]
    more = f" and {len(names) - SUGGESTIONS:,} more" if len(names) > SUGGESTIONS else ""
    warning = "An issue by someone without write access starts only on `wavedeck queue ID`"
    return [f"{warning}: {', '.join(names[:SUGGESTIONS])}{more}."] if names else []


def plan_targets(board: Board, targets: Sequence[str], settings: Settings) -> Plan:
    """One name means an epic, unless it is a plain ticket."""
    first = board.find(targets[0])
    if len(targets) == 1 and (first is None or means_epic(board, first)):
        return plan_epic(board, targets[0], settings.id_pattern)
    return plan_tickets(board, targets, settings.id_pattern)


def means_epic(board: Board, ticket: Ticket | None) -> bool:
    return ticket is not None and (ticket.id in board.children or ticket.type.lower() == "epic")


def loose_name(plan: Plan) -> str:
    return ",".join(ticket.id for ticket in plan.tickets)


def ticket_view(ticket: Ticket, settings: Settings, wave: int | None, priority: str = "medium") -> TicketView:
    return {
        "id": ticket.id,
        "title": ticket.title,
        "status": ticket.status,
        "blocked_by": list(ticket.blocked_by),
        "wave": wave,
        "template": ticket.template or settings.template or template_for(ticket.type),
        "priority": priority,
        "author": ticket.agent or settings.agent.use,
        "model": ticket.model or settings.agent.model_for("ticket", ticket.agent or settings.agent.use),
        "phase": "todo" if ticket.status in ("doing", "review") else cast(Phase, ticket.status),
        "reason": None,
        "step": None,
        "moment": None,
        "agent": None,
        "needs": None,
        "branch": None,
        "worktree": None,
        "commit": None,
        "pr": None,
        "flaky": False,
        "confined": None,
        "host": None,
        "usage": NOTHING_TOLD,
        "budget": None,
        "can": ["queue", "drop", "queue-next"] if ticket.is_open else [],
        "token": "",
    }


def status_view(name: str | None, plan: Plan | None, tickets: Iterable[TicketView]) -> StatusView:
    return {
        "epic": name,
        "title": plan.title if plan else "",
        "tickets": sorted(tickets, key=lambda ticket: ticket["wave"] or 1 << 30),
        "waves": plan.waves if plan else [],
        "next": plan.next if plan else [],
        "held": [{"id": held, "blockers": by} for held, by in plan.held.items()] if plan else [],
        "backlog": plan.backlog if plan else [],
        "errors": plan.errors if plan else [],
        "warnings": plan.warnings if plan else [],
        "critical_path": plan.critical_path if plan else [],
        "complete": plan.complete if plan else False,
        "run": None,
        "paused": False,
        "merge_queue": [],
        "hosts": [],
        "allowances": [],
        "supervisor": None,
        "tmux": None,
        "seq": 0,
    }


def loose_view(board: Board) -> list[EpicView]:
    """The tickets with no epic, to be listed like one. Nothing if there are none."""
    is_partial = any(problem.epic == NO_EPIC and not problem.ticket for problem in board.problems)
    if not (board.means_loose(NO_EPIC) and (board.loose or is_partial)):
        return []
    total = len(board.loose)
    view = EpicView(
        id=NO_EPIC, title=LOOSE_TITLE, total=total, finished=0, needs=0, running=False, state=None
    )
    if is_partial:
        view["title"], view["partial"] = f"{LOOSE_TITLE}, of which there may be more", True
    return [view]
