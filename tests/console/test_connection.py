"""Opening, choosing an epic, and living with a supervisor that comes and goes."""

import threading

from tests.console.scripted import event, needy, status, working
from tests.support.waiting import eventually


def epic(name, running=False):
    run = {"running": running, "state": "moving" if running else None}
    return {"id": name, "title": f"About {name}", "total": 9, "finished": 2, "needs": 0, **run}


async def test_with_no_tickets_it_says_how_to_begin_and_starts_no_supervisor(console, client):
    client.running, client.refusal = False, "No tracker was found."
    async with console(epic=None) as you:
        await you.sees("No tracker was found.", "wavedeck init", "wavedeck demo")
        await you.press(*"jadl234", "enter", "S")
        await you.sees("Choose an epic first")
        assert client.watches == []


async def test_the_only_running_epic_opens_at_once(console, client):
    client.all_epics = [epic("E-1", running=True), epic("E-2")]
    async with console(epic=None) as you:
        await you.sees("Open the shop")
        assert client.watches == [(None, None)] and you.state.epic == "E-1"
        await you.press("e")
        await you.sees("All runs")
        await you.press("down", "down", "enter")
        await eventually(lambda: len(client.watches) == 2 and you.state.epic is None)


async def test_an_epic_is_started_only_after_its_waves_are_shown(console, client):
    client.all_epics = [epic("E-2"), epic("E-1")]
    client.now["run"] = None
    async with console(epic=None) as you:
        await you.sees("About E-2", "About E-1")
        await you.press("1", "enter")
        await you.sees(
            "Start E-1", "Wave 3", "‖ held", "Starting first commits tickets/T-9.md", "not confined here"
        )
        await you.press("enter")
        await you.sees("Not started.", without="Wave 3")
        await you.press("S")
        await you.sees("Start E-1")
        await you.press("a")
        await you.has_ordered(("run", ["E-1"], True, True))


async def test_an_epic_with_a_faulty_plan_cannot_be_started(console, client):
    client.now |= {"run": None, "errors": ["A cycle: T-1 → T-2 → T-1"]}
    async with console() as you:
        await you.sees("A cycle")
        await you.press("S")
        await you.sees("cannot start")
        await you.press("y")
        assert you.dialog and client.orders == []


async def test_it_says_when_the_supervisor_goes_and_resumes_from_the_last_event(console, client):
    async with console() as you:
        seen = client.now["seq"]
        client.drop()
        await you.sees("The supervisor went away; agents go on.", "Pad the receipt")
        client.running = True
        await you.sees("Connected again", without="went away")
        assert client.watches[-1] == (None, seen)


async def test_it_does_not_undo_wavedeck_down(console, client):
    async with console() as you:
        asked, is_running = [], client.is_running
        client.is_running = lambda: asked.append(1) or is_running()
        client.push(run=status([], "down")["run"])
        client.drop()
        await you.sees("wavedeck is down", "p resume")
        await eventually(lambda: len(asked) > 2)
        assert len(client.watches) == 1 and you.controller.farewell() == ""
        await you.press("p")
        await eventually(lambda: len(client.watches) == 2)


async def test_a_new_need_rings_once(console, client):
    async with console() as you:
        rung = []
        you.controller.signal = rung.append
        client.push(
            event("T-2", "need", "It asks\x07 a thing", notice=True), event("T-3", "need", "Something else")
        )
        await you.sees("Something else")
        client.push(title="Later")
        await you.sees("Later")
        assert len(rung) == 1 and rung[0].count("\a") == 1 and "T-2: It asks" in rung[0]
        assert client.project.root.name in rung[0] and "more" not in rung[0]
        client.push(event(None, "finished", "All is done", notice=True))
        await you.sees("All is done")
        assert "All is done" in rung[1]


async def test_the_bell_can_be_turned_off(console, client):
    async with console(notify={"bell": False}) as you:
        rung = []
        you.controller.signal = rung.append
        client.push(event("T-2", "need", "It asks a thing", notice=True))
        await you.sees("It asks a thing")
        assert rung == []


async def test_a_supervisor_that_hangs_stops_neither_the_keys_nor_quitting(console, client):
    released = threading.Event()
    client.act = client.why_not = lambda *_: released.wait()
    async with console() as you:
        await you.press("a")
        await you.sees("… approve T-3")
        await you.press("2")
        await you.sees("BLOCKERS")
        await you.press("q")
    released.set()
    assert "Agents go on" in you.controller.farewell()


async def test_the_inbox_holds_what_waits_in_another_epic(console, client):
    client.now["tickets"] = [working("T-1")]
    async with console() as you:
        rung = []
        you.controller.signal = rung.append
        await you.press("3")
        await you.sees("Nothing needs you")
        client.others = [needy("U-1", "plan", "Its plan waits", "Tidy the yard"), working("U-2")]
        client.push(event("U-1", "need", "Its plan waits", notice=True))
        await you.sees("1 needs you", "another epic", "Tidy the yard", without="Nothing needs you")
        client.push(title="Still the shop")
        await you.press("1")
        await you.sees("Still the shop", "0/1", without="Part U-")
        await you.press("n", "a")
        await you.has_ordered(("approve", "U-1", ""))
        assert len(rung) == 1


async def test_read_only_shows_the_stored_status_and_waits_for_a_supervisor(console, client):
    client.running = False
    async with console(read_only=True) as you:
        await you.press("4", "enter")
        await you.sees("a read-only console starts none", without="pane of")
        assert client.watches == client.orders == []
        client.running = True
        await you.sees("pane of T-2")


async def test_a_board_with_no_epic_opens_on_its_tickets_and_asks_before_it_starts_them(console, client):
    client.all_epics = [epic("no-epic")]
    client.now |= {"run": None, "epic": "no-epic"}
    async with console(epic=None) as you:
        await you.sees("Open the shop", "start these tickets")
        await you.press("S")
        await you.sees("Start all the tickets that have no epic?")
        await you.press("a")
        await you.has_ordered(("run", ["no-epic"], True, True))
