"""Keeps an agent going: look, nudge, restart, and only then block."""

from .. import events, milestones, prompts
from ..agent_jobs import Message
from ..context import Context
from ..events import headline
from ..run import transitions
from ..state import Run, Session, Turn
from . import permissions, provider_limits, sessions

FIRST_BACKOFF = 1.0
MAX_BACKOFF = 60.0
RESTARTS_WITH_PROGRESS = 10  # An agent that changes a file and dies each time must not go on for ever.
FREE_RELAUNCHES = 20
FIRST_OUTAGE_PAUSE = 5.0
LONGEST_OUTAGE_PAUSE = 300.0
OUTAGES_TO_REPLACE = 20  # Over an hour of them. A provider can also choke on one conversation alone.
BRIEF_RETRY = 60
WAITS = ("usage-limit", "outage", "no-free-agent")


def supervise(cx: Context, run: Run, session: Session) -> None:
    provider_limits.note_work(cx, session)
    turn = run.turn if sessions.has_turn(run, session) else None
    if turn and session.state in ("starting", "working", "prompt"):
        turn.aside = False
        run.hold = None if run.hold and run.hold.code in WAITS else run.hold
    if is_still(session) and not turn:
        session.need = None
    if session.job or run.blocked:
        return
    if session.state == "prompt" and session.dialog:
        permissions.handle_dialog(cx, run, session, session.dialog)
        return
    if session.outbox and session.alive:
        sessions.deliver_next(cx, run, session)
    if turn and not (turn.aside or session.job or (session.status.attended and session.alive)):
        _supervise_turn(cx, run, turn, session)


def _supervise_turn(cx: Context, run: Run, turn: Turn, session: Session) -> None:
    watch, state = cx.settings.watch, session.state
    # A nudge or a restart would only meet the limit, and be counted against the agent.
    asks = state == "idle" and session.status.question and not session.outbox
    if (
        state not in ("starting", "working", "still")
        and not asks
        and provider_limits.is_limited(cx, session.agent)
    ):
        transitions.hold(
            cx, run, "usage-limit", f"Waits for {provider_limits.describe_limit(cx, session.agent)}"
        )
        # One that is about to go on by itself would then be one agent too many.
        turn.aside = not (session.status.retrying and (session.status.retry_in or 0) < BRIEF_RETRY)
        cx.changed |= turn.aside
        return
    if session.status.outage:
        _wait_out(cx, run, session)
        return
    run.hold = None
    if state == "gone" and (session.status.pane_lost or session.launch is None):
        _relaunch(cx, run, session, "Its pane was lost")
    elif state == "limited":
        _resume_after_limit(cx, run, session)
    elif state in ("gone", "silent", "stuck"):
        _restart(cx, run, session, _trouble(session))
    elif state == "still":
        _show_stillness(cx, run, session)
    elif session.outbox:
        overdue = (
            state != "idle" and not session.report_due and cx.reached(session.posted + watch.stuck_after)
        )
        if overdue and not provider_limits.is_limited(cx, session.agent):
            _restart(cx, run, session, "is not free to take its next prompt")
    elif asks:
        question, screen = session.status.question, session.status.screen
        says_more = screen.split() != question.split()
        session.need = session.need or transitions.raise_need(
            cx, run.id, "question", question * says_more, screen, quotes=not says_more
        )
    elif state in ("idle", "error") and cx.reached(session.since + watch.nudge_after):
        if session.nudged or not session.interactive:
            _restart(cx, run, session, _trouble(session))
        else:
            _record(cx, run, session, 0, f"The agent {_trouble(session)}")
            _record(cx, run, session, 1, "Nudged the agent")
            session.nudged = True
            sessions.queue_message(cx, session, Message(prompts.NUDGE, nudge=True))


def is_still(session: Session) -> bool:
    """Whether the operator has been shown that it is."""
    return bool(session.need and session.need.code == "still")


def _show_stillness(cx: Context, run: Run, session: Session) -> None:
    """No key is safe on such a screen. If nobody comes and it stays so, it turns silent and is restarted."""
    if session.outbox and not session.report_due and hand_over_by_restart(cx, run, session):
        return  # It had finished its turn, so nothing is lost.
    if not session.need:
        run.count("stills")
        lead = f"{session.agent} may be waiting for you: {session.status.detail}"
        session.need = transitions.raise_need(cx, run.id, "still", lead, session.status.screen)


def hand_over_by_restart(cx: Context, run: Run, session: Session) -> bool:
    """Gives a still agent its messages in the only way that needs no input box. No restart is spent."""
    if provider_limits.is_limited(cx, session.agent) or not sessions.at_work(run):
        return False
    text = "The agent shows no input box, so it is started again with its message"
    cx.emit(events.Note(run.id, text, session.status.screen))
    sessions.launch_agent(cx, run, session, prompts.CARRY_ON)
    return True


def _trouble(session: Session) -> str:
    if session.state == "gone":
        status = "" if session.status.exit_status is None else f" with status {session.status.exit_status}"
        why = "" if session.status.outage or not session.status.detail else f" ({session.status.detail})"
        return f"exited{status} without a report{why}"
    if session.state == "idle":
        return "is idle, with its step unreported"
    state = "shows an error" if session.state == "error" else f"is {session.state}"
    return f"{state}: {session.status.detail}" if session.status.detail else state


def _record(cx: Context, run: Run, session: Session, step: int, text: str) -> None:
    milestones.reach_step(run, milestones.UNSTICKING, step)
    name = milestones.STEPS[milestones.UNSTICKING][step]
    event = events.AgentRestarted if name == "restart" else events.RecoveryStep
    cx.emit(event(run.id, text, session.status.screen, step=name))


def _resume_after_limit(cx: Context, run: Run, session: Session) -> None:
    if not (session.outbox and session.alive and session.interactive):
        over = "may have been lifted" if provider_limits.is_spent(cx, session.agent) else "should be over"
        cx.emit(events.Note(run.id, f"The usage limit {over}; resuming"))
        _carry_on(cx, run, session)


def _wait_out(cx: Context, run: Run, session: Session) -> None:
    watch, status = cx.settings.watch, session.status
    if session.outbox and session.alive and not status.retrying:
        return  # That message is the next try.
    pause = min(
        min(FIRST_OUTAGE_PAUSE, watch.nudge_after) * 2 ** min(session.outages, 20), LONGEST_OUTAGE_PAUSE
    )
    due = session.since + (max(pause, watch.stuck_after) if status.retrying else pause)
    if cx.reached(due):
        try_provider(cx, run, session)
        return
    clock = cx.world.local_time(due + cx.slept).strftime("%H:%M:%S")
    then = "which it keeps trying" if status.retrying else f"and tries again at {clock}"
    transitions.hold(
        cx, run, "outage", headline(f"Waits for the provider of {session.agent}, {then}", status.detail)
    )


def try_provider(cx: Context, run: Run, session: Session) -> None:
    """An outage is not the agent's fault, so no restart is spent."""
    session.outages, cx.changed = session.outages + 1, True
    if session.outages == OUTAGES_TO_REPLACE and session.conversation:
        _start_afresh(cx, run, session, "Its conversation has failed at every try")
    elif session.status.retrying:
        sessions.launch_agent(cx, run, session, prompts.CARRY_ON)
    else:
        _carry_on(cx, run, session)


def _carry_on(cx: Context, run: Run, session: Session) -> None:
    if not (session.interactive and session.alive):
        sessions.launch_agent(cx, run, session, prompts.CARRY_ON)
    elif not session.outbox:
        sessions.queue_message(cx, session, Message(prompts.CARRY_ON, nudge=True))


def _start_afresh(cx: Context, run: Run, session: Session, why: str) -> None:
    _record(cx, run, session, 2, f"{why}; starting a new one")
    sessions.forget_conversation(run, session)
    sessions.launch_agent(cx, run, session, "")


def _relaunch(cx: Context, run: Run, session: Session, why: str) -> None:
    """For what is not the agent's fault, so no restart is spent."""
    if run.count("relaunches") > FREE_RELAUNCHES:
        _restart(cx, run, session, "keeps losing its pane")
        return
    cx.emit(events.Note(run.id, f"{why}; starting the agent again"))
    sessions.launch_agent(cx, run, session, prompts.CARRY_ON)


def _restart(cx: Context, run: Run, session: Session, trouble: str) -> None:
    limit = cx.settings.watch.restarts
    spent = session.restarts >= limit or run.tally.get("restarts", 0) >= limit + RESTARTS_WITH_PROGRESS
    if not spent and not cx.reached(
        session.since + min(FIRST_BACKOFF * 2 ** min(session.restarts, 10), MAX_BACKOFF)
    ):
        return
    _record(cx, run, session, 0, f"The agent {trouble}")
    if not spent:
        session.restarts += 1
        run.count("restarts")
        _record(cx, run, session, 2, f"Restarting the agent ({session.restarts} of {limit})")
        sessions.launch_agent(cx, run, session, prompts.CARRY_ON)
    elif session.resumed and not session.came_up:
        _start_afresh(cx, run, session, "Its conversation cannot be resumed")
    elif session.resumed and session.state == "error":
        _start_afresh(cx, run, session, "Its conversation fails at every turn")
    else:
        last = session.status
        status = "none, it was still running" if last.exit_status is None else last.exit_status
        report = f"Command: {session.command}\nExit status: {status}\nLast output:\n{last.screen.strip()}"
        milestones.reach_step(run, milestones.UNSTICKING, 3)
        if session.conversation and (session.resumed or session.state == "error"):
            sessions.forget_conversation(run, session)  # Or `retry` would only do the same again.
        transitions.end_agent(cx, run, session)  # Even a dead agent may have left processes behind.
        transitions.block(
            cx, run, "agent-failed", f"The agent {trouble}, and restarting did not help", report
        )
