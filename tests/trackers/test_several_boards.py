import json

import pytest

from wavedeck.supervisor.board.ticket import Board, Ticket
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.trackers.combined import CombinedTracker
from wavedeck.supervisor.trackers.common.protocol import Tracker

from .boards import draft_epic, plan_of, set_status, tracker_of
from .test_lists import OPENSPEC, OPENSPEC_FILE

TASKS = [{"id": 1, "title": "A"}, {"id": 2, "title": "B", "dependencies": [1]}]
TASK_MASTER = {".taskmaster/tasks/tasks.json": json.dumps({"master": {"tasks": TASKS}})}
MARKDOWN = {"tickets/cart.md": "---\ntitle: Cart\n---\n", "tickets/1.md": "---\nepic: cart\n---\n"}


def tk(name, more=""):
    return {f".tickets/{name}.md": f"---\nid: {name}\nstatus: open\nlinks: []\n{more}\n---\n# Part {name}\n"}


def test_tk(tmp_path):
    files = (
        tk("s-e") | tk("s-a", "deps: []\nparent: s-e") | tk("s-b", "deps: [s-a]\nparent: s-e\npriority: 0")
    )
    tracker = tracker_of(tmp_path, files)
    plan = plan_of(tracker, "s-e")
    assert (tracker.kind, plan.title, plan.waves, plan.warnings) == ("tk", "Part s-e", [["s-a"], ["s-b"]], [])
    set_status(tracker, "s-a", "done")
    assert (tmp_path / ".tickets/s-a.md").read_text() == files[".tickets/s-a.md"].replace("open", "closed")
    epic, first, second = draft_epic(tracker)
    made = (tmp_path / f".tickets/{second}.md").read_text()
    assert epic.startswith("s-") and f"deps: [{first}]\n" in made and f"parent: {epic}\n" in made


def test_the_first_board_keeps_its_ids_and_takes_new_tickets(tmp_path):
    tracker = tracker_of(tmp_path, MARKDOWN | TASK_MASTER | {OPENSPEC_FILE: OPENSPEC})
    assert plan_of(tracker, "cart").waves == [["1"]]
    assert plan_of(tracker, "master").waves == [["taskmaster-1"], ["2"]]
    listed = plan_of(tracker, OPENSPEC_FILE)
    assert (listed.epic, listed.next) == ("list-cart", ["cart.1"]) and "is list-cart" in listed.warnings[0]
    assert set_status(tracker, "taskmaster-1", "done") == list(TASK_MASTER)
    assert (plan_of(tracker, "master").next, plan_of(tracker, "cart").next) == (["2"], ["1"])
    assert draft_epic(tracker) == ("3", "4", "5") and (tmp_path / "tickets/3.md").exists()
    assert list(tracker_of(tmp_path, kind="taskmaster").read().tickets) == ["1", "2", "master"]


def test_a_broken_board_stops_no_other(tmp_path):
    broken = {"tickets/T-9.md": "", "tickets/T-1.md": "---\nepic: E\n---\n", "tasks/tasks.json": "{"}
    tracker = tracker_of(tmp_path, broken | {OPENSPEC_FILE: OPENSPEC})
    plan = plan_of(tracker, "cart")
    assert not plan.errors and any("tasks/tasks.json: it is not JSON" in each for each in plan.warnings)
    assert "T-9.md" in plan_of(tracker, "E").errors[0]
    with pytest.raises(Refusal, match="not JSON"):
        plan_of(tracker, "master")


class Remote(Tracker):
    kind = "github"

    def __init__(self):
        self.asked = []

    def read(self, wanted=()):
        self.asked.append(list(wanted))
        return Board({"7": Ticket("7", "An issue")})


def test_github_is_asked_only_about_what_no_list_has(tmp_path):
    lists = tracker_of(
        tmp_path, {OPENSPEC_FILE: OPENSPEC, "openspec/changes/7/tasks.md": OPENSPEC}, kind="openspec"
    )
    remote = Remote()
    tracker = CombinedTracker({"github": remote, "list": lists})
    assert plan_of(tracker, "cart").next == ["cart.1"] and not remote.asked
    board = tracker.read(["7", "cart.1"])
    assert remote.asked == [["7"]] and tracker.owner(board.find("7")) is remote
    assert list(board.children) == ["list-7", "cart"]
