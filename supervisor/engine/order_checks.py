"""When each of the operator's verbs applies, and why not otherwise."""

import zlib
from typing import get_args

from ..codes import Verb
from ..errors import Refusal
from . import stepping_in
from .agent import provider_limits
from .context import Context
from .inputs import Order
from .merge import merge_queue
from .run import line_comments
from .scheduling import placement
from .state import Run, Session

VERBS: tuple[Verb, ...] = get_args(Verb)
DECISIONS = ("plan", "checkpoint", "approval")


def token(run: Run) -> str:
    """Changes whenever a decision about the run would be a decision about something else."""
    launches = [
        (s.identity and s.identity.number, s.dialog.fingerprint if s.dialog else "")
        for s in run.sessions.values()
    ]
    need = run.needs if run.needs and run.needs.kind == "question" else run.need
    asked = (need.kind, need.since) if need else None
    return f"{zlib.crc32(repr((run.commit, asked, launches)).encode()):08x}"


def asking(run: Run) -> Session | None:
    """The agent that shows a dialog, or has asked something in plain words."""
    found = (s for s in run.sessions.values() if s.need and s.need.kind in ("dialog", "question"))
    return next(found, None)


def author(run: Run) -> Session | None:
    return next((session for session in run.sessions.values() if session.role != "reviewer"), None)


def can_be_told(session: Session) -> bool:
    return session.alive or session.suspended or session.is_waking


def why_not(cx: Context, verb: Verb, name: str) -> str:
    """Why a verb does not apply to a ticket; empty if it does."""
    run = cx.state.runs.get(name)
    need = waiting.need if (waiting := run or cx.state.queued.get(name)) else None
    if need and need.code == "run-budget" and verb in ("retry", "restart", "queue"):
        return f"{need.lead}." + f" It waits for: {need.command}" * (not run)
    if run is None:
        return _why_not_unstarted(cx, verb, name)
    if run.stage == "closing":
        return f"{name} is finished."
    if cx.is_shipping(run):
        return f"{name} is landing right now."
    if verb in ("reject", "send") and run.pr_is_merged:
        return f"The pull request of {name} is already merged."
    if reason := stepping_in.why_not_step_in(cx, verb, run):
        return reason
    if run.is_unreachable:
        cause = f"{name} is on {run.host}, which cannot be reached"
        if verb in ("retry", "restart") and run.waits_for_host:
            return "" if placement.destinations(cx, run) else f"{cause}, and no other host can take it."
        if verb in ("approve", "answer") and not run.need:
            return f"{cause}, so its agent can be given no answer."
    need, session = run.needs, asking(run)
    kind = need.kind if need else None
    if session and session.job and verb in ("approve", "reject", "answer"):
        return f"The dialog of {name} is being answered."
    match verb:
        case "queue" | "queue-next":
            return f"{name} already has a run."
        case "approve" if kind not in DECISIONS and not (session and session.dialog):
            return f"{name} has nothing to approve."
        case "approve" if need and need.code == "dialog-question" and not need.options:
            return f"{name} asks for an answer, and has nothing to approve."
        case "answer" if kind != "question" and not session:
            return f"{name} has asked nothing."
        case "reject" if (
            kind in (None, "still") and run.stage == "turn" and run.turn and run.turn.role != "reviewer"
        ):
            return f"{name} has handed in nothing to reject. To tell its agent something, use `send`."
        case "merge" if run.stage != "ready" or run.blocked:
            return f"{name} is not ready to merge: it is at {run.progress.node}."
        case "merge" if merge_queue.may_ship(cx, run) and kind != "held":
            waits = " Its pull request waits for its checks." * bool(
                run.published and run.published.is_pending
            )
            return f"{name} is already allowed to ship.{waits}"
        case "retry" if (
            not run.blocked
            and not (run.need and kind == "held")
            and not provider_limits.waits_for_provider(run)
        ):
            return f"{name} is not blocked."
        case "restart" if run.stage != "turn" or (run.need and not run.blocked):
            return f"{name} has no agent at work."
        case "stop" if run.blocked and not any(session.alive for session in run.sessions.values()):
            return f"{name} is already stopped."
        case "send" if run.stage == "ready" and not ((agent := author(run)) and can_be_told(agent)):
            return f"{name} has no agent to talk to. To send it back with a message, use `reject`."
    return ""


def _why_not_unstarted(cx: Context, verb: Verb, name: str) -> str:
    ticket = cx.board.tickets.get(name)
    if verb in ("drop", "queue", "queue-next", "retry") and (gate := cx.board.sign_offs.get(name)):
        return f"{name} is a sign-off, which only its tracker takes: `{gate.sign_off}`."
    if name in cx.state.queued and verb in ("stop", "queue", "retry"):
        entry = cx.state.queued[name]
        applies = (
            verb == "stop" or entry.need or (verb == "retry" and provider_limits.waits_for_provider(entry))
        )
        return "" if applies else f"{name} is already queued."
    if name in cx.state.queued and ticket and verb in ("queue-next", "reassign", "drop"):
        return ""
    if ticket is None or (cx.is_closed(name) and not (verb == "queue" and name in cx.shared.dropped)):
        if ticket and ticket.status == "archived":
            return f"{name} is archived. `wavedeck set-status {name} todo` opens it again."
        return f"{name} is finished." if ticket or name in cx.state.past else f"There is no ticket {name}."
    if verb not in ("queue", "queue-next", "drop"):
        start = "" if name in cx.state.queued else f" Start it with `wavedeck queue {name}`."
        return f"{name} has not started.{start}"
    if any(child.is_open for child in cx.board.children.get(name, ())):
        advice = "Drop its tickets" if verb == "drop" else f"Start it with `wavedeck run {name}`"
        return f"{name} is an epic. {advice}."
    if verb == "drop":
        for run in cx.state.runs.values():
            if any(work and work.id == name for work in (run.work, *run.delivered)):
                return f"{name} is being done by the run {run.id}. Drop that first."
    return ""


def check_order(cx: Context, order: Order) -> None:
    name, run = order.ticket, cx.state.runs.get(order.ticket)
    if run and order.token and order.token != token(run):
        raise Refusal(f"{name} has changed since you looked, so nothing was done.")
    if reason := why_not(cx, order.verb, name):
        need = run.needs if run and order.verb != "send" else None
        raise Refusal(reason + (f" It waits for: {need.command}" if need and need.verb != order.verb else ""))
    on_work = run is not None and not ((session := asking(run)) and session.dialog and not run.need)
    if run and on_work and order.verb in ("approve", "merge"):
        line_comments.refuse_unsent(run)
    comments_say_why = run and on_work and run.comments and order.verb == "reject"
    if order.verb in ("reject", "answer", "send") and not (order.text.strip() or comments_say_why):
        raise Refusal(f"`{order.verb}` needs some text for the agent.")
    if order.verb == "reassign" and not (order.agent or order.model):
        raise Refusal("Name an agent, a model, or both.")
