"""The keys by which the operator steps in, against a scripted client."""

import os
import threading
import time
from typing import get_args

from tests.console.scripted import event, needy, ticket, working
from wavedeck.supervisor.codes import Verb
from wavedeck.supervisor.engine.needs import NEEDS
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api import looks
from wavedeck.tui.console.actions.action_table import GROUPS


def record(client, *calls):
    def recorder(call):
        return lambda *given, **named: client.orders.append((call, *given, *named.values())) or "Done."

    for call in calls:
        setattr(client, call, recorder(call))


def test_every_verb_has_a_key():
    keyed = {it for group in GROUPS.values() for a in group if a.keys for it in (a.name, *a.verbs)}
    assert {*get_args(Verb), *(verb for _, verb in NEEDS.values())} <= keyed


async def test_a_needs_own_verb_is_offered_first_and_starting_over_asks(console, client):
    stuck = needy("T-1", "blocked", "Its stack is gone", can=["retry", "start-over"])
    stuck["needs"]["verb"] = "start-over"
    client.now["tickets"] = [stuck]
    record(client, "retry")
    async with console() as you:
        await you.sees("F start-over  r retry")
        await you.press("?")
        await you.sees("Start it over", without="Revert its merge")
        await you.press("escape", "F")
        await you.sees("Start over T-1?")
        await you.press("enter", "F", "y")
        await you.has_ordered(("retry", "T-1", True, "T-1-first"))


async def test_outputs_are_handed_in_and_a_slip_is_offered_again(console, client):
    client.now["tickets"] = [working("T-1", can=["hand-in"], model="big", priority="high")]
    record(client, "hand_in")
    async with console() as you:
        await you.sees("model    big", "priority high")
        await you.press("H", "o", *"one", "ctrl+j", *"two", "enter")
        await you.sees("Begin each output with NAME=")
        await you.press("H", "o", "up", "home", *"plan=", "enter")
        await you.has_ordered(("hand_in", "T-1", {"plan": "one\ntwo"}, "T-1-first"))


async def test_another_fate_for_dependants_is_shown_before_it_is_dropped(console, client):
    client.now["tickets"] = [working("T-1", can=["drop"]), ticket("T-2", blocked_by=["T-1"])]
    client.drop = lambda name, fate, token, preview=False: (
        f"T-2 would {fate}." if preview else client.act("drop", name, fate, token)
    )
    async with console() as you:
        await you.press("X")
        await you.sees("T-2 would park.")
        await you.press("s")
        await you.sees("T-2 would keep.")
        assert not client.orders
        await you.press("y")
        await you.has_ordered(("drop", "T-1", "keep"))


async def test_the_empty_console_follows_a_trial_and_shows_its_refusal_whole(console, client):
    tried, sandbox = threading.Event(), {"confined": True, "note": "", "tries_gates": True}

    def do(*_):
        tried.wait(30)
        raise Refusal("\n".join(["It fails in the sandbox.", *map(str, range(9)), 'read = ["/opt/data"]']))

    client.running, client.do = False, do
    client.events = lambda after: [event(None, "note", "They fail there.", seq=2)] * (after < 2)
    client.preview_task = lambda text, *_: {
        "title": text, "agent": "claude", "template": "chore", "description": "", "sandbox": sandbox,
    }  # fmt: skip
    async with console(epic=None, size=(80, 24)) as you:
        await you.sees("D has an agent do one task")
        await you.press("D", *"Tidy", "enter")
        await you.sees("first tried in the sandbox")
        await you.press("y")
        await you.sees("Starting the task. They fail there.")
        tried.set()
        await you.sees("Could not start", 'read = ["/opt/data"]')
        await you.press("escape", "L")
        await you.sees("Latest first", 'read = ["/opt/data"]')
        await you.press("escape", "D")
        await you.sees("Tidy")


async def test_a_task_begun_from_the_inbox_opens_on_its_own_board(console, client):
    def do(*_):
        client.now["tickets"] = [working("do-1"), *(it for it in client.now["tickets"] if it["needs"])]
        return "do-1"

    client.do = do
    client.preview_task = lambda text, *_: {
        "title": text, "agent": "claude", "template": "chore", "description": "",
        "sandbox": {"confined": False, "note": "", "tries_gates": False},
    }  # fmt: skip
    async with console(size=(80, 24)) as you:
        await you.press("3", "D", *"Tidy", "enter")
        await you.sees("Start this task?")
        await you.press("y")
        await you.sees("Started do-1", "WORKING 1")


async def test_the_demo_ends_on_the_summary(console, client):
    async with console() as you:
        you.app.ends_on_summary = True
        client.push(event(None, "finished", "E-1 is finished"))
        await you.sees("What happened in shop")


async def test_after_a_long_absence_the_summary_leads_past_the_epics_to_a_decision(console, client):
    client.project.state.mkdir(parents=True)
    looks.note_visit(client.project)
    os.utime(client.project.state / "visited", (evening := time.time() - 8 * 3600,) * 2)
    epic = {"title": "", "total": 1, "finished": 0, "needs": 1, "running": True, "state": "stalled"}
    client.all_epics = [epic | {"id": "E-1"}, epic | {"id": "E-2"}]
    async with console(read_only=True, showing="What happened in shop, since") as you:
        await you.press("escape", "j")
    async with console(epic=None) as you:
        await you.sees("What happened in shop, since")
        await you.press("n")
        await you.sees("╭─ T-7", without="Type to search")
    assert looks.last_visit(client.project) > evening + 3600
    async with console() as you:
        await you.app.workers.wait_for_complete()
        assert not you.dialog
