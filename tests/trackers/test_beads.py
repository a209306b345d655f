import json
import sys
from pathlib import Path

import pytest

from wavedeck.supervisor.errors import Refusal

from .boards import draft_epic, plan_of, set_status, tracker_of

FAKE_BD = f"#!{sys.executable} -S\n" + Path(__file__).with_name("fake_bd.py").read_text()


def issue(name, status="open", parent="E", links=(), **more):
    pairs = [*([("parent-child", parent)] if parent else []), *links]
    dependencies = [{"issue_id": name, "depends_on_id": other, "type": kind} for kind, other in pairs]
    return {"id": name, "title": name, "status": status, "dependencies": dependencies or None, **more}


def export(*rows):
    lines = (row if isinstance(row, str) else json.dumps(row, ensure_ascii=False) for row in rows)
    return {".beads/issues.jsonl": "\ufeff" + "\r\n".join([json.dumps(issue("E", parent=None)), *lines, ""])}


def with_bd(root, *rows):
    return tracker_of(root, {"bin/bd": FAKE_BD, ".beads/db.json": json.dumps(rows)} | export(issue("stale")))


def test_a_deferral_runs_out_with_no_change_to_the_board(tmp_path, monkeypatch):
    tracker = with_bd(tmp_path, issue("a", defer_until="2999-01-01T00:00:00Z"))
    assert tracker.read().tickets["a"].status == "backlog"
    monkeypatch.setattr("time.time", lambda: 4e10)
    assert tracker.read().tickets["a"].status == "todo"


def test_links_and_statuses(tmp_path):
    rows = export(
        issue("a", links=[("blocks", "gone"), ("related", "b")], design="D\u2028", acceptance_criteria="AC"),
        issue("b", "in_progress", links=[("blocks", "a")]),
        issue("c", links=[("blocks", "external:web:login")]),
        issue("d", defer_until="2999-01-01T00:00:00.123456789Z"),
        issue("f", "closed", updated_at="2026-02"),
        issue("f", "open", updated_at="2026-01"),
        issue("g", links=[("waits-for", "X")]),
        issue("h", parent="X", links=[("parent-child", "E")]),
        issue("i", links=[("conditional-blocks", "f")]),
        issue("X", parent=None),
        issue("gone", "tombstone"),
    )
    tracker = tracker_of(tmp_path, rows)
    plan = plan_of(tracker, "E")
    assert (plan.waves, plan.errors, plan.warnings) == ([["a", "h", "i"], ["b", "g"]], [], [])
    assert (plan.held, plan.backlog) == ({"c": ["external:web:login"]}, ["d"])
    assert "only if f fails" in plan.tickets[-1].attention_required
    assert tracker.text(plan.tickets[0]) == "## Design\n\nD\n\n## Acceptance criteria\n\nAC"


@pytest.mark.parametrize(
    ("line", "is_error"),
    [
        (json.dumps(issue("x"))[:-3], True),
        ('{"id": "x", "title": "cut sh', True),
        ("<<<<<<< HEAD", True),
        (issue("x", "strange"), True),
        (issue("x", title={"a": 1}), True),
        (json.dumps(issue("x", parent="F"))[:-3], False),
        ('{"id": "x", "title": "a "quote""}', False),
    ],
)
def test_a_broken_line(tmp_path, line, is_error):
    plan = plan_of(tracker_of(tmp_path, export(issue("a"), line)), "E")
    (message,) = plan.errors + plan.warnings
    assert ".beads/issues.jsonl" in message and bool(plan.errors) == is_error


def test_without_bd_the_file_is_only_read(tmp_path):
    tracker = tracker_of(tmp_path, export(issue("a")))
    assert "Install beads" in tracker.read_only
    with pytest.raises(Refusal, match="Install beads"):
        set_status(tracker, "a", "done")


def test_a_bd_that_fails_leaves_the_file_to_read(tmp_path):
    tracker = tracker_of(tmp_path, {"bin/bd": FAKE_BD} | export(issue("a")))
    plan = plan_of(tracker, "E")
    assert plan.waves == [["a"]] and "may be out of date" in plan.warnings[0]
    assert "no beads database found" in tracker.read_only


def test_bd_is_believed_over_the_file_even_when_it_later_fails(tmp_path):
    tracker = with_bd(tmp_path, issue("E", parent=None), issue("a"))
    assert (plan_of(tracker, "E").waves, tracker.read_only) == ([["a"]], None)
    (tmp_path / ".beads/db.json").unlink()
    with pytest.raises(Refusal, match="`bd export` failed"):
        tracker.read()


def test_statuses_go_through_bd_and_are_read_back(tmp_path):
    tracker = with_bd(tmp_path, issue("a"), issue("b", "pinned"))
    ticket, pinned = map(tracker.read().find, "ab")
    for status in ("doing", "archived", "todo", "done"):
        assert tracker.set_status(ticket, status) == []
        assert tracker.read().find("a").status == status
    with pytest.raises(Refusal, match="did not set b"):
        tracker.set_status(pinned, "done")


def test_a_blocked_issue_can_be_dropped_but_is_not_done(tmp_path):
    tracker = with_bd(tmp_path, issue("a"), issue("b", links=[("blocks", "a")]))
    with pytest.raises(Refusal, match="blocked by open issues"):
        set_status(tracker, "b", "done")
    set_status(tracker, "b", "archived")
    assert tracker.read().find("b").status == "archived"


def test_new_issues(tmp_path):
    assert draft_epic(with_bd(tmp_path)) == ("bd-1", "bd-2", "bd-3")


def test_a_gate_guards_all_of_an_epic_and_is_never_written(tmp_path):
    tracker = with_bd(
        tmp_path,
        issue("E", parent=None, links=[("blocks", "G")]),
        issue("G", parent=None, issue_type="gate", links=[("blocks", "first")]),
        *(
            issue("first"),
            issue("a"),
            issue("a.1", parent="a"),
            issue("note", parent=None, issue_type="message"),
        ),
    )
    plan, board = plan_of(tracker, "E"), tracker.read()
    assert (plan.waves, plan.held, board.tickets["a.1"].blocked_by) == ([["first"]], {"a": ["G"]}, ("G",))
    assert ["`bd gate resolve G`" in warning for warning in plan.warnings] == [True] and not board.loose
    with pytest.raises(Refusal, match="bd gate resolve G"):
        set_status(tracker, "G", "done")


def test_notes_and_comments_reach_an_agent_but_are_no_edit(tmp_path):
    tracker = with_bd(tmp_path, issue("a", description="Do.", notes="N", comments=[{"text": "One\nTwo"}]))
    ticket = tracker.read().find("a")
    assert (ticket.body, tracker.text(ticket)) == (
        "Do.",
        "Do.\n\n## Notes\n\nN\n\n## Comments\n\n- One\n  Two",
    )
