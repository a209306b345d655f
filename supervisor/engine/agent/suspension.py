"""Ends an agent while its ticket waits for a person, and resumes its conversation when that is needed.

A turn needs nothing from here: its launch resumes any conversation that has no process.
"""

from dataclasses import replace

from ...errors import Refusal
from .. import events
from ..agent_jobs import CheckIdle, IdleChecked, Message
from ..context import Context
from ..jobs import Result
from ..run import transitions
from ..state import Run, Session
from . import sessions


def _asks_on_screen(session: Session) -> bool:
    return bool(session.need and session.need.kind == "question")


def _is_unneeded(run: Run, session: Session) -> bool:
    """One with no conversation to resume would lose all that it knows, so it stays."""
    if not (run.needs or (run.stage == "ready" and not run.candidate)):
        return False
    if not (session.alive and session.interactive and session.conversation) or session.job or session.outbox:
        return False
    is_free = sessions.is_at_rest(session) and not session.status.attended
    return is_free and (_asks_on_screen(session) or not sessions.has_turn(run, session))


def watch_waiting(cx: Context, run: Run, session: Session) -> None:
    """The runner is asked first, as only it can see an onlooker, a draft or a job in the background."""
    watch = cx.settings.watch
    if session.woken and session.pane and not (session.alive or sessions.has_turn(run, session)):
        on_woken_agent_gone(cx, run, session, session.status.screen)
    elif watch.suspend_after is None or not _is_unneeded(run, session):
        _wait_anew(cx, session)
    elif session.launch and not session.idle_check:
        if session.unneeded_since is None:
            session.unneeded_since = session.idle_checked = cx.now
        if cx.reached(session.idle_checked + watch.suspend_after):
            spares_jobs = cx.now - session.unneeded_since < watch.step_timeout
            session.idle_check = cx.start(run.id, CheckIdle(session.launch, spares_jobs))


def _wait_anew(cx: Context, session: Session) -> None:
    cx.cancel(session.idle_check)
    session.unneeded_since = session.idle_check = None


def on_idle_checked(cx: Context, run: Run, session: Session, result: Result) -> None:
    session.idle_check, session.idle_checked = None, cx.now
    if not (isinstance(result, IdleChecked) and result.may_end and _is_unneeded(run, session)):
        return
    if session.need and _asks_on_screen(session) and sessions.has_turn(run, session):
        # Its question now stands as if it had been reported.
        asked = replace(session.need, lead="", detail=session.status.question, quotes=True)
        transitions.follow_up(cx, run, "")
        run.need = asked
    _suspend(cx, run, session, result.screen)
    cx.emit(events.Note(run.id, f"Suspended {session.agent} while the ticket waits"))


def _suspend(cx: Context, run: Run, session: Session, screen: str) -> None:
    transitions.end_agent(cx, run, session, keeps_folder=True)
    ended = run.sessions[session.role]
    ended.model, ended.suspended_launch, ended.last_screen = session.model, session.identity, screen


def resume_unprompted(cx: Context, run: Run, session: Session) -> Session:
    """It is told nothing, so it spends nothing and takes none of the `max_agents` places."""
    if session.suspended:
        woken = sessions.start_launch(cx, run, session, Message(""), "", prompted=False)
        woken.suspended_launch, woken.last_screen = session.suspended_launch, session.last_screen
    return run.sessions[session.role]


def on_attaching(cx: Context, run: Run, session: Session) -> None:
    if session.suspended and (cx.is_down(run.scope) or run.is_unreachable):
        why = "its run is down" if cx.is_down(run.scope) else f"{run.host} cannot be reached"
        raise Refusal(f"The agent of {run.id} cannot be resumed while {why}.")
    _wait_anew(cx, session)
    resume_unprompted(cx, run, session)


def on_woken_agent_gone(cx: Context, run: Run, session: Session, last_words: str) -> None:
    """What the ticket waits for still stands. A message for the agent stays among the run's notes."""
    _suspend(cx, run, session, session.last_screen)
    what = "exited after it was resumed" if session.pane else "could not be resumed"
    cx.emit(events.Note(run.id, f"{session.agent} {what}", last_words, quotes=True))
