"""A whole epic from each kind of board, through the real supervisor."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support.shared import SHARED, needs_shared
from tests.support.waiting import until
from tests.trackers.boards import documented, draft_epic, tracker_of, write
from tests.trackers.test_beads import FAKE_BD, export, issue


def run(repo, epic, expect=0):
    return repo.wavedeck("run", epic, "--headless", "--yes", "--auto", expect=expect)


def assert_finished(repo, epic, tickets):
    assert json.loads(repo.wavedeck("plan", epic, "--json").stdout)["complete"]
    assert sorted(step.split()[0] for step in repo.steps()) == sorted(tickets)
    assert all(repo.git("show", f"main:{ticket}.out") for ticket in tickets)
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize("kind", ["backlog-md", "taskmaster", "yoi"])
@pytest.mark.slow
def test_a_board_of_files_lands_with_done_in_each_merge(repo, kind):
    tracker = tracker_of(repo.root, kind=kind)
    epic, first, second = draft_epic(tracker)
    repo.settings()
    repo.commit()
    run(repo, "master" if kind == "taskmaster" else epic)
    assert_finished(repo, epic, [first, second])
    board = tracker.read()
    assert board.tickets[epic].status == "done"
    assert "One." in repo.read(f"../prompt-{first}-implement-1")
    merge = repo.git("log", "--first-parent", "--format=%H", "main", "--", f"{first}.out")
    assert board.tickets[first].source in repo.git("diff", "--name-only", f"{merge}^", merge)


@pytest.mark.slow
def test_a_script_s_changes_are_committed(repo):
    command = [sys.executable, "-S", "mine"]
    tracker = tracker_of(repo.root, {"mine": documented("python")}, command=command)
    epic, first, second = draft_epic(tracker)
    repo.settings(tail=f"[tracker]\ncommand = {json.dumps(command)}")
    repo.commit()
    run(repo, epic)
    assert_finished(repo, epic, [first, second])
    assert {row["status"] for row in json.loads(repo.git("show", "main:board.json")).values()} == {"done"}


@pytest.mark.slow
def test_beads_needs_bd_and_then_lands(repo):
    rows = [issue("a"), issue("b", links=[("blocks", "a")])]
    write(repo.root, export(*rows) | {".gitignore": ".beads/db.*\n"})
    repo.settings(tail=f'[tracker]\nkind = "beads"\ncommand = ["{repo.home}/bd"]')
    repo.commit()
    write(repo.home, {"bd": FAKE_BD})
    assert "can only be read" in run(repo, "E", expect=1).stderr
    write(repo.root, {".beads/db.json": json.dumps([issue("E", parent=None), *rows])})
    run(repo, "E")
    assert_finished(repo, "E", ["a", "b"])
    assert {row["status"] for row in json.loads(repo.read(".beads/db.json"))} == {"closed"}


@needs_shared
@pytest.mark.slow
def test_an_epic_of_a_public_board_runs_to_the_end(repo):
    source = SHARED / "data/boards/backlog-ariadne"
    write(repo.root, {str(p.relative_to(source)): p.read_bytes() for p in source.glob("backlog/**/*.*")})
    repo.settings()
    repo.commit()
    run(repo, "task-196")
    tickets = [f"TASK-196.{number}" for number in range(1, 11)]
    assert_finished(repo, "TASK-196", tickets)
    changes = repo.git("diff", "--unified=0", repo.start, "main", "--", "backlog").splitlines()
    edits = [line for line in changes if line[0] in "+-" and line[:3] not in ("+++", "---")]
    assert edits == ["-status: To Do", "+status: Done"] * 11
    if program := shutil.which("backlog"):
        for ticket in ("TASK-196", *tickets):
            command = [program, "task", "view", ticket, "--json"]
            shown = subprocess.check_output(command, cwd=repo.root, env=repo.env)
            assert json.loads(shown)["task"]["status"] == "Done"


@pytest.mark.slow
def test_a_ticket_broken_during_the_run_keeps_the_epic_open_until_it_is_mended(repo):
    repo.epic({"T-1": [], "T-2": ["T-1"]}).hold("T-1")
    repo.detach("--auto")
    repo.await_phase("T-1", "running")
    repo.write("tickets/T-2.md", "---\nepic: E-1\nblocked_by: [T-1\n---\n")
    repo.commit()
    until(lambda: repo.status()["errors"])
    repo.release("T-1")
    until(lambda: repo.read("T-1.out") and repo.status()["run"]["state"] != "moving")
    assert repo.status()["run"]["state"] == "stalled" and "status: todo" in repo.read("tickets/E-1.md")
    repo.ticket("T-2", ["T-1"])
    repo.commit()
    run(repo, "E-1")
    assert_finished(repo, "E-1", ["T-1", "T-2"])


def test_tickets_with_no_epic_are_shown_and_land_with_their_agents_notes(repo):
    """Backlog.md's program renames a file whose name it would not have chosen."""
    for number, after in ((1, "task-2"), (2, "")):
        fields = f"id: task-{number}\ntitle: A part\nstatus: To Do\ndependencies: [{after}]"
        repo.write(f"backlog/tasks/task-{number} - a b.md", f"---\n{fields}\n---\nDo it.\n")
    repo.script(
        "TASK-2", '(cd backlog/tasks; mv task-2* "task-2 - a-b.md"; echo Noted. >> "task-2 - a-b.md")'
    )
    repo.epic({"T-1": []})
    shown = repo.wavedeck("status").stdout
    assert all(words in shown for words in ("2 tickets in 2 waves", "TASK-1", "E-1"))
    assert json.loads(repo.wavedeck("status", "--json").stdout)["waves"] == [["TASK-2"], ["TASK-1"]]
    assert "Name an epic" in repo.wavedeck("run", "", "--yes", expect=2).stderr
    repo.wavedeck("run", "--headless", "--yes", "--auto")
    assert [step.split()[0] for step in repo.steps()] == ["TASK-2", "TASK-1"]
    merged = repo.git("show", "main^:backlog/tasks/task-2 - a-b.md")
    assert "status: Done" in merged and merged.endswith("Noted.")
    assert "Open epics: E-1" in repo.wavedeck("run", "--yes", expect=2).stderr
