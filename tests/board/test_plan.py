import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavedeck.supervisor.board.plan import natural_key, plan_epic, plan_tickets
from wavedeck.supervisor.board.ticket import Board, Problem, Ticket
from wavedeck.supervisor.errors import Refusal


def ticket(name, blockers="", status="todo", epic="E"):
    return Ticket(name, status=status, epic=epic, blocked_by=tuple(blockers.split()), source=f"{name}.md")


def board(*tickets, problems=()):
    return Board({t.id: t for t in (ticket("E", epic=None), *tickets)}, problems)


def plan(*tickets, pattern=None, problems=()):
    return plan_epic(board(*tickets, problems=problems), "e", pattern)


def test_natural_order():
    names = ["1.1", "1.9", "1.10", "2", "a", "t-1", "T-2", "T-10", "T-10.1"]
    assert sorted(set(names), key=natural_key) == names


def test_waves_chains_and_the_critical_path():
    found = plan(ticket("T-10", "T-2 T-3"), ticket("T-3", "T-1"), *map(ticket, ["T-2", "T-1", "T-0"]))
    assert found.waves == [["T-0", "T-1", "T-2"], ["T-3"], ["T-10"]]
    assert found.next == ["T-0", "T-1", "T-2"]
    assert found.chain == {"T-0": 1, "T-1": 3, "T-2": 2, "T-3": 2, "T-10": 1}
    assert found.critical_path == ["T-1", "T-3", "T-10"]
    assert (found.epic, found.errors, found.warnings, found.complete) == ("E", [], [], False)


def test_parked_and_outside_tickets_hold_what_waits_on_them():
    found = plan(
        ticket("OPS", epic=None),
        ticket("parked", status="backlog"),
        ticket("free"),
        ticket("a", "free OPS"),
        ticket("b", "a free"),
        ticket("c", "parked"),
    )
    assert found.held == {"a": ["OPS"], "b": ["a"], "c": ["parked"]}
    assert (found.waves, found.backlog, found.wave_of) == ([["free"]], ["parked"], {"free": 1})


@pytest.mark.parametrize("status", ["done", "archived"])
def test_a_closed_ticket_holds_nothing_back(status):
    found = plan(ticket("OPS", epic=None), ticket("a", "OPS b", status), ticket("b", "a"))
    assert (found.waves, found.held, found.errors) == ([["b"]], {}, [])
    assert plan(ticket("a", status=status)).complete


def test_each_cycle_is_shown_once_as_its_path():
    found = plan(ticket("a", "b"), ticket("b", "X"), ticket("X", "a", epic=None), ticket("c", "c a"))
    assert len(found.errors) == 2
    assert "a (a.md)" in found.errors[0] and "a -> b -> X -> a" in found.errors[0]
    assert "c -> c" in found.errors[1]


def test_a_cycle_elsewhere_only_holds():
    found = plan(ticket("a", "X"), ticket("X", "Y", epic=None), ticket("Y", "X", epic=None))
    assert (found.errors, found.held) == ([], {"a": ["X"]})


def test_an_unknown_blocker_matters_only_while_the_ticket_is_open():
    found = plan(ticket("a", "gone"), ticket("b", "lost", "done"))
    assert found.errors == ["a (a.md) has the unknown blocker gone. Correct or remove it."]
    assert found.waves == [] and "lost" in found.warnings[0]


@pytest.mark.parametrize(
    "name", ["../x", "a/b", "-x", "a b", "a..b", "x.lock", "HEAD", "$(x)", "x.", "x" * 200]
)
def test_an_unsafe_id_is_an_error(name):
    assert "cannot name a branch" in plan(ticket(name)).errors[0]


@given(st.text("aZé1_.#+-@{/ ~", min_size=1, max_size=5))
def test_git_takes_every_id_that_the_plan_takes(name):
    if not plan(ticket(name)).errors:
        subprocess.run(["git", "check-ref-format", f"refs/heads/{name.lower()}"], check=True)


def test_ids_that_collide_or_miss_the_pattern():
    assert "share a branch" in plan(ticket("a"), ticket("A")).errors[0]
    (error,) = plan(ticket("T-1"), ticket("T-10"), pattern=r"^T-\d$").errors
    assert error.startswith("T-10 (T-10.md)") and "id_pattern" in error


def test_a_problem_is_an_error_only_where_it_may_belong():
    problems = (
        Problem("ours", "x", "E", True),
        Problem("anyone's"),
        Problem("theirs", "y", "F", True),
        Problem("a child's", "a", None, True),
    )
    found = plan(ticket("a", status="done"), problems=problems)
    assert (found.errors, found.warnings) == (["ours", "anyone's", "a child's"], ["theirs"])
    assert not found.complete


def test_warnings_about_the_epic_and_its_inner_epics():
    found = plan(
        ticket("E", "OPS a", epic=None),
        ticket("OPS", epic=None),
        ticket("a"),
        ticket("a.1", "gone", epic="a"),
        ticket("b", "E"),
    )
    assert (found.waves, found.errors) == ([["a"]], [])
    assert [warning[:28] for warning in found.warnings] == [
        "The epic E itself waits on O",
        "b (b.md) waits on its own ep",
        "In an inner epic, a.1 (a.1.m",
    ]


def test_an_unknown_epic_is_refused_with_suggestions():
    tickets = board(ticket("PG-100", epic=None), ticket("PG-101", epic="PG-100"))
    with pytest.raises(Refusal, match="Did you mean PG-100"):
        plan_epic(tickets, "pg100")
    with pytest.raises(Refusal, match=r"not an epic.*Open epics: PG-100"):
        plan_epic(tickets, "PG-101")
    with pytest.raises(Refusal, match="board is empty"):
        plan_epic(Board(), "E")


def test_chosen_tickets_are_held_by_the_others():
    tickets = board(ticket("a"), ticket("b", "a"), ticket("c"), ticket("d", "c"))
    found = plan_tickets(tickets, ["D", "b", "a", "A"])
    assert (found.epic, found.waves, found.held) == (None, [["a"], ["b"]], {"d": ["c"]})


def test_a_chain_or_a_ring_longer_than_the_stack():
    chain = [ticket(f"T-{n}", f"T-{n - 1}") for n in range(1, 5000)]
    assert len(plan(ticket("T-0"), *chain).critical_path) == 5000
    (error,) = plan(ticket("T-0", "T-4999"), *chain).errors
    assert len(error) < 600 and "T-1 -> T-0" in error


@given(st.lists(st.tuples(st.sets(st.integers(0, 6), max_size=2), st.booleans()), min_size=7, max_size=7))
def test_any_graph_against_the_definitions(rows):
    waits = {n: {b for b in blockers if rows[b][1]} for n, (blockers, is_open) in enumerate(rows) if is_open}
    found = plan(
        *(ticket(str(n), " ".join(map(str, b)), "todo" if o else "done") for n, (b, o) in enumerate(rows))
    )
    placed, waves = set(), []
    while wave := [n for n in waits if n not in placed and waits[n] <= placed]:
        waves.append([str(n) for n in wave])
        placed.update(wave)
    assert found.waves == waves
    assert bool(found.errors) == (len(placed) < len(waits))
    assert len(found.critical_path) == len(waves)


def test_an_epic_whose_only_ticket_is_broken_is_neither_unknown_nor_a_plain_ticket():
    problems = (Problem("x.md is broken", "x", "E", True),)
    assert plan_tickets(board(problems=problems), ["E"]).errors == ["x.md is broken"]
    with pytest.raises(Refusal, match="is broken"):
        plan_epic(Board({}, problems), "e")
