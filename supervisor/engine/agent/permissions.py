"""An agent's own dialogs: approved by rule, shown to the operator, or denied when nobody comes."""

import json
from dataclasses import replace
from typing import Literal

from ...agents.states import Dialog
from ...codes import NeedCode
from ...errors import Refusal
from .. import events
from ..agent_jobs import Answer
from ..context import Context
from ..inputs import Input, OperatorSeen, Order, RunEpic, RunWorkflow, Switch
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
HOOK_GRACE = 1.5  # The hook that names an allowed command can come after its dialog.
CONSOLE_GRACE = 5.0  # For a console to open when a run starts, or to connect again.
QUICK_DENIALS = 40  # For one ticket. An agent that asks on and on is then slowed by `deny_after`.


def note_operator(cx: Context, told: Input) -> None:
    if isinstance(told, OperatorSeen):
        cx.shared.alone_since = None if told.present else cx.now
    if isinstance(told, Order | Switch | RunEpic | RunWorkflow) or told == OperatorSeen(present=True):
        cx.shared.unanswered = False


def _how_to_sign_in(cx: Context, run: Run, agent: str) -> str:
    """Each machine has a login of its own, and a container keeps none."""
    if (host := cx.settings.other_hosts.get(run.host)) and host.has_containers:
        return "set its key"
    return f"run `wavedeck login {agent}{run.host and f' --host {run.host}'}` or set its key"


def handle_dialog(cx: Context, run: Run, session: Session, dialog: Dialog) -> None:
    if session.status.allowed and not session.status.attended:
        cx.emit(events.Decided(run.id, f"Allowed by rule: {dialog.asks or dialog.text}", by="rule"))
        answer_dialog(cx, run, session, "approve")
        return
    code, asks = CODES.get(dialog.kind, "dialog"), f"{session.agent} {ASKS[dialog.kind]}"
    if code == "login" and run.confined:
        asks += f" ({_how_to_sign_in(cx, run, session.agent)}, then `wavedeck restart {run.id}`)"
    if why := _why_nobody_is_asked(cx, run, session):
        alone = max(cx.shared.alone_since or 0, cx.state.scopes[run.scope].started)
        if cx.reached(max(session.since + HOOK_GRACE, alone + CONSOLE_GRACE, session.answer_again)):
            run.count("quick denials")
            _deny(cx, run, session, f"Denied at once, as {why}. {asks}: {dialog.asks or dialog.text}")
        return
    if not session.need:
        lead = f"{asks}: {dialog.asks}" if dialog.asks else asks
        session.need = transitions.raise_need(
            cx, run.id, code, lead, dialog.text, quotes=not dialog.asks, options=dialog.options
        )
    deadline = max(session.since + cx.settings.watch.deny_after, session.answer_again)
    if will_be_denied(cx, run, session) and not session.status.attended and cx.reached(deadline):
        cx.shared.unanswered = True
        _deny(cx, run, session, "Denied, as nobody answered in time")


def _why_nobody_is_asked(cx: Context, run: Run, session: Session) -> str:
    """Empty if the dialog is to wait for a person."""
    assert session.dialog
    keys_failed = session.answer_again > cx.now + CONSOLE_GRACE
    if session.status.attended or keys_failed or run.tally.get("quick denials", 0) >= QUICK_DENIALS:
        return ""
    if session.status.unallowed.final and session.dialog.kind == "permission":
        return "a reviewer runs only what is allowed"
    if not will_be_denied(cx, run, session):
        return ""
    if cx.shared.unanswered:
        return "an earlier dialog went unanswered"
    return "" if cx.shared.alone_since is None or cx.settings.awaits_operator else "no console is open"


def _deny(cx: Context, run: Run, session: Session, text: str) -> None:
    assert session.dialog
    unallowed = session.status.unallowed
    by: Literal["rule", "timeout"] = "rule" if unallowed.final else "timeout"
    cx.emit(events.Decided(run.id, text, session.dialog.text, by=by, act="denied"))
    if unallowed.patterns:
        line = json.dumps([*cx.settings.agent.allow, *unallowed.patterns], ensure_ascii=False)
        cx.emit(events.Note(run.id, f"To allow it, set under [agent]: allow = {line}"))
    elif unallowed.why_none:
        cx.emit(events.Note(run.id, f"No rule is suggested for it: {unallowed.why_none}"))
    advice = unallowed.instead and (
        f"You may edit files, and run these, where * is any arguments: {unallowed.instead}. "
        "Write them plainly, with no variable, substitution, loop, here-document or redirection to a file. "
    )
    denial = (
        f"That request was denied, as nobody was here to approve it. {advice}"
        "Do not ask for it again: find another way, or report that you are blocked."
    )
    answer_dialog(cx, run, session, "reject", denial=denial)


def patterns_to_keep(run: Run, session: Session | None) -> tuple[str, ...]:
    """For `approve --always`."""
    once = f"Nothing was done. `wavedeck approve {run.id}` approves it this once."
    if not (session and session.dialog and session.dialog.kind == "permission") or run.need:
        raise Refusal(
            f"--always is for a command that an agent asks to run, and {run.id} asks for none. {once}"
        )
    if not (unallowed := session.status.unallowed).patterns:
        raise Refusal(f"There is no safe pattern for this: {unallowed.why_none or 'it is allowed'}. {once}")
    return unallowed.patterns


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
    session.denial, session.answer_again = "", cx.now + cx.settings.watch.deny_after
