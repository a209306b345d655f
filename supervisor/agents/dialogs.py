"""Finds a dialog by its structure, and reads its text and its options."""

import hashlib
import re
from dataclasses import dataclass
from typing import Literal

from .profile import DialogRules
from .states import Dialog, PromptKind

# numbered, pointed, buttons: options to choose from. line: a terminal prompt. pager: that, or an editor.
# tool: a command waits for input behind the input box. covered: a draft has the keyboard. bare: keys alone.
Shape = Literal["numbered", "pointed", "buttons", "line", "pager", "tool", "covered", "bare"]

POINTERS = "❯›>●▶►→➜◉"
NUMBERED = re.compile(rf" *+(?P<pointer>[{POINTERS}])? *+[○◯]? *+(?P<number>\d\d?)[.)] +(?P<label>\S.*)")
POINTED = re.compile(rf" *+[{POINTERS}] +(?=\S)")
FRAME = "│┃║"
FRAME_ENDS = ("╯", "┘", "╝")
RULES = "─━═╌┄▔▁▄▀╭╮╰╯┌┐└┘╹ " + FRAME
GAP = re.compile(r" {2,}")
YES_NO = re.compile(r"\(Y\)es/\(N\)o|[\[(]y(?:es)? ?[/,|] ?no?\b|^(?:rm|cp|mv): .*\?$", re.IGNORECASE)
ENDED = re.compile(rf"(?:[\])]:? \w+|[{RULES}])$")  # An answered question, or a frame.
UNSTEADY = re.compile(rf"[\s{POINTERS}{FRAME}○◯\u2800-\u28ff]+")
NARROWEST = 30
LINES_UNDER_MENU = 5
LINES_OF_CONTEXT = 12


@dataclass(frozen=True, slots=True)
class Form:
    """A dialog, and how it is worked."""

    dialog: Dialog
    shape: Shape
    pointer: int | None = None  # The index of the highlighted option, where the text shows it.
    yes_no: bool = False
    fault: bool = False  # It tells of an error or a limit, and to approve is to close it.


@dataclass(frozen=True, slots=True)
class _Menu:
    shape: Shape
    start: int
    end: int
    options: tuple[str, ...] = ()
    pointer: int | None = None


def find_menu(rules: DialogRules, text: str, *, certain: bool = False) -> Form | None:
    """The dialog that `text` ends with. If one is `certain` to be there, it needs no options or hints."""
    rows = text.split("\n")
    lines = [_unframed(row) for row in rows]
    said = [index for index, line in enumerate(lines) if line]
    # Small print may follow a dialog's options and hints, as long as it is inside the dialog's frame.
    framed = rows[-1].endswith(FRAME_ENDS)
    hinted = any(rules.hint.search(lines[index]) for index in said[-8 if framed else -3 :])

    def is_last(menu: _Menu) -> bool:
        under = [lines[index] for index in said if index >= menu.end]
        if menu.pointer is None:
            return bool(under or certain) and all(rules.hint.search(line) for line in under[:1])
        return len(under) <= LINES_UNDER_MENU * (2 if framed or certain else 1)

    menus = [menu for menu in (_numbered(rules, lines), _pointed(lines, hinted)) if menu and is_last(menu)]
    menu = _buttons(rules, lines, said) or max(menus, key=lambda menu: menu.end, default=None)
    if menu is None and not (certain or hinted):
        return None
    menu = menu or _Menu("bare", len(lines), len(lines))
    top = rules.top.match("\n".join(rows[: menu.start]))
    first = text.count("\n", 0, top.start("found")) if top else 0
    body = [GAP.sub("  ", line.strip()) for line in lines[first : menu.start] if line]
    # The options outrank the text, which may quote any command or file.
    kind = _kind(rules, menu.options, bracketed(menu.options), *body[-1:], "\n".join(body))
    return Form(_dialog(kind, body, menu.options), menu.shape, menu.pointer)


def line_prompt(rules: DialogRules, text: str, shape: Shape = "line") -> Form:
    """A question at the end of `text`, with the paragraph that leads up to it."""
    rows = text.rpartition("\n\n")[2].split("\n")[-LINES_OF_CONTEXT:]
    # A long question wraps anywhere, even inside a word.
    width = max(NARROWEST, *map(len, text.split("\n")))
    while len(rows) > 1 and len(rows[-2]) >= width - 1 and not ENDED.search(rows[-2]):
        if not YES_NO.search(joined := rows[-2].ljust(width) + rows[-1]):
            break
        rows[-2:] = [joined]
    lines = [line for row in rows if (line := row.strip(RULES))] or [""]
    yes_no = shape != "pager" and bool(YES_NO.search(lines[-1]))
    listed = tuple(match["label"] for match in map(NUMBERED.match, lines[:-1]) if match and shape != "pager")
    options = ("Yes", "No") if yes_no else listed
    kind = _kind(rules, options, lines[-1]) if shape == "line" else "question"
    return Form(_dialog(kind, lines, options), shape, yes_no=yes_no)


def bracketed(options: tuple[str, ...]) -> str:
    """The options as a profile's patterns see them."""
    return "\n".join(f"[{option}]" for option in options)


def fingerprint(*texts: str) -> str:
    steady = UNSTEADY.sub("", "".join(texts))
    return hashlib.blake2b(steady.encode(errors="replace"), digest_size=8).hexdigest()


def _dialog(kind: PromptKind, body: list[str], options: tuple[str, ...]) -> Dialog:
    return Dialog(kind, "\n".join(body), options, fingerprint(*body, *options))


def _kind(rules: DialogRules, options: tuple[str, ...], *texts: str) -> PromptKind:
    for text in texts:
        for kind, words in rules.kinds.items():
            if words.search(text):
                return kind
    return "permission" if {"Yes", "No"} <= {option[:3].strip(" ,") for option in options} else "question"


def _unframed(row: str) -> str:
    """The row with its frame blanked, and every word in its own column. A rule becomes empty."""
    words = row.strip(RULES)
    return " " * (len(row) - len(row.lstrip(RULES))) + words if words else ""


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _buttons(rules: DialogRules, lines: list[str], said: list[int]) -> _Menu | None:
    for index in reversed(said[-3:]):
        if row := rules.buttons.match(lines[index].strip()):
            return _Menu("buttons", index, index + 1, tuple(GAP.split(row[0].strip())))
    return None


def _numbered(rules: DialogRules, lines: list[str]) -> _Menu | None:
    found: list[tuple[int, re.Match[str]]] = []
    for index in range(len(lines) - 1, -1, -1):
        if match := NUMBERED.match(lines[index]):
            if found and int(match["number"]) != int(found[0][1]["number"]) - 1:
                break
            found.insert(0, (index, match))
            if match["number"] == "1":
                break
    if len(found) < 2 or found[0][1]["number"] != "1":
        return None
    options = []
    for index, match in found:
        label, end = [match["label"]], index + 1
        while end < len(lines) and _indent(lines[end]) >= match.start("label"):
            if NUMBERED.match(lines[end]) or rules.hint.search(lines[end]):
                break
            label.append(lines[end].strip())
            end += 1
        options.append(GAP.sub("  ", "  ".join(label)))
    pointer = next((place for place, (_, match) in enumerate(found) if match["pointer"]), None)
    return _Menu("numbered", found[0][0], end, tuple(options), pointer)


def _pointed(lines: list[str], hinted: bool) -> _Menu | None:
    """Options with no numbers: a line with a pointer, and neighbours whose words start in the same column."""
    for index in range(len(lines) - 1, -1, -1):
        if match := POINTED.match(lines[index]):
            if NUMBERED.match(lines[index]):
                return None
            column = match.end() + (2 if lines[index][match.end()] in "✔✓" else 0)
            start, end = index, index + 1
            while start and _indent(lines[start - 1]) == column:
                start -= 1
            while end < len(lines) and _indent(lines[end]) == column:
                end += 1
            asked = start and "?" in lines[start - 1] and lines[index].lstrip()[0] not in "●>"
            if end - start < 2 or not (hinted or asked):
                return None
            options = tuple(line[column:] for line in lines[start:end])
            return _Menu("pointed", start, end, options, index - start)
    return None
