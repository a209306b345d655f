import pytest

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.trackers.common.protocol import NewTicket

from .boards import draft_epic, plan_of, set_status, tracker_of, write


def task(name, status="To Do", more="parent_task_id: task-1", folder="tasks", title="A"):
    return {
        f"backlog/{folder}/{name} - {title}.md": f"---\nid: {name}\nstatus: {status}\n{more}\n---\nText\n"
    }


def test_references_ignore_case_zeros_and_the_earlier_prefix(tmp_path):
    tracker = tracker_of(
        tmp_path,
        {"backlog/config.yml": '\ufefftask_prefix: "back"\r\n'}
        | task("back-001", more="reporter: @ann")
        | task("back-1.1")
        | task("back-1.10", more="parent_task_id: 1\ndependencies: [task-1.01]")
        | task("back-1.2", more="parent_task_id: BACK-1\ndependencies: [OPS-1.1]"),
    )
    plan = plan_of(tracker, "task-1")
    assert (plan.epic, plan.waves) == ("BACK-001", [["BACK-1.1"], ["BACK-1.10"]])
    assert "unknown blocker OPS-1.1" in plan.errors[0]


def test_folders_decide_what_is_alive(tmp_path):
    tracker = tracker_of(
        tmp_path,
        task("task-1", more="")
        | task("task-2", folder="completed")
        | task("task-3", folder="archive/tasks")
        | task("task-4", "Done", folder="archive/tasks")
        | task("task-4")
        | task("draft-1", folder="drafts")
        | task("task-5", folder="tasks/nested")
        | {"backlog/archive/tasks/task-6.md": "---\nbroken"},
    )
    plan = plan_of(tracker, "TASK-1")
    statuses = {"DRAFT-1": "backlog", "TASK-2": "done", "TASK-3": "archived", "TASK-4": "todo"}
    assert {ticket.id: ticket.status for ticket in plan.tickets} == statuses
    assert (plan.errors, plan.warnings, set_status(tracker, "TASK-2", "done")) == ([], [], [])
    with pytest.raises(Refusal, match="not among the live tasks"):
        set_status(tracker, "TASK-2", "todo")
    write(tmp_path, task("TASK-04", title="B"))
    assert "duplicate id" in plan_of(tracker, "TASK-1").errors[0]


def test_a_board_s_own_statuses_are_placed_by_their_order(tmp_path):
    words = ["Idee", "Offen", "Läuft", "Fertig"]
    files = {"backlog/config.yml": f"default_status: Offen\nstatuses: [{', '.join(words)}]\n"}
    for number, word in enumerate([*words, "Won't Do"], 2):
        files |= task(f"task-{number}", word)
    tracker = tracker_of(tmp_path, files)
    statuses = [ticket.status for ticket in plan_of(tracker, "task-1").tickets]
    assert statuses == ["backlog", "todo", "doing", "done", "archived"]
    (path,) = set_status(tracker, "task-3", "done")
    assert (tmp_path / path).read_text() == files[path].replace("Offen", "Fertig")
    with pytest.raises(Refusal, match="no status that means review"):
        set_status(tracker, "task-3", "review")


def test_done_is_not_written_as_a_last_status_that_means_given_up(tmp_path):
    config = {"backlog/config.yml": "statuses:\n  - To Do\n  - Done\n  - Wont Do\n"}
    tracker = tracker_of(tmp_path, config | task("task-2"))
    (path,) = set_status(tracker, "task-2", "done")
    assert "status: Done\n" in (tmp_path / path).read_text()


def test_the_text_names_the_references(tmp_path):
    tracker = tracker_of(tmp_path, task("task-2", more="references:\n  - src/cart.py"))
    assert tracker.text(tracker.read().find("task-2")) == "Text\n\n## References\n\n- src/cart.py"


def test_new_tasks_go_where_the_root_config_says(tmp_path):
    config = {"backlog.config.yml": "backlog_directory: plan\ntask_prefix: pg\nzero_padded_ids: 3\n"}
    assert draft_epic(tracker_of(tmp_path, config)) == ("PG-001", "PG-001.01", "PG-001.02")
    assert (tmp_path / "plan/tasks/pg-001 - Cart-v2.md").exists()


def test_an_empty_file_stops_the_task_that_its_name_puts_it_under(tmp_path):
    files = (
        task("task-2") | task("task-4", more="parent_task_id: task-3") | {"backlog/tasks/task-1.1 - A.md": ""}
    )
    tracker = tracker_of(tmp_path, files)
    assert "it is empty" in plan_of(tracker, "task-1").errors[0]
    assert plan_of(tracker, "task-3").errors == []


def test_a_new_id_is_on_no_other_branch_and_in_no_other_worktree(repo):
    tracker = tracker_of(repo.root, kind="backlog-md")
    repo.git("switch", "-qc", "other")
    repo.write("backlog/tasks/task-4 - é b.md", "")
    repo.commit()
    repo.git("switch", "-q", "main")
    assert tracker.create(NewTicket("One", "task", ""))[0] == "TASK-5"
    repo.git("worktree", "add", "-q", "../side", "other")
    repo.write("../side/backlog/tasks/task-8 - c.md", "")
    assert tracker.create(NewTicket("Two", "task", ""))[0] == "TASK-9"
