import fcntl
import json
import re
import time

import pytest

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.trackers.common import limits
from wavedeck.supervisor.trackers.yoi import CROCKFORD

from .boards import draft_epic, plan_of, set_status, tracker_of

THREAD = (
    '<!-- event: create author: "a b" at: 1 -->\n\n## Created\n\nRoutine.\n\n---\n\n'
    "<!-- event: decision author: ann at: 2 -->\n\n## Decision\n\nUse the queue.\n\n---\n"
)


def item(name, state="ready", more="", home="tickets"):
    return {f".yoi/{home}/{name}/item.md": f"---\ntitle: '{name}'\nstate: '{state}'\n{more}\n---\nText\n"}


def relations(name, **targets):
    rows = [{"ticket_id": name, "kind": kind, "target": target} for kind, target in targets.items()]
    return {f".yoi/tickets/{name}/artifacts/relations.json": json.dumps({"version": 1, "relations": rows})}


BOARD = (
    item("O1", "active", "linked_tickets: [A, b, C, D]", "objectives")
    | item("O2", "active", "linked_tickets: [A]", "objectives")
    | item("A")
    | item("B", "queued", "attention_required: 'Ask Ann'")
    | item("C", more="attention_required: null")
    | item("D", "planning")
    | relations("A", blocks="B", related="GONE")
    | relations("C", depends_on="B")
    | {".yoi/tickets/A/thread.md": THREAD}
)


def test_objectives_relations_and_the_thread(tmp_path):
    tracker = tracker_of(tmp_path, BOARD)
    plan = plan_of(tracker, "O1")
    assert (plan.waves, plan.backlog, plan.errors) == ([["A"], ["B"], ["C"]], ["D"], [])
    assert [ticket.attention_required for ticket in plan.tickets] == [None, "Ask Ann", None, None]
    assert plan_of(tracker, "O2").waves == [["A"]]
    assert tracker.text(plan.tickets[0]) == "Text\n\n# Thread, oldest first\n\n## Decision\n\nUse the queue."


@pytest.mark.parametrize(
    "broken",
    [
        {".yoi/tickets/C/artifacts/relations.json": "{"},
        {".yoi/tickets/C/item.md": "---\n"},
        item("C", "someday maybe"),
        item("O1", "active", "linked_tickets: [A, GONE]", "objectives"),
    ],
)
def test_a_fault_stops_only_its_objective(tmp_path, broken):
    tracker = tracker_of(tmp_path, BOARD | broken)
    assert len(plan_of(tracker, "O1").errors) == 1
    assert (plan_of(tracker, "O2").errors, len(plan_of(tracker, "O2").warnings)) == ([], 1)


def test_a_change_of_state_is_recorded_in_the_thread_once(tmp_path):
    tracker = tracker_of(tmp_path, BOARD)
    path, thread = set_status(tracker, "A", "done")
    assert set_status(tracker, "A", "done") == []
    assert (tmp_path / path).read_text() == BOARD[path].replace("ready", "done")
    added = (tmp_path / thread).read_text().removeprefix(THREAD)
    assert re.fullmatch(
        r"\n<!-- event: state_changed .* from: ready to: done .* -->\n\n## [^<]*\n---\n", added
    )
    assert set_status(tracker, "O2", "done") == [".yoi/objectives/O2/item.md"]


def test_yoi_s_lock_is_respected(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LOCK_SECONDS", 0)
    tracker = tracker_of(tmp_path, BOARD)
    with (tmp_path / ".yoi/tickets/.ticket-backend.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(Refusal, match="holds this lock"):
            set_status(tracker, "A", "done")
    assert set_status(tracker, "A", "done")


def test_a_new_objective_with_tickets(tmp_path):
    names = draft_epic(tracker_of(tmp_path, kind="yoi"))
    assert all(re.fullmatch("0000[0-9A-HJKMNP-TV-Z]{9}", name) for name in names)


@pytest.mark.parametrize(
    ("now", "endings"), [("00001MBGMR268", ["69", "6A"]), ("00001MBGMR2AY", ["AZ", "B0"])]
)
def test_tickets_made_in_one_millisecond_are_planned_in_order(tmp_path, monkeypatch, now, endings):
    milliseconds = sum(CROCKFORD.index(digit) << 5 * place for place, digit in enumerate(now[::-1]))
    monkeypatch.setattr(time, "time_ns", lambda: milliseconds * 1_000_000)
    tracker = tracker_of(tmp_path, kind="yoi")
    epic, *made = draft_epic(tracker)
    assert [name[-2:] for name in made] == endings
    assert [ticket.id for ticket in plan_of(tracker, epic).tickets] == made


def test_a_status_is_written_through_a_link(tmp_path):
    tracker = tracker_of(tmp_path, item("A"))
    link = tmp_path / ".yoi/tickets/A/item.md"
    link.symlink_to(kept := link.rename(tmp_path / "kept.md"))
    assert set_status(tracker, "A", "done")
    assert link.is_symlink() and "done" in kept.read_text()
