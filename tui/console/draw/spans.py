"""Styled lines for the Line API, and ways to fit them together."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.style import Style

from ...text import plain

Click = tuple[str, ...]  # An action's name, then its arguments.
WORD = re.compile(r"\S+(?: −\S+)?\s*|\s+")  # The size of a change, as in +4 −2, is one word.


class Span(NamedTuple):
    text: str
    width: int
    style: str
    click: Click = ()
    paint: Style | None = None  # An agent's own colours, laid over the style.


Line = list[Span]


def span(text: str, style: str = "", click: Click = (), paint: Style | None = None) -> Span:
    """All text enters a line here, and so none of it can command the terminal."""
    if not text.isprintable():
        text = plain(text).replace("\n", " ").replace("\t", " ")
    return Span(text, len(text) if text.isascii() else cell_len(text), style, click, paint)


def gap(width: int, style: str = "") -> Span:
    return Span(" " * width, max(width, 0), style)


def measure(line: Line) -> int:
    return sum([part.width for part in line])


def clip(line: Line, width: int, ellipsis: str = "…") -> Line:
    if measure(line) <= width:
        return line
    if width <= 0:
        return []
    kept, room = [], width - len(ellipsis)
    for part in line:
        if part.width > room:
            text = set_cell_size(part.text, room) + ellipsis
            kept.append(part._replace(text=text, width=room + len(ellipsis)))
            break
        kept.append(part)
        room -= part.width
    return kept


def fit(line: Line, width: int, style: str = "") -> Line:
    """Exactly that wide."""
    spare = width - measure(line)
    return [*line, gap(spare, style)] if spare > 0 else clip(line, width) if spare else line


def spread(left: Line, right: Line, width: int, filler: str = " ", style: str = "") -> Line:
    """One at each end. The left gives way."""
    right = clip(right, width)
    left = clip(left, width - measure(right))
    spare = width - measure(left) - measure(right)
    return [*left, Span(filler * spare, spare, style), *right]


def join(parts: Iterable[Line], between: Span) -> Line:
    return [piece for part in parts if part for piece in (between, *part)][1:]


def first_to_fit(choices: Sequence[Line], width: int) -> Line:
    return next((line for line in choices if measure(line) <= width), clip(choices[-1], width))


def under(line: Line, style: str) -> Line:
    """Gives the spans a style beneath their own."""
    return [Span(s.text, s.width, f"{style} {s.style}", s.click, s.paint) for s in line] if style else line


def fit_block(lines: Sequence[Line], width: int, height: int, style: str = "") -> list[Line]:
    """Exactly that size."""
    height = max(height, 0)
    return [fit(line, width, style) for line in lines[:height]] + [[gap(width, style)]] * (
        height - len(lines)
    )


def beside(*blocks: Sequence[Line]) -> list[Line]:
    return [[part for line in row for part in line] for row in zip(*blocks, strict=True)]


def fold(line: Line, width: int, indent: int = 0) -> list[Line]:
    """Breaks a line between words, and a word that is too long wherever it must."""
    if measure(line) <= width:
        return [line]
    indent = min(indent, width // 2)
    rows: list[Line] = [[]]
    used = 0
    for part in line:
        for word in WORD.findall(part.text):
            for piece in chop_cells(word, max(width - indent, 2)):
                if used + cell_len(piece.rstrip()) > width:
                    rows.append([gap(indent)])
                    used = indent
                rows[-1].append(span(piece, part.style, part.click))
                used += rows[-1][-1].width
    return [clip(row, width, "") for row in rows]


def text_lines(text: str) -> list[str]:
    return plain(text).expandtabs(4).strip("\n").split("\n") if text.strip() else []


def wrap(text: str, width: int, style: str = "") -> list[Line]:
    return [row for line in text_lines(text) for row in fold([span(line, style)], width)]
