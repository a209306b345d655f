"""The operator's verbs: when each applies, and what it does."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import get_args

from ..board.ticket import NO_EPIC
from ..codes import Verb
from ..errors import Refusal
from . import events, prompts, stepping_in
from .agent import permissions, provider_limits, recovery, sessions, spending, suspension
from .context import Context
from .inputs import Order, Switch
from .merge import merge_queue
from .run import approvals, finish, line_comments, transitions
from .scheduling import placement, scopes, staying_down
from .state import Run, Session

VERBS: tuple[Verb, ...] = get_args(Verb)
RETRIES = ("retry", "restart", "reassign", "reject")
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


def _can_be_told(session: Session) -> bool:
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
    if run.cut_off and run.cut_off.trouble:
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
        case "send" if run.stage == "ready" and not ((agent := author(run)) and _can_be_told(agent)):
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


def apply_order(cx: Context, order: Order) -> None:
    check_order(cx, order)
    name, run = order.ticket, cx.state.runs.get(order.ticket)
    is_retry = order.verb == "start-over" or (run and run.blocked and order.verb in RETRIES)
    granted = spending.grant_again(cx, run) if run and is_retry else ""
    if order.verb == "drop":
        cx.reply = stepping_in.drop_by_order(cx, order)
    elif run and order.verb == "hand-in":
        cx.reply = stepping_in.hand_in_folder(cx, run, order)
    elif run and order.verb == "start-over":
        cx.reply = stepping_in.start_over(cx, run, order)
    elif run and order.verb == "reassign":
        cx.reply = stepping_in.reassign_run(cx, run, order)
        if run.blocked:
            _carry_on(cx, run)
    elif order.verb == "reassign":
        if not stepping_in.takes_an_author(cx.world.template(cx.world.template_name(cx.board.tickets[name]))):
            raise Refusal(f"The workflow of {name} chooses its own agents.")
        entry = cx.state.queued[name]
        model = order.model or (entry.model if order.agent == entry.agent else None)
        cx.state.queued[name] = entry = replace(entry, agent=order.agent or entry.agent, model=model)
        cx.reply = f"{name} will start with {' and '.join(filter(None, (entry.agent, entry.model)))}."
    elif order.verb == "queue-next":
        _queue(cx, name)
        cx.reply = stepping_in.put_first(cx, name)
    elif run:
        sharing = cx.sharing(run.need) if run.need and order.verb == "retry" else ()
        others = [
            cx.state.runs[other] for other in sharing if other != name and not why_not(cx, "retry", other)
        ]
        cx.reply = " ".join(ACTIONS[order.verb](cx, each, order.text) for each in (run, *others))
    elif order.verb == "stop":
        for scope in cx.state.scopes.values():
            if not scope.ended:
                scope.withdrawn.append(name)
        scopes.dequeue(cx, name, "stopped by the operator")
        cx.reply = f"{name} is no longer queued."
    elif name in cx.state.queued and provider_limits.waits_for_provider(cx.state.queued[name]):
        agent = cx.state.queued[name].agent or cx.board.tickets[name].agent or cx.settings.agent.use
        provider_limits.lift_limit(cx, agent, f"{name} was retried")
        cx.reply = f"Retrying {name}."
    else:
        _queue(cx, name)
    cx.reply += granted
    if run and run.cut_off and run.cut_off.trouble and order.verb != "merge":
        cx.reply += f" {run.host} cannot be reached, so what needs it waits."
    if cx.shared.down:
        cx.reply += " wavedeck is down; `wavedeck resume` carries on."
    elif (owner := run or cx.state.queued.get(name)) and cx.is_down(owner.scope):
        cx.reply += " Its run is down; `wavedeck resume` carries on."


def _queue(cx: Context, name: str) -> None:
    for set_aside in (cx.shared.parking, cx.shared.dropped):
        if name in set_aside:
            set_aside.remove(name)
            finish.set_ticket_status(cx, name, "todo")
            cx.compare_board = True
    if entry := cx.state.queued.get(name):
        cx.state.queued[name] = replace(entry, explicit=True, obstacle="", not_before=0)
    else:
        epic = NO_EPIC if name in cx.board.loose else cx.board.tickets[name].epic or ""
        running = epic in cx.state.scopes and not cx.state.scopes[epic].ended
        if not running:
            scopes.open_scope(cx, name, (name,), auto=False, alone=True)
        scopes.enqueue(cx, name, epic if running else name, explicit=True)
    if ticket := cx.board.tickets.get(name):
        cx.state.queued[name] = replace(cx.state.queued[name], vouched=prompts.digest_of(ticket))
    cx.reply = f"Queued {name}."


def _approve(cx: Context, run: Run, text: str) -> str:
    if (session := asking(run)) and session.dialog and not (run.need and run.need.kind in DECISIONS):
        cx.emit(events.Decided(run.id, "Approved by the operator", session.dialog.text, by="operator"))
        permissions.answer_dialog(cx, run, session, "approve")
    else:
        approvals.decide(cx, run, True, text, by="operator")
    return f"Approved {run.id}."


def _reject(cx: Context, run: Run, text: str) -> str:
    session = asking(run)
    if run.stage == "deciding" and not run.blocked:
        approvals.decide(cx, run, False, line_comments.with_comments(cx, run, text), by="operator")
        return f"Sent {run.id} back."
    if session and session.dialog and not run.need:
        said = f"Rejected by the operator: {text} (asked: {session.dialog.asks or session.dialog.text})"
        cx.emit(events.Decided(run.id, said, by="operator", act="denied"))
        permissions.answer_dialog(
            cx, run, session, "reject", denial=f"The operator denied that request: {text}"
        )
        return f"Denied the request of {run.id}."
    words = " · ".join(filter(None, (text, *(f"{it.place}: {it.text}" for it in run.comments.values()))))
    text = line_comments.with_comments(cx, run, text)
    cx.emit(
        events.Decided(
            run.id,
            "Rejected by the operator",
            text,
            quotes=True,
            by="operator",
            act="rejected",
            summary=words,
        )
    )
    run.tally, run.fixer, run.messaged = {}, None, ""
    feedback = f"The operator sent this back: {text}"
    cx.add_note(run, feedback)
    transitions.send_back(cx, run, feedback, refill=run.blocked)
    return f"Sent {run.id} back."


def _answer(cx: Context, run: Run, text: str) -> str:
    session = asking(run)
    secret = session and session.dialog and session.dialog.kind == "login"
    cx.emit(
        events.Decided(run.id, "Answered by the operator" + ("" if secret else f": {text}"), by="operator")
    )
    if run.need and run.need.kind == "question":
        answer = f"You asked: {run.need.detail}\nThe operator answers: {text}"
        if run.turn and run.turn.role != "reviewer":
            cx.add_note(run, answer)
            transitions.follow_up(cx, run, prompts.GO_ON, lasting=False)
        else:
            transitions.follow_up(cx, run, answer)
    elif session and session.dialog:
        permissions.answer_dialog(cx, run, session, "answer", text)
    elif session:
        session.need, session.status = None, replace(session.status, question="")
        sessions.pass_on(cx, run, session, f"The operator answers: {text}")
    return f"Answered {run.id}."


def _send(cx: Context, run: Run, text: str) -> str:
    session = author(run)
    if any(need and need.kind == "question" for need in (run.need, session.need if session else None)):
        return _answer(cx, run, text)
    cx.emit(events.MessageSent(run.id, "From the operator", text, quotes=True))
    if session and _can_be_told(session) and session.interactive and not run.blocked:
        session = suspension.resume_unprompted(cx, run, session)
        sessions.pass_on(cx, run, session, text)
        run.messaged = run.commit if run.stage == "ready" else ""
        if recovery.is_still(session) and recovery.hand_over_by_restart(cx, run, session):
            return f"The agent of {run.id} shows no input box, so it is started again with the message."
        return f"The agent of {run.id} gets the message as soon as it is at rest."
    cx.add_note(run, f"A message from the operator: {text}")
    return f"The agent of {run.id} gets the message with its next prompt."


def _merge(cx: Context, run: Run, text: str) -> str:
    cx.emit(
        events.Decided(run.id, f"The operator lets {run.commit[:7]} ship", by="operator", commit=run.commit)
    )
    run.allowed = run.commit
    if run.need:
        _try_shipping_again(cx, run)
    return f"{run.id} will ship in its turn."


def _try_shipping_again(cx: Context, run: Run) -> None:
    transitions.set_stage(cx, run, run.stage)
    if run.published:
        run.published.trouble = ""


def _retry(cx: Context, run: Run, text: str) -> str:
    cx.emit(events.Decided(run.id, "Retried by the operator", by="operator", act="retried"))
    if run.waits_for_host:  # And not for its provider, whose limit stands.
        return f"Retrying {run.id}.{placement.move_now(cx, run)}"
    moves = placement.move_now(cx, run) if run.blocked else ""
    if run.turn and run.stage == "turn":
        provider_limits.lift_limit(cx, run.turn.agent, f"{run.id} was retried")
    if not run.blocked:
        if run.need:
            _try_shipping_again(cx, run)
        for session in list(run.sessions.values()):
            if session.status.outage and sessions.has_turn(run, session) and sessions.at_work(run):
                recovery.try_provider(cx, run, session)
    else:
        _carry_on(cx, run)
    return f"Retrying {run.id}.{moves}"


def _carry_on(cx: Context, run: Run) -> None:
    run.tally, run.prepared, run.fixer = {}, False, None
    for session in run.sessions.values():
        session.restarts = 0
    if run.stage == "halted":
        transitions.send_back(cx, run, str(run.progress.outputs.get("feedback", "")), refill=True)
    elif run.stage == "turn":
        transitions.follow_up(cx, run, "")
    else:
        transitions.set_stage(cx, run, "entering" if run.stage == "fix" else run.stage)


def _restart(cx: Context, run: Run, text: str) -> str:
    if run.waits_for_host:
        return _retry(cx, run, text)
    assert run.turn is not None
    session = run.sessions.get(run.turn.role)
    if run.blocked:
        if session:
            transitions.end_agent(cx, run, session)
        return _retry(cx, run, text)
    if session and run.turn.given:
        cx.emit(events.AgentRestarted(run.id, "Restarted by the operator", session.status.screen))
        session.restarts = 0
        sessions.launch_agent(cx, run, session, prompts.CARRY_ON)
    return f"Restarting the agent of {run.id}."


def _stop(cx: Context, run: Run, text: str) -> str:
    for session in list(run.sessions.values()):
        transitions.end_agent(cx, run, session)
    transitions.stop_awaiting_fixer(run)
    if not run.blocked:
        transitions.block(cx, run, "stopped", "Stopped by the operator")
    return f"Stopped {run.id}, and kept its work. `wavedeck retry {run.id}` carries on."


ACTIONS: dict[Verb, Callable[[Context, Run, str], str]] = {
    "approve": _approve,
    "reject": _reject,
    "answer": _answer,
    "send": _send,
    "merge": _merge,
    "retry": _retry,
    "restart": _restart,
    "stop": _stop,
}


def apply_switch(cx: Context, order: Switch) -> None:
    if order.to == "down":
        for run in cx.state.runs.values():
            for session in list(run.sessions.values()):
                transitions.end_agent(cx, run, session)
            if run.turn and run.stage == "turn":
                run.turn.given, run.turn.note = False, ""
        cx.shared.down, cx.shared.left_down = True, []
    else:
        cx.shared.paused = order.to == "pause"
        if not cx.shared.paused:
            staying_down.come_up(cx)
        for agent in [] if cx.shared.paused else list(cx.shared.limits):
            provider_limits.lift_limit(cx, agent, "the operator resumed")
    cx.reply = {
        "pause": "Paused. Agents at work go on, and no new ticket starts.",
        "resume": "Resumed.",
        "down": "Stopped the agents and the supervisor. All work is kept.",
    }[order.to]
    cx.emit(
        {"pause": events.Paused, "resume": events.Resumed, "down": events.WentDown}[order.to](None, cx.reply)
    )
