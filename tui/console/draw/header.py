"""The top of the screen: the epic, its progress, the views, and whatever is wrong with the whole run."""

from wavedeck.supervisor.service.api.views import RunView

from ...text import count, duration
from ..state.status_index import Column, StatusIndex
from ..state.view_state import VIEWS, ViewState
from .fragments import DOT, hints
from .labels import COLUMNS, age
from .spans import Line, first_to_fit, fit, fold, gap, join, measure, span, spread, under

LEFT_TO_RIGHT: tuple[Column, ...] = ("done", "landing", "needs", "working", "todo")
MOST_FAULTS = 3


def header(state: ViewState, width: int) -> list[Line]:
    brand = [span(" ≋ wavedeck ", "bold accent", ("epics",))]
    if not (snapshot := state.snapshot):
        return [under(fit(brand, width), "on surface"), *_banners(state, width)]
    status = snapshot.status
    name = span(status["epic"] or "All runs", "bold", ("epics",))
    title = [*(brand if width >= 100 else []), gap(1), name, span(f"  {status['title']}", "", ("epics",))]
    progress = _progress(snapshot, min(32, width // 7))
    right = join([progress, _clock(state, status["run"], width), _modes(state, snapshot)], gap(2))
    tabs = _tabs(state, snapshot)
    every, needs = tuple(COLUMNS), ("needs",)
    counts = [_counts(snapshot, *choice) for choice in ((every, every), (every, needs), (needs, needs))]
    return [
        under(spread(title, [gap(2), *right, gap(1)], width), "on surface"),
        under(spread(tabs, first_to_fit(counts, width - measure(tabs) - 1), width), "on surface"),
        *_banners(state, width),
    ]


def bar(shares: list[tuple[float, str, str]], width: int) -> Line:
    """Each share is an amount, a glyph and a style. Any amount at all gets a cell."""
    shares = [share for share in shares if share[0] > 0]
    total = sum(amount for amount, _, _ in shares)
    cells = [max(1, round(amount / total * width)) for amount, _, _ in shares]
    if cells:
        cells[cells.index(max(cells))] += width - sum(cells)
    return [span(glyph * size, style) for size, (_, glyph, style) in zip(cells, shares, strict=True)]


def _progress(snapshot: StatusIndex, width: int) -> Line:
    counts = snapshot.counts.copy()
    counts["todo"] -= snapshot.parked
    glyphs = {"done": "━", "todo": "┄"}
    shares = [(float(counts[name]), glyphs.get(name, "─"), COLUMNS[name].style) for name in LEFT_TO_RIGHT]
    return [*bar(shares, width), span(f" {counts['done']:,}/{counts.total():,}", "bold")]


def _clock(state: ViewState, run: RunView | None, width: int) -> Line:
    if not run:
        return []
    elapsed = [span(age((run["ended"] or state.now) - run["started"]), "muted")]
    if not run["seconds_left"] or run["ended"] or run["state"] == "down":
        return elapsed
    return [
        *elapsed,
        DOT,
        span(f"{'about ' if width >= 100 else '~'}{age(run['seconds_left'])} left", "muted"),
    ]


def _modes(state: ViewState, snapshot: StatusIndex) -> Line:
    run = snapshot.status["run"]
    modes = [
        (run and run["auto"], "AUTO", "ready"),
        (snapshot.status["paused"], "PAUSED", "attention"),
        (state.read_only, "READ-ONLY", "muted"),
    ]
    return join(([span(f" {word} ", f"bold reverse {style}")] for on, word, style in modes if on), gap(1))


def _tabs(state: ViewState, snapshot: StatusIndex) -> Line:
    line = [gap(1)]
    for view in VIEWS:
        key, word = state.keys.first(view), view.capitalize()
        if view == state.view:
            line += [span(f" {key} {word} ", "bold reverse accent", (view,))]
        else:
            style = "bold attention" if view == "inbox" and snapshot.counts["needs"] else ""
            line += [span(f" {key} ", "muted", (view,)), span(f"{word} ", style, (view,))]
    return line


def _counts(snapshot: StatusIndex, shown: tuple[str, ...], worded: tuple[str, ...]) -> Line:
    parts = []
    for name, label in COLUMNS.items():
        if name in shown and (number := snapshot.counts[name]):
            word = "need you" if name == "needs" and number > 1 else label.word
            text = f"{label.glyph} {number:,}" + (f" {word}" if name in worded else "")
            urgent = span(f" {text} ", "bold reverse attention", ("inbox",))
            parts.append([urgent if name == "needs" else span(text, label.style)])
    return [*join(parts, gap(2)), gap(1)]


def _banners(state: ViewState, width: int) -> list[Line]:
    lines: list[Line] = []
    if state.outage:
        lines.append([span(f"✗ {state.outage}", "bold error")])
    if snapshot := state.snapshot:
        status, run = snapshot.status, snapshot.status["run"]
        faults = [[span(f"✗ {error}", "error")] for error in status["errors"]]
        faults += [[span(f"! {warning}", "attention")] for warning in status["warnings"]]
        lines += faults[:MOST_FAULTS]
        if more := len(faults[MOST_FAULTS:]):
            lines.append([span(f"  and {more:,} more; `wavedeck plan` lists them all", "muted")])
        if run and run["state"] in ("finished", "failed"):
            lines += _ending(snapshot, run, width)
        elif run and run["state"] == "down":
            lines.append(
                [span("■ wavedeck is down, and all work is kept.  ", "attention"), *hints(state, ["pause"])]
            )
        elif not run and (start := hints(state, ["start"])):
            lines.append([span("○ Not started.  ", "muted"), *start])
    return [[gap(1), *row] for line in lines for row in fold(line, width - 2, 2)[:3]]


def _ending(snapshot: StatusIndex, run: RunView, width: int) -> list[Line]:
    took = duration((run["ended"] or run["started"]) - run["started"])
    done = f"{count(snapshot.counts['done'], 'ticket')} done"
    if left := snapshot.counts.total() - snapshot.counts["done"]:
        done += f", {left:,} not"
    failed = run["state"] == "failed"
    verdict = (
        span(f"✗ Failed after {took}", "bold error")
        if failed
        else span(f"✓ Finished in {took}", "bold success")
    )
    spent = run["spent"]
    uses = [
        (spent["agents"], "█", "working", "agents"),
        (spent["gates"], "▓", "ready", "checks"),
        (spent["person"], "░", "attention", "waiting for you"),
    ]
    legend = join(
        ([span(f"{glyph} {what} {duration(time)}", style)] for time, glyph, style, what in uses), gap(2)
    )
    shares = bar([use[:3] for use in uses], min(width - 4, 60))
    return [
        [],
        [verdict, DOT, span(done), DOT, span("where the time went:", "muted")],
        [gap(2), *shares],
        [gap(2), *legend],
    ]
