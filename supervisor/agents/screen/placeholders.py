"""Tells, by its colours, a hint or a suggestion in an input box from a draft."""

import re

from ..states import Screen

STYLE = r"\x1b\[[\d;]*m"
AFTER_SIGN = rf"[>❯›](?:\s|{STYLE})*"
# A cursor that the program draws may lie on the first letter.
FAINT = re.compile(rf"{AFTER_SIGN}.?(?:{STYLE})*\x1b\[(?:0;)?2m")
COLOURED = re.compile(rf"{AFTER_SIGN}\x1b\[(?:38;|90m)")
ONE_COLOUR = re.compile(
    rf"{AFTER_SIGN}.?(?:{STYLE})*\x1b\[(?:0;)?38;(?:5;(?P<index>\d+)|2;(?P<rgb>\d+;\d+;\d+))m"
    r"(?:\x1b\[4[89][\d;]*m)*(?P<words>[^\x1b]++)(?!.*\x1b\[(?:0;)?[47]m)"
)
# These are dim on a dark screen and on a light one.
GREY_INDEXES = {59, 102, 145, *range(240, 250)}
DARKEST, LIGHTEST, MOST_TINT = 88, 180, 32


def is_placeholder(screen: Screen, draft: str, start: tuple[int, int]) -> bool:
    """`start` is the column and the row of `draft`. What was typed has the cursor behind it."""
    line = screen.text.split("\n")[start[1]]
    if FAINT.search(line):
        return True
    if screen.cursor_visible and screen.cursor != start:
        return False
    if screen.cursor_visible and COLOURED.search(line):
        return True
    run = ONE_COLOUR.search(line)
    return bool(run and draft[1:] in run["words"] and _is_grey(run))


def _is_grey(colour: re.Match[str]) -> bool:
    if colour["index"]:
        return int(colour["index"]) in GREY_INDEXES
    least, _, most = sorted(map(int, colour["rgb"].split(";")))
    return least >= DARKEST and most <= LIGHTEST and most - least <= MOST_TINT
