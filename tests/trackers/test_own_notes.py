"""Which changes to a board's files are only a ticket's own notes, and how they merge."""

import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from .boards import draft_epic, tracker_of
from .test_beads import export, issue, with_bd

TASKS = ".taskmaster/tasks/tasks.json"
ASKED = (
    "---\nid: task-1\ntitle: Cart\nstatus: To Do\ndependencies: [task-2]\n---\nDo not round.\n\n"
    "## Acceptance Criteria\n- [ ] Adds up\n- [ ] Is fast\n\n## Implementation Notes\nOld.\n"
)
PLACES = {
    "markdown": "tickets/task-1.md",
    "tk": ".tickets/task-1.md",
    "backlog-md": "backlog/tasks/task-1 - a b.md",
}


def is_own(tracker, name, path, before, after):
    reads = ({path: text.encode()}.get if text is not None else {}.get for text in (before, after))
    return tracker.is_own_change(tracker.read().find(name), path, *reads)


@pytest.mark.parametrize("kind", PLACES)
@pytest.mark.parametrize(
    ("old", "new", "ships"),
    [
        ("Old.\n", "Old.\n\n## Notes\n\n**2027-01-04**\n\nFound it.\n", True),
        ("Old.", "New.", True),
        ("- [ ] Adds up", "<!-- AC:BEGIN -->\n- [x] #1 Adds up", True),
        ("status: To Do", "status: Done\nassignee: [me]", True),
        ("[task-2]", "\n  - TASK-2", True),
        ("\n", "\r\n", True),
        ("Do not round.", "Do round.", False),
        ("Do not round.", "Do\n## Notes\nnot round.", False),
        ("- [ ] Is fast\n", "", False),
        ("Is fast", "Is fast or not", False),
        ("- [ ] Is fast", "## Implementation Notes\n- [ ] Is fast", False),
        ("title: Cart", "title: Other", False),
        ("[task-2]", "[]", False),
        ("status: To Do", "status: Strange", False),
        ("status: To Do", "status: To Do\nattention_required: yes", False),
        ("---\nDo", "Do", False),
        (ASKED, None, False),
    ],
)
def test_a_markdown_ticket(tmp_path, kind, old, new, ships):
    tracker = tracker_of(tmp_path, {PLACES[kind]: ASKED}, kind=kind)
    after = None if new is None else ASKED.replace(old, new)
    assert is_own(tracker, "task-1", PLACES[kind], ASKED, after) == ships


@pytest.mark.parametrize("line", ["template: chore", "agent: other", "scope: [a]", "epic: E-2"])
def test_how_a_ticket_is_run_is_not_its_agent_s_to_change(tmp_path, line):
    tracker = tracker_of(tmp_path, {PLACES["markdown"]: ASKED})
    assert not is_own(tracker, "task-1", PLACES["markdown"], ASKED, ASKED.replace("title", f"{line}\ntitle"))


def test_a_renamed_file_is_known_by_its_id_and_folder(tmp_path):
    tracker = tracker_of(tmp_path, {(old := PLACES["backlog-md"]): ASKED})
    ticket, new = tracker.read().find("task-1"), "backlog/tasks/task-1 - a-b.md"

    def renamed(files):
        return tracker.renamed_to(ticket, {old, *files}, {k: v.encode() for k, v in files.items()}.get)

    assert renamed({new: ASKED}) == new
    assert not renamed({new: ASKED, old: ASKED}) and not renamed({new: ASKED.replace("task-1", "task-7")})
    assert not renamed({new.replace("tasks", "archive/tasks"): ASKED})


def task(number, **more):
    return {
        "id": number,
        "title": "Part",
        "details": "Do it.",
        "status": "pending",
        "dependencies": [],
        **more,
    }


BOARD = {
    "master": {"tasks": [task(1), task(2, subtasks=[task(1), task(2, dependencies=[1])])], "metadata": {}}
}


def changed(name, board=BOARD, **fields):
    board = copy.deepcopy(board)
    row = board["master"]
    for key, number in zip(("tasks", "subtasks"), name.split("."), strict=False):
        row = row[key][int(number) - 1]
    row |= fields
    return board


def rewritten(board):
    """As Task Master's program saves it."""
    board = copy.deepcopy(board)
    for row in board["master"]["tasks"]:
        row |= {
            "id": str(row["id"]),
            "priority": "medium",
            "updatedAt": "now",
            "subtasks": row.get("subtasks", []),
        }
        for inner in row["subtasks"]:
            inner |= {"parentId": "undefined", "dependencies": list(map(str, inner["dependencies"]))}
    board["master"]["metadata"] = {"version": "1.0.0"}
    return json.dumps(board, indent=2)


@pytest.mark.parametrize(
    ("board", "ships"),
    [
        (changed("2.2", details="Do it.\n<info added on 2027>\nDone.\n</info>", status="done"), True),
        (changed("2", changed("2.2", status="in-progress"), status="in-progress"), True),
        (changed("2.2", notes="Found it.", description=" [Updated: 1/4/2027]"), True),
        (changed("2.2", description="Less."), False),
        (changed("2", status="done"), False),
        (changed("2", status="cancelled"), False),
        (changed("2.2", details="Do less."), False),
        (changed("2.2", testStrategy="None."), False),
        (changed("2.2", dependencies=[]), False),
        (changed("2.1", details="Do it. More."), False),
        (changed("1", status="done"), False),
        (changed("1", metadata={"sprint": "next"}), False),
        (changed("1", subtasks=[task(1)]), False),
        (changed("1", subtasks=[{"dependencies": []}]), False),
    ],
)
def test_an_entry_of_task_master_s(tmp_path, board, ships):
    tracker = tracker_of(tmp_path, {TASKS: json.dumps(BOARD)})
    assert is_own(tracker, "2.2", TASKS, json.dumps(BOARD), rewritten(board)) == ships


@given(st.permutations(["1", "2.1", "2.2"]), st.text(min_size=1), st.booleans())
def test_notes_on_different_entries_merge(tmp_path_factory, names, note, is_swapped):
    tracker = tracker_of(tmp_path_factory.getbasetemp() / "tasks", kind="taskmaster")
    ours = changed(names[0], details=note, status="done")
    ours["master"]["tasks"].append(task(3))
    sides = [json.dumps(ours).encode(), rewritten(changed(names[1], details=note)).encode()]
    merged = tracker.merge(TASKS, json.dumps(BOARD).encode(), *sides[:: -1 if is_swapped else 1])
    assert json.loads(merged) == changed(names[1], ours, details=note)


def test_a_note_in_an_entry_s_metadata_is_merged(tmp_path):
    ours = changed("2", status="done")
    sides = (json.dumps(each).encode() for each in (BOARD, ours, changed("1", metadata={"found": "it"})))
    merged = tracker_of(tmp_path, kind="taskmaster").merge(TASKS, *sides)
    assert json.loads(merged) == changed("1", ours, metadata={"found": "it"})


def test_two_changes_to_one_value_conflict(tmp_path):
    sides = (json.dumps(each).encode() for each in (BOARD, *(changed("1", details=text) for text in "ab")))
    assert tracker_of(tmp_path, kind="taskmaster").merge(TASKS, *sides) is None


def test_yoi_s_thread_and_artifacts(tmp_path):
    tracker = tracker_of(tmp_path, kind="yoi")
    _, first, second = draft_epic(tracker)
    own, other = (f".yoi/tickets/{name}/" for name in (first, second))
    assert (tmp_path / own / "artifacts/.gitkeep").exists()
    thread, item = ((tmp_path / own / name).read_text() for name in ("thread.md", "item.md"))
    for path, before, after, ships in [
        (own + "thread.md", thread, thread + "More.\n", True),
        (own + "resolution.md", None, "Done.", True),
        (own + "item.md", item, item.replace("ready", "inprogress"), True),
        (own + "thread.md", thread, "More.\n", False),
        (own + "item.md", item, item.replace("One.", "Less."), False),
        (own + "artifacts/relations.json", None, "{}", False),
        (other + "thread.md", thread, thread + "More.\n", False),
    ]:
        assert is_own(tracker, first, path, before, after) == ships, path
    assert tracker.merge(own + "thread.md", b"a\n", b"a\nb\n", b"a\nc\n") == b"a\nb\nc\n"
    assert own + "thread.md" in tracker.records_of(tracker.read().find(first))


def jsonl(*rows):
    return export(*rows)[".beads/issues.jsonl"]


@pytest.mark.parametrize(
    ("rows", "ships"),
    [
        ([issue("a", notes="Found it."), issue("b")], True),
        ([issue("a"), issue("b", "in_progress", notes="Its own."), issue("c")], True),
        ([issue("a", description="Less."), issue("b")], False),
        ([issue("a"), issue("b", "closed")], False),
        ([issue("a"), issue("b", notes="Made up.")], False),
        ([issue("a"), issue("b"), issue("d")], False),
        ([issue("a")], False),
    ],
)
def test_beads_export_may_follow_its_database(tmp_path, rows, ships):
    live = issue("a"), issue("b", "in_progress", notes="Its own. More."), issue("c")
    tracker = with_bd(tmp_path, issue("E", parent=None), *live)
    assert is_own(tracker, "a", ".beads/issues.jsonl", jsonl(issue("a"), issue("b")), jsonl(*rows)) == ships


@pytest.mark.parametrize("b", [issue("b", notes="Why."), issue("b", "closed")])
def test_beads_export_may_not_take_back_what_the_base_and_the_database_say(tmp_path, b):
    live = issue("a"), issue("b", "closed", notes="Why.")
    tracker = with_bd(tmp_path, issue("E", parent=None), *live)
    assert not is_own(tracker, "a", ".beads/issues.jsonl", jsonl(*live), jsonl(issue("a"), b))


def test_beads_export_with_two_rows_of_an_issue_loses_neither_in_a_merge(tmp_path):
    twice = issue("a", notes="New.", updated_at="2"), issue("a", updated_at="1")
    sides = (jsonl(*twice, *map(issue, more)).encode() for more in ("", "b", "c"))
    assert tracker_of(tmp_path, export()).merge(".beads/issues.jsonl", *sides) is None


@pytest.mark.parametrize(
    "more", [{"comment_count": 2}, {"notes": "A. B."}, {"comments": [{"text": "C"}] * 2}]
)
def test_of_two_beads_rows_of_one_second_the_fuller_is_the_later(tmp_path, more):
    noted = issue("a", notes="A.", comment_count=1, comments=[{"text": "C"}])
    base, *sides = (jsonl(row).encode() for row in (issue("a"), noted, noted | more))
    merge = tracker_of(tmp_path, export()).merge
    assert {merge(".beads/issues.jsonl", base, *each) for each in (sides, sides[::-1])} == {sides[1]}


def test_beads_export_merges_by_issue(tmp_path):
    a, b, c = issue("a", notes="A"), issue("b", notes="B", updated_at="2"), issue("c")
    sides = [issue("a"), issue("b")], [a, issue("b", "in_progress", updated_at="1")], [issue("a"), b, c]
    tracker = tracker_of(tmp_path, export())
    assert (
        tracker.merge(".beads/issues.jsonl", *(jsonl(*s).encode() for s in sides)) == jsonl(a, b, c).encode()
    )
    rivals = (jsonl(issue("a", notes=note)).encode() for note in "xyz")
    assert tracker.merge(".beads/issues.jsonl", *rivals) is None
