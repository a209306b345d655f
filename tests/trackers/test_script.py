import json
import sys

import pytest

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.trackers.common import limits
from wavedeck.supervisor.trackers.common.protocol import NewTicket

from .boards import documented, draft_epic, plan_of, set_status, tracker_of


def answering(root, answers, otherwise="exit 2"):
    """A script that has one answer for each call, and logs the calls."""
    cases = "".join(f"'{call}') echo '{json.dumps(answer)}';;\n" for call, answer in answers.items())
    script = f'#!/bin/sh\necho "$*" >> calls\ncase "$*" in\n{cases}*) {otherwise};;\nesac\n'
    return tracker_of(root, {"mine": script}, command="./mine")


def row(name, **more):
    return {"id": name, "title": "A", "status": "todo", **more}


def test_the_documented_script(tmp_path):
    tracker = tracker_of(tmp_path, {"mine": documented("python")}, command=[sys.executable, "-S", "mine"])
    epic, first, second = draft_epic(tracker)
    assert set_status(tracker, first, "done") == ["board.json"]
    assert set_status(tracker, first, "done") == []
    assert plan_of(tracker, epic.lower()).waves == [[second]]
    with pytest.raises(Refusal, match="no epic X-9"):
        plan_of(tracker, "X-9")


def test_a_whole_board_takes_one_call(tmp_path):
    tracker = answering(tmp_path, {"dag": [row(1), row(1.5, epic=1), row(2, epic=1, blocked_by=[1.5])]})
    assert plan_of(tracker, "1").waves == [["1.5"], ["2"]]
    assert (tmp_path / "calls").read_text() == "dag\n"


def test_a_large_tracker_is_asked_epic_by_epic(tmp_path):
    answers = {
        "dag E": [row("A", blocked_by=["OPS"]), row("B", type="epic"), row("C", blocked_by=["GONE"])],
        "dag B": [row("B1")],
        "show E": row("E", title="The epic"),
        "show OPS": row("OPS", status="Done"),
    }
    tracker = answering(tmp_path, answers, "exit 3")
    plan = plan_of(tracker, "E")
    assert (plan.title, plan.waves, len(plan.errors)) == ("The epic", [["A", "B"]], 1)
    assert [ticket.id for ticket in tracker.read(["E"]).children["B"]] == ["B1"]


def test_a_blocker_listed_beside_the_children_is_not_one_of_them(tmp_path):
    tracker = answering(tmp_path, {"dag E": [row("E"), row("A", epic="E", blocked_by=["OPS"]), row("OPS")]})
    assert plan_of(tracker, "E").held == {"A": ["OPS"]}


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [
        ("echo 'no token' >&2; exit 1", "exit code 1: no token"),
        ("echo Welcome", "not JSON"),
        ("echo '{}'", "array of objects"),
        ("while :; do echo 0123456789012345678901234567890123456789; done", "over 1 MB"),
    ],
)
def test_a_bad_answer_is_refused(tmp_path, monkeypatch, behaviour, cause):
    monkeypatch.setattr(limits, "BOARD_BYTES", limits.MEGABYTE)
    with pytest.raises(Refusal, match=f"^`./mine dag`.*{cause}"):
        answering(tmp_path, {}, behaviour).read()


def test_a_script_that_hangs_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CALL_SECONDS", 0.1)
    with pytest.raises(Refusal, match=r"did not finish in 0\.1 s"):
        answering(tmp_path, {}, "/bin/sleep 600").read()


def test_what_a_script_cannot_do_is_said(tmp_path):
    answers = {"dag": [row("A", epic=None)], "set-status A done": {"changed": ["../theirs"]}}
    tracker = answering(tmp_path, answers)
    with pytest.raises(Refusal, match="does not support create"):
        tracker.create(NewTicket("A", "bug", ""))
    with pytest.raises(Refusal, match="no file of the repository"):
        set_status(tracker, "A", "done")
    with pytest.raises(Refusal, match="cannot be started"):
        tracker_of(tmp_path, command="./absent").read()
    with pytest.raises(Refusal, match="needs `command"):
        tracker_of(tmp_path, kind="script")


@pytest.mark.parametrize(
    ("shown", "otherwise", "said"),
    [
        (row("A", body="Do it."), "exit 3", []),
        (row("A"), "exit 2", ["warning `./mine show A` prints no body", "does not support set-status"]),
        (
            [],
            '[ "$1" = set-status ] || exit 3; echo 401 >&2; exit 1',
            ["one JSON object", "fault `./mine set"],
        ),
        (row("A", body=""), "exit 1", ["fault `./mine dag E` failed", "make the script exit 3"]),
    ],
)
def test_each_call_is_tried_and_no_real_ticket_is_written_to(tmp_path, shown, otherwise, said):
    tracker = answering(tmp_path, {"show A": shown}, otherwise)
    found = [f"{level} {text}" for level, text in tracker.try_calls("A", "E") if level != "ok"]
    assert len(found) == len(said) and all(map(str.__contains__, found, said)), found
    assert "set-status A" not in (tmp_path / "calls").read_text()


@pytest.mark.parametrize("whole", ['echo \'[{"id": "E", "type": "epic"},\'$A,$B]', "exit 2"])
def test_tickets_with_no_epic_where_rows_do_not_name_theirs(tmp_path, whole):
    rows = """A='{"id":"A","status":"todo"}' B='{"id":"B","status":"todo"}'"""
    script = f'#!/bin/sh\n{rows}\ncase "$*" in dag) {whole};; "dag E") echo "[$A]";; *) exit 1;; esac\n'
    tracker = tracker_of(tmp_path, {"mine": script}, command=["./mine"])
    if whole == "exit 2":
        with pytest.raises(Refusal, match="does not list its whole board"):
            plan_of(tracker, "no-epic")
    else:
        assert plan_of(tracker, "no-epic").waves == [["B"]]
