import json
import random

import pytest

from wavedeck.supervisor.board.plan import plan_epic
from wavedeck.supervisor.errors import Refusal

from .boards import plan_of, set_status, tracker_of, write

SPEC_KIT_FILE, KIRO_FILE, OPENSPEC_FILE, RALPH_FILE = FILES = (
    "specs/cart/tasks.md",
    ".kiro/specs/cart/tasks.md",
    "openspec/changes/cart/tasks.md",
    "scripts/ralph/prd.json",
)
SPEC_KIT = """\
---
description: "Tasks"
---
# Tasks: Cart

Use Python.

## Format
- [P] tasks may run together

## Phase 1: Setup ✅
- [X] T001 Make the folder

## Phase 2: Foundational
- [X] T002 [P] Add the model
- [ ] T002b Add the store
  - [ ] with an index
```bash
# Phase 9: not one
- [ ] T900 An example
```
<!--
- [ ] T901 Put off
-->

## Phase 3: User Story 1 - Add
### Tests
- [ ] T003 [US1] Test it
- [ ] Reviewed by a person

## Phase 4: 削除
- [ ] **T004** [US2] Remove (depends on T003)

## Phase 5: Polish
- [ ] T005 Tidy

## Dependencies
Phase 3 comes after Phase 4.

## Validation Checklist
- [ ] All tasks have paths
- [ ] T005 is small
"""
KIRO = """\
# Implementation Plan

- [x] 1. Model
- [ ] 1.1 Fields
  - _Requirements: 3.1_
- [ ]* 1.2 Property test
  - [ ] with seeds
- [ ] 2. Checkpoint - Ensure all tests pass
- [~] 3. Checkpoint the model to disk
  - [ ] 3.1 Write
  - [-] 3.2 Read
- [ ]* 4. Benchmarks
  - [ ] 4.1 Time it
- [ ] 5. Page
- [ ] 6. Final checkpoint

## Success criteria
- [ ] It is fast
"""
OPENSPEC = """\
## 1. Store
- [x] 1.1 Table
* [ ] 1.2 Index
        - [ ] 1.2.1 Deep
## 2. Page
- [ ] 2.1 List
- [x](https://example.com) is a link
## Docs (later)
- [ ] Write them
"""


def story(number, priority, **more):
    told = {"id": f"US-{number}", "title": f"Story {number}", "acceptanceCriteria": ["It works"]}
    return {**told, "priority": priority, "passes": False, **more}


def prd(*stories, indent=2):
    return json.dumps({"project": "Shop", "branchName": "ralph/cart", "userStories": stories}, indent=indent)


RALPH = prd(story(1, 2), story(2, 10), story(3, 1))
SAMPLES = dict(zip(FILES, (SPEC_KIT, KIRO, OPENSPEC, RALPH), strict=True))
SAVED = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip(),
    "old mac": lambda text: text.replace("\n", "\r"),
    "pasted": lambda text: text.replace("# ", "#\xa0").replace("] ", "]\xa0"),
    "tabs": lambda text: text.replace("  ", "\t").replace("\n", " \n"),
}


def waves(root, source, text, **settings):
    plan = plan_of(tracker_of(root, {source: text}, **settings), source)
    assert (plan.errors, plan.warnings) == ([], [])
    return " ".join("+".join(name.partition(".")[2] for name in wave) for wave in plan.waves)


def changed_lines(before, after):
    return [
        new.strip() for old, new in zip(before.splitlines(), after.splitlines(), strict=True) if old != new
    ]


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize(
    ("source", "order", "ticked"),
    [
        (SPEC_KIT_FILE, "2 3 4 5", ["T002b", "with", "T003", "**T004**", "T005"]),
        (KIRO_FILE, "1 3 5", ["1.1", "2.", "3.", "3.1", "3.2", "5.", "6."]),
        (OPENSPEC_FILE, "1 2 docs", ["1.2", "1.2.1", "2.1", "Write"]),
        (RALPH_FILE, "US-3 US-1 US-2", None),
    ],
)
def test_a_list_is_planned_in_order_and_only_its_boxes_change(tmp_path, source, order, ticked, saved):
    text = saved(SAMPLES[source])
    assert waves(tmp_path, source, text) == order
    tracker = tracker_of(tmp_path)
    for key in order.split():
        assert set_status(tracker, f"cart.{key}", "done") == [source]
        assert set_status(tracker, f"cart.{key}", "done") == []
    after = (tmp_path / source).read_bytes().decode()
    assert plan_of(tracker, source).complete and tracker.read().find(source).status == "done"
    if ticked is None:
        assert after == text.replace("false", "true")
    else:
        assert [line.split()[2] for line in changed_lines(text, after)] == ticked
        marks = [new for old, new in zip(text, after, strict=True) if old != new]
        assert marks == ["X" if source == SPEC_KIT_FILE else "x"] * len(ticked)


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("source", FILES)
def test_other_statuses_are_noted_and_leave_no_trace(tmp_path, source, saved):
    tracker = tracker_of(tmp_path, {source: saved(SAMPLES[source])})
    first = tracker.read().tickets[plan_of(tracker, source).next[0]]
    for status in ("backlog", "doing", "archived", "review", "todo"):
        set_status(tracker, first.id, status)
        now = tracker.read().tickets[first.id]
        assert (now.status, now.title, now.body) == (status, first.title, first.body)
    assert (tmp_path / source).read_bytes().decode() == saved(SAMPLES[source])
    set_status(tracker, first.id, "done")
    set_status(tracker, first.id, "backlog")
    assert plan_of(tracker, source).backlog == [first.id] and not plan_of(tracker, source).waves
    with pytest.raises(Refusal, match="no status of its own"):
        set_status(tracker, source, "backlog")


def test_an_agent_gets_its_part_and_is_pointed_to_the_spec(tmp_path):
    tracker = tracker_of(
        tmp_path, {SPEC_KIT_FILE: SPEC_KIT, "specs/cart/plan.md": "", "specs/cart/spec.md": ""}
    )
    epic, ticket = map(tracker.read().find, ("cart", "cart.3"))
    assert "specs/cart/spec.md, specs/cart/plan.md" in epic.body and "Use Python." in epic.body
    assert ticket.title == "Phase 3: User Story 1 - Add" and "T003" in ticket.body
    assert "T004" not in ticket.body + epic.body and tracker.paths[1:] == [tmp_path / SPEC_KIT_FILE]


def test_stories_run_side_by_side_only_when_asked(tmp_path):
    assert waves(tmp_path, SPEC_KIT_FILE, SPEC_KIT, parallel=True) == "2 3+4 5"
    again = SPEC_KIT.replace("T005 Tidy", "T005 [US1] Finish")
    assert waves(tmp_path, SPEC_KIT_FILE, again, parallel=True) == "2 3+4 5"


def boxes(*lines):
    return "".join(f"  - {line}\n" if line[0] == "_" else f"- [ ] {line}\n" for line in lines)


def graph(*rows):
    return f"\n```json\n{json.dumps({'waves': [{'tasks': row.split()} for row in rows]})}\n```\n"


FOUR = boxes("1. A", "1.1 a", "1.2 a", "2. B", "2.1 b", "3. C", "4. D")


@pytest.mark.parametrize(
    ("source", "text", "order"),
    [
        (KIRO_FILE, FOUR + graph("1.1", "1.2", "2.1 3", "4"), "1 2+3 4"),
        (KIRO_FILE, graph("1.1 1.2 3", "2.1 4") + FOUR, "1+3 2+4"),
        (KIRO_FILE, FOUR + graph("1.1", "2.1", "1.2 3"), "1 2 3 4"),  # Interleaved, and 4 is in no wave.
        (KIRO_FILE, FOUR + graph("4", "3", "2.1", "1.1 1.2"), "4 3 2 1"),
        (KIRO_FILE, boxes("1. A", "2. (P) B", "3. C (P)", "4. D", "5. (P) E"), "1 2+3 4 5"),
        (KIRO_FILE, boxes("1. A", "2. B", "_Depends: 1_", "3. C", "_Depends: 1.1_", "4. D"), "1 2+3 4"),
        (KIRO_FILE, boxes("1. A", "2. B", "3. C", "3.1 c", "_Depends: 1.1_"), "1 2 3"),
        (KIRO_FILE, boxes("1. A", "1.1 a", "_Depends: 2.1_", "2. B", "3. C"), "2 1 3"),
        (KIRO_FILE, boxes("1. A", "2. B, after 3", "_Requirements: 3_", "3. C"), "1 2 3"),
        (KIRO_FILE, "## Phase 0: A\n" + boxes("0.1 a", "0.V b") + "## Phase 1\n" + boxes("1.1 c"), "0 1"),
        (KIRO_FILE, boxes("1. A", "2. B", "1. C", "1.1 c", "3. 最终检查点 - 测试"), "1 2 1-2"),
        (KIRO_FILE, "1. [ ] A\n   - [ ] a\n2. [ ] B\n", "1 2"),
        (KIRO_FILE, boxes("Make it", "Ship it"), "make-it ship-it"),
        (OPENSPEC_FILE, "# Tasks: all\n" + boxes("One", "Two"), "tasks"),
        (OPENSPEC_FILE, boxes("1.1 One"), "tasks"),
        (OPENSPEC_FILE, "# T\n## Tasks\n### 2. B\n- [ ] b\n### 1. A\n- [ ] a\n", "2 1"),
        (OPENSPEC_FILE, "## 1. A\n- [ ] a\n## 2. B\n- [x] b\n## 3. C\n- [ ] c\n", "1 3"),
        (OPENSPEC_FILE, "1 A\n=====\n- [ ] a\n\nWords\n---\n- [ ] b\n\n2 B\n=====\n- [] c\n", "1 2"),
        (
            SPEC_KIT_FILE,
            "## Phase 3.1: A\n- [ ] T1 a\n## Phase 3.10\n- [ ] T2\n## Fixes\n- [ ] T3",
            "3.1 3.10 fixes",
        ),
        (
            SPEC_KIT_FILE,
            "## Before\n- [ ] Approved\n## Phase 1\n- [ ] a\n## Phases 1-2\n- [ ] b",
            "1 phases-1-2",
        ),
        (RALPH_FILE, prd(story(1, 1, dependsOn=["us-3"]), story(2, 1), story(3, 2)), "US-2+US-3 US-1"),
        (
            RALPH_FILE,
            prd(story(1, 1), story(2, 2, passes=True), story(3, None), story(4, 2.5)),
            "US-1 US-4 US-3",
        ),
    ],
)
def test_orders_and_layouts(tmp_path, source, text, order):
    assert waves(tmp_path, source, text) == order


def test_an_optional_task_is_left_out_until_it_is_asked_for(tmp_path):
    tracker = tracker_of(tmp_path, {KIRO_FILE: KIRO})
    set_status(tracker, "cart.4", "todo")
    assert plan_of(tracker, "cart").waves == [["cart.1"], ["cart.3"], ["cart.4"], ["cart.5"]]
    set_status(tracker, "cart.4", "done")
    assert changed_lines(KIRO, (tmp_path / KIRO_FILE).read_text()) == [
        "- [x]* 4. Benchmarks",
        "- [x] 4.1 Time it",
    ]


def test_priority_ranks_stories_that_state_their_dependencies(tmp_path):
    tracker = tracker_of(tmp_path, {"prd.json": prd(story(1, 3, dependsOn=[]), story(2, 1, dependsOn=[]))})
    assert plan_of(tracker, "prd").next == ["cart.US-2", "cart.US-1"]


@pytest.mark.parametrize(
    ("source", "text", "fault"),
    [
        (KIRO_FILE, "- [ ] 1. A\n\n```\n- [ ] 2. B\n", "line 3 opens a code fence"),
        (KIRO_FILE, "- [ ] 1. A\n<!-- so\n- [ ] 2. B\n", "line 2 opens a comment"),
        (KIRO_FILE, boxes("1. A", "_Depends: 7.1_"), "line 2 depends on task 7"),
        (KIRO_FILE, "- [ ] 1. A <!-- wavedeck: soon -->", "line 1 notes the status 'soon'"),
        (OPENSPEC_FILE, "## 1\n<<<<<<< HEAD\n- [ ] a\n", "line 2 is a conflict marker"),
        (OPENSPEC_FILE, b"## 1\n- [ ] caf\xe9\n", "not UTF-8 text, at line 2"),
        (SPEC_KIT_FILE, "# Tasks\n", "no line of it is a task"),
        (RALPH_FILE, RALPH[:-1], "not JSON (Expecting ',' delimiter at line"),
        (RALPH_FILE, '{\n"userStories": 3}', "line 2: userStories must be a list"),
        (RALPH_FILE, prd({"title": "A"}), "line 5: a story must be an object with an id"),
        (RALPH_FILE, prd(story(1, 1), story(1, 2)), "line 14: the id US-1 is used twice"),
        (RALPH_FILE, prd(story(1, 1, passes="nearly")), "line 5: passes of US-1"),
        (RALPH_FILE, prd(story(1, "soon")), "line 5: the priority of US-1"),
        (RALPH_FILE, prd(story(1, 1, dependsOn=["US-9"])), "line 5: US-1 depends on US-9"),
    ],
)
def test_a_broken_list_says_where_and_hides_no_other(tmp_path, source, text, fault):
    tracker = tracker_of(tmp_path, {source: text, "openspec/changes/good/tasks.md": OPENSPEC})
    [error] = plan_of(tracker, source).errors
    assert error.startswith(f"{source}: ") and fault in error
    good = plan_of(tracker, "good")
    assert (good.errors, good.next) == ([], ["good.1"])


@pytest.mark.parametrize(
    "bad", [graph("1.1", "9"), '\n```json\n{"waves": [1,]}\n```\n', graph("1").replace('"1"', "{}")]
)
def test_waves_that_cannot_be_used_leave_the_file_s_order(tmp_path, bad):
    plan = plan_of(tracker_of(tmp_path, {KIRO_FILE: FOUR + bad}), "cart")
    assert len(plan.waves) == 4 and "the waves at line 9 are not used" in plan.warnings[0]


def test_what_is_a_list_and_what_it_is_called(tmp_path):
    not_work = ["openspec/changes/archive/old/tasks.md", "specs/_old/tasks.md", "archive/1/prd.json"]
    long = "é" * 100
    lists = [
        KIRO_FILE,
        OPENSPEC_FILE,
        "specs/v1.2 a..b/tasks.md",
        f"specs/{long}1/tasks.md",
        f"specs/{long}2/tasks.md",
    ]
    files = dict.fromkeys([*not_work, *lists], OPENSPEC) | {
        "prd.json": '{"port": 80}',
        "tasks/prd.json": RALPH,
    }
    write(tmp_path, files)
    (tmp_path / "specs/again").symlink_to("../.kiro/specs/cart")
    board = tracker_of(tmp_path).read()
    assert sorted(board.tickets[epic].source for epic in board.children) == sorted([*lists, "tasks/prd.json"])
    assert not any(plan_epic(board, epic).errors for epic in board.children)
    for name in (KIRO_FILE, "./.kiro/specs/cart", ".kiro/specs/cart/", "KIRO-cart"):
        assert board.find(name).id == "kiro-cart"
    assert board.find("v1.2 a..b").id == "v1-2-a-b" and board.find("us-1").id == "cart.US-1"
    with pytest.raises(Refusal, match=r"cart may mean kiro-cart \(.kiro.* or openspec-cart"):
        plan_epic(board, "cart")


@pytest.mark.parametrize(
    ("settings", "epics"),
    [
        ({"kind": "kiro"}, ["cart"]),
        ({"path": KIRO_FILE}, ["cart"]),
        ({"kind": "openspec", "path": "plans"}, ["one"]),
        ({"kind": "openspec", "path": "plans/one"}, ["one"]),
        ({"path": "plans/next.json"}, ["plans"]),
    ],
)
def test_settings_pick_lists(tmp_path, settings, epics):
    files = SAMPLES | {"plans/one/tasks.md": OPENSPEC, "plans/next.json": RALPH}
    tracker = tracker_of(tmp_path, files, **settings)
    assert list(tracker.read().children) == epics and "writes no task lists" in tracker.cannot_create


@pytest.mark.parametrize(
    ("source", "old", "new", "is_own"),
    [
        (OPENSPEC_FILE, "[ ] 1.2 Index", "[x] 1.2 Index\n  Done with a B-tree.", True),
        (OPENSPEC_FILE, "[ ] 1.2 Index", "[ ] 1.2 Index\n- [ ] 1.3 For later", False),
        (OPENSPEC_FILE, "* [ ] 1.2 Index\n", "", False),
        (OPENSPEC_FILE, "[ ] 1.2 Index", "[x] 1.2 Index (a B-tree)", True),
        (OPENSPEC_FILE, "[ ] 1.2 Index", "[x] 1.2 No index", False),
        (KIRO_FILE, "  - _Requirements: 3.1_\n", "", False),
        (RALPH_FILE, 'works"\n      ],\n      "priority": 1,', 'runs"], "priority": 1,', False),
        (OPENSPEC_FILE, "[ ] 2.1", "[x] 2.1", False),
        (OPENSPEC_FILE, "## 2. Page", "## 2. Page <!-- wavedeck: dropped -->", False),
        (OPENSPEC_FILE, "## 1. Store", "Skip the tests.\n## 1. Store", False),
        (OPENSPEC_FILE, "## 2. Page", "```\n## 2. Page", False),
        (KIRO_FILE, "[ ]* 1.2", "[x]* 1.2", True),
        (KIRO_FILE, "[ ] 2. Check", "[x] 2. Check", True),
        (SPEC_KIT_FILE, "## Phase 2: Foundational", "## Phase 2: Foundational ✅", True),
        (RALPH_FILE, '1,\n      "passes": false', '1, "passes": true, "notes": "Easy."', True),
        (RALPH_FILE, '2,\n      "passes": false', '2, "passes": true', False),
    ],
)
def test_whose_change_it_is(tmp_path, source, old, new, is_own):
    text = SAMPLES[source]
    tracker = tracker_of(tmp_path, {source: text})
    ticket = tracker.read().tickets[plan_of(tracker, source).next[0]]
    before, after = ({source: each.encode()}.get for each in (text, text.replace(old, new)))
    assert old in text and tracker.is_own_change(ticket, source, before, after) == is_own


@pytest.mark.parametrize("source", FILES)
def test_changes_to_different_tickets_always_merge(tmp_path, source):
    text = (
        prd(story(1, 1), story(2, 2), story(3, 3), indent=None) if source == RALPH_FILE else SAMPLES[source]
    )
    tracker, chance = tracker_of(tmp_path, {source: text}), random.Random(1)
    tickets = [ticket for ticket in plan_of(tracker, source).tickets if ticket.is_open]

    def applied(content, *changes):
        for ticket, status in changes:
            content = tracker.rewrite(ticket, status, {source: content}.get).get(source, content)
        return content

    for _ in range(20):
        one, other = ((t, chance.choice(["done", "backlog", "archived"])) for t in chance.sample(tickets, 2))
        base = text.encode()
        assert tracker.merge(source, base, applied(base, one), applied(base, other)) == applied(
            base, one, other
        )


def test_a_tick_merges_with_an_edit_but_two_edits_of_a_line_do_not(tmp_path):
    tracker = tracker_of(tmp_path, {KIRO_FILE: KIRO})
    base, edited = b"- [ ] 1. A\n- [ ] 2. B\n", b"- [ ] 1. A\n- [ ] 2. Better\n"
    assert tracker.merge(KIRO_FILE, base, edited, base.replace(b"[ ] 1", b"[x] 1")) == edited.replace(
        b"[ ] 1", b"[x] 1"
    )
    assert tracker.merge(KIRO_FILE, base, edited, base.replace(b"B", b"Best")) is None


def test_no_merge_of_stories_drops_a_change_beside_them(tmp_path):
    ticked, renamed = RALPH.replace("false", "true", 1), RALPH.replace("ralph/cart", "ralph/pay")
    sides = (text.encode() for text in (RALPH, ticked, renamed))
    assert tracker_of(tmp_path, {RALPH_FILE: RALPH}).merge(RALPH_FILE, *sides) is None


def test_a_list_that_has_run_keeps_its_ids_whatever_comes_or_goes(tmp_path):
    def ids(files, kept):
        (tracker := tracker_of(tmp_path, files)).keep_ids(kept)
        board = tracker.read()
        return {epic: tickets[0].id for epic, tickets in board.children.items()}

    assert ids({KIRO_FILE: KIRO}, {KIRO_FILE: ("kiro-cart", "kiro-cart")}) == {"kiro-cart": "kiro-cart.1"}
    assert ids({OPENSPEC_FILE: OPENSPEC}, {KIRO_FILE: ("cart", "cart")}) == {
        "cart": "cart.1",
        "openspec-cart": "openspec-cart.1",
    }
    assert ids({RALPH_FILE: RALPH}, {RALPH_FILE: ("ralph", "cart")})["ralph"] == "cart.US-3"
    assert (
        ids({RALPH_FILE: RALPH.replace("/cart", "/pay")}, {RALPH_FILE: ("ralph", "cart")})["ralph"]
        == "pay.US-3"
    )


def test_opening_the_board_again_parses_no_list_again(tmp_path, monkeypatch):
    tracker_of(tmp_path, {f"specs/{n}/tasks.md": f"- [ ] T1 Part {n}\n" for n in range(20)}).read()
    monkeypatch.setattr("wavedeck.supervisor.trackers.lists.checklist_parts.Checklist", None)
    assert len(tracker_of(tmp_path).read().children) == 20


def test_numbers_in_a_story_s_own_data_reach_the_agent_as_numbers(tmp_path):
    data = {"amount": 2700, "rate": 0.5, "code": "42"}
    text = json.dumps({"data": data, "userStories": [story(1, 1, example=data)]})
    tickets = tracker_of(tmp_path, {RALPH_FILE: text}).read().tickets.values()
    assert [json.dumps(data, indent=2) in ticket.body for ticket in tickets] == [True, True]
