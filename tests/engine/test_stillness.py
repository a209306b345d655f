"""An agent whose screen is not recognised and has stopped changing."""

import pytest

from tests.engine.test_agents import TEXT, Interactive
from tests.support.simulation import EPIC
from wavedeck.supervisor.engine import status
from wavedeck.supervisor.errors import Refusal


class Slow(Interactive):
    def still_time(self):
        return 100

    def moves_again(self):
        return True


def needs(world):
    return [event for event in world.events if event.type == "need"]


def test_it_is_shown_and_the_run_goes_on_until_a_restart_mends_it():
    world = Interactive("still").start().until_need("still")
    (need,) = needs(world)
    assert (need.command, need.notice, need.stalled) == ("wavedeck attach T-1", True, False)
    assert world.phase("T-1") == "waiting" and status.is_moving(world.context, EPIC)
    assert world.run().finished and len(world.said("T-1", "restart")) == 1
    assert not [text for _, text in world.heard[2:]]  # Its two launches, and no nudge.


def test_it_clears_itself_and_a_program_that_is_only_slow_soon_stops_ringing():
    world = Slow(*["still"] * 5).start().run()
    assert world.finished and len(world.launches) == 1
    assert [need.notice for need in needs(world)] == [True, True, True, False, False]


def test_a_message_goes_by_a_restart_that_is_not_counted():
    world = Interactive("still", watch={"restarts": 0}).start().until_need("still")
    assert "started again with the message" in world.order("send", "T-1", TEXT)
    assert world.run().finished and world.times_heard(TEXT) == 1
    assert world.launches[1].conversation and TEXT in world.launches[1].resumed_with


def test_a_message_from_before_does_not_cut_a_slow_turn_short():
    world = Slow("still").start().run(100)
    world.order("send", "T-1", TEXT)
    assert world.run().finished and world.times_heard(TEXT) == 1 and len(world.launches) == 1


@pytest.mark.parametrize("verb", ["approve", "answer", "reject"])
def test_there_is_nothing_to_decide(verb):
    world = Interactive("still").start().until_need("still")
    with pytest.raises(Refusal, match="It waits for: wavedeck attach T-1"):
        world.order(verb, "T-1", "yes")


def test_an_agent_that_has_finished_its_turn_troubles_nobody_and_gets_its_next_prompt_at_once():
    world = Interactive("report", "still").start(auto=False).until_need("merge")
    world.run(until=lambda: world.agent("T-1").state == "still")
    world.order("reject", "T-1", TEXT)
    assert world.run(10).times_heard(TEXT) == 1
    assert [need.code for need in needs(world)] == ["merge"]
