"""Keys typed ahead of a dialog, text that is refused, and orders under `--all`."""

import sqlite3
import subprocess

import pytest

from tests.console.scripted import needy, ticket, working
from tests.console.test_step_in_keys import record
from tests.support.waiting import eventually
from wavedeck.supervisor.service.project.config import Config
from wavedeck.tui.console import repositories_feed
from wavedeck.tui.console.state.repositories import Repositories

SANDBOX = {"confined": False, "note": "", "tries_gates": False}


@pytest.fixture(autouse=True)
def repository(client, monkeypatch):
    """The list of agents is read from its settings."""
    monkeypatch.setattr(Config, "is_installed", lambda _, name: name in ("aider", "codex"))
    subprocess.run(["git", "init", "-q", client.project.root], check=True)


def asking(*can):
    return needy("T-1", "dialog", "It asks", "rm -r build", can=["approve", "reject", "answer", *can])


@pytest.mark.parametrize(
    ("keys", "order"),
    [
        (["D", "z", "enter", "a"], ("do", "z", True, None, None)),
        (["S", "a"], ("run", ["E-1"], True, True)),
        (["M", *"aider", "enter", "enter"], ("retry", "T-1", False, "aider", None, "T-1-first")),
        (["X", "y"], ("drop", "T-1", "park", "T-1-first")),
    ],
)
async def test_keys_typed_ahead_of_a_dialog_go_to_it_and_approve_nothing(console, client, keys, order):
    client.now["tickets"] = [asking("reassign", "drop")]
    record(client, "do", "retry", "drop")
    client.preview_task = lambda text, *_: {
        "title": text, "agent": "claude", "template": "chore", "description": "", "sandbox": SANDBOX,
    }  # fmt: skip
    async with console(showing="rm -r build") as you:
        await you.press(*keys)
        await eventually(lambda: order in client.orders, 30, lambda: client.orders)
        assert {given[0] for given in client.orders} == {order[0]}


async def test_naming_neither_agent_nor_model_is_no_retry(console, client):
    client.now["tickets"] = [needy("T-1", "blocked", "It failed", can=["retry", "reassign"])]
    record(client, "retry")
    async with console() as you:
        await you.press("M")
        await you.sees("The same agent")
        await you.press("enter", "enter")
        await you.sees("no agent or model was named")
        assert not client.orders


async def test_refused_text_outlives_other_orders_and_the_question_it_answered(console, client):
    client.now["tickets"] = [asking(), ticket("T-2")]
    async with console() as you:
        await you.press("i", *"precious")
        client.replace(working("T-1", "Moved on", token="second"))
        await you.sees("Moved on")
        await you.press("enter")
        await you.sees("has changed")
        await you.selects("T-2")
        await you.press("u")
        await you.sees("Did queue")
        await you.selects("T-1")
        await you.press("i", "enter")
        await you.sees("Did send")
        await you.press("i")
        await you.sees("Message T-1", without="precious")
        assert client.orders[-1] == ("send", "T-1", "precious")


async def test_a_failure_of_the_system_is_said_and_the_console_stays(console, client):
    def fail(*_):
        raise OSError(24, "Too many open files")

    client.act = client.summary = fail
    async with console() as you:
        for keys in (["x", "z", "enter"], ["W"]):
            await you.press(*keys)
            await you.sees("✗ [Errno 24] Too many open files")


async def test_the_panel_goes_on_after_a_ticket_that_cannot_be_read(console, client):
    detail = client.detail
    client.detail = lambda name: {}[name] if name == "T-9" else detail(name)
    async with console() as you:
        await you.selects("T-9")
        await you.sees("KeyError")
        await you.selects("T-4")
        await you.sees("Totals are exact.")


def test_all_repositories_are_followed_past_one_whose_events_cannot_be_read(client, monkeypatch):
    def fail(*_):
        raise sqlite3.DatabaseError

    def views():
        client.push()
        return [{"root": str(client.project.root), "status": client.now}]

    monkeypatch.setattr(repositories_feed, "ASKED_EVERY", 0)
    monkeypatch.setattr(repositories_feed, "answer_offline", fail)
    monkeypatch.setattr(repositories_feed, "list_repositories", views)
    feed = repositories_feed.RepositoriesFeed(views(), lambda message: feed.stopped.set())
    feed.run()
    assert feed.stopped.is_set()


async def test_under_all_nothing_is_done_in_a_repository_that_was_not_entered(console, client):
    async with console() as you:
        you.state.repositories = Repositories([])
        await you.press("p")
        await you.sees("Choose a repository first")
        assert not client.now["paused"]


async def test_the_lists_of_agents_and_epics_and_a_card_say_how_things_stand(console, client):
    client.now["tickets"] = [working("T-1", can=["reassign"], author="codex", step="checks_failed")]
    epic = {"title": "Tiles", "total": 1, "finished": 0, "needs": 0, "running": True}
    client.all_epics = [{**epic, "id": "E-1", "state": "stalled"}, {**epic, "id": "E-100", "state": "down"}]
    async with console() as you:
        await you.sees("checks failed")
        await you.press("M")
        await you.sees("current", "aider", without="gemini")
        assert "codex" in next(line for line in you.screen().split("\n") if "current" in line)
        await you.press("escape", "e")
        await you.sees("E-1    Tiles", "E-100  Tiles", "◆ waits for you", "■ stopped")
