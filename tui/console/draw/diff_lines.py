"""A row of a diff as lines, for the panel and the review: syntax, changed words, matches and wrapping."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import Any

from rich.cells import chop_cells

from ..state.diff_rows import LONGEST_COMPARED, WORDS, DiffRow, DiffRows, FileRows
from ..state.review_state import search_pattern
from .spans import Line, fit, gap, span, under

TOKEN_STYLES = {
    "Comment": "italic muted", "Keyword": "ready", "String": "attention", "Number": "attention",
    "Function": "working", "Class": "working", "Builtin": "accent", "Decorator": "accent", "Tag": "working",
    "Heading": "bold", "Subheading": "bold",
}  # fmt: skip
SIGN_STYLES = {"+": ("success", "on added"), "-": ("error", "on removed")}
FOUND = "bold reverse attention"
LEAST_ALIKE = 0.4  # With less of it kept, a line is another line, and marking its words would be noise.


def tally(of: FileRows | DiffRows) -> Line:
    return [span(f" +{of.added:,}", "success"), span(f" −{of.removed:,}", "error")]


def pieces_of(text: str, room: int) -> list[str]:
    """Broken between words, where that wastes little."""
    room = max(room, 4)
    if not text.isascii():
        return chop_cells(text, room)
    if len(text) <= room:
        return [text]
    return re.findall(rf".{{1,{room}}}$|.{{{room * 2 // 3},{room - 1}}}\W|.{{{room}}}", text)


@lru_cache(512)
def row_lines(
    row: DiffRow, lexer: Any, numbers: str, width: int, query: str = "", is_chosen: bool = False
) -> list[Line]:
    """Each exactly that wide. The numbers and the sign come first, and a long row takes several."""
    ink, ground = SIGN_STYLES.get(row.sign, ("muted", ""))
    text, lines, at = row.text, list[Line](), 0
    styles = _styles(row, text, lexer, query)
    lead = [span(numbers, "bold text" if is_chosen else "muted"), span(f"{row.sign} ", f"bold {ink}")]
    if row.sign == "@":
        lead = [gap(len(numbers)), span("⋯ ", "muted")]
    for piece in pieces_of(text, width - len(numbers) - 2):
        line = [gap(len(numbers)), span("↪ ", ink)] if lines else lead
        for style, run in groupby(styles[at : at + len(piece)]):
            line.append(span(text[at : (at := at + len(list(run)))], style))
        lines.append(under(fit(line, width), f"{ground} on selection" if is_chosen else ground))
    return lines


def _styles(row: DiffRow, text: str, lexer: Any, query: str) -> list[str]:
    """One for each character."""
    if row.sign == "@":
        return ["muted"] * len(text)
    styles = [""] * len(text)
    if lexer and len(text) <= LONGEST_COMPARED:
        # Each line is read alone, so a colour may be wrong inside a long string; the text never is.
        tokens = [(kind, part.rstrip("\n")) for kind, part in lexer.get_tokens(text)]
        if "".join(part for _, part in tokens) == text:
            looks = ((next(filter(None, map(TOKEN_STYLES.get, kind)), ""), part) for kind, part in tokens)
            styles = [style for style, part in looks for _ in part]
    marks = [(*where, f"text {SIGN_STYLES[row.sign][1]}_word") for where in _changed_words(row, text)]
    marks += [(*found.span(), FOUND) for found in search_pattern(query).finditer(text)] if query else []
    for start, end, style in marks:
        styles[start:end] = [style] * (end - start)
    return styles


def _changed_words(row: DiffRow, text: str) -> Iterator[tuple[int, int]]:
    if not row.partner or max(len(text), len(other := row.partner.text)) > LONGEST_COMPARED:
        return
    from difflib import SequenceMatcher

    side = row.sign == "+"  # Both rows compare old with new, so that they agree.
    words = [WORDS.findall(each) for each in ((other, text) if side else (text, other))]
    blocks = SequenceMatcher(None, words[0], words[1]).get_matching_blocks()
    kept = [(block[side], "".join(words[0][block.a : block.a + block.size])) for block in blocks]
    if sum(len(same.strip()) for _, same in kept) < LEAST_ALIKE * min(len(text.strip()), len(other.strip())):
        return
    end = 0
    for word, same in kept:
        start = sum(map(len, words[side][:word]))
        if same != " " or not start:  # A lone space between two changes is part of them.
            yield end, start
            end = start + len(same)
