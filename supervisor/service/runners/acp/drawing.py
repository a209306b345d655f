"""The rows of a client's pane, in the terminal's own sixteen colours."""

import re
import unicodedata
from collections.abc import Iterator

from ....agents.states import Dialog
from .conversation import Passage, PassageKind

BOLD, FAINT, ITALIC, RED, GREEN, YELLOW, BLUE, CYAN = "1", "2", "2;3", "31", "32", "33", "34", "36"
# The mark and its colour, the text's colour, and the most rows.
LOOKS: dict[PassageKind, tuple[str, str, str, int]] = {
    "told": ("❯ ", f"{BOLD};{BLUE}", BLUE, 12),
    "said": ("● ", "", "", 400),
    "thought": ("∴ ", FAINT, ITALIC, 4),
    "tool": ("✓ ", GREEN, BOLD, 2),
    "failure": ("✗ ", RED, BOLD, 2),
    "output": ("  │ ", FAINT, FAINT, 6),
    "asked": ("┃ ", YELLOW, "", 900),
    "note": ("  ", "", FAINT, 50),
    "fault": ("✗ ", RED, RED, 40),
}
HEADINGS = {"permission": "Allow this?", "plan": "Approve this plan?", "question": "Your answer?"}
LIST_ITEM = re.compile(r" *(?:[-*]|[0-9]+\.) ")
EMPHASIS = re.compile(r"\*\*(\S.*?)\*\*|^#+ (.+)|`([^`]+)`")


def paint(text: str, style: str) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if style and text else text


def cells(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0
        if unicodedata.category(each) in ("Mn", "Me", "Cf")
        else 1 + (unicodedata.east_asian_width(each) in "WF")
        for each in text
    )


def fitting(text: str, width: int) -> str:
    """As much of its start as fits."""
    text = text[: max(width, 1)]
    while len(text) > 1 and (over := cells(text) - width) > 0:
        text = text[: -min(max(over // 2, 1), len(text) - 1)]
    return text


def wrapped_rows(text: str, width: int) -> Iterator[str]:
    for line in text.expandtabs(4).split("\n"):
        item = LIST_ITEM.match(line, endpos=width // 4)
        while (row := fitting(line, width)) != line:
            words = row[: row.rfind(" ") + 1]
            row = words if len(words) > width // 2 else row
            yield row.rstrip()
            line = " " * (item.end() if item else 0) + line[len(row) :]
        yield line


def passage_rows(passage: Passage, width: int) -> list[str]:
    mark, mark_style, style, most = LOOKS[passage.kind]
    rows = list(wrapped_rows(passage.text, width - len(mark) - 1))
    if len(rows) > most + 1:
        left_out = [f"… {len(rows) - most} more lines"]
        rows = left_out + rows[-most:] if passage.kind == "output" else rows[:most] + left_out
    if passage.kind == "said":
        rows = [
            EMPHASIS.sub(lambda it: paint(it[3], CYAN) if it[3] else paint(it[1] or it[2], BOLD), r)
            for r in rows
        ]
    under = mark if passage.kind in ("output", "asked") else "  "
    drawn = [
        paint(under if index else mark, mark_style) + paint(row, style) for index, row in enumerate(rows)
    ]
    return drawn if passage.kind == "output" else ["", *drawn]


def dialog_rows(dialog: Dialog, width: int) -> list[str]:
    bar = paint("┃ ", YELLOW)
    rows = [bar + paint(fitting(HEADINGS.get(dialog.kind, "Go on?"), width - 3), f"{BOLD};{YELLOW}")]
    for number, option in enumerate(dialog.options, 1):
        rows.append(f"{bar}{paint(f'{number}.', CYAN)} {fitting(option, width - 8)}")
    return rows


def rule_row(left: str, style: str, right: str, width: int) -> str:
    left = fitting(left, width - 6)
    right = f" {right} " if cells(left) + cells(right) + 10 < width else ""
    filler = "─" * max(width - cells(left) - cells(right) - 6, 0)
    return f"{paint('──', FAINT)} {paint(left, style)} {paint(f'{filler}{right}─', FAINT)}"


def input_row(draft: str, cursor: int, hint: str, width: int) -> tuple[str, int]:
    """With the column of the cursor. A long draft scrolls sideways."""
    flat = draft.replace("\n", "↵").replace("\t", " ")
    before = fitting(flat[:cursor][::-1], width - 4)[::-1]
    text = fitting(before + flat[cursor:], width - 3) if draft else paint(fitting(hint, width - 3), FAINT)
    return paint("❯ ", f"{BOLD};{BLUE}") + text, 2 + cells(before)
