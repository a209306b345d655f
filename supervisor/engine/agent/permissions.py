"""An agent's own dialogs: approved by rule, shown to the operator, or denied when nobody comes."""

from dataclasses import replace
from typing import Literal

from ...agents.states import Dialog
from ...codes import NeedCode
from .. import events, prompts
from ..agent_jobs import Answer
from ..context import Context
from ..run import transitions
from ..state import Run, Session
from . import sessions

CODES: dict[str, NeedCode] = {"question": "dialog-question", "login": "login"}
ASKS = {
    "permission": "asks permission",
    "trust": "asks whether to trust the folder",
    "question": "asks",
    "plan": "asks to have its plan approved",
    "login": "needs a login",
    "setup": "asks about its set-up",
}


def handle_dialog(cx: Context, run: Run, session: Session, dialog: Dialog) -> None:
    if session.status.allowed and not session.status.attended:
        cx.emit(events.Decided(run.id, f"Allowed by rule: {dialog.asks or dialog.text}", by="rule"))
        answer_dialog(cx, run, session, "approve")
        return
    if not session.need:
        code, asks = CODES.get(dialog.kind, "dialog"), f"{session.agent} {ASKS[dialog.kind]}"
        lead = f"{asks}: {dialog.asks}" if dialog.asks else asks
        session.need = transitions.raise_need(
            cx, run.id, code, lead, dialog.text, quotes=not dialog.asks, options=dialog.options
        )
    deadline = max(session.since + cx.settings.watch.deny_after, session.not_before)
    if will_be_denied(cx, run, session) and not session.status.attended and cx.reached(deadline):
        cx.emit(events.Decided(run.id, "Denied, as nobody answered in time", dialog.text, by="timeout"))
        answer_dialog(cx, run, session, "reject", denial=prompts.DENIED)


def will_be_denied(cx: Context, run: Run, session: Session) -> bool:
    return cx.is_auto(run) and session.dialog is not None and session.dialog.kind == "permission"


def answer_dialog(
    cx: Context,
    run: Run,
    session: Session,
    choice: Literal["approve", "reject", "answer"],
    text: str = "",
    denial: str = "",
) -> None:
    assert session.launch and session.dialog
    session.denial, session.status = denial, replace(session.status, allowed=False)
    session.job = cx.start(run.id, Answer(session.launch, session.dialog.fingerprint, choice, text))


def on_answered(cx: Context, run: Run, session: Session, job: Answer) -> None:
    if session.dialog and session.dialog.fingerprint == job.fingerprint:
        sessions.assume_working(cx, run, session)
    if session.denial:
        sessions.pass_on(cx, run, session, session.denial)
    session.denial = ""


def on_unanswered(cx: Context, run: Run, session: Session, why: str) -> None:
    cx.emit(events.Note(run.id, why))
    session.denial, session.not_before = "", cx.now + cx.settings.watch.deny_after
