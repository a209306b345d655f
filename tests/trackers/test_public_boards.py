"""Real boards, against plans that were computed independently."""

import json
import shutil

import pytest

from tests.support.shared import SHARED, needs_shared
from wavedeck.supervisor.board.plan import plan_epic
from wavedeck.supervisor.codes import NO_EPIC
from wavedeck.supervisor.settings import TrackerSettings
from wavedeck.supervisor.trackers.registry import open_tracker

pytestmark = needs_shared
BOARDS = sorted(path.parent for path in SHARED.glob("data/boards/*/expected.json"))


def epics_of(folder):
    return json.loads((folder / "expected.json").read_text())["epics"]


@pytest.mark.parametrize("folder", BOARDS, ids=lambda folder: folder.name)
def test_each_epic_has_the_expected_plan(folder):
    board = open_tracker(folder, TrackerSettings(), {}).read()
    for epic, expected in epics_of(folder).items():
        plan = plan_epic(board, epic)
        assert [ticket.id for ticket in plan.tickets] == expected["children"]
        assert plan.errors == []
        for field in ("waves", "held", "backlog", "complete"):
            assert getattr(plan, field) == expected["as_is"][field]


@pytest.mark.parametrize(
    "folder", [folder for folder in BOARDS if "beads" not in folder.name], ids=lambda folder: folder.name
)
def test_finishing_a_ticket_changes_one_line(folder, tmp_path):
    root = shutil.copytree(folder, tmp_path / "board", copy_function=shutil.copyfile)
    for inner in (root, *filter(lambda path: path.is_dir(), root.rglob("*"))):
        inner.chmod(0o755)
    tracker = open_tracker(root, TrackerSettings(), {})
    unfinished = [t for t in tracker.read().tickets.values() if t.is_open and t.source]
    assert unfinished
    for ticket in unfinished[:25]:
        before = (root / ticket.source).read_bytes().split(b"\n")
        assert ticket.source in tracker.set_status(ticket, "done")
        after = (root / ticket.source).read_bytes().split(b"\n")
        assert sum(old != new for old, new in zip(before, after, strict=True)) == 1
        assert tracker.set_status(ticket, "done") == []
    board = tracker.read()
    assert {board.tickets[ticket.id].status for ticket in unfinished[:25]} == {"done"}


@pytest.mark.parametrize("folder", BOARDS, ids=lambda folder: folder.name)
def test_every_open_ticket_is_an_epic_or_in_a_plan(folder):
    board = open_tracker(folder, TrackerSettings(), {}).read()
    planned = {ticket.id for epic in (NO_EPIC, *board.children) for ticket in plan_epic(board, epic).tickets}
    work = {t.id for t in board.tickets.values() if t.is_open and t.type != "epic"} - board.children.keys()
    assert work and work <= planned
