"""Reads an agent's state from one capture of its screen.

The input box divides a screen into the transcript, the draft and the footer. Only the footer and the
transcript's last entry are believed, so a dialog or an error that an agent merely quotes counts for nothing.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache

from ...ansi import strip_escapes
from ..profile import NEVER, Profile, ScreenRules
from ..states import AgentState, AgentStatus, Dialog, Screen
from . import menus
from .dialogs import (
    ENDS_YES_NO,
    RULES,
    Form,
    behind_sign,
    bracketed,
    find_menu,
    fingerprint,
    line_prompt,
    over_idle_box,
    over_status,
    sign_in_elsewhere,
    tool_question,
)
from .layout import floating_window, main_panel
from .placeholders import is_placeholder
from .usage_limits import seconds_left

CLOSING_RULE = re.compile("[─━▀]{3}|^ *(?::::|[╰└┗][─━])")
UP_AND_DOWN = re.compile("↑.?↓")
SIGN = re.compile(r"\n[ │]{0,4}[>❯›→»]")
DEAD = re.compile(r"Pane is dead(?: \((?:status (\d+))?|$)")
QUESTION = re.compile(r"\?[\s*_\"')]*(?:[\[(][\w/ ]+[\])])?\Z")
BULLET = re.compile(r"^[^\w\[(\"'`]+")
RETRY_COUNTS = re.compile(r"\[?\b(?:retrying|attempt)\b.*|\d+/\d+ \(.*?\)", re.IGNORECASE)
FILE_NAME = re.compile(r"(?<!\S)\S+\.[a-z]{1,4}\b(?![.\w])")
LIST_AT_END = re.compile(r"(?<=\?)(?:\n+ *\d[.)] .*){2,}\Z")
TAIL = 2500  # Characters of transcript in which the last entry is looked for.
LAST_LINES = 800  # Characters.
DETAIL = 200
PARTING_LINES = 3
LONGEST_TITLE = 256  # tmux keeps up to a megabyte of one.
USUAL_FOOTER = 4
SHORTEST_PAGE = 5
NOTHING_KNOWN = "no input box"


@dataclass(slots=True)
class Reading:
    state: AgentState
    rule: str
    # Also set on a fault that only a login or a payment can mend, and on a fault that is shown as a menu.
    # `Health` makes a prompt of every reading that has a dialog.
    dialog: Dialog | None = None
    form: Form | None = None  # How the dialog is worked.
    routine: bool = False  # The dialog asks only for what every agent may do, such as editing its worktree.
    box: bool = False  # The input box is there, and no dialog is.
    draft: str = ""
    question: str = ""  # It is idle, and its last words ask something.
    detail: str = ""
    retry_in: float | None = None
    outage: bool = False
    retrying: bool = False
    fell_back: bool = False  # The profile's own rules recognised nothing, and the generic ones did.
    text: str = field(default="", repr=False)  # The whole screen, plain.
    transcript: str = field(default="", repr=False)
    noise: re.Pattern[str] = field(default=re.compile(NEVER), repr=False)

    @property
    def masked(self) -> str:
        """The transcript without spinners and clocks. It costs more than the rest of the reading."""
        return " ".join(self.noise.sub("", self.transcript).split())


def plain_screen(text: str) -> str:
    return "\n".join(map(str.rstrip, strip_escapes(text).replace("\xa0", " ").split("\n"))).rstrip()


def read_screen(profile: Profile, screen: Screen, clock: Callable[[], datetime] = datetime.now) -> Reading:
    """`clock` is asked only when a usage limit ends at a time of day."""
    shown = plain_screen(screen.text)
    text = main_panel(profile.screen, "\n" + shown)  # Every line now follows a line break.
    last = shown.rpartition("\n")[2]
    if dead := DEAD.match(last):
        reading = Reading("error" if int(dead[1] or 0) else "gone", "dead pane", detail=last)
    elif (window := floating_window(text)) and (form := find_menu(profile, window)) and form.dialog.options:
        reading = _prompt(profile, form, f"floating {form.shape} dialog")
    elif box := _find_box(profile, screen, text):
        reading = _with_box(profile, screen, text, box)
    else:
        reading = _without_box(profile, screen, text)
        if profile.screen.falls_back and (instead := _by_structure(profile, screen, text, reading)):
            reading = replace(instead, rule=f"generic: {instead.rule}", fell_back=True)
            profile = profile.fallback or profile
    if reading.state == "limited":
        reading.retry_in = seconds_left(reading.detail, clock)
    reading.text, reading.noise, reading.detail = shown, profile.screen.noise, reading.detail[:DETAIL]
    return reading


def _by_structure(profile: Profile, screen: Screen, text: str, own: Reading) -> Reading | None:
    """What the generic rules find, where a profile's `own` found no input box."""
    options = own.form.dialog.options if own.form and screen.cursor_visible is not False else ()
    # Options that stand over an input box are only quoted.
    last_option = text.rfind(options[-1].partition("  ")[0]) if options else -1
    quoted = last_option >= 0 and SIGN.search(text, last_option)
    if not (quoted or (own.rule == NOTHING_KNOWN and text.strip())) or not (generic := profile.fallback):
        return None
    if not (box := _find_box(generic, screen, text)):
        return reading if not options and (reading := _without_box(generic, screen, text)).form else None
    # A bare sign on the last line may be that of any program that the agent has started.
    if not (_is_framed(box) or text[box.end() :]):
        return None
    return _with_box(generic, screen, text, box) if last_option < box.start("found") else None


def read_parting(rules: ScreenRules, output: str, *, failed: bool) -> AgentStatus:
    """Why a program has exited with no report, if its own last words blame its provider."""
    ending = "\n".join([line for line in output[-TAIL:].split("\n") if line][-PARTING_LINES:])
    notice = rules.parting.search(ending)
    if notice and (failed or notice.groupdict().get("certain")):
        fault = read_fault(rules, ending[notice.start() :], "screen.parting")
        if fault.state == "limited" and not fault.dialog:
            return AgentStatus("limited", fault.detail, retry_in=fault.retry_in)
        if fault.outage:
            return AgentStatus("gone", fault.detail, outage=True)
    return AgentStatus("gone")


def read_fault(rules: ScreenRules, message: str, rule: str) -> Reading:
    """What sort of failure a program's own words for it describe."""
    fault = _fault(rules, message, rule)
    retry_in = seconds_left(fault.detail, datetime.now) if fault.state == "limited" else None
    return replace(fault, detail=fault.detail[:DETAIL], retry_in=retry_in)


def hints_at_dialog(profile: Profile, output: bytes) -> bool:
    """Whether output that a pane has just written makes it worth capturing at once."""
    return any(mark in output for mark in _encoded(*profile.dialog.marks))


def marked_lines(profile: Profile, text: str) -> frozenset[str]:
    """The lines of a screen that hint at a dialog."""
    marks = [mark for mark in profile.dialog.marks if mark in text]
    return frozenset(line for mark in marks for line in text.split("\n") if mark in line)


@cache
def _encoded(*marks: str) -> tuple[bytes, ...]:
    return tuple(mark.encode() for mark in marks)


def _find_box(profile: Profile, screen: Screen, text: str) -> re.Match[str] | None:
    for pattern in profile.screen.box:
        if not (box := pattern.match(text)):
            continue
        footer = text[box.end() :]
        lines = len(list(filter(None, footer.split("\n"))))
        if lines > profile.screen.footer_lines:
            continue
        may_be_old = profile.screen.echoes_box and (lines > USUAL_FOOTER or "2. " in footer)
        if may_be_old and find_menu(profile, footer):
            continue
        if "signless" in pattern.groupindex and _is_under(screen, box[0]):
            continue
        if _is_framed(box):
            return box
        if "unframed" in pattern.groupindex and not _has_keyboard(profile, screen, box, footer):
            continue
        # A bare prompt sign stays on the screen after its line has been sent.
        draft = box.groupdict().get("draft")
        waits = _awaits_typing(screen, box[0]) or (not draft and not footer and _rows_past(screen, text) == 1)
        if not waits or profile.dialog.unfinished.match(text):
            continue
        last_option = draft and menus.pointed(profile, text.split("\n")[-USUAL_FOOTER * 2 :], hinted=False)
        if not (last_option and menus.decides(profile, last_option.options)):
            return box
    return None


def _is_framed(box: re.Match[str]) -> bool:
    return bool(CLOSING_RULE.search(box["found"].rpartition("\n")[2]))


def _has_keyboard(profile: Profile, screen: Screen, box: re.Match[str], footer: str) -> bool:
    """A sign with words behind it may also be a sent message or a chosen option. Those have no cursor."""
    if profile.dialog.hint.search(footer) or UP_AND_DOWN.search(footer):
        return False
    lines = box.string[: box.end()].split("\n")[-USUAL_FOOTER * 4 :]
    if (
        lines[-box["found"].count("\n") - 2]
        and (menu := menus.pointed(profile, lines, hinted=False))
        and menu.pointer
    ):
        return False
    return bool(screen.cursor and screen.cursor_visible) or "\n" not in box["found"]


def _is_under(screen: Screen, text: str) -> bool:
    return bool(screen.cursor and screen.cursor_visible and screen.cursor[1] >= text.count("\n"))


def _rows_past(screen: Screen, text: str) -> int:
    """How far under `text` the cursor is, if it shows at the start of a row."""
    if screen.cursor is None or screen.cursor[0] or screen.cursor_visible is False:
        return 0
    return screen.cursor[1] + 1 - text.count("\n")


def _indented_below(screen: Screen, text: str) -> bool:
    """Whether the cursor shows just under `text` behind a prompt of spaces, where output never leaves it."""
    column, row = screen.cursor or (0, 0)
    return _is_under(screen, text) and column > 0 and row - text.count("\n") < 2


def _awaits_typing(screen: Screen, text: str) -> bool:
    """Whether the cursor, as far as is known, stands at the end of `text`."""
    if screen.cursor is None or screen.cursor_visible is False:
        return screen.cursor_visible is not False
    column, row = screen.cursor
    last = text.count("\n") - 1
    return row == last or (row, column) == (last + 1, 1)  # The space after a prompt can wrap.


def _with_box(profile: Profile, screen: Screen, text: str, box: re.Match[str]) -> Reading:
    rules = profile.screen
    transcript, footer = text[: box.start("found")], text[box.end() :]
    tail, entry = _last_entry(rules, transcript)
    draft = _draft(rules, screen, text, box)
    framed = _is_framed(box)
    unframed = "unframed" in box.re.groupindex  # It has a footer, so it is drawn anew and never left behind.
    if not (framed or unframed or draft or "\n" in box["found"]) and (
        form := behind_sign(profile, transcript, box["found"])
    ):
        return _prompt(profile, form, "a question over a bare sign")
    last = tail.rpartition("\n")[2]
    if over := profile.dialog.over_box.search(tail[-300:]):
        form = find_menu(profile, tail[: tail.rindex(over[0])], certain=True)
        assert form
        return _prompt(profile, replace(form, shape="covered"), "dialog.over_box")
    if form := over_status(profile, tail):
        return _prompt(profile, replace(form, shape="covered") if draft else form, "a dialog over the box")
    waiting = profile.dialog.tool_input.search(entry)
    if form := tool_question(profile, tail, waiting[0] if waiting else ""):
        return _prompt(profile, form, "dialog.tool_input" if waiting else "dialog.tool_focus")
    if waiting:
        reading = Reading("working", "dialog.tool_input")
    elif rules.busy_entry.match(entry):
        reading = _busy(rules, entry, "screen.busy_entry")
    elif rules.busy_footer.search(footer):
        reading = _busy(rules, footer, "screen.busy_footer")
    elif rules.busy_title.search(screen.title[:LONGEST_TITLE]):
        reading = Reading("working", "screen.busy_title")
    # Over a bare sign, nothing need set one entry off from the next.
    elif failure := rules.failed.search(rules.tool_output.sub("", entry)) or (
        None if framed or unframed else rules.failed.search(last)
    ):
        reading = _fault(rules, failure.string[failure.start() :], "screen.failed")
    elif failure := rules.failed_turn.search(tail, len(tail) - LAST_LINES):
        reading = _fault(rules, failure[0], "screen.failed_turn")
    elif (framed or unframed) and rules.busy_status.search(last + footer):
        reading = _busy(rules, last + footer, "screen.busy_status")
    elif screen.cursor_visible is False and not draft and (form := over_idle_box(profile, tail)):
        return _prompt(profile, form, "dialog.keeps_box")
    else:
        reading = Reading("idle", "screen.box", question=last_question(rules, tail))
    reading.box, reading.draft, reading.transcript = True, draft, tail
    return reading


def _without_box(profile: Profile, screen: Screen, text: str) -> Reading:
    rules, dialogs = profile.screen, profile.dialog
    last = text.rpartition("\n")[2]
    if rules.at_rest.search(last):
        return Reading("idle", "screen.at_rest")
    # A pager or an editor fills the screen, and keeps its status on the bottom row.
    full = screen.text.count("\n") <= text.count("\n") > SHORTEST_PAGE
    if full and screen.cursor_visible is not False and dialogs.pager.search(last):
        return _prompt(profile, line_prompt(profile, text, "pager"), "dialog.pager")
    yes_no, past = ENDS_YES_NO.search(last), _rows_past(screen, text)
    if _awaits_typing(screen, text) and (
        yes_no or dialogs.line.search(last) or dialogs.unfinished.match(text)
    ):
        return _prompt(profile, line_prompt(profile, text), "dialog.line")
    if yes_no and _indented_below(screen, text):
        return _prompt(profile, line_prompt(profile, text), "a y/n line over an indented cursor")
    if yes_no and past == 1:
        return _prompt(profile, replace(line_prompt(profile, text), below=True), "a y/n line over the cursor")
    if form := find_menu(profile, text, certain=bool(dialogs.modal.match(text)), printed=past > 0):
        return _prompt(profile, form, f"no input box, {form.shape} dialog")
    if form := _drawn_question(profile, screen, text):
        return _prompt(profile, form, "dialog.drawn")
    if form := sign_in_elsewhere(profile, text):
        return _prompt(profile, form, "it waits for a sign-in elsewhere")
    tail, entry = _last_entry(rules, text)
    ending = tail.rsplit("\n", 6)[1:]
    reading = Reading("working", NOTHING_KNOWN)
    if rules.retrying.search("\n".join(ending[-2:])):
        failure = rules.failed.search(entry)
        reading = _fault(rules, entry if failure else "\n".join(ending), "screen.retrying")
        reading.retrying = True
        reading.outage &= bool(failure)  # With no box, these may be the words of any command.
    reading.transcript = tail
    return reading


def _drawn_question(profile: Profile, screen: Screen, text: str) -> Form | None:
    """A y/n question that ends the screen, or the frame that does, in a program that hides the cursor."""
    said = text.rstrip(RULES + "\n")
    if screen.cursor_visible or not profile.dialog.drawn.search(said.rpartition("\n")[2][-40:]):
        return None
    return line_prompt(profile, said)


def _last_entry(rules: ScreenRules, transcript: str) -> tuple[str, str]:
    """The end of the transcript without the program's own notices, and the last entry in it."""
    tail = rules.notice.sub("", transcript[-TAIL:].rstrip()).rstrip()
    start = rules.entry.match(tail)
    return tail, tail[start.start("found") :] if start else tail.rpartition("\n\n")[2]


def _draft(rules: ScreenRules, screen: Screen, text: str, box: re.Match[str]) -> str:
    typed = box.groupdict().get("draft") or ""
    draft = "\n".join(line.strip(" │┃▋█\u200b") for line in typed.split("\n")).strip()
    if not draft or rules.placeholder.match(draft):
        return ""
    row = text.count("\n", 0, box.start("draft")) - 1
    if "\x1b" not in screen.text:
        return draft
    return "" if is_placeholder(screen, draft, (text.split("\n")[row + 1].rfind(draft), row)) else draft


def _busy(rules: ScreenRules, status: str, rule: str) -> Reading:
    if rules.retrying.search(status):
        return replace(_fault(rules, status, "screen.retrying"), retrying=True)
    return Reading("working", rule)


def _fault(rules: ScreenRules, message: str, rule: str) -> Reading:
    detail = _words(message)
    cause = FILE_NAME.sub("", detail)
    if rules.unpaid.search(cause):
        return Reading("limited", f"{rule}, screen.unpaid", login_dialog(detail), detail=detail)
    if rules.limit.search(cause):
        return Reading("limited", f"{rule}, screen.limit", detail=detail)
    if rules.login.search(cause):
        return Reading("error", f"{rule}, screen.login", login_dialog(detail), detail=detail)
    if rules.outage.search(cause):
        return Reading("error", f"{rule}, screen.outage", detail=detail, outage=True)
    return Reading("error", rule, detail=detail)


def login_dialog(detail: str) -> Dialog:
    steady = RETRY_COUNTS.sub("", detail)[:DETAIL].strip(" ·")
    return Dialog("login", steady, (), fingerprint(steady))


def _prompt(profile: Profile, form: Form, rule: str) -> Reading:
    whole = f"{form.dialog.text}\n{bracketed(form.dialog.options)}"
    if profile.dialog.give_up.search(whole) and any(map(profile.keys.stop.match, form.dialog.options)):
        state: AgentState = "limited" if profile.screen.limit.search(whole) else "error"
        form = replace(form, fault=True)
        return Reading(
            state, "dialog.give_up", form.dialog, form, routine=True, detail=_words(form.dialog.text)
        )
    return Reading("prompt", rule, form.dialog, form, routine=bool(profile.dialog.routine.search(whole)))


def last_question(rules: ScreenRules, tail: str) -> str:
    ending = rules.turn_end.sub("", tail[-1200:]).rstrip()
    choices = found[0] if (found := LIST_AT_END.search(ending)) else ""
    paragraph = ending.removesuffix(choices).rpartition("\n\n")[2]
    if "?" not in paragraph[-30:] or not QUESTION.search(paragraph[-30:]):
        return ""
    start = rules.entry.match("\n" + paragraph)
    return _words((paragraph[start.start("found") - 1 :] if start else paragraph) + choices)


def _words(text: str) -> str:
    return BULLET.sub("", " ".join(re.sub("[┃│⬝■▣]", " ", text).split()))
