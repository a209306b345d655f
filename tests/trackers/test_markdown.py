import os
import re

import pytest

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.trackers.common import board_files, limits
from wavedeck.supervisor.trackers.common.protocol import NewTicket
from wavedeck.supervisor.trackers.common.statuses import MEANINGS, plain_status

from .boards import MANUAL, documented, draft_epic, plan_of, set_status, tracker_of, write

BOARD = {
    "tickets/E-1.md": "---\ntitle: Epic\n---\n",
    "tickets/T-1.md": "---\nstatus: todo\nepic: E-1\n---\n# First\nDo it.\n",
    "tickets/T-2.md": "---\nstatus: todo\nepic: E-1\nblocked_by: [T-1]\n---\n",
}


def plan_with(root, name, content, **settings):
    return plan_of(tracker_of(root, BOARD | {f"tickets/{name}": content}, **settings), "E-1")


def test_every_field(tmp_path):
    header = (
        "id: 1.10\ntitle: A\nstatus: In Progress\ntype: Bug\nepic: e-1\nblocked_by: t-1, T-2\nagent: codex\n"
        "conflicts_with: t-2\nscope: src/*.{a,b}, docs\nattention_required: Ask Ann\ntemplate: chore"
    )
    ticket = plan_with(
        tmp_path, "more/x.MD", f"\ufeff---\n{header}\n---\nText\n".replace("\n", "\r\n")
    ).tickets[0]
    assert (ticket.id, ticket.status, ticket.type, ticket.body) == ("1.10", "doing", "bug", "Text")
    assert (ticket.blocked_by, ticket.conflicts_with) == (("T-1", "T-2"), ("T-2",))
    assert (ticket.scope, ticket.attention_required) == (("src/*.{a,b}", "docs"), "Ask Ann")
    assert (ticket.agent, ticket.template, ticket.source) == ("codex", "chore", "tickets/more/x.MD")


@pytest.mark.parametrize(
    "name", ["README.md", "_template.md", ".#T-1.md", "T-1.md~", "T-1_BASE_77.md", "logo.png"]
)
def test_other_files_are_not_tickets(tmp_path, name):
    plan = plan_with(tmp_path, name, "---\nepic: E-1\n---\n")
    assert (plan.waves, plan.errors, plan.warnings) == ([["T-1"], ["T-2"]], [], [])
    assert plan.tickets[0].title == "First"


@pytest.mark.parametrize(
    ("content", "is_error"),
    [
        ("---\nepic: e-1\nblocked_by: [T-1\n---\n", True),
        ("---\ntitle: Cut short", True),
        ("", True),
        ("---\nepic: “E-1” (the cart)\n---\n", True),
        ("epic: E-1\nstatus: todo\n---\n", True),
        ("---\nepic: E-1\nstatus: maybe\n---\n", True),
        ("---\nepic: E-1\n---\n".encode("utf-16"), True),
        (b"\x89PNG\x00\x01\xff", True),
        ("---\nid: t-1\n---\n", True),
        ("---\nepic: E-1\n---\n" + "x" * limits.TICKET_BYTES, True),
        ("---\nepic: E-1\nscope: " + "a," * 201 + "\n---\n", True),
        ("---\nepic: E-2\nblocked_by: [T-1\n---\n", False),
        ("---\ntitle: 'Mine\n---\n", False),
        ("---\nepic: E-2\n---\nCafé".encode("latin-1"), False),
        ("---\nstatus: maybe\n---\n", False),
        ("Notes on the epic.\n", False),
        ("---\nepic: E-1\nblocked_bi: T-1\n---\n", False),
        ("---\nepic: E-l\n---\n", False),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_broken_file_stops_only_the_epics_that_it_may_belong_to(tmp_path, content, is_error):
    plan = plan_with(tmp_path, "T-3.md", content)
    (message,) = plan.errors + plan.warnings
    assert "tickets/T-3.md" in message and bool(plan.errors) == is_error


def test_an_unknown_status_is_parked_until_it_is_explained(tmp_path):
    content = "---\nepic: E-1\nstatus: Groomed\n---\n"
    assert plan_with(tmp_path, "T-3.md", content).backlog == ["T-3"]
    assert "T-3" in plan_with(tmp_path, "T-3.md", content, statuses={"groomed": "todo"}).next


def test_a_ticket_marked_blocked_needs_attention_until_it_is_set_to_todo(tmp_path):
    tracker = tracker_of(tmp_path, {"tickets/T-1.md": "---\nstatus: Blocked\n---\n"})
    assert tracker.read().find("T-1").attention_required == "its status is Blocked"
    set_status(tracker, "T-1", "todo")
    assert tracker.read().find("T-1").attention_required is None


def test_an_epic_without_a_file_is_done_when_its_tickets_are(tmp_path):
    tracker = tracker_of(tmp_path, {"tickets/T-1.md": BOARD["tickets/T-1.md"]})
    assert plan_of(tracker, "E-1").waves == [["T-1"]]
    set_status(tracker, "T-1", "done")
    assert tracker.read().find("E-1").status == "done" and set_status(tracker, "E-1", "done") == []


def test_epics_that_hold_each_other_are_an_error(tmp_path):
    assert plan_with(tmp_path, "E-1.md", "---\nepic: E-1\n---\n").errors == []
    assert "cycle" in plan_with(tmp_path, "E-1.md", "---\nepic: T-1\n---\n").errors[0]


def test_links_and_pipes(tmp_path):
    root = tmp_path / "shop"
    write(tmp_path, {"theirs.md": "---\nepic: E-1\n---\n"})
    tracker = tracker_of(root, BOARD)
    (root / "tickets/again.md").symlink_to("T-1.md")
    (root / "tickets/loop").symlink_to(".")
    assert plan_of(tracker, "E-1").errors == []
    (root / "tickets/T-3.md").symlink_to(tmp_path / "theirs.md")
    os.mkfifo(root / "tickets/T-4.md")
    plan = plan_of(tracker, "E-1")
    assert "not a regular file" in plan.errors[0] and "outside the repository" in plan.errors[1]


def test_a_status_is_written_once_and_alone(tmp_path):
    before = "\ufeff---\r\n# c\r\nstatus: 'Todo' # é\r\nx:   1\r\n---\r\nstatus: Todo".encode()
    tracker, path = tracker_of(tmp_path, {"tickets/T-1.md": before}), tmp_path / "tickets/T-1.md"
    path.chmod(0o640)
    assert set_status(tracker, "T-1", "todo") == []
    assert set_status(tracker, "T-1", "done") == ["tickets/T-1.md"]
    assert set_status(tracker, "T-1", "done") == []
    assert path.read_bytes() == before.replace(b"Todo", b"done", 1)
    assert path.stat().st_mode & 0o777 == 0o640 and os.listdir(path.parent) == ["T-1.md"]


def test_rewrite_edits_what_it_is_given_and_not_the_disk(tmp_path):
    tracker = tracker_of(tmp_path, BOARD)
    ticket, committed = tracker.read().find("T-1"), {"tickets/T-1.md": b"---\nstatus: doing\n---\nOther"}
    assert tracker.rewrite(ticket, "done", committed.get) == {ticket.source: b"---\nstatus: done\n---\nOther"}
    assert tracker.rewrite(ticket, "done", {}.get) == {}
    assert tracker.read().find("T-1").status == "todo"


def test_a_write_follows_a_moved_file_and_refuses_a_lost_one(tmp_path):
    tracker = tracker_of(tmp_path, BOARD)
    ticket = tracker.read().find("T-1")
    (tmp_path / "tickets/old").mkdir()
    moved = (tmp_path / ticket.source).rename(tmp_path / "tickets/old/T-1.md")
    assert tracker.set_status(ticket, "done") == ["tickets/old/T-1.md"]
    moved.unlink()
    with pytest.raises(Refusal, match="no ticket T-1"):
        tracker.set_status(ticket, "done")


def test_a_board_outside_the_repository_has_nothing_to_commit(tmp_path):
    write(tmp_path, BOARD)
    tracker = tracker_of(tmp_path / "shop", {"x": ""}, path="../tickets")
    assert (tracker.paths, set_status(tracker, "T-1", "done")) == ([], [])
    assert plan_of(tracker, "E-1").waves == [["T-2"]]


def test_only_changed_files_are_parsed_again(tmp_path, monkeypatch):
    monkeypatch.setattr(board_files, "STABLE_AFTER_NS", -(10**10))
    tracker = tracker_of(tmp_path, BOARD)
    first = tracker.read()
    set_status(tracker, "T-1", "done")
    (tmp_path / "tickets/T-2.md").unlink()
    second = tracker.read()
    assert second.tickets["E-1"] is first.tickets["E-1"]
    assert second.tickets["T-1"].status == "done" and "T-2" not in second.tickets


def test_too_many_tickets_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TICKETS", 2)
    with pytest.raises(Refusal, match="tickets has over 2 tickets"):
        tracker_of(tmp_path, BOARD).read()


def test_new_tickets_continue_the_numbering(tmp_path):
    assert draft_epic(tracker_of(tmp_path / "empty", kind="markdown")) == ("T-1", "T-2", "T-3")
    tracker = tracker_of(tmp_path, {"tickets/PG-008.md": "---\n---\n", "tickets/PG-009.md": "broken"})
    assert tracker.create(NewTicket("A", "bug", "")) == ("PG-010", ["tickets/PG-010.md"])
    with pytest.raises(Refusal, match="no ticket PG-1"):
        tracker.create(NewTicket("A", "bug", "", blocked_by=("PG-1",)))


def test_the_manual_s_ticket_and_statuses(tmp_path):
    ticket = tracker_of(tmp_path, {"tickets/PG-102.md": documented("markdown")}).read().find("PG-102")
    assert (ticket.title, ticket.scope) == ("Sign-up: check the address", ("src/signup/**",))
    rows = re.findall(r"^\| `(\w+)`.*? \| (.*) \|$", MANUAL.split("## Statuses")[1].split("##")[0], re.M)
    listed = {plain_status(word): status for status, words in rows for word in (status, *words.split(", "))}
    assert listed | {"blocked": "todo"} == MEANINGS
