"""The texts of the panel's tabs. A long page holds recipes for its lines, and only those in view are made."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from wavedeck.supervisor.service.api.views import DetailView, GateView, TicketView

from ...event_looks import quotes_whole_detail
from ...text import count, duration, one_line, time_of_day
from ..state.diff_rows import DiffRow, DiffRows
from .diff_lines import pieces_of, row_lines, tally
from .fragments import DOT, FLAKY, event_line
from .rows import Rows
from .spans import Line, fold, gap, join, measure, span, spread, text_lines, under, wrap

MOST_LINES = 2_000
MOST_CHARACTERS = 100_000
MOST_QUOTED = 12


@dataclass
class Page(Rows):
    files: list[int] = field(default_factory=list)  # Where each file of a diff begins.
    opens_at_end: bool = False
    must_read: int = 0  # How many lines a dialog's own text takes.

    def add(self, *lines: Line) -> "Page":
        self.lines += lines
        return self


def prose(text: str, width: int) -> list[Line]:
    if not text.strip():
        return []
    from .rich_markdown import markdown_lines  # The first frame does not wait for its imports.

    shown = markdown_lines(text[:MOST_CHARACTERS], width)
    return shown + _left_out(len(text) - MOST_CHARACTERS, "more character")


def quoted(text: str, width: int, style: str = "muted", last: int = MOST_LINES) -> list[Line]:
    return [[span("│ ", "border"), *line] for line in wrap(text, width - 2, style)[-last:]]


def _left_out(number: int, noun: str) -> list[Line]:
    return [[span(f"… {count(number, noun)} not shown here", "italic muted")]] if number > 0 else []


def decision_page(ticket: TicketView, detail: DetailView | None, diff: DiffRows | None, width: int) -> Page:
    """The thing to decide."""
    need = ticket["needs"]
    assert need
    style = "error" if need["kind"] == "blocked" else "attention"
    page = Page().add(*wrap(need["lead"], width, f"bold {style}"))
    if need["kind"] in ("dialog", "blocked", "held", "still"):
        page.add(*quoted(need["detail"], width, "text"))
    elif one_line(need["detail"]) != ticket["title"]:
        page.add(*prose(need["detail"], width))
    page.must_read = len(page.lines) if need["kind"] == "dialog" else 0
    options = [[span(f"{at}. ", "accent"), span(option)] for at, option in enumerate(need["options"], 1)]
    if options and measure(together := join(options, gap(3))) <= width:
        options = [together]
    page.foot = [row for option in options for row in fold(option, width, 3)]
    if need["kind"] == "merge" and detail:
        page.add(*_evidence(ticket, detail, width))
    if need["kind"] in ("merge", "checkpoint") and diff and diff.files:
        _add_diff(page.add([]), diff, width)
    return page


def _evidence(ticket: TicketView, detail: DetailView, width: int) -> list[Line]:
    flaky = [DOT, FLAKY] if ticket["flaky"] else []
    lines = [[*_gate_line(gate, ""), *flaky] for gate in detail["gates"][-1:]]
    review = detail["outputs"]
    for event in detail["thread"]:  # The review of a change that may weaken the checks is no step's output.
        if event["type"] == "report" and event.get("verdict") and event.get("commit") == ticket["commit"]:
            review = {"verdict": event["verdict"], "findings": event.get("detail", ""), **detail["outputs"]}
    if verdict := review.get("verdict"):
        glyph, style = ("✓", "success") if verdict == "pass" else ("✗", "error")
        lines.append([span(f"{glyph} Review: {verdict}", style)])
    else:
        lines.append([span("○ No agent has reviewed it", "muted")])
    findings = prose(review.get("findings", ""), width - 2)
    return lines + [[span("│ ", "border"), *line] for line in findings]


def task_page(detail: DetailView, width: int) -> Page:
    page = Page().add(*prose(detail["text"], width) or [[span("The ticket has no text.", "muted")]])
    for name, value in detail["outputs"].items():
        if value.strip():
            page.add([], [span(name.upper(), "bold muted")], *prose(value, width))
    return page


def thread_page(detail: DetailView, width: int) -> Page:
    events = detail["thread"]
    page = Page(opens_at_end=True)
    for event in events:
        if event["type"] == "agent" and event.get("state") in ("working", "idle"):
            continue
        page.add(*fold(event_line(event, named=False), width, 11))
        said = event.get("detail", "")
        if event["type"] in ("unstick", "restart"):  # These hold a screen, whose frame says nothing.
            worded = [line for line in text_lines(said) if any(map(str.isalnum, line))]
            page.add(*([gap(11), span("│ ", "border"), span(line, "muted")] for line in worded[-3:]))
        elif not quotes_whole_detail(event) and event.get("passed") is not True:
            page.add(*([gap(11), *line] for line in quoted(said[-2000:], width - 11, last=MOST_QUOTED)))
    return page if events else page.add([span("Nothing has happened yet.", "muted")])


def checks_page(detail: DetailView, width: int) -> Page:
    page = Page()
    for gate in detail["gates"][::-1][:20]:
        which = f" on {gate['commit'][:7]} ({gate['purpose']})"
        page.add(_gate_line(gate, which), *quoted(gate["log"], width, "text", 200))
    return page if page.lines else page.add([span("No check has run yet.", "muted")])


DETAIL_PAGES: dict[str, Callable[[DetailView, int], Page]] = {
    "task": task_page,
    "thread": thread_page,
    "checks": checks_page,
}


def _gate_line(gate: GateView, which: str) -> Line:
    looks = {
        True: ("✓", "passed", "success"),
        False: ("✗", "failed", "error"),
        None: ("●", "running", "working"),
    }
    glyph, word, style = looks[gate["passed"]]
    took = f"{gate['seconds']:.1f}s" if gate["seconds"] < 10 else duration(gate["seconds"])
    facts = "" if gate["passed"] is None else f" in {took}, at {time_of_day(gate['time'])}"
    return [span(f"{glyph} Checks {word}", style), span(which), span(facts, "muted")]


def diff_page(diff: DiffRows, width: int) -> Page:
    return _add_diff(Page(), diff, width) if diff.files else Page().add([span("No change yet.", "muted")])


def _add_diff(page: Page, diff: DiffRows, width: int) -> Page:
    for at, file in enumerate(diff.files, 1):
        page.files.append(len(page.lines))
        place = span(f"  {at}/{len(diff.files)} ", "muted")
        page.add(under(spread([span(f" {file.path}", "bold")], [*tally(file), place], width), "on selection"))
        for row in file.rows:
            parts = range(len(pieces_of(row.text, width - 7)))
            page.lines += (partial(_diff_line, row, file.lexer, width, part) for part in parts)
    page.add(*_left_out(sum(file.left_out for file in diff.files), "more line"))
    return page.add(*wrap(diff.diff.cut_notice, width, "italic muted"))


def _diff_line(row: DiffRow, lexer: Any, width: int, part: int) -> Line:
    return row_lines(row, lexer, f"{row.new or row.old or '':>5}"[-5:], width)[part]
