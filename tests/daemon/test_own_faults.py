"""A fault of wavedeck's own loses nothing, stops as little as it can, and is heard of."""

import asyncio
import logging
import os
from contextlib import closing

import pytest

from tests.support.simulation import EPIC, Simulation
from tests.support.waiting import eventually, until
from wavedeck.supervisor.engine import core
from wavedeck.supervisor.engine.inputs import Finished, Noted, RunEpic, Switch
from wavedeck.supervisor.engine.jobs import Clear, Failed
from wavedeck.supervisor.service.daemon import driver as driver_module
from wavedeck.supervisor.service.daemon.driver import Driver, Unrecorded
from wavedeck.supervisor.service.daemon.log_file import LOG_LIMIT, BoundedLog
from wavedeck.supervisor.service.daemon.recent_faults import RecentFaults
from wavedeck.supervisor.service.storage.store import Store
from wavedeck.supervisor.system import background


@pytest.fixture
async def driver(tmp_path, monkeypatch):
    """Its jobs never end. The engine fails half way through any input that `poison` picks."""
    step = core.step

    def poisoned(state, world, told, *times):
        driver.taken.append(told)
        cx = step(state, world, told, *times)
        if driver.poison(told):
            state.shared.paused = True
            raise KeyError("poison")
        return cx

    monkeypatch.setattr(core, "step", poisoned)
    monkeypatch.setattr(driver_module, "STORE_RETRY", 0.01)
    with closing(Store(tmp_path / "store", create=True)) as store:
        driver = Driver(store, lambda job: asyncio.Future(), lambda told: told, lambda events: None)
        driver.poison, driver.taken = lambda told: False, []
        driver.set_world(Simulation({"T-1": []}).world)
        yield driver
        await asyncio.gather(*driver.halt(), return_exceptions=True)


def texts(driver):
    return [event["text"] for event in driver.store.after(0) if event["type"] == "note"]


async def test_an_order_that_breaks_the_engine_changes_nothing(driver):
    driver.poison = lambda told: isinstance(told, RunEpic)
    with pytest.raises(KeyError):
        driver.order(RunEpic(EPIC))
    assert not (driver.state.scopes or driver.state.shared.paused or driver.tasks)


async def test_a_poisoned_input_costs_its_batch_nothing(driver):
    driver.poison = lambda told: told == Noted(None, "b")
    for text in "abc":
        driver.tell(Noted(None, text))
    driver.flush()
    assert texts(driver) == ["a", "c"] and not driver.state.shared.paused


async def test_a_poisoned_result_fails_its_job(driver):
    driver.order(RunEpic(EPIC))
    (number,) = driver.state.jobs
    driver.poison = lambda told: told == Finished(number, Clear())
    driver.tell(Finished(number, Clear()))
    driver.flush()
    assert number not in driver.state.jobs and isinstance(driver.taken[-1].result, Failed)


async def test_while_every_step_fails_inputs_wait(driver):
    driver.poison = lambda told: True
    driver.tell(Noted(None, "kept"))
    with pytest.raises(Unrecorded, match="poison"):
        driver.order(Switch("pause"))
    driver.poison = lambda told: False
    await eventually(lambda: texts(driver) == ["kept"] and not driver.fault)


async def test_a_background_task_starts_again_and_its_fault_is_kept_once(monkeypatch, capsys):
    monkeypatch.setattr(background, "FIRST_PAUSE", 0)
    faults, tries = RecentFaults(lambda text: text.replace("hunter2", "*"), lambda: None), [0, 0, 0]

    async def work():
        if tries:
            raise ValueError(f"hunter{tries.pop() + 2}")

    logging.getLogger().addHandler(faults)
    try:
        await background.keep_going("Ticking", work)
    finally:
        logging.getLogger().removeHandler(faults)
    assert not tries and faults.lines() == ["Ticking failed, and starts again: ValueError: *"]
    assert capsys.readouterr().err.count("Traceback") == 1


def test_a_notice_that_fails_shows_in_status(repo):
    repo.epic({"T-1": []}, tail="[notify]\ncommand = 'exit 7'").run(expect=3)
    until(lambda: "notify.command failed with status 7" in str(repo.status()["warnings"]))


def test_the_log_stays_small_and_keeps_the_newest(tmp_path):
    with open(os.open(tmp_path / "log", os.O_RDWR | os.O_CREAT | os.O_APPEND), "ab") as file:
        for number in range(3000):
            print(f"{number:>1000}", file=BoundedLog(file.fileno()))
    assert (tmp_path / "log").stat().st_size <= LOG_LIMIT
    assert (tmp_path / "log").read_text().split()[-400:] == list(map(str, range(2600, 3000)))


async def test_no_thread_takes_the_inputs_that_wait(driver):
    with pytest.raises(RuntimeError, match="no running event loop"):
        await asyncio.to_thread(driver.flush)
