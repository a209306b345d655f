import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.trackers.common import json_spans, limits

from .boards import draft_epic, plan_of, set_status, tracker_of

FILE = ".taskmaster/tasks/tasks.json"


def task(number, *dependencies, **more):
    return {"id": number, "title": "é", "status": "pending", "dependencies": list(dependencies), **more}


def tasks(root, **tags):
    return tracker_of(
        root, {FILE: json.dumps({tag: {"tasks": rows} for tag, rows in tags.items()}, indent=2)}
    )


def test_a_tag_and_a_task_are_both_epics(tmp_path):
    subtasks = [task(1, 7), task("2", 1), task("7.3", "7.2", 9), task(4, "1.10")]
    tracker = tasks(
        tmp_path,
        master=[
            task(1, status="done", subtasks=[task(1), task(10, status="completed")]),
            task("7", 1, subtasks=subtasks, details="The whole", testStrategy="Try it"),
            task(9, "7"),
        ],
    )
    (tmp_path / FILE).write_text((tmp_path / FILE).read_text().replace('"1.10"', "1.10"))
    assert plan_of(tracker, "master").waves == plan_of(tracker, "tag:master").waves == [["7"], ["9"]]
    inner = plan_of(tracker, "7")
    assert (inner.waves, inner.held) == ([["7.1", "7.4"], ["7.2"]], {"7.3": ["9"]})
    assert tracker.text(inner.tickets[0]).endswith("The whole\n\n## Test strategy\n\nTry it")


def test_other_tags_put_their_name_before_their_numbers(tmp_path):
    tracker = tasks(tmp_path, cart=[task(1), task(2, 1)], master=[task(1)])
    assert plan_of(tracker, "cart").waves == [["cart-1"], ["cart-2"]]
    set_status(tracker, "cart-1", "done")
    set_status(tracker, "cart-2", "archived")
    statuses = {name: ticket.status for name, ticket in tracker.read().tickets.items()}
    assert statuses == {"cart": "done", "cart-1": "done", "cart-2": "archived", "master": "todo", "1": "todo"}


def test_one_value_changes_in_a_file_from_before_tags(tmp_path):
    before = (
        '\ufeff{"meta": {"status": "pending"},\r\n\t"tasks":[{"id":1.0, "title":"\\u00e9 \\"status\\": é",'
        '"subtasks": [{"status" :  "pending", "id": "1"}], "status": "pending"}]}'
    )
    tracker = tracker_of(tmp_path, {"tasks/tasks.json": before})
    assert set_status(tracker, "1.0.1", "doing") == ["tasks/tasks.json"]
    assert set_status(tracker, "1.0.1", "doing") == []
    assert (tmp_path / "tasks/tasks.json").read_bytes().decode() == before.replace(
        '  "pending', '  "in-progress'
    )
    assert os.listdir(tmp_path / "tasks") == ["tasks.json"]


def test_a_broken_row_stops_only_its_own_epic(tmp_path):
    tracker = tasks(tmp_path, master=[task(1, subtasks=["Just text", task(2, {"id": 1})]), task(2)])
    assert len(plan_of(tracker, "1").errors) == 2
    assert plan_of(tracker, "master").errors == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [('{\n"master": ,}', "line 2"), ("[]", "object of tags"), ("[" * 10**5, "too deeply")],
    ids=len,
)
def test_a_broken_file_is_refused(tmp_path, content, cause):
    with pytest.raises(Refusal, match=f"^{FILE}: .*{cause}"):
        tracker_of(tmp_path, {FILE: content}).read()


def test_a_fresh_lock_is_respected_and_a_stale_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LOCK_SECONDS", 0)
    tracker, lock = tasks(tmp_path, master=[task(1)]), tmp_path / f"{FILE}.lock"
    lock.mkdir()
    os.utime(lock, (2**33, 2**33))
    with pytest.raises(Refusal, match="holds this lock"):
        set_status(tracker, "1", "done")
    os.utime(lock, (0, 0))
    assert set_status(tracker, "1", "done") == [FILE] and not lock.exists()


def test_new_tasks_keep_the_file_s_style(tmp_path):
    tracker = tasks(tmp_path, master=[{"id": 4}])
    assert draft_epic(tracker) == ("5", "5.1", "5.2")
    text = (tmp_path / FILE).read_text()
    assert text == json.dumps(json.loads(text), indent=2, ensure_ascii=False)


JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.text('a"\\{[,: é'),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text('a":', max_size=2), inner, max_size=3)
    ),
    max_leaves=6,
)


@given(st.dictionaries(st.sampled_from("abc"), JSON_VALUES), JSON_VALUES, st.sampled_from([2, "\t"]))
def test_an_edit_gives_what_writing_the_whole_file_would(holder, value, indent):
    def dumped(row):
        return json.dumps({"x": [0, row]}, indent=indent, ensure_ascii=False)

    assert json_spans.with_member(dumped(holder), ["x", 1], "b", value) == dumped(holder | {"b": value})


def test_a_status_goes_into_the_tag_that_is_read_when_a_merge_left_two(tmp_path):
    stale, live = json.dumps({"tasks": [task(7)]}), json.dumps({"tasks": [task(1)]})
    tracker = tracker_of(tmp_path, {FILE: f'{{"master": {stale}, "master": {live}}}'})
    set_status(tracker, "1", "done")
    assert tracker.read().tickets["1"].status == "done"
    assert stale in (tmp_path / FILE).read_text()


def test_a_project_that_has_no_tasks_yet_takes_the_new_ones(tmp_path):
    assert draft_epic(tracker_of(tmp_path, {".taskmaster/config.json": "{}"})) == ("1", "1.1", "1.2")
