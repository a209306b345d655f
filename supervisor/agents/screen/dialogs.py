"""Finds a dialog by its structure, and reads its text and its options."""

import hashlib
import re
from dataclasses import dataclass, replace

from ..profile import Profile
from ..states import Dialog, PromptKind
from . import menus, subject
from .menus import GAP, POINTERS, Menu, Shape

FRAME = "│┃║"
FRAME_ENDS = ("╯", "┘", "╝", "┛")
RULES = " ─" + FRAME + "━═╌┄▔▁▄▀╭╮╰╯┌┐└┘┏┓┗┛╔╗╚╝╹"  # The commonest first, since `strip` tries each in turn.
SPINNERS = "◐◑◒◓✢✳✶✻✽\u2800-\u28ff"
YES_NO = re.compile(
    r"\(Y\)es/\(N\)o|[\[(]y(?:es)? ?[/,|] ?no?\b|\? y(?:es)?/no?\b|^(?:rm|cp|mv): .*\?$", re.IGNORECASE
)
ENDS_YES_NO = re.compile(
    r"(?:[\[(]y(?:es)? ?/ ?no?(?:/\w+)*[\])]|\? y(?:es)?/no?)\??(?P<sign>[ :>❯›]*)\Z", re.IGNORECASE
)
YES_OR = re.compile("/ ?[Nn]")  # Far quicker to look for than a whole question.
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
AWAITS_SIGN_IN = re.compile(
    r"^\W*waiting (?:for|on) (?:\w+ ){0,2}(?:auth|approv|sign|log.?in|browser)", re.IGNORECASE | re.MULTILINE
)
WHERE_TO_SIGN_IN = re.compile(r"https://|\b[A-Z\d]{4}-[A-Z\d]{4,5}\b|\bbrowser\b")
SENT_MESSAGE = re.compile(r"[>❯›] \w")
ASKS_FOR_CHOICE = re.compile(r"choice|choose|select|option|number", re.IGNORECASE)
STARTS_QUESTION = re.compile(r"(?:\? )?[A-Z][a-z]+[ ?]")
TRANSCRIPT_ENTRY = re.compile(r" *[>❯›•■●] ")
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
    focus: str = ""  # The key that the screen names for handing the keyboard to a command.
    below: bool = False  # The cursor is on the row under the question, as it also is after a bare Enter.


def find_menu(profile: Profile, text: str, *, certain: bool = False, printed: bool = False) -> Form | None:
    """The dialog that `text` ends with. If one is `certain` to be there, it needs no options or hints.

    `printed` says that the cursor stands on a fresh row, where ordinary output leaves it.
    """
    rules = profile.dialog
    rows = text.split("\n")
    lines = [row and _unframed(row) for row in rows]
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
    context = [GAP.sub("  ", line.strip()) for line in lines[:end]]
    start, bounded = _own_start(rows, first if top else None, menu.start)
    asking = [index for index in said if start <= index < menu.start]
    # A frame that is still open, or a question at the top, holds nothing but this dialog.
    sealed = bounded and (_is_framed_row(rows[min(menu.start, len(rows) - 1)]) or "?" in rows[start])
    margin = menus.indent(lines[asking[-1]]) if asking else 0
    answered = 0 if sealed or not asking else subject.after_last_answer(profile, lines, asking[-1], margin)
    own = context[max(start, answered) :]
    body = list(filter(None, own))
    # The options outrank the text, which may quote any command or file.
    kind = _kind(profile, menu.options, bracketed(menu.options), *body[-1:], "\n".join(body))
    keys_alone = 0 if end == menu.start or "?" in lines[menu.start] else end - menu.start
    asked = own[: len(own) - keys_alone]
    asks = subject.thing_asked(asked, bounded=bounded and answered <= start, follows_answer=answered > start)
    dialog = _dialog(kind, body, menu.options, asks, context[first:])
    return Form(dialog, menu.shape, menu.pointer, menu.keys)


def _own_start(rows: list[str], top: int | None, options: int) -> tuple[int, bool]:
    """The first row that may belong to a dialog, and whether it is known to."""
    if top is not None and not TRANSCRIPT_ENTRY.match(rows[top]):
        closed = [i for i in range(top, min(options, len(rows))) if rows[i].startswith(("╰", "└"))]
        return (closed[-1] + 1, False) if closed and any(rows[closed[-1] + 1 : options]) else (top, True)
    start = options
    while options < len(rows) and start and all(map(_is_framed_row, rows[start - 1 : start + 1])):
        start -= 1
    return (start, True) if any(map(_unframed, rows[start:options])) else (top or 0, False)


def line_prompt(profile: Profile, text: str, shape: Shape = "line") -> Form:
    """A question at the end of `text`, with the lines that lead up to it."""
    rows = _leading_up(profile, _unwrapped(text.split("\n")))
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
    # What stood in a frame is not indented for that.
    unframed = [_unframed(row.lstrip()[2:] if _is_framed_row(row) else row) for row in rows]
    last = len(rows) - 1
    end, answered = last if yes_no or not menu else menu.start, 0
    if shape != "pager":
        # A bare sign, or a call for keys, may stand under the question that it belongs to.
        end -= end > 0 and not yes_no and not menu and not re.search(r"\w", unframed[end])
        answered = subject.after_last_answer(profile, unframed, end, menus.indent(unframed[end]))
    own = [row.strip(RULES) for row in rows[answered:]]
    own[-1] = subject.without_earlier(own[-1])
    if own[-1] != rows[-1].strip(RULES):
        own = own[-1:]
    asked = own[: menu.start - answered] if menu and not yes_no and any(own[: menu.start - answered]) else own
    asks = subject.thing_asked(asked, bounded=shape == "pager", follows_answer=answered > 0)
    dialog = _dialog(kind, list(filter(None, own)), options, asks, lines)
    return Form(dialog, shape, keys=keys, yes_no=yes_no)


def _unwrapped(rows: list[str]) -> list[str]:
    """A long question wraps anywhere, even inside a word. The widest row is all that tells of the width."""
    width, start, question = max(NARROWEST, *map(len, rows)), len(rows) - 1, rows[-1]
    while start and len(rows[start - 1]) >= width - 1 and not ENDED.search(rows[start - 1]):
        whole = STARTS_QUESTION.match(question) and "?" in question and YES_NO.search(question)
        if whole or not YES_NO.search(joined := rows[start - 1].ljust(width) + question):
            break
        start, question = start - 1, joined
    while start < len(rows) - 1 and " " not in rows[start]:  # A list of files, and no start of a question.
        start, question = start + 1, question[width:]
    return [*rows[:start], question]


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


def over_idle_box(profile: Profile, transcript: str) -> Form | None:
    """A question and a pointed yes and no that end the transcript. A quoted one would be set in further."""
    lines = transcript.split("\n")[-LINES_OF_CONTEXT:]
    menu = menus.pointed(profile, lines, hinted=False) if profile.dialog.keeps_box else None
    if not (menu and menu.end == len(lines) and menus.decides(profile, menu.options)):
        return None
    question = next(filter(None, reversed(lines[: menu.start])), "")
    aligned = menus.indent(question) == min(map(menus.indent, lines[menu.start :]))
    bare = any(" " not in option for option in menu.options)  # Unlike the lines of a sent message.
    return find_menu(profile, transcript) if question.endswith("?") and aligned and bare else None


def ends_with_decision(profile: Profile, transcript: str) -> bool:
    """Whether a yes and a no are the last thing over the input box, be they quoted or not."""
    form = find_menu(profile, transcript)
    return bool(form and menus.decides(profile, form.dialog.options))


def tool_question(profile: Profile, tail: str, waiting: str) -> Form | None:
    """What a command that runs behind the input box asks. `waiting` is the program's notice of it, if any."""
    rules = profile.dialog
    if waiting:
        output, asks = tail[: tail.rindex(waiting)].rstrip(RULES + "\n"), rules.line
    elif (foot := tail.rfind("╯") + 1) and tail[foot:].lstrip().count("\n") < 2 and YES_OR.search(tail):
        # Some programs are slow to say that it waits, or never do. They offer its keyboard while it runs.
        output, asks = tail[:foot].rstrip(RULES + "\n"), ENDS_YES_NO
    else:
        return None
    if not asks.search(output[output.rfind("\n") + 1 :].strip(RULES)):
        return None
    if not (key := rules.tool_focus.search(tail, max(output.rfind("╭"), 0))) and not waiting:
        return None
    name = (key.groupdict().get("key") or "").lower() if key else ""
    focus = name.replace("ctrl+", "C-").replace("tab", "Tab")
    return replace(line_prompt(profile, output, "tool"), focus=focus)


def sign_in_elsewhere(profile: Profile, text: str) -> Form | None:
    """A page that has sent a person to a browser, with a link or a code, and waits."""
    if "aiting" not in text[-400:]:
        return None
    lines = [line for row in text.split("\n") if (line := row.strip(RULES))][-LINES_OF_CONTEXT:]
    page = "\n".join(lines)
    if not (AWAITS_SIGN_IN.search("\n".join(lines[-3:])) and WHERE_TO_SIGN_IN.search(page)):
        return None
    is_login = profile.dialog.kinds["login"].search(page)
    return Form(_dialog("login", lines, (), "", lines), "bare") if is_login else None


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
    later = menus.numbered(profile, under) or menus.pointed(profile, under, hinted=False, framed=True)
    if later and menus.decides(profile, later.options):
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
    menu = menus.keyed(profile, lines) or menus.lettered(lines) or menus.keyed(profile, above)
    menu = menu or menus.numbered(profile, above)
    near = menu and (
        all(lines[menu.end :]) or (menu.end == len(above) and menus.decides(profile, menu.options))
    )
    return menu if near else None


def _dialog(
    kind: PromptKind, body: list[str], options: tuple[str, ...], asks: str, context: list[str]
) -> Dialog:
    """The `context` keeps earlier questions, since only they tell a repeated question from the last."""
    text, mark = "\n".join(body), fingerprint(CLOCK.sub("", "\n".join([*filter(None, context), *options])))
    return Dialog(kind, text, options, mark, "" if asks == " ".join(text.split()) else asks)


def _kind(profile: Profile, options: tuple[str, ...], *texts: str) -> PromptKind:
    for text in texts:
        for kind, words in profile.dialog.kinds.items():
            if words.search(text):
                return kind
    return "permission" if menus.decides(profile, options) else "question"


def _is_framed_row(row: str) -> bool:
    return row.lstrip().startswith(tuple(FRAME))


def _unframed(row: str) -> str:
    """The row with its frame blanked, and every word in its own column. A rule becomes empty."""
    if row.isascii():
        return row.rstrip(" ")
    words = row.strip(RULES)
    return " " * (len(row) - len(row.lstrip(RULES))) + words if words else ""
