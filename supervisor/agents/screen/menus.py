"""Finds options to choose from at the end of a screen: numbered, pointed at, side by side, or with keys."""

import re
from dataclasses import dataclass
from typing import Literal

from ..profile import Profile

# numbered, columns, pointed, buttons: options to choose from. line: a terminal prompt.
# pager: that, or an editor.
# tool: a command waits for input behind the input box. covered: a draft has the keyboard. bare: keys alone.
Shape = Literal["numbered", "columns", "pointed", "buttons", "line", "pager", "tool", "covered", "bare"]

POINTERS = "❯›>●▶►▸▷▹→➜➤➔➡⇒»⟩◉"
ALSO_BULLETS = "●>"  # These also start the entries of a transcript.
NUMBERED = re.compile(
    rf" *+(?P<pointer>[{POINTERS}])? *+[○◯]? *+[\[(]?(?P<number>\d\d?)[.)\]] +(?P<label>\S.*)"
)
# With no stop after the number, as the lines of a listing have none.
LOOSELY_NUMBERED = re.compile(
    rf" *+(?P<pointer>[{POINTERS}])? *+(?P<number>\d)(?::| -)? +"
    r"(?:\((?:(?P<filled>[●•*])|[○ ])\) +)?(?P<label>\w.*)"
)
CELL = re.compile(
    rf"(?:^ *+|(?<=\S) {{2,}}+)(?P<pointer>[{POINTERS}] ?)?[\[(]?(?P<number>\d\d?)[.)\]] +(?=\S)"
)
POINTED = re.compile(rf" *+(?:[{POINTERS}] +(?:[●◉○◯] +)?|\([●•*]\) +)(?=\S)")
UNCHOSEN = re.compile(r" *(?:[○◯]|\([○ ]\))")
INVITES_CHOICE = re.compile(
    r"\W*(?:please )?(?:select|choose|pick|(?:sign|log).?in)\b(?!.*\.$)", re.IGNORECASE
)
LETTERED = re.compile(r"(?<![\w\])])[\[(]([A-Za-z])[\])]([a-z']+(?: [a-z]+\b)*)")
KEY = re.compile(r"[\[(][A-Za-z][\])] ")  # Far quicker to look for than the whole.
KEYED = re.compile(r"(?:^| )[\[(]([A-Za-z])[\])] +(\w.*?)(?=[ ,/]+[\[(][A-Za-z][\])] |[ :>?]*$)")
BUTTON_EDGES = re.compile(rf"[\[\]<{POINTERS}○◯]| / ")
GAP = re.compile(r" {2,}")
LINES_OF_QUESTION = 4
SHORT_LABEL = 40
LOOSE_LINES = 12
LINES_OF_OPTION = 4


@dataclass(frozen=True, slots=True)
class Menu:
    shape: Shape
    start: int
    end: int
    options: tuple[str, ...] = ()
    pointer: int | None = None
    keys: tuple[str, ...] = ()  # What to type for each option.


def decides(profile: Profile, options: tuple[str, ...]) -> bool:
    """Whether there is both a yes and a no among the options, as there seldom is in a list or a message."""
    return any(map(profile.keys.approve.match, options)) and any(map(profile.keys.refuse.match, options))


def is_asked(lines: list[str], start: int) -> bool:
    """Whether a question, or a call to choose, comes shortly before this line."""
    above = list(filter(None, lines[:start]))[-LINES_OF_QUESTION:]
    return any("?" in line or INVITES_CHOICE.match(line) for line in above)


def buttons(profile: Profile, lines: list[str], said: list[int]) -> Menu | None:
    for index in reversed(said[-3:]):
        line = lines[index]
        if row := profile.dialog.buttons.match(BUTTON_EDGES.sub("  ", line).strip()):
            options = tuple(GAP.split(row[0].strip()))
            marked = (re.search(f"[{POINTERS}] {re.escape(option)}", line) for option in options)
            pointer = next((place for place, mark in enumerate(marked) if mark), None)
            return Menu("buttons", index, index + 1, options, pointer)
    return None


def keyed(profile: Profile, lines: list[str]) -> Menu | None:
    """`[y] Yes  [n] No`, on the last line or lines."""
    start = len(lines)
    while start and not lines[start - 1]:  # The foot of a frame.
        start -= 1
    pairs: list[tuple[str, str]] = []
    while start and KEY.search(lines[start - 1]) and (found := KEYED.findall(lines[start - 1])):
        start, pairs = start - 1, found + pairs
    if not pairs:
        return None
    options = tuple(label[0].upper() + label[1:] for _, label in pairs)
    keys = tuple(key for key, _ in pairs)
    return Menu("line", start, len(lines), options, keys=keys) if decides(profile, options) else None


def lettered(lines: list[str]) -> Menu | None:
    """`[y]es, [n]o, [a]ll`, on the last line."""
    pairs = LETTERED.findall(lines[-1])
    options = tuple(key.upper() + rest for key, rest in pairs)
    keys = tuple(key for key, _ in pairs)
    return Menu("line", len(lines) - 1, len(lines), options, keys=keys) if len(options) > 1 else None


def numbered(profile: Profile, lines: list[str]) -> Menu | None:
    """One under another, or in columns."""
    last = next((i for i in range(len(lines) - 1, -1, -1) if lines[i] and NUMBERED.match(lines[i])), -1)
    if menu := _in_columns(lines, last + 1):
        return menu
    menu = _one_a_line(profile, lines, NUMBERED) if last > 0 else None
    below = menu.end if menu else max(0, len(lines) - LOOSE_LINES)
    loose = _one_a_line(profile, lines, LOOSELY_NUMBERED, below)
    return loose if loose and decides(profile, loose.options) else menu


def _in_columns(lines: list[str], end: int) -> Menu | None:
    """Numbers that run across the rows or down the columns, as a shell's `select` prints them."""
    if not any("  " in line.lstrip() for line in lines[max(0, end - LOOSE_LINES) : end]):
        return None
    cells: dict[int, tuple[str, bool]] = {}
    start = end
    while start and 1 not in cells and (marks := list(CELL.finditer(line := lines[start - 1]))):
        for mark, stop in zip(marks, [*(mark.start() for mark in marks[1:]), len(line)], strict=True):
            cells[int(mark["number"])] = line[mark.end() : stop], bool(mark["pointer"])
        start -= 1
    numbers = range(1, len(cells) + 1)
    if len(cells) <= end - start or cells.keys() != set(numbers):
        return None
    pointer = next((number - 1 for number in numbers if cells[number][1]), None)
    options = tuple(cells[number][0] for number in numbers)
    # Only in a single row is it known which arrow leads to the next option.
    if pointer is not None and end - start == 1:
        return Menu("buttons", start, end, options, pointer)
    return Menu("columns", start, end, options, pointer, tuple(map(str, numbers)))


def _one_a_line(profile: Profile, lines: list[str], style: re.Pattern[str], top: int = 0) -> Menu | None:
    found: list[tuple[int, re.Match[str]]] = []
    for index in range(len(lines) - 1, top - 1, -1):
        if lines[index] and (match := style.match(lines[index])):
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
        while end < len(lines) and indent(lines[end]) >= match.start("label"):
            if style.match(lines[end]) or profile.dialog.hint.search(lines[end]):
                break
            label.append(lines[end].strip())
            end += 1
        options.append(GAP.sub("  ", "  ".join(label)))
    marked = (match["pointer"] or match.groupdict().get("filled") for _, match in found)
    pointer = next((place for place, mark in enumerate(marked) if mark), None)
    keys = tuple(match["number"] for _, match in found)
    return Menu("numbered", found[0][0], end, tuple(options), pointer, keys)


def pointed(profile: Profile, lines: list[str], *, hinted: bool, framed: bool = False) -> Menu | None:
    """Options with no numbers: a line with a pointer, and neighbours whose words start in the same column."""
    for index in range(len(lines) - 1, -1, -1):
        if lines[index] and (match := POINTED.match(lines[index])):
            break
    else:
        return None
    if NUMBERED.match(lines[index]):
        return None
    column = match.end() + (2 if lines[index][match.end()] in "✔✓" else 0)

    rows = _aligned(profile, lines, index, column, described=hinted or framed)
    if len(rows) < 2:
        return None
    start, end = rows[0], rows[-1] + 1
    while (hinted or framed) and end < len(lines) and indent(lines[end]) > column:
        end += 1
    options = tuple(lines[row][column:] for row in rows)
    sign, asked = match[0].strip(), is_asked(lines, start)
    # A second column may describe each option.
    terse = max(len(option.partition("  ")[0]) for option in options) <= SHORT_LABEL
    if decides(profile, options):
        sure = asked or framed or sign not in ALSO_BULLETS
    elif sign in ALSO_BULLETS:
        radios = all(UNCHOSEN.match(lines[row]) for row in rows if row != index)
        heading = next(filter(None, reversed(lines[:start])), "")
        headed = bool(INVITES_CHOICE.match(heading)) or (terse and "?" in lines[start - 1])
        sure = asked and (radios or (sign == ">" and headed))
    else:
        sure = asked and ("?" in lines[start - 1] or terse)
    return Menu("pointed", start, end, options, rows.index(index)) if hinted or sure else None


def _aligned(profile: Profile, lines: list[str], pointer: int, column: int, *, described: bool) -> list[int]:
    """The rows of the options around the pointer. If they may be `described`, deeper rows lie between."""

    def is_option(line: str) -> bool:
        radio = UNCHOSEN.match(line)
        words = line[radio.end() :] if radio else line
        is_heading = line.endswith("?") or (line.endswith(":") and INVITES_CHOICE.match(line))
        return bool(line) and len(line) - len(words) + indent(words) == column and not is_heading

    def after(row: int) -> int:
        """The row on which the next option would be."""
        end = row + 1
        while described and end < len(lines) and indent(lines[end]) > column and not is_option(lines[end]):
            end += 1
        spaced = end > row + 1 and lines[end : end + 1] == [""] and end + 1 < len(lines)
        return end + 1 if spaced and not profile.dialog.hint.search(lines[end + 1]) else end

    rows = [pointer]
    for row in range(pointer - 1, -1, -1):
        if rows[0] - row > (LINES_OF_OPTION if described else 1):
            break
        if is_option(lines[row]) and after(row) == rows[0]:
            rows.insert(0, row)
    while (row := after(rows[-1])) < len(lines) and is_option(lines[row]):
        rows.append(row)
    return rows


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())
