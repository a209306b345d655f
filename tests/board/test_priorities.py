import json

import pytest

from tests.support.simulation import Simulation
from wavedeck.supervisor.board.plan import plan_epic
from wavedeck.supervisor.board.ticket import Board, Ticket
from wavedeck.supervisor.settings import TrackerSettings
from wavedeck.supervisor.trackers.backlog import BacklogTracker
from wavedeck.supervisor.trackers.beads_rows import board_of
from wavedeck.supervisor.trackers.common.statuses import Vocabulary
from wavedeck.supervisor.trackers.github_issues import Labels
from wavedeck.supervisor.trackers.markdown import MarkdownTracker
from wavedeck.supervisor.trackers.taskmaster import TaskMasterTracker
from wavedeck.supervisor.trackers.yoi import YoiTracker

URGENT, HIGH, LOW = 0, 1, 3


def priorities(tracker, root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    board = tracker(root, TrackerSettings()).read()
    return {name: board.priority(name) for name in board.tickets}, board.problems


def test_each_file_tracker_is_read_in_its_own_scale(tmp_path):
    words = {"a": "High", "b": "P0", "c": "3", "d": "someday", "e": "[x, y]"}
    files = {f"tickets/{name}.md": f"---\npriority: {word}\n---\n" for name, word in words.items()}
    read, problems = priorities(MarkdownTracker, tmp_path, files)
    assert read == {"a": "high", "b": "urgent", "c": "low", "d": "medium", "e": "medium"}
    assert [(p.ticket, p.epic_known) for p in problems] == [(None, True)] * 2, "they only warn"

    files = {"backlog/config.yml": "priorities: [Now, Soon, Medium, Later]\n"}
    for number, word in enumerate(["now", "Later"]):
        files[f"backlog/tasks/task-{number}.md"] = (
            f"---\nid: {number}\nstatus: To Do\npriority: {word}\n---\n"
        )
    assert priorities(BacklogTracker, tmp_path, files)[0] == {"TASK-0": "urgent", "TASK-1": "low"}

    tasks = {"master": {"tasks": [{"id": 1, "priority": "high", "subtasks": [{"id": 1}]}]}}
    read, _ = priorities(TaskMasterTracker, tmp_path, {".taskmaster/tasks/tasks.json": json.dumps(tasks)})
    assert read["1"] == read["1.1"] == "high"

    item = {".yoi/tickets/A/item.md": "---\ntitle: A\nstate: ready\npriority: 'P1'\n---\n"}
    assert priorities(YoiTracker, tmp_path, item)[0] == {"A": "high"}

    rows = '{"id": "b-1", "priority": 0}\n{"id": "b-2", "priority": 4}'
    board = board_of(rows, "export", Vocabulary({"open": "todo"}, {}))
    assert [board.priority(name) for name in board.tickets] == ["urgent", "lowest"]


@pytest.mark.parametrize(
    ("labels", "rank"),
    [
        (["priority: high"], HIGH),
        (["priority/critical-urgent"], URGENT),
        (["P3", "high priority"], HIGH),
        (["P-low"], LOW),
        (["urgent"], URGENT),
        (["low", "2", "p2p", "high-contrast"], None),
    ],
)
def test_labels_give_an_issue_its_priority(labels, rank):
    assert Labels.priority(labels) == rank


def test_a_blocker_takes_the_priority_of_what_it_holds_up():
    tickets = [
        Ticket("E"),
        Ticket("A", epic="E"),
        Ticket("B", epic="E", priority=LOW),
        Ticket("inner", epic="E", blocked_by=("B",)),
        Ticket("C", epic="inner", priority=LOW),
        Ticket("D", epic="E", priority=URGENT, blocked_by=("inner",)),
        Ticket("parked", status="backlog", epic="E", priority=URGENT, blocked_by=("A",)),
    ]
    board = Board({ticket.id: ticket for ticket in tickets})
    assert [board.priority(name) for name in "ABC"] == ["medium", "urgent", "urgent"]
    assert plan_epic(board, "E").next == ["B", "A"]


def started(sim):
    return [event.ticket for event in sim.events if event.type == "accepted"]


@pytest.mark.parametrize("schedule", ["flow", "serial"])
def test_priority_outranks_the_longest_chain(schedule):
    blockers = {"A": [], "B": ["A"], "C": ["B"], "Y": [], "Z": ["Y"]}
    sim = Simulation(blockers, {"Z": {"priority": HIGH}}, max_agents=1, schedule=schedule).start().run()
    assert started(sim)[0] == "Y"
    assert started(sim).index("Z") < started(sim).index("B")


def test_a_priority_that_changes_during_a_run_takes_effect():
    sim = Simulation({"A": [], "B": [], "C": []}, max_agents=1).start().run(10)
    sim.change("C", priority=URGENT)
    assert started(sim.run()) == ["A", "C", "B"]
