"""The lines of the review's stops: headings, rows alone or side by side, and comments."""

from itertools import zip_longest

from ..state.diff_rows import DiffRow, FileRows
from ..state.review_state import ShownComment, Stop
from .diff_lines import row_lines, tally
from .fragments import BoxEdge, cursor
from .pages import quoted
from .spans import Line, Span, fit, gap, measure, span, under, wrap

KINDS = {
    "added": span("A", "bold success"),
    "deleted": span("D", "bold error"),
    "renamed": span("R", "bold ready"),
    "modified": span("M", "bold attention"),
}
WIDEST_COMMENT, MOST_QUOTED_LINES = 100, 4


def tail_of(path: str, width: int, style: str) -> Span:
    """A path that is too long loses its beginning, which says the least."""
    kept = span(path, style)
    while kept.width > max(width, 1):
        path = path[max(1, (kept.width - width) // 2) :]
        kept = span(f"…{path}", style)
    return kept


def file_facts(file: FileRows, comments: int) -> Line:
    size = [span(" binary", "muted")] if file.is_binary else tally(file)
    return [span(f" ✎{comments}", "bold attention"), *size] if comments else size


def file_heading(file: FileRows, width: int, is_chosen: bool) -> Line:
    facts = file_facts(file, 0)
    name = [KINDS[file.kind], gap(1), tail_of(file.path, width - measure(facts) - 8, "bold text"), gap(1)]
    rule = span("─" * (width - measure(name) - measure(facts) - 2), "border")
    line = fit([cursor(is_chosen), *name, rule, *facts], width)
    return under(line, "on selection" if is_chosen else "on surface")


def stop_lines(stop: Stop, width: int, query: str, side: str) -> list[Line]:
    """`side` is where the cursor or the range is on it: "left", "right", or nowhere."""
    file, left, right, comment, is_split = stop
    half, digits = (width - 1) // 2, file.digits if file else 0
    if comment:
        start, end = (0, width) if not is_split else (0, half) if comment.is_left else (half + 1, width)
        indent = digits + 1 if is_split else 2 * digits + 2
        box = _comment_box(comment, min(end - start - indent - 2, WIDEST_COMMENT), bool(side))
        lines = [fit([cursor(bool(side)), gap(indent), *line], end - start) for line in box]
        blank, wall = gap(half), span("│", "border")
        return [[blank, wall, *line] if start else [*line, wall] if is_split else line for line in lines]

    def cell(row: DiffRow | None, numbers: tuple[int, ...], room: int, is_chosen: bool) -> list[Line]:
        if not row:
            return []
        shown = "".join(f"{number or '':>{digits}} " for number in numbers)
        lines = row_lines(row, file and file.lexer, shown, room - 1, query, is_chosen)
        return [[span("▌" if is_chosen else " ", f"{line[0].style} accent"), *line] for line in lines]

    if is_split:
        old = cell(left, (left.old if left else 0,), half, side == "left")
        new = cell(right, (right.new if right else 0,), half, side == "right")
        return [
            [*(one or _blank(old, half)), span("│", "border"), *(other or _blank(new, half))]
            for one, other in zip_longest(old, new)
        ]
    if right:
        return cell(right, (right.old, right.new), width, bool(side))
    return [file_heading(file, width, bool(side))] if file else [[]]


def _blank(lines: list[Line], width: int) -> Line:
    """Under a row that is shorter than its partner, or where a side has no row."""
    return [gap(width, lines[0][0].style if lines else "on surface")]


def _comment_box(comment: ShownComment, width: int, is_chosen: bool) -> list[Line]:
    width = max(width, 12)
    style = "muted" if comment.is_sent else "attention"
    edge = "accent" if is_chosen else style
    place = comment.place if comment.quote else comment.place.rpartition("/")[2]
    title = [span("✓ Sent" if comment.is_sent else f"✎ Comment {comment.number}", f"bold {style}")]
    top = BoxEdge([*title, gap(2), tail_of(place, width - measure(title) - 6, "muted")], [])
    body = [*quoted(comment.quote, width - 4, last=MOST_QUOTED_LINES), *wrap(comment.text, width - 4, "text")]
    return [
        [span("╭", edge), *top.along(width - 2, "─", edge), span("╮", edge)],
        *([span("│ ", edge), *fit(line, width - 4), span(" │", edge)] for line in body),
        [span(f"╰{'─' * (width - 2)}╯", edge)],
    ]
