"""The reloader hears of commits at once, outlives its own faults, and forgets old questions."""

import asyncio
import threading

import pytest
import watchfiles

from tests.support.readings import Readings
from tests.support.waiting import eventually
from wavedeck.supervisor.board.ticket import Board, Ticket
from wavedeck.supervisor.service.daemon import reloader
from wavedeck.supervisor.service.storage.tickets_to_read import CALLS_REMEMBERED, REMEMBERED_FOR, AskedAbout
from wavedeck.supervisor.system.git.command import WRITING


@pytest.fixture
async def seen(repo, monkeypatch):
    seen = Readings(repo.epic({"T-1": []}, tail='[ship]\npoll = "1h"'), monkeypatch)
    seen.watch()
    await seen.world()
    task = asyncio.create_task(seen.reloader.keep_reloading())
    yield seen
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


def broken(*args, **named):
    raise ZeroDivisionError("by surprise")


async def test_a_commit_is_heard_of_though_it_changes_no_file(seen, repo):
    repo.ticket("T-2")
    assert (await seen.world()).uncommitted == {"T-2"}
    for name in ("T-2", "T-3"):  # By the second, nothing is left over from the start.
        repo.ticket(name)
        await eventually(lambda name=name: seen.reloader.snapshot.world.uncommitted == {name})
        repo.commit()
        await eventually(lambda: not seen.reloader.snapshot.world.uncommitted)


async def test_an_unforeseen_error_is_shown_and_outlived(seen, repo, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(reloader, "take_snapshot", broken)
        repo.git("commit", "-qm", "Stir", "--allow-empty")
        await eventually(lambda: "by surprise" in seen.reloader.fault)
    repo.git("commit", "-qm", "Stir", "--allow-empty")
    await eventually(lambda: not seen.reloader.fault)


async def test_a_watch_that_fails_is_shown_and_begun_again(seen, repo, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(watchfiles, "watch", broken)
        repo.settings(tail='[tracker]\npath = "elsewhere/board"')
        await seen.world()
        await eventually(lambda: "by surprise" in seen.reloader.fault)
    await seen.world()
    await eventually(lambda: not seen.reloader.fault)


@pytest.mark.slow
async def test_a_reading_does_not_wait_for_a_hook_that_holds_the_write_lock(seen):
    holding, done = threading.Event(), threading.Event()

    def hook():
        with WRITING:
            holding.set()
            done.wait()

    threading.Thread(target=hook).start()
    holding.wait()
    try:
        finished, _ = await asyncio.wait([asyncio.create_task(seen.world())], timeout=20)
    finally:
        done.set()
    assert finished


def test_questions_are_forgotten_but_for_the_last_epic():
    board = Board({"E": Ticket("E"), **{str(n): Ticket(str(n), epic="E") for n in range(50)}})
    asked = AskedAbout()
    for name in (*board.tickets, "unknown"):
        asked.note([name], board, 0)
    assert len(asked.names(1)) == CALLS_REMEMBERED + 1 and asked.names(REMEMBERED_FOR) == {"E"}
