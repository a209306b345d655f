"""Backlog.md's own program reads back what wavedeck wrote, and its notes ship."""

import json
import shutil

import pytest

from tests.support.shared import SHARED, needs_shared
from tests.trackers.boards import tracker_of

from .installs import from_npm, put_on_path
from .steps import new_epic, run_auto, side_by_side, worked_on


@pytest.fixture
def backlog(repo):
    return put_on_path(repo, from_npm("backlog.md", "backlog"), "backlog", "node")


def initialise(repo, backlog):
    backlog("init", "Shop", "--defaults", "--integration-mode", "none")
    backlog("config", "set", "remoteOperations", "false")
    repo.commit()


def statuses(backlog):
    return {row["id"]: row["status"] for row in json.loads(backlog("task", "list", "--json"))["tasks"]}


def test_a_new_epic_runs_while_its_agents_write_notes(repo, backlog):
    initialise(repo, backlog)
    repo.git("switch", "-qc", "other")
    backlog("task", "create", "On another branch")
    repo.commit()
    repo.git("switch", "-q", "main")
    assert new_epic(repo) == "TASK-2"
    a, b, c = (f"TASK-2.{number}" for number in (1, 2, 3))
    assert json.loads(backlog("task", "view", c, "--json"))["task"]["dependencies"] == [a, b]
    for status, word in (("doing", "In Progress"), ("done", "Done"), ("todo", "To Do")):
        repo.wavedeck("set-status", c, status)
        assert statuses(backlog)[c] == word
    notes = (
        "backlog task edit {} -s 'In Progress' -a @me --plan Think --append-notes Noted --final-summary Made"
    )
    side_by_side(repo, {name: notes.format(name) for name in (a, b)})
    run_auto(repo, "TASK-2")
    assert worked_on(repo) == [a, b, c] and {statuses(backlog)[name] for name in ("TASK-2", a, b, c)} == {
        "Done"
    }
    assert "Noted" in backlog("task", "view", b, "--plain") and repo.git("status", "--porcelain") == ""


def test_on_a_board_with_no_epic_ticks_ship_and_a_removed_criterion_waits(repo, backlog):
    initialise(repo, backlog)
    for title in ("Ticks", "Removes", "Meddles"):
        backlog("task", "create", title, "-d", "Do it.", "--ac", "Works", "--ac", "Is fast")
    repo.settings()
    repo.commit()
    edits = {
        "TASK-1": "1 --check-ac 1 --check-ac 2",
        "TASK-2": "2 --remove-ac 2",
        "TASK-3": "2 --append-notes No",
    }
    side_by_side(repo, {name: f"backlog task edit {edit}" for name, edit in edits.items()})
    assert run_auto(repo, expect=3).stdout.count("which a person must look at") >= 2
    assert statuses(backlog) == {"TASK-1": "Done", "TASK-2": "To Do", "TASK-3": "To Do"}


@needs_shared
def test_its_notes_on_a_public_board_s_tasks_are_their_own(repo, backlog):
    source = SHARED / "data/boards/backlog-ariadne"
    for file in source.glob("backlog/**/*.*"):
        shutil.copyfile(file, repo.write(str(file.relative_to(source)), ""))
    tracker = tracker_of(repo.root)
    repo.commit()
    waits = []
    for ticket in tracker.read().loose.values():
        before = {ticket.source: (repo.root / ticket.source).read_bytes()}
        backlog("task", "edit", ticket.id, "--append-notes", "Noted.")
        after = {ticket.source: (repo.root / tracker.read().tickets[ticket.id].source).read_bytes()}
        assert before != after
        waits += [] if tracker.is_own_change(ticket, ticket.source, before.get, after.get) else [ticket.id]
    assert waits == [], repo.git("diff")
