"""What has happened to each ticket, told from the event log, and what then needs a decision."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress

from ...engine.context import Context
from ...engine.run.steps import says_nothing
from ...engine.state import Merge, Run
from ...errors import Refusal
from ..api.looks import last_visit
from ..api.views import (
    DecisionView,
    EventView,
    FindingView,
    SizeView,
    StatusView,
    SummaryView,
    TicketStory,
    TicketView,
    TimeSpent,
)
from ..storage.event_log import EventLog
from ..storage.snapshot import Snapshot, board_files
from .epic_status import current_scopes, resolve
from .ticket_detail import find_run
from .usage_views import allowance_views

RECENT = 24 * 3600
TEXTS_KEPT, LONGEST_TEXT = 10, 2_000
NUMSTAT = re.compile(r"(\d+|-)\t(\d+|-)\t(?:\0[^\0]*\0)?([^\0]*)\0")
TOLD = """type IN ('report', 'restart', 'flaky', 'conflict')
OR type = 'gate' AND NOT json_extract(body, '$.passed')
                 AND json_extract(body, '$.purpose') NOT IN ('rerun', 'base')
OR type = 'merged' AND json_extract(body, '$.only_ticks')
OR type = 'note' AND json_extract(body, '$.host') NOT NULL
OR type = 'decision' AND (json_extract(body, '$.act') NOT NULL OR json_extract(body, '$.by') != 'rule'
                          OR json_extract(body, '$.text') LIKE 'Denied%')"""
COUNTED = {"gate": "failed_checks", "restart": "restarts", "conflict": "conflicts", "flaky": "flaky"}
# Earlier versions kept only the words of a decision.
OLD_ACTS = {"Denied": "denied", "Retried": "retried", "Rejected": "rejected"}


def tell_story(
    cx: Context,
    snapshot: Snapshot,
    status_of: Callable[[str], StatusView],
    epic: str | None,
    since: float | None,
) -> Callable[[], SummaryView]:
    """Reads the state now, and the log and git when its result is called."""
    project = snapshot.config.project
    statuses = [status_of(name) for name in ([resolve(cx, epic)] if epic else _recent(cx, snapshot, since))]
    rows = {ticket["id"]: ticket for status in statuses for ticket in status["tickets"]}
    runs = {name: run for name in rows if (run := find_run(cx, name))}
    stories = {name: _blank(cx, rows[name], run) for name, run in runs.items()}
    merges = [merge for merge in cx.state.merges.values() if merge.run in runs]
    decisions = list({it["command"]: it for status in statuses for it in _decisions(cx, status)}.values())
    decisions.sort(key=lambda it: -it["holds_up"])
    allowances = allowance_views(cx)

    def finish() -> SummaryView:
        with closing(EventLog(project.store)) as log:
            moved = [name for name in stories if not since or log.latest_time(name) > since]
            for name in moved:
                for event in log.of_ticket(name, TOLD):
                    _take(stories[name], event)
        landed = _landed(snapshot, merges)
        on_board, exports = board_files(snapshot.config, cx.board), snapshot.config.tracker.exports
        for merge in merges:  # Without the statuses that land with it. Its own `files` may have been cut.
            own = (
                (added, removed, path)
                for added, removed, path in landed.get(merge.commit, ())
                if not merge.files or path in merge.files or not (on_board(path) or path in exports)
            )
            stories[merge.run]["size"] = _size(own, stories[merge.run]["size"])
        for name in moved:
            if runs[name].commit and not runs[name].merge_commit:
                stories[name]["size"] = _unlanded(snapshot, runs[name])
        return {
            "repository": project.root.name,
            "since": since,
            "runs": [{"epic": it["epic"] or "", "title": it["title"], "run": it["run"]} for it in statuses],
            "tickets": [stories[name] for name in moved],
            "not_started": [
                name for name, row in rows.items() if name not in runs and row["phase"] in ("todo", "queued")
            ],
            "allowances": allowances,
            "decisions": decisions,
        }

    return finish


def _recent(cx: Context, snapshot: Snapshot, since: float | None) -> list[str]:
    """The runs that are unfinished or have ended lately, or else the last one."""
    start = since or min(cx.wall - RECENT, last_visit(snapshot.config.project) or cx.wall)
    scopes = cx.state.scopes
    names = [name for name, scope in scopes.items() if not scope.ended or scope.ended + cx.slept > start]
    return names or current_scopes(cx)


def _blank(cx: Context, row: TicketView, run: Run) -> TicketStory:
    spent = dict(run.spent)
    if run.spending and not run.ended:
        spent[run.spending] = spent.get(run.spending, 0) + max(0, cx.now - run.spending_since)
    return {
        "id": row["id"],
        "title": row["title"],
        "phase": row["phase"],
        "reason": row["reason"],
        "commit": row["commit"],
        "pr": row["pr"],
        "did": [],
        "undone": [],
        "size": None,
        "reviews": [],
        "denied": [],
        "refused_hosts": [],
        "flaky": [],
        "counts": {},
        "usage": row["usage"],
        "spent": TimeSpent(
            agents=spent.get("agents", 0), gates=spent.get("gates", 0), person=spent.get("person", 0)
        ),
    }


def _take(story: TicketStory, event: EventView) -> None:
    def count(what: str) -> None:
        story["counts"][what] = story["counts"].get(what, 0) + 1

    kind, text, detail = event["type"], event["text"], event.get("detail", "")
    if kind == "report" and event.get("verdict"):
        _review(story, "reviewer", event["verdict"] != "reject", detail)
    elif kind == "report" and event.get("status") != "invalid":
        # Earlier versions kept the summary only at the end of the text.
        _keep(story["did"], event.get("summary") or text.partition(": ")[2])
        if undone := event.get("undone"):  # A later report replaces it only by speaking of it.
            story["undone"] = [] if says_nothing(undone) else [undone[:LONGEST_TEXT]]
    elif kind == "decision":
        act = event.get("act") or OLD_ACTS.get(text.partition(" ")[0].rstrip(","))
        if act == "rejected" or event.get("passed") is False:
            _review(
                story,
                event.get("by", "operator"),
                False,
                event.get("summary") or detail or text.partition(": ")[2],
            )
        elif act == "handed-in":
            count("hand_ins")
        elif act:
            count("denials" if act == "denied" else "retries")
            _keep(story["denied"], text if act == "denied" else "")
    elif kind == "note":
        _keep(story["refused_hosts"], event["host"])
    elif kind == "merged":
        _keep(story["did"], "Only its ticks landed: it changed no other file.")
    elif kind != "report":
        count(COUNTED[kind])
        _keep(story["flaky"], text if kind == "flaky" else "")


def _review(story: TicketStory, by: str, passed: bool, findings: str) -> None:
    story["reviews"].append(FindingView(by=by, passed=passed, findings=findings[:LONGEST_TEXT]))
    del story["reviews"][1:-TEXTS_KEPT]


def _keep(texts: list[str], text: str) -> None:
    """The first, which tells of the work itself, and the latest."""
    if (text := text[:LONGEST_TEXT].strip()) and text not in texts:
        texts.append(text)
        del texts[1:-TEXTS_KEPT]


def _landed(snapshot: Snapshot, merges: list[Merge]) -> dict[str, list[tuple[str, str, str]]]:
    """In one command, since an epic may have thousands. A rebase is many commits, so each has its start."""
    ends = (
        merge.commit if merge.onto in ("", merge.commit) else f"{merge.commit} {merge.onto}"
        for merge in merges
    )
    given = "".join(f"{line}\n" for line in ends).encode()
    options = ("--stdin", "-r", "--format=%x01%H", "--diff-merges=first-parent", "--no-show-signature")
    said = _numstat(snapshot, *options, input=given) if given else ""
    return {part.partition("\0")[0]: NUMSTAT.findall(part) for part in said.split("\x01")}


def _unlanded(snapshot: Snapshot, run: Run) -> SizeView | None:
    with suppress(Refusal):  # Its commit may have gone with its branch.
        start = snapshot.base.own_start(run.commit, run.stacked.values())
        return _size(NUMSTAT.findall(_numstat(snapshot, "-r", start, run.commit)))
    return None


def _numstat(snapshot: Snapshot, *arguments: str, input: bytes = b"") -> str:
    options = ("--numstat", "-z", "--find-renames", "--no-ext-diff", "--no-textconv")
    return snapshot.repo.attempt("diff-tree", *options, *arguments, input=input).out.decode(errors="replace")


def _size(files: Iterable[tuple[str, str, str]], earlier: SizeView | None = None) -> SizeView | None:
    size = earlier or SizeView(files=0, added=0, removed=0)
    for added, removed, _ in files:
        size["files"] += 1
        if added != "-":  # A binary file has no lines.
            size["added"] += int(added)
            size["removed"] += int(removed)
    return size if size["files"] else None


def _decisions(cx: Context, status: StatusView) -> Iterator[DecisionView]:
    def decision(ticket: str | None, cause: str, *command: str) -> DecisionView:
        return DecisionView(ticket=ticket, cause=cause, command=shlex.join(command), holds_up=0)

    state = status["run"]["state"] if status["run"] else "finished"
    for row in status["tickets"]:
        if need := row["needs"]:
            cause, command = need["reason"], need["command"]
            yield DecisionView(ticket=row["id"], cause=cause, command=command, holds_up=need["holds_up"])
        elif row["phase"] == "pr-open" and row["pr"]:
            yield decision(row["id"], "Its pull request is not merged yet", "gh", "pr", "view", row["pr"])
        elif row["phase"] == "backlog" and state != "finished":
            yield decision(row["id"], "Parked in the backlog", "wavedeck", "queue", row["id"])
    inside = {row["id"] for row in status["tickets"]}
    for held in status["held"] if state == "stalled" else ():
        if outside := [name for name in held["blockers"] if name not in inside]:
            yield decision(held["id"], f"Waits on {', '.join(outside)}", "wavedeck", "run", *outside)
    if state == "down" or (cx.shared.paused and state != "finished"):
        yield decision(None, "wavedeck is stopped" if state == "down" else "Paused", "wavedeck", "resume")
