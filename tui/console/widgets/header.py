"""The top of the screen: the epic, its progress, the views, and whatever is wrong with the whole run."""

from collections.abc import Iterable
from pathlib import Path

from textual.containers import Horizontal, Vertical

from wavedeck.supervisor.service.api.views import ENDED, Confined, HostView, RunView

from ...text import count, duration, host_load
from ..draw.cost_lines import allowance_choices, run_cost
from ..draw.fragments import DOT, bar, hints
from ..draw.labels import COLUMNS, age
from ..draw.rows import Rows
from ..draw.spans import Line, first_to_fit, fold, gap, join, span, spread
from ..state.status_index import Column, StatusIndex
from ..state.view_state import ViewState
from .action_tabs import ActionTab, ActionTabs
from .line_view import FittedLines, LineView

LEFT_TO_RIGHT: tuple[Column, ...] = ("done", "landing", "needs", "working", "todo")
MOST_FAULTS = 3
LONGEST_TROUBLE = 100
CONFINEMENT: dict[Confined, Line] = {
    True: [span("▣ confined", "muted")],
    "partly": [span("! PART UNCONFINED", "bold attention")],
    False: [span("! UNCONFINED", "bold attention")],
    None: [],
}


class TitleBar(LineView):
    def make_rows(self, width: int, height: int) -> Rows:
        state, brand = self.state, [span(" ≋ wavedeck ", "bold accent", ("epics",))]
        if not (snapshot := state.snapshot):
            return Rows([brand])
        status = snapshot.status
        name = span(status["epic"] or "All runs", "bold", ("epics",))
        place = [span(f"{Path(state.root).name} › ", "bold ready", ("repositories",))] if state.root else []
        title = [*(brand if width >= 100 else []), gap(1), *place, name]
        title.append(span(f"  {status['title']}", "", ("epics",)))
        progress = _progress(snapshot, min(32, width // 7) if width >= 100 else 6)
        clock = _clock(state, status["run"], width)
        right = join(
            [progress, clock, run_cost(status["run"], brief=width < 100), _modes(state, snapshot)], gap(2)
        )
        return Rows([spread(title, [gap(2), *right, gap(1)], width)])


class Counts(LineView):
    def make_rows(self, width: int, height: int) -> Rows:
        if not (snapshot := self.state.snapshot):
            return Rows()
        every, needs = tuple(COLUMNS), ("needs",)
        choices = [_counts(snapshot, *choice) for choice in ((every, every), (every, needs), (needs, needs))]
        if outside := self.state.needs_outside:
            choices = [
                [*each, span(f" ◆ {outside:,} elsewhere ", "bold attention", ("repositories",))]
                for each in choices
            ]
        used = allowance_choices(snapshot.status)
        beside = [[*it, gap(3), *counts] for counts in choices[:2] for it in used]
        beside += [[*it, gap(2), *choices[2]] for it in used[-1:]]
        return Rows([spread([], first_to_fit([*beside, *choices], width), width)])


class Banners(FittedLines):
    def lines(self, width: int) -> list[Line]:
        return _banners(self.state, width)


class RunHeader(Vertical):
    def __init__(self, state: ViewState, views: Iterable[str]) -> None:
        labels = {view: f" {state.keys.first(view)} {view.capitalize()} " for view in views}
        tabs = {view: ActionTab(label, view) for view, label in labels.items()}
        self._state, self._inbox = state, tabs["inbox"]
        self._title, self._tabs, self._counts = (
            TitleBar(state),
            ActionTabs(*tabs.values(), id="views"),
            Counts(state),
        )
        self._tabs.styles.width = sum(map(len, labels.values()))
        super().__init__(self._title, Horizontal(self._tabs, self._counts), id="header")

    def show(self) -> None:
        self._inbox.set_class(bool(self._state.snapshot and self._state.snapshot.waiting), "-calling")
        self._tabs.choose(self._state.view)
        self._title.show()
        self._counts.show()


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
    if not run["seconds_left"] or run["state"] != "moving":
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
    loud = ([span(f" {word} ", f"bold reverse {style}")] for on, word, style in modes if on)
    return join([CONFINEMENT[snapshot.confined], *loud], gap(1))


def _counts(snapshot: StatusIndex, shown: tuple[str, ...], worded: tuple[str, ...]) -> Line:
    parts = []
    for name, label in COLUMNS.items():
        if name in shown and (number := snapshot.waiting if name == "needs" else snapshot.counts[name]):
            word = "need you" if name == "needs" and number > 1 else label.word
            text = f"{label.glyph} {number:,}" + (f" {word}" if name in worded else "")
            urgent = span(f" {text} ", "bold reverse attention", ("inbox",))
            parts.append([urgent if name == "needs" else span(text, label.style)])
    return [*join(parts, gap(2)), gap(1)]


def _banners(state: ViewState, width: int) -> list[Line]:
    lines: list[Line] = []
    if state.outage:
        lines.append([span(f"✗ {state.outage}", "bold error")])
    if state.starting:
        lines.append([span(f"◔ {state.starting}", "bold working")])
    if snapshot := state.snapshot:
        status, run = snapshot.status, snapshot.status["run"]
        lines += [_hosts(status["hosts"])] if status["hosts"] else []
        faults = [[span(f"✗ {error}", "error")] for error in status["errors"]]
        faults += [[span(f"! {warning}", "attention")] for warning in status["warnings"]]
        lines += faults[:MOST_FAULTS]
        if more := len(faults[MOST_FAULTS:]):
            lines.append([span(f"  and {more:,} more; `wavedeck plan` lists them all", "muted")])
        if run and run["state"] in ENDED:
            lines += _ending(snapshot, run, width)
        elif run and run["state"] == "down":
            lines.append(
                [span("■ wavedeck is down, and all work is kept.  ", "attention"), *hints(state, ["pause"])]
            )
        elif not run and not state.starting and (start := hints(state, ["start"])):
            lines.append([span("○ Not started.  ", "muted"), *start])
    return [[gap(1), *row] for line in lines for row in fold(line, width - 2, 2)[:3]]


def _hosts(hosts: list[HostView]) -> Line:
    """Those in trouble come first, so that a long list does not hide them."""
    troubled = [
        [span(f"! {host_load(it)}: {it['trouble']}"[:LONGEST_TROUBLE], "attention")]
        for it in hosts
        if it["trouble"]
    ]
    return join([*troubled, *([span(host_load(it), "muted")] for it in hosts if not it["trouble"])], DOT)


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
