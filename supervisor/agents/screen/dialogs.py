"""Finds a dialog by its structure, and reads its text and its options."""

import hashlib
import re
from dataclasses import dataclass

from ..profile import Profile
from ..states import Dialog, PromptKind
from . import menus
from .menus import GAP, POINTERS, Menu, Shape

FRAME = "│┃║"
FRAME_ENDS = ("╯", "┘", "╝")
RULES = "─━═╌┄▔▁▄▀╭╮╰╯┌┐└┘╹ " + FRAME
SPINNERS = "◐◑◒◓✢✳✶✻✽\u2800-\u28ff"
YES_NO = re.compile(
    r"\(Y\)es/\(N\)o|[\[(]y(?:es)? ?[/,|] ?no?\b|\? y(?:es)?/no?\b|^(?:rm|cp|mv): .*\?$", re.IGNORECASE
)
ENDS_YES_NO = re.compile(
    r"(?:[\[(]y(?:es)? ?/ ?no?(?:/\w+)*[\])]|\? y(?:es)?/no?)\??(?P<sign>[ :>❯›]*)\Z", re.IGNORECASE
)
IN_FULL = re.compile(r"\byes ?/ ?no\b", re.IGNORECASE)
ENDED = re.compile(rf"(?:[\])]:? \w+|[{RULES}])$")  # An answered question, or a frame.
UNSTEADY = re.compile(rf"[\s{POINTERS}{FRAME}○◯{SPINNERS}]+")
# Only a time that is set off as one: `sleep 5s` and `sleep 500s` are different commands.
CLOCK = re.compile(
    r"(?=\d)(?:(?:(?<=[(\[])|(?<=[(·•] )|(?<=\bin )|(?<=elapsed )|(?<=elapsed: ))"
    r"(?:\d[\d.]* ?(?:[hms]|sec\w*|min\w*)\b ?)+"
    r"|\b\d+ ?[a-z]* (?:elapsed|left|remaining)\b|(?<![^\s(\[])\d\d?(?::[0-5]\d){1,2}(?![^\s)\]]))"
)
NAMES_KEYS = re.compile(
    r"\b(?:esc|enter|tab|ctrl|press|arrows?|choose|select)\b|[↑↓←↵⏎]|[?:]$", re.IGNORECASE
)
SPINNER = re.compile(rf" *[{SPINNERS}]")
AWAITS_PERSON = re.compile(
    r"waiting (?:for |on )?(?:you|user|confirm|approv|permis|input|decision)", re.IGNORECASE
)
SENT_MESSAGE = re.compile(r"[>❯›] \w")
ASKS_FOR_CHOICE = re.compile(r"choice|choose|select|option|number", re.IGNORECASE)
NARROWEST = 30
LINES_UNDER_MENU = 5
LINES_OF_CONTEXT = 12


@dataclass(frozen=True, slots=True)
class Form:
    """A dialog, and how it is worked."""

    dialog: Dialog
    shape: Shape
    pointer: int | None = None  # The index of the highlighted option, where the text shows it.
    keys: tuple[str, ...] = ()  # What to type for each option.
    yes_no: bool = False
    fault: bool = False  # It tells of an error or a limit, and to approve is to close it.
    below: bool = False  # The cursor is on the row under the question, as it also is after a bare Enter.


def find_menu(profile: Profile, text: str, *, certain: bool = False, printed: bool = False) -> Form | None:
    """The dialog that `text` ends with. If one is `certain` to be there, it needs no options or hints.

    `printed` says that the cursor stands on a fresh row, where ordinary output leaves it.
    """
    rules = profile.dialog
    rows = text.split("\n")
    lines = [_unframed(row) for row in rows]
    said = [index for index, line in enumerate(lines) if line]
    # Small print may follow a dialog's options and hints, as long as it is inside the dialog's frame.
    framed = rows[-1].endswith(FRAME_ENDS)
    # What lies over a pair of rules is transcript, even if the input box between them is not recognised.
    floor = [0, 0, *(index for index, row in enumerate(rows) if row.startswith("──"))][-2]
    hinted = any(rules.hint.search(lines[index]) for index in said[-8 if framed else -3 :] if index >= floor)

    def is_last(menu: Menu) -> bool:
        if menu.end <= floor:
            return False
        under = [lines[index] for index in said if index >= menu.end]
        if under and not (certain or hinted or framed) and _has_moved_on(under, printed=printed):
            return False
        if menu.pointer is not None or menu.shape == "buttons":
            return len(under) <= LINES_UNDER_MENU * (2 if framed or certain else 1)
        if under:
            return bool(rules.hint.search(under[0]))
        return certain or (menus.decides(profile, menu.options) and menus.is_asked(lines, menu.start))

    in_frame = framed or any(row.endswith(FRAME_ENDS) for row in rows[-3:])
    lists = (menus.numbered(profile, lines), menus.pointed(profile, lines, hinted=hinted, framed=in_frame))
    menu = menus.buttons(profile, lines, said) or menus.keyed(profile, lines)
    if not (menu or printed):
        menu = _keyed_over_footer(profile, lines, floor)
    if not (menu and (menu.shape == "line" or is_last(menu))):
        menu = max(filter(is_last, filter(None, lists)), key=lambda menu: menu.end, default=None)
    if menu is None and not (certain or hinted):
        return None
    menu = menu or Menu("bare", len(lines), len(lines))
    top = rules.top.match("\n".join(rows[: menu.start]))
    first = text.count("\n", 0, top.start("found")) if top else 0
    end = menu.end if menu.shape == "line" else menu.start  # The question may share a line with its keys.
    body = [GAP.sub("  ", line.strip()) for line in lines[first:end] if line]
    # The options outrank the text, which may quote any command or file.
    kind = _kind(profile, menu.options, bracketed(menu.options), *body[-1:], "\n".join(body))
    return Form(_dialog(kind, body, menu.options), menu.shape, menu.pointer, menu.keys)


def line_prompt(profile: Profile, text: str, shape: Shape = "line") -> Form:
    """A question at the end of `text`, with the lines that lead up to it."""
    rows = text.split("\n")
    # A long question wraps anywhere, even inside a word.
    width = max(NARROWEST, *map(len, rows))
    while len(rows) > 1 and len(rows[-2]) >= width - 1 and not ENDED.search(rows[-2]):
        if not YES_NO.search(joined := rows[-2].ljust(width) + rows[-1]):
            break
        rows[-2:] = [joined]
    rows = _leading_up(profile, rows)
    lines = [line for row in rows if (line := row.strip(RULES))] or [""]
    yes_no = shape != "pager" and bool(YES_NO.search(lines[-1]))
    menu = None
    if yes_no:
        menu = Menu(
            "line", 0, 0, ("Yes", "No"), keys=("yes", "no") if IN_FULL.search(lines[-1]) else ("y", "n")
        )
    elif shape != "pager":
        menu = _offered(profile, [_unframed(row) for row in rows])
    options, keys = (menu.options, menu.keys) if menu else ((), ())
    kind = _kind(profile, options, lines[-1]) if shape == "line" else "question"
    return Form(_dialog(kind, lines, options), shape, keys=keys, yes_no=yes_no)


def behind_sign(profile: Profile, above: str, sign: str) -> Form | None:
    """The dialog, if a bare prompt sign takes the answer to one and is no input box."""
    if ENDS_YES_NO.search(sign):
        return line_prompt(profile, f"{above}\n{sign}")
    if ENDS_YES_NO.search(above.rstrip()[-40:]):
        return line_prompt(profile, above.rstrip())
    lines = [_unframed(row) for row in above.rstrip().split("\n")[-LINES_OF_CONTEXT:]]
    menu = menus.keyed(profile, lines) or menus.numbered(profile, lines)
    if not menu or menu.end < len(lines):
        return None
    # A list in an agent's answer may start its items with "Run" and "Don't" too.
    terse = all(len(option) <= menus.SHORT_LABEL for option in menu.options)
    bare = any(" " not in option for option in menu.options)
    chosen = menus.decides(profile, menu.options) and (menus.is_asked(lines, menu.start) or (terse and bare))
    return line_prompt(profile, f"{above}\n{sign}") if chosen or ASKS_FOR_CHOICE.search(sign) else None


def over_status(profile: Profile, transcript: str) -> Form | None:
    """A framed dialog that leaves the input box up, with a line between the two that says that it waits."""
    above, _, status = transcript.rpartition("\n")
    above = above.rstrip()
    if not (above.rpartition("\n")[2].startswith(("╰", "└")) and AWAITS_PERSON.search(status)):
        return None
    form = find_menu(profile, above)
    return form if form and menus.decides(profile, form.dialog.options) else None


def bracketed(options: tuple[str, ...]) -> str:
    """The options as a profile's patterns see them."""
    return "\n".join(f"[{option}]" for option in options)


def fingerprint(*texts: str) -> str:
    steady = UNSTEADY.sub("", "".join(texts))
    return hashlib.blake2b(steady.encode(errors="replace"), digest_size=8).hexdigest()


def _keyed_over_footer(profile: Profile, lines: list[str], floor: int) -> Menu | None:
    """A question with keys that has taken the place of the input box, and left its footer standing."""
    above, _, footer = "\n".join(lines).rpartition("\n\n")
    under = footer.split("\n")
    if len(under) > LINES_UNDER_MENU or _has_moved_on(under, printed=False):
        return None
    menu = menus.keyed(profile, above.rstrip().split("\n"))
    return menu if menu and menu.end > floor and menus.is_asked(lines, menu.end) else None


def _has_moved_on(under: list[str], *, printed: bool) -> bool:
    """Whether the lines under some options show that nothing waits for a choice."""
    if any(map(AWAITS_PERSON.search, under)):
        return False
    if any(map(SPINNER.match, under)) or any(map(SENT_MESSAGE.match, under[:-1])):
        return True
    return printed and not NAMES_KEYS.search(under[-1])


def _leading_up(profile: Profile, rows: list[str]) -> list[str]:
    """What a question is about may stand some paragraphs above it, but not in an earlier turn or question."""
    start, said, apart = len(rows) - 1, 1, False
    while start and said < LINES_OF_CONTEXT:
        row = rows[start - 1]
        if apart and (
            YES_NO.search(row) or row.startswith("───") or profile.screen.turn_end.match(f"\n{row}")
        ):
            break
        start, said, apart = start - 1, said + bool(row), apart or not row
    return rows[start:]


def _offered(profile: Profile, lines: list[str]) -> Menu | None:
    """The options that a question on the last line refers to."""
    above = "\n".join(lines[:-1]).rstrip().split("\n")
    menu = menus.keyed(profile, lines) or menus.keyed(profile, above) or menus.numbered(profile, above)
    near = menu and (
        all(lines[menu.end :]) or (menu.end == len(above) and menus.decides(profile, menu.options))
    )
    return menu if near else None


def _dialog(kind: PromptKind, body: list[str], options: tuple[str, ...]) -> Dialog:
    return Dialog(kind, "\n".join(body), options, fingerprint(CLOCK.sub("", "\n".join([*body, *options]))))


def _kind(profile: Profile, options: tuple[str, ...], *texts: str) -> PromptKind:
    for text in texts:
        for kind, words in profile.dialog.kinds.items():
            if words.search(text):
                return kind
    return "permission" if menus.decides(profile, options) else "question"


def _unframed(row: str) -> str:
    """The row with its frame blanked, and every word in its own column. A rule becomes empty."""
    words = row.strip(RULES)
    return " " * (len(row) - len(row.lstrip(RULES))) + words if words else ""
