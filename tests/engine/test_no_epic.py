"""A run of all the tickets that have no epic, and sign-offs that only a person gives."""

from dataclasses import replace

import pytest

from tests.support.simulation import Simulation
from wavedeck.supervisor.board.plan import plan_epic
from wavedeck.supervisor.board.ticket import NO_EPIC, Board, Problem, Ticket
from wavedeck.supervisor.engine.inputs import RunEpic
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.queries.epic_status import EpicStatus

GATE = {"sign_off": "bd gate resolve G", "unlisted": True}


def flat(blockers, **settings):
    """The epic E has the one ticket E-1."""
    world = Simulation({"E-1": []}, **settings)
    for name, by in blockers.items():
        world.change(name, epic=None, blocked_by=tuple(by))
    return world


def start(world):
    world.tell(RunEpic(NO_EPIC, auto=True))
    return world


def shown(world, name=NO_EPIC):
    return EpicStatus().status(world.context, name, supervised=True)


def test_what_has_no_epic_and_is_none():
    tickets = [
        *(Ticket("A"), Ticket("B", blocked_by=("A",)), Ticket("held", blocked_by=("child",))),
        *(Ticket("parked", status="backlog"), Ticket("done", status="done"), Ticket("far", unlisted=True)),
        *(Ticket("parent"), Ticket("child", epic="parent"), Ticket("childless", type="Epic")),
    ]
    problems = Problem("in an epic", "x", "parent", True), Problem("a remark", epic_known=True)
    board = Board({ticket.id: ticket for ticket in tickets}, problems)
    plan = plan_epic(board, NO_EPIC)
    assert (plan.waves, plan.held, plan.backlog) == ([["A"], ["B"]], {"held": ["child"]}, ["parked"])
    assert (plan.errors, len(plan.tickets)) == ([], 4)
    for fault in (Problem("broken", "x", epic_known=True), Problem("broken")):
        assert plan_epic(Board(board.tickets, (fault,)), NO_EPIC).errors == ["broken"]


def test_an_epic_of_that_name_keeps_it():
    tickets = Ticket(NO_EPIC), Ticket("A", epic=NO_EPIC), Ticket("B")
    assert plan_epic(Board({ticket.id: ticket for ticket in tickets}), NO_EPIC).waves == [["A"]]


def test_they_land_by_their_blockers_and_the_parked_do_not_keep_the_run_open():
    world = flat({"A": ["B"], "B": [], "P": []})
    world.change("P", status="backlog")
    assert [(e["id"], e["total"]) for e in EpicStatus().epics(world.context, supervised=True)] == [
        ("E", 1),
        (NO_EPIC, 3),
    ]
    start(world).crash()
    world.run()
    assert world.order_of_landing == ["B", "A"] and world.state.scopes[NO_EPIC].ended
    assert shown(world)["complete"] and len(shown(world)["tickets"]) == 3
    world.now += 1
    for name in "AB":
        world.change(name, status="done")
    world.change("C", epic=None)
    start(world).run()
    assert [(t["id"], t["wave"]) for t in shown(world)["tickets"]] == [("C", 1), ("P", None)]


def test_the_run_follows_the_board():
    world = start(flat({"A": [], "moved": ["A"], "P": []}))
    world.change("new", epic=None, blocked_by=("A",))
    world.change("moved", epic="E")
    world.change("later", epic=None, status="backlog")
    world.order("queue", "later")
    world.run()
    assert set(world.order_of_landing) == {"A", "P", "new", "later"} and list(world.state.scopes) == [NO_EPIC]
    assert "No longer queued: it is now part of E" in world.said("moved", "note")


def test_on_a_board_that_agents_write_to_one_that_comes_later_waits_for_a_person():
    world = flat({"A": []})
    world.world = replace(world.world, in_git=False)
    start(world)
    for name in ("queued", "named"):
        world.change(name, epic=None)
    start(world).crash()
    world.run()
    needs = [ticket["needs"]["command"] for ticket in shown(world)["tickets"] if ticket["needs"]]
    assert (world.order_of_landing, needs) == (["A"], ["wavedeck queue named", "wavedeck queue queued"])
    world.order("queue", "queued")
    world.tell(RunEpic("named", ("named",)))
    world.run()
    assert len(world.order_of_landing) == 3 and world.state.scopes[NO_EPIC].ended


def test_one_that_waits_on_an_epic_goes_on_when_that_is_run():
    world = start(flat({"A": ["E"]}))
    world.run()
    assert shown(world)["run"]["state"] == "stalled" and not world.landed
    world.start().run()
    assert world.order_of_landing == ["E-1", "A"]


@pytest.mark.parametrize("epic", ["E", None])
def test_a_sign_off_is_asked_for_once_when_it_is_due_and_never_given(epic):
    world = Simulation({"A": [], "B": ["G"], "C": ["G"]})
    world.change("G", epic=epic, blocked_by=("A",), **GATE)
    world.start()
    assert not any(ticket["needs"] for ticket in shown(world, "E")["tickets"])
    world.run()
    [need] = [ticket["needs"] for ticket in shown(world, "E")["tickets"] if ticket["needs"]]
    assert (need["command"], world.order_of_landing) == ("bd gate resolve G", ["A"])
    for verb in ("queue", "drop"):
        with pytest.raises(Refusal, match="bd gate resolve G"):
            world.order(verb, "G")
    world.change("G", status="done")
    world.run()
    assert sorted(world.order_of_landing) == ["A", "B", "C"] and world.finished
