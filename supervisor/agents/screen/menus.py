"""Finds options to choose from at the end of a screen: numbered, pointed at, side by side, or with keys."""

import re
from dataclasses import dataclass
from typing import Literal

from ..profile import Profile

# numbered, pointed, buttons: options to choose from. line: a terminal prompt. pager: that, or an editor.
# tool: a command waits for input behind the input box. covered: a draft has the keyboard. bare: keys alone.
Shape = Literal["numbered", "pointed", "buttons", "line", "pager", "tool", "covered", "bare"]

POINTERS = "❯›>●▶►▸→➜➤◉"
ALSO_BULLETS = "●>"  # These also start the entries of a transcript.
NUMBERED = re.compile(
    rf" *+(?P<pointer>[{POINTERS}])? *+[○◯]? *+[\[(]?(?P<number>\d\d?)[.)\]] +(?P<label>\S.*)"
)
POINTED = re.compile(rf" *+[{POINTERS}] +(?=\S)")
UNCHOSEN = re.compile(r"^( *)[○◯]")
KEYED = re.compile(r"(?:^| )[\[(]([A-Za-z])[\])] +(\w.*?)(?=[ ,/]+[\[(][A-Za-z][\])] |[ :>?]*$)")
BUTTON_EDGES = re.compile(rf"[\[\]<{POINTERS}○◯]| / ")
GAP = re.compile(r" {2,}")
LINES_OF_QUESTION = 4
SHORT_LABEL = 40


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
    """Whether a question comes shortly before this line."""
    return any("?" in line for line in list(filter(None, lines[:start]))[-LINES_OF_QUESTION:])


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
    pairs: list[tuple[str, str]] = []
    while start and (found := KEYED.findall(lines[start - 1])):
        start, pairs = start - 1, found + pairs
    options = tuple(label[0].upper() + label[1:] for _, label in pairs)
    keys = tuple(key for key, _ in pairs)
    return Menu("line", start, len(lines), options, keys=keys) if decides(profile, options) else None


def numbered(profile: Profile, lines: list[str]) -> Menu | None:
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
        while end < len(lines) and indent(lines[end]) >= match.start("label"):
            if NUMBERED.match(lines[end]) or profile.dialog.hint.search(lines[end]):
                break
            label.append(lines[end].strip())
            end += 1
        options.append(GAP.sub("  ", "  ".join(label)))
    pointer = next((place for place, (_, match) in enumerate(found) if match["pointer"]), None)
    keys = tuple(match["number"] for _, match in found)
    return Menu("numbered", found[0][0], end, tuple(options), pointer, keys)


def pointed(profile: Profile, lines: list[str], *, hinted: bool, framed: bool = False) -> Menu | None:
    """Options with no numbers: a line with a pointer, and neighbours whose words start in the same column."""
    for index in range(len(lines) - 1, -1, -1):
        if match := POINTED.match(lines[index]):
            break
    else:
        return None
    if NUMBERED.match(lines[index]):
        return None
    column = match.end() + (2 if lines[index][match.end()] in "✔✓" else 0)

    def is_option(line: str) -> bool:
        return indent(UNCHOSEN.sub(r"\1 ", line)) == column and not line.endswith("?")

    start, end = index, index + 1
    while start and is_option(lines[start - 1]):
        start -= 1
    while end < len(lines) and is_option(lines[end]):
        end += 1
    options = tuple(line[column:] for line in lines[start:end])
    if len(options) < 2:
        return None
    bullet, asked = match[0].strip() in ALSO_BULLETS, is_asked(lines, start)
    if decides(profile, options):
        sure = asked or framed or not bullet
    elif bullet:
        sure = asked and sum(map(bool, map(UNCHOSEN.match, lines[start:end]))) == len(options) - 1
    else:
        sure = asked and ("?" in lines[start - 1] or max(map(len, options)) <= SHORT_LABEL)
    return Menu("pointed", start, end, options, index - start) if hinted or sure else None


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())
