"""Keeps an agent going: look, nudge, restart, and only then block."""

from .. import events, milestones, prompts
from ..agent_jobs import Message
from ..context import Context
from ..run import transitions
from ..state import Run, Session
from . import permissions, sessions

FIRST_BACKOFF = 1.0
MAX_BACKOFF = 60.0
RESTARTS_WITH_PROGRESS = 10  # An agent that changes a file and dies each time must not go on for ever.
FREE_RELAUNCHES = 20


def supervise(cx: Context, run: Run, session: Session) -> None:
    if session.job or run.blocked:
        return
    if session.state == "prompt" and session.dialog:
        permissions.handle_dialog(cx, run, session, session.dialog)
        return
    if session.outbox and session.alive:
        sessions.deliver_next(cx, run, session)
    if (
        sessions.has_turn(run, session)
        and not session.job
        and not (session.status.attended and session.alive)
    ):
        _supervise_turn(cx, run, session)


def _supervise_turn(cx: Context, run: Run, session: Session) -> None:
    watch, state = cx.settings.watch, session.state
    # A nudge or a restart would only meet the limit, and be counted against the agent.
    asks = state == "idle" and session.status.question and not session.outbox
    if state not in ("starting", "working") and not asks and sessions.is_limited(cx, session.agent):
        transitions.hold(cx, run, "usage-limit", f"Waits for the usage limit of {session.agent} to end")
        return
    run.hold = None
    if state == "gone" and (session.status.pane_lost or session.launch is None):
        _relaunch(cx, run, session, "Its pane was lost")
    elif state == "limited":
        _resume_after_limit(cx, run, session)
    elif state in ("gone", "silent", "stuck"):
        _restart(cx, run, session, _trouble(session))
    elif session.outbox:
        overdue = (
            state != "idle" and not session.report_due and cx.reached(session.posted + watch.stuck_after)
        )
        if overdue and not sessions.is_limited(cx, session.agent):
            _restart(cx, run, session, "is not free to take its next prompt")
    elif asks:
        session.need = session.need or transitions.raise_need(
            cx, run.id, "question", session.status.question, session.status.screen
        )
    elif state in ("idle", "error") and cx.reached(session.since + watch.nudge_after):
        if session.nudged or not session.interactive:
            _restart(cx, run, session, _trouble(session))
        else:
            _record(cx, run, session, 0, f"The agent {_trouble(session)}")
            _record(cx, run, session, 1, "Nudged the agent")
            session.nudged = True
            sessions.queue_message(cx, session, Message(prompts.NUDGE, nudge=True))


def _trouble(session: Session) -> str:
    if session.state == "gone":
        status = "" if session.status.exit_status is None else f" with status {session.status.exit_status}"
        return f"exited{status} without a report"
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
    if not session.interactive or session.status.exit_status is not None:
        cx.emit(events.Note(run.id, "The usage limit should be over; starting again"))
        sessions.launch_agent(cx, run, session, prompts.CARRY_ON)
    elif not session.outbox:
        cx.emit(events.Note(run.id, "The usage limit should be over; resuming"))
        sessions.queue_message(cx, session, Message(prompts.CARRY_ON, nudge=True))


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
        _record(cx, run, session, 2, "Its conversation cannot be resumed; starting a new one")
        sessions.launch_agent(cx, run, session, "", resume=False)
    else:
        last = session.status
        status = "none, it was still running" if last.exit_status is None else last.exit_status
        report = f"Command: {session.command}\nExit status: {status}\nLast output:\n{last.screen.strip()}"
        milestones.reach_step(run, milestones.UNSTICKING, 3)
        transitions.end_agent(cx, run, session)  # Even a dead agent may have left processes behind.
        transitions.block(
            cx, run, "agent-failed", f"The agent {trouble}, and restarting did not help", report
        )
