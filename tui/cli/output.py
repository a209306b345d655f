"""Lines and tables: coloured and fitted on a terminal, plain and whole in a pipe.

All that is printed passes through here, so this is where others' text is made harmless.
"""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import TextIO

from ..text import one_line, plain

Toned = str | tuple[str, str]  # Text, or text and its tone.
Row = Sequence[Toned]

TONES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "blue": "34", "magenta": "35",
         "cyan": "36"}  # fmt: skip
GAP = "  "
NARROWEST = 12


class Printer:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.is_terminal = stream.isatty()
        self.is_fancy = self.is_terminal and os.environ.get("TERM") != "dumb"
        self._coloured = self.is_fancy and not os.environ.get("NO_COLOR")

    @property
    def width(self) -> int | None:
        return os.get_terminal_size(self.stream.fileno()).columns or None if self.is_terminal else None

    def raw(self, text: str) -> None:
        self.stream.write(text)
        self.stream.flush()

    def binary(self, content: bytes) -> None:
        with open(self.stream.fileno(), "wb", closefd=False) as file:
            file.write(content)

    def json(self, value: object) -> None:
        self.raw(json.dumps(value) + "\n")

    def prompt(self, text: str) -> None:
        self.raw(self._paint((text, "bold")))

    def line(self, *spans: Toned) -> None:
        self.lines([spans])

    def lines(self, rows: Iterable[Row]) -> None:
        self.raw("".join("".join(map(self._paint, row)) + "\n" for row in rows))

    def text(self, text: str, tone: str = "", indent: str = "") -> None:
        self.lines([(indent, (line, tone)) for line in plain(text).splitlines()])

    def remark(self, lead: Row, text: str) -> None:
        """The text hangs beside its lead, and a terminal's lines break between words."""
        indent = " " * sum(_cells(words) for words, _ in map(_toned, lead))
        room = self.width and self.width - len(indent)
        parts = [part for line in plain(text).splitlines() for part in wrapped(line, room)]
        self.lines([(*lead, *parts[:1]), *((indent, part) for part in parts[1:])])

    def table(
        self,
        headings: Sequence[str],
        rows: Sequence[Row],
        squeeze: Sequence[int] = (),
        wrap: bool = False,
        right: Sequence[int] = (),
    ) -> None:
        """Empty columns are left out. On a narrow terminal the `squeeze` columns are cut, or else wrapped."""
        cells = [[(one_line(text), tone) for text, tone in map(_toned, row)] for row in rows]
        used = [n for n in range(len(rows[0]) if rows else 0) if any(row[n][0] for row in cells)]
        if headings and rows:
            cells.insert(0, [(heading.upper(), "dim") for heading in headings])
        widths = {n: max(_cells(row[n][0]) for row in cells) for n in used}
        _fit(widths, [n for n in squeeze if n in widths], self.width)
        lines = []
        for row in cells:
            for n in right:
                row[n] = row[n][0].rjust(widths.get(n, 0)), row[n][1]
        if wrap:
            cells = [part for row in cells for part in _unfolded(row, widths)]
        for row in cells:
            texts = [(_cut(row[n][0], widths[n]), row[n][1], widths[n]) for n in used]
            padded = (self._paint((text, tone)) + " " * (width - _cells(text)) for text, tone, width in texts)
            lines.append(GAP.join(padded).rstrip() + "\n")
        self.raw("".join(lines))

    def _paint(self, span: Toned) -> str:
        text, tone = _toned(span)
        if not (tone and text and self._coloured):
            return plain(text)
        return f"\x1b[{';'.join(TONES[name] for name in tone.split())}m{plain(text)}\x1b[0m"


def wrapped(text: str, width: int | None) -> list[str]:
    if not width or width < NARROWEST or _cells(text) <= width:
        return [text]
    from textwrap import wrap

    from rich.cells import chop_cells

    # The size of a change, as in +4 −2, is one word.
    lines = wrap(text.replace(" −", "\xa0−"), width, break_on_hyphens=False)
    return [part for line in lines for part in chop_cells(line.replace("\xa0−", " −"), width)]


def _unfolded(row: list[tuple[str, str]], widths: dict[int, int]) -> Iterator[list[tuple[str, str]]]:
    columns = (wrapped(text, widths.get(n)) for n, (text, _) in enumerate(row))
    for parts in zip_longest(*columns, fillvalue=""):
        yield [(part, tone) for part, (_, tone) in zip(parts, row, strict=True)]


def _toned(span: Toned) -> tuple[str, str]:
    return (span, "") if isinstance(span, str) else span


def _cells(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _cut(text: str, width: int) -> str:
    if _cells(text) <= width:
        return text
    from rich.cells import set_cell_size

    return set_cell_size(text, width - 1).rstrip() + "…"


def _fit(widths: dict[int, int], squeeze: list[int], room: int | None) -> None:
    if room is None or not squeeze:
        return
    for column in squeeze:
        widths[column] = min(widths[column], room)
    for _ in range(sum(widths.values()) + len(GAP) * (len(widths) - 1) - room):
        widest = max(squeeze, key=widths.__getitem__)
        if widths[widest] > NARROWEST:
            widths[widest] -= 1
