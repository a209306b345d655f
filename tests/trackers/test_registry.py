import pytest

from wavedeck.supervisor.trackers.registry import detect_kinds

from .boards import tracker_of, write


@pytest.mark.parametrize(
    ("names", "kind"),
    [
        (["tickets/T-1.md", ".beads/config.yaml"], "markdown"),
        (["tickets/README.md", "tickets/models.py", ".beads/config.yaml"], "beads"),
        (["backlog/config.yml"], "backlog-md"),
        ([".backlog/tasks/task-1 - A.md"], "backlog-md"),
        ([".taskmaster/tasks/tasks.json"], "taskmaster"),
        ([".yoi/tickets/0/item.md"], "yoi"),
        (["backlog/ideas.txt"], None),
    ],
)
def test_detection(tmp_path, names, kind):
    write(tmp_path, dict.fromkeys(names, ""))
    assert next(iter(detect_kinds(tmp_path)), None) == kind


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ({"kind": "yoi"}, "yoi"),
        ({"command": "./mine"}, "script"),
        ({"path": "docs/plan"}, "markdown"),
        ({"path": "plan/tasks.json"}, "taskmaster"),
    ],
)
def test_settings_win_over_detection(tmp_path, settings, kind):
    assert tracker_of(tmp_path, {".beads/issues.jsonl": ""}, **settings).kind == kind


def test_with_nothing_there_the_board_is_empty(tmp_path):
    tracker = tracker_of(tmp_path)
    assert (tracker.kind, tracker.paths, tracker.read().tickets) == ("markdown", [tmp_path / "tickets"], {})
