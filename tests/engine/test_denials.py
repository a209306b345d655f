"""When a permission dialog waits for a person, and when it is denied at once."""

import pytest

from tests.engine.test_agents import Interactive
from wavedeck.supervisor.engine.agent.permissions import QUICK_DENIALS
from wavedeck.supervisor.engine.inputs import OperatorSeen, Switch


def needs(world):
    return sum(event.type == "need" and event.code == "dialog" for event in world.events)


def seconds_to_denial(world):
    world.run(until=lambda: any(s.dialog for r in world.state.runs.values() for s in r.sessions.values()))
    shown = world.now
    waited = world.until_job("answer").now - shown
    world.until_job("deliver")
    return waited


def test_with_no_console_it_is_denied_at_once_and_nobody_is_called():
    world = Interactive("permission").start()
    assert seconds_to_denial(world) < 2
    assert world.run().finished and world.times_heard("was denied") == 1 and needs(world) == 0


@pytest.mark.parametrize("settings", [{"watch": {"deny_after": "10m"}}, {"notify": {"command": "page"}}, {}])
def test_one_dialog_waits_for_whoever_may_come_and_the_next_only_once_they_have(settings):
    world = Interactive(*["permission"] * 3, **settings).start()
    if not settings:
        world.tell(OperatorSeen(present=True))
    assert seconds_to_denial(world) == pytest.approx(600)
    assert seconds_to_denial(world) < 2
    world.tell(Switch("resume"))
    assert seconds_to_denial(world) == pytest.approx(600)


def test_a_waiting_dialog_outlasts_a_reconnection_but_not_the_last_console():
    world = Interactive("permission").start()
    world.tell(OperatorSeen(present=True))
    world.until_need("dialog").tell(OperatorSeen(present=False))
    world.run(2).tell(OperatorSeen(present=True))
    assert world.run(60).state.runs["T-1"].needs
    world.tell(OperatorSeen(present=False))
    assert not world.run(10).state.runs["T-1"].needs


def test_outside_auto_mode_nothing_is_denied():
    assert Interactive("permission").start(auto=False).run().state.runs["T-1"].needs.code == "dialog"


def test_an_agent_that_asks_without_end_is_slowed():
    world = Interactive(*["permission"] * (QUICK_DENIALS + 1)).start().run()
    assert world.finished and needs(world) == 1
