"""Reads an agent's state from one capture of its screen.

The input box divides a screen into the transcript, the draft and the footer. Only the footer and the
transcript's last entry are believed, so a dialog or an error that an agent merely quotes counts for nothing.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache

from .dialogs import RULES, Form, bracketed, find_menu, fingerprint, line_prompt
from .limits import seconds_left
from .profile import NEVER, Profile, ScreenRules
from .states import AgentState, Dialog

ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")
FAINT_DRAFT = re.compile(r"[>❯›](?:\s|\x1b\[[\d;]*m)*.?(?:\x1b\[[\d;]*m)*\x1b\[(?:0;)?2m")
DEAD = re.compile(r"Pane is dead(?: \((?:status (\d+))?|$)")
QUESTION = re.compile(r"\?[\s*_\"')]*(?:[\[(][\w/ ]+[\])])?\Z")
BULLET = re.compile(r"^[^\w\[(\"'`]+")
TAIL = 2500  # Characters of transcript in which the last entry is looked for.
DETAIL = 200


@dataclass(frozen=True, slots=True)
class Screen:
    text: str  # Plain, or with ANSI colours.
    title: str = ""
    cursor: tuple[int, int] | None = None  # Column and row, from 0.
    cursor_visible: bool | None = None


@dataclass(slots=True)
class Reading:
    state: AgentState
    rule: str
    # Also set, with the kind `login`, on an error that only a login can mend. `Health` makes that a prompt.
    dialog: Dialog | None = None
    form: Form | None = None  # How the dialog is worked. A usage limit may have one too.
    routine: bool = False  # The dialog asks only for what every agent may do, such as editing its worktree.
    box: bool = False  # The input box is there, and no dialog is.
    draft: str = ""
    question: str = ""  # It is idle, and its last words ask something.
    detail: str = ""
    retry_in: float | None = None
    text: str = field(default="", repr=False)  # The whole screen, plain.
    transcript: str = field(default="", repr=False)
    noise: re.Pattern[str] = field(default=re.compile(NEVER), repr=False)

    @property
    def masked(self) -> str:
        """The transcript without spinners and clocks. It costs more than the rest of the reading."""
        return " ".join(self.noise.sub("", self.transcript).split())


def plain(text: str) -> str:
    text = ESCAPE.sub("", text) if "\x1b" in text else text
    return "\n".join([line.rstrip() for line in text.replace("\xa0", " ").split("\n")]).rstrip()


def read_screen(profile: Profile, screen: Screen, clock: Callable[[], datetime] = datetime.now) -> Reading:
    """`clock` is asked only when a usage limit ends at a time of day."""
    shown = plain(screen.text)
    text = "\n" + shown  # So that every line follows a line break.
    last = text.rpartition("\n")[2]
    if dead := DEAD.match(last):
        reading = Reading("error" if int(dead[1] or 0) else "gone", "dead pane", detail=last)
    elif box := _find_box(profile, screen, text):
        reading = _with_box(profile, screen, text, box)
    else:
        reading = _without_box(profile, screen, text, last)
    if reading.state == "limited":
        reading.retry_in = seconds_left(reading.detail, clock)
    reading.text, reading.noise, reading.detail = shown, profile.screen.noise, reading.detail[:DETAIL]
    return reading


def hints_at_dialog(profile: Profile, output: bytes) -> bool:
    """Whether output that a pane has just written makes it worth capturing at once."""
    return any(mark in output for mark in _encoded(*profile.dialog.marks))


@cache
def _encoded(*marks: str) -> tuple[bytes, ...]:
    return tuple(mark.encode() for mark in marks)


def _find_box(profile: Profile, screen: Screen, text: str) -> re.Match[str] | None:
    for pattern in profile.screen.box:
        if box := pattern.match(text):
            footer = text[box.end() :]
            if not footer and not box["found"].endswith(tuple(RULES)) and not _awaits_typing(screen, text):
                continue  # A line that was typed at a prompt, and has been sent.
            lines = footer.count("\n") - footer.count("\n\n")
            framed_menu = (
                lines > 2 and ("1." in footer or "╯" in footer) and find_menu(profile.dialog, footer)
            )
            if lines <= profile.screen.footer_lines and not framed_menu:
                return box
    return None


def _awaits_typing(screen: Screen, text: str) -> bool:
    """Whether the cursor, as far as is known, stands on the last line of `text`."""
    on_last_line = screen.cursor is None or screen.cursor[1] == text.count("\n") - 1
    after_full_line = (
        screen.cursor is not None and screen.cursor[1] == text.count("\n") and screen.cursor[0] == 1
    )
    return screen.cursor_visible is not False and (on_last_line or after_full_line)


def _with_box(profile: Profile, screen: Screen, text: str, box: re.Match[str]) -> Reading:
    rules = profile.screen
    transcript, footer = text[: box.start("found")], text[box.end() :]
    tail, entry = _last_entry(rules, transcript)
    draft = _draft(rules, screen, text, box)
    if over := profile.dialog.over_box.search(tail[-300:]):
        form = find_menu(profile.dialog, tail[: tail.rindex(over[0])], certain=True)
        assert form
        return _prompt(profile, replace(form, shape="covered"), "dialog.over_box")
    if waiting := profile.dialog.tool_input.search(entry):
        output = tail[: tail.rindex(waiting[0])].rstrip(RULES + "\n")
        if profile.dialog.line.search(output.rpartition("\n")[2].strip(RULES)):
            return _prompt(profile, line_prompt(profile.dialog, output, "tool"), "dialog.tool_input")
        reading = Reading("working", "dialog.tool_input")
    elif rules.busy_entry.match(entry):
        reading = _busy(rules, entry, "screen.busy_entry")
    elif rules.busy_footer.search(footer):
        reading = _busy(rules, footer, "screen.busy_footer")
    elif rules.busy_title.search(screen.title):
        reading = Reading("working", "screen.busy_title")
    elif failure := rules.failed.search(entry):
        reading = _fault(rules, entry[failure.start() :], "screen.failed")
    else:
        reading = Reading("idle", "screen.box", question=_question(rules, tail))
    reading.box, reading.draft, reading.transcript = True, draft, tail
    return reading


def _without_box(profile: Profile, screen: Screen, text: str, last: str) -> Reading:
    rules, dialogs = profile.screen, profile.dialog
    if rules.at_rest.match(text):
        return Reading("idle", "screen.at_rest")
    if _awaits_typing(screen, text) and dialogs.line.search(last) and not _is_paging(profile, screen, text):
        return _prompt(profile, line_prompt(dialogs, text), "dialog.line")
    if _is_paging(profile, screen, text):
        return _prompt(profile, line_prompt(dialogs, text, "pager"), "dialog.pager")
    if form := find_menu(dialogs, text, certain=bool(dialogs.modal.match(text))):
        return _prompt(profile, form, "dialog.modal" if form.shape == "bare" else f"{form.shape} options")
    tail, entry = _last_entry(rules, text)
    reading = _busy(rules, entry, "no input box") if rules.retrying.search(entry[-160:]) else None
    reading = reading or Reading("working", "no input box")
    reading.transcript = tail
    return reading


def _is_paging(profile: Profile, screen: Screen, text: str) -> bool:
    """A pager or an editor fills the screen, and keeps its status on the bottom row."""
    full = screen.text.removesuffix("\n").count("\n") < text.count("\n") > 5
    return (
        full
        and screen.cursor_visible is not False
        and bool(profile.dialog.pager.search(text.rpartition("\n")[2]))
    )


def _last_entry(rules: ScreenRules, transcript: str) -> tuple[str, str]:
    """The end of the transcript without the program's own notices, and the last entry in it."""
    tail = rules.notice.sub("", transcript[-TAIL:].rstrip()).rstrip()
    start = rules.entry.match(tail)
    return tail, tail[start.start("found") :] if start else tail.rpartition("\n\n")[2]


def _draft(rules: ScreenRules, screen: Screen, text: str, box: re.Match[str]) -> str:
    typed = box.groupdict().get("draft") or ""
    draft = "\n".join(line.strip(" │┃") for line in typed.split("\n")).strip()
    if not draft or rules.placeholder.match(draft):
        return ""
    row = text.count("\n", 0, box.start("draft")) - 1
    return "" if "\x1b" in screen.text and FAINT_DRAFT.search(screen.text.split("\n")[row]) else draft


def _busy(rules: ScreenRules, status: str, rule: str) -> Reading:
    if rules.retrying.search(status):
        return _fault(rules, status, "screen.retrying")
    return Reading("working", rule)


def _fault(rules: ScreenRules, message: str, rule: str) -> Reading:
    detail = _words(message)
    if rules.limit.search(detail):
        return Reading("limited", f"{rule}, screen.limit", detail=detail)
    if rules.login.search(detail):
        steady = rules.noise.sub("", detail.partition("· retrying")[0])[:DETAIL].strip()
        dialog = Dialog("login", steady, (), fingerprint(steady))
        return Reading("error", f"{rule}, screen.login", dialog, detail=detail)
    return Reading("error", rule, detail=detail)


def _prompt(profile: Profile, form: Form, rule: str) -> Reading:
    dialog = form.dialog
    if dialog.kind == "question" and form.shape != "line" and profile.screen.limit.match(dialog.text):
        return Reading("limited", f"{rule}, screen.limit", form=form, detail=_words(dialog.text))
    routine = profile.dialog.routine.search(f"{dialog.text}\n{bracketed(dialog.options)}")
    return Reading("prompt", rule, dialog, form, routine=bool(routine))


def _question(rules: ScreenRules, tail: str) -> str:
    paragraph = rules.turn_end.sub("", tail[-1200:]).rstrip().rpartition("\n\n")[2]
    if "?" not in paragraph[-30:] or not QUESTION.search(paragraph[-30:]):
        return ""
    start = rules.entry.match("\n" + paragraph)
    return _words(paragraph[start.start("found") - 1 :] if start else paragraph)


def _words(text: str) -> str:
    return BULLET.sub("", " ".join(re.sub("[┃│⬝■▣]", " ", text).split()))
