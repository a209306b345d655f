"""Weighs a screen's reading against what does not depend on looks. docs/watching.md gives the order."""

from dataclasses import replace
from typing import NamedTuple

from .profile import Profile
from .program_status import ProgramStatus
from .screen.dialogs import ENDS_YES_NO, Form, find_menu, line_prompt
from .screen.reading import Reading, login_dialog, read_fault
from .states import PromptKind, Screen

PROMPT_KINDS: dict[str, PromptKind] = {"permission": "permission", "question": "question", "auth": "login"}
WAITS_FOR = {"permission": "permission", "question": "an answer"}


class OpenLine(NamedTuple):
    """A line that is a prompt if, and only if, something waits to read the terminal."""

    words: str
    cursor: tuple[int, int]


def is_unsure(form: Form | None) -> bool:
    """A line that only ends like a question may be output that is still being written."""
    return bool(form and form.shape == "line" and form.dialog.kind == "question" and not form.yes_no)


def open_line(reading: Reading, screen: Screen) -> OpenLine | None:
    if not screen.cursor or not (is_unsure(reading.form) or reading.state == "working"):
        return None
    (column, row), rows = screen.cursor, reading.text.split("\n")
    words = rows[min(row, len(rows) - 1)]
    if reading.form:
        return OpenLine(words, screen.cursor)
    if reading.box or row < len(rows) - 1:
        # A tool that asks on an agent's terminal writes wherever the cursor is.
        words = words[:column].rstrip()
        is_open = row < len(rows) and bool(ENDS_YES_NO.search(words[-40:]))
    else:
        at_end = row == len(rows) - 1 and column > 0
        is_open = bool(screen.cursor_visible) and (
            at_end or (row == len(rows) and words.endswith(("?", ":")))
        )
    return OpenLine(words, screen.cursor) if is_open and words else None


def with_input_wait(profile: Profile, reading: Reading, line: OpenLine, *, waits: bool) -> Reading:
    """For when it is known whether anything waits to read the terminal."""
    if not waits:
        return as_working(reading, "nothing reads the terminal") if reading.form else reading
    if reading.form:
        return reading
    ends_screen = not reading.box and reading.text.endswith(line.words)
    form = line_prompt(profile, "\n" + (reading.text if ends_screen else line.words))
    return _as_prompt(reading, form, "the terminal is being read")


def with_status(profile: Profile, reading: Reading, status: ProgramStatus, *, settled: bool) -> Reading:
    """Until a status has `settled`, the screen may still be that of the state before it."""
    if reading.form:
        return _as_prompt(reading, _of_kind(reading.form, status), reading.rule) if status.kind else reading
    if reading.state not in ("working", "idle"):
        return reading  # A limit or an error, of which the screen says more.
    rule = f"it says that it is {status.state}"
    if status.state == "working" or (status.state == "blocked" and not settled):
        return as_working(reading, rule)
    if not settled:
        return reading
    if status.state == "blocked":
        return _blocked(profile, reading, status, rule)
    if status.state == "error":
        fault = read_fault(profile.screen, status.message, rule)
        shown = replace(fault, box=True, draft=reading.draft, text=reading.text)
        return shown if reading.box else reading
    # With no box there is nowhere to put a message, so it is left to go still.
    return replace(reading, state="idle", rule=rule) if reading.box else reading


def as_working(reading: Reading, rule: str) -> Reading:
    transcript = reading.transcript or reading.text
    return replace(
        reading, state="working", rule=rule, dialog=None, form=None, question="", transcript=transcript
    )


def in_its_words(status: ProgramStatus) -> str:
    """Of a program that says that it does not work, on a screen that shows nothing to go by."""
    said = {"blocked": f"it waits for {WAITS_FOR.get(status.kind, 'you')}", "error": "it has failed"}
    words = f"it says that {said.get(status.state, 'it is at rest')}"
    # The message comes last, since only there is a secret masked that has been cut short.
    return f"{words}: {status.message[:200]}" if status.message else words


def _blocked(profile: Profile, reading: Reading, status: ProgramStatus, rule: str) -> Reading:
    """The status gives no options, so there is a dialog to answer only if the screen shows some."""
    form = None if reading.box else find_menu(profile, "\n" + reading.text, certain=True)
    if form and form.dialog.options:
        return _as_prompt(reading, _of_kind(form, status), rule)
    if status.kind == "auth":
        dialog = login_dialog(status.message or "It says that it needs a login.")
        return replace(reading, state="error", rule=rule, dialog=dialog)
    if (
        status.kind == "question"
        and reading.state == "idle"
        and (asked := reading.question or status.message)
    ):
        return replace(reading, question=asked)
    return as_working(reading, rule)


def _of_kind(form: Form, status: ProgramStatus) -> Form:
    """The screen's other kinds are finer than any that a program can name."""
    if not status.kind or form.fault or form.dialog.kind not in ("permission", "question"):
        return form
    return replace(form, dialog=replace(form.dialog, kind=PROMPT_KINDS[status.kind]))


def _as_prompt(reading: Reading, form: Form, rule: str) -> Reading:
    state = reading.state if form.fault else "prompt"
    return replace(reading, state=state, rule=rule, dialog=form.dialog, form=form, box=False, draft="")
