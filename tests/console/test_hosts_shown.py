"""Where each ticket is, and how each host stands, in the status and in the console."""

from tests.console.scripted import working
from tests.engine.test_placement import Fleet, hosts
from tests.support.simulation import EPIC
from wavedeck.supervisor.service.queries.epic_status import EpicStatus


def shown(world):
    return EpicStatus().status(world.context, EPIC, supervised=True)


def test_with_no_other_host_nothing_is_said_of_one():
    status = shown(Fleet(1).start().run(10))
    assert status["hosts"] == [] and status["tickets"][0]["host"] is None


def test_the_status_says_where_each_ticket_is_and_why_the_rest_wait():
    world = Fleet(3, hosts=hosts(1, big=1)).start().run(10)
    assert [ticket["host"] for ticket in shown(world)["tickets"]] == ["local", "big", None]
    world.set_hosts(hosts(big=1))
    world.cut("big")
    assert [ticket["reason"] for ticket in shown(world)["tickets"]] == [
        None,
        "Waits for big, which cannot be reached: No route",
        "Waits for a host: big cannot be reached: No route",
    ]


async def test_every_view_says_where_a_ticket_is(console, client):
    world = Fleet(1, hosts=hosts(big=8, far=1)).start().run(10)
    world.cut("far")
    client.push(tickets=[working("T-3") | {"host": "big"}], hosts=shown(world)["hosts"])
    async with console(size=(140, 40), showing="E-1") as you:
        await you.sees("! far unreachable: No route · big 1/8", "@big")
        await you.press("2")
        await you.sees("HOST")
        await you.press("4")
        await you.sees("implement @big")
