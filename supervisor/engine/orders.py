"""The operator's verbs: what each does."""

from collections.abc import Callable
from dataclasses import replace

from ..board.ticket import NO_EPIC
from ..codes import Verb
from ..errors import Refusal
from . import events, prompts, stepping_in
from .agent import permissions, provider_limits, recovery, sessions, spending, suspension
from .context import Context
from .inputs import Order, Switch
from .order_checks import DECISIONS, asking, author, can_be_told, check_order, why_not
from .run import approvals, finish, line_comments, transitions
from .scheduling import placement, scopes, staying_down
from .state import Run

RETRIES = ("retry", "restart", "reassign", "reject")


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
    if run and run.is_unreachable and order.verb != "merge":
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
    if session and can_be_told(session) and session.interactive and not run.blocked:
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
    transitions.end_agents(cx, run)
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
            transitions.end_agents(cx, run)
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
