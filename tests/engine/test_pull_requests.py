"""Shipping by pull request, each test in one situation that is set up by hand."""

import pytest

from tests.engine.invariants import Checked
from tests.support.simulation import EPIC, Simulation
from wavedeck.supervisor.engine import status
from wavedeck.supervisor.engine.jobs import Failed
from wavedeck.supervisor.errors import Refusal


class Slow(Checked):
    def delay(self, job):
        return 100 if job.do in ("launch", "pull") else 0

    def until_merge_is_known(self):
        return self.run(until=lambda: self.state.runs["T-1"].published.request.state == "merged")


def opened(*tickets, **settings):
    world = Slow({name: [] for name in tickets}, ship={"via": "pr"}, **settings)
    return world.start(auto=False).run(2000)


@pytest.mark.parametrize("verb", ["reject", "send"])
def test_a_merged_pull_request_is_not_sent_back(verb):
    world = opened("T-1")
    world.order("merge", "T-1")
    with pytest.raises(Refusal, match="already merged"):
        world.until_merge_is_known().order(verb, "T-1", "No.")


def test_a_rejection_that_a_merge_by_hand_overtakes_is_given_back():
    world = opened("T-1")
    world.delay = lambda job: 100 if job.do == "launch" else 0
    world.order("reject", "T-1", "Not like that.")
    world.merge_by_hand(world.open_request("T-1"))
    assert world.run().finished
    assert [event for event in world.events if event.type == "note" and "Not like that." in event.detail]


def test_a_run_is_moving_while_its_merge_is_pulled():
    world = opened("T-1")
    world.merge_by_hand(world.open_request("T-1"))
    assert status.is_moving(world.until_merge_is_known().context, EPIC)


def test_a_ticket_that_waits_for_another_to_be_merged_is_not_moving():
    class SlowGates(Slow):
        def gate_time(self, commit):
            return 300

    world = SlowGates({"T-1": [], "T-2": []}, ship={"via": "pr"}, schedule="waves").start(auto=False)
    world.run(until=lambda: world.phase("T-1") == "running").order("stop", "T-1")
    world.run(900).commit_to_base()
    world.base = world.upstream
    world.run(until=lambda: world.phase("T-2") == "ready").order("retry", "T-1")
    assert world.run(3000).state.runs["T-2"].hold.code == "ship-order"
    assert not status.is_moving(world.context, EPIC)


def test_closing_a_pull_request_during_a_launch_leaves_no_agent_unwatched():
    world = opened("T-1")
    world.delay, world.lag = lambda job: 0, lambda job: 100 if job.do == "launch" else 0
    world.order("reject", "T-1", "Not like that.")
    world.open_request("T-1").state = "closed"
    assert world.run(60).phase("T-1") == "blocked" and not world.agent("T-1")


def test_a_stopped_ticket_is_merged_even_if_the_board_shows_that_before_the_pull_ends():
    world = opened("T-1")
    world.order("stop", "T-1")
    world.merge_by_hand(world.open_request("T-1"))
    world.until_merge_is_known().change("T-1", status="done")
    assert world.run().phase("T-1") == "merged" and not world.state.past["T-1"].kept


@pytest.mark.parametrize("fails", [False, True])
def test_archiving_a_ticket_waits_for_the_merge_that_is_being_made(fails):
    world = Simulation({"T-1": []}, ship={"via": "pr"}).start(auto=False).run(2000)
    world.lag = lambda job: 100 if job.do == "merge-pr" else 0
    world.failure = lambda job: Failed("Refused") if fails and job.do == "merge-pr" else None
    world.order("merge", "T-1")
    world.run(10).change("T-1", status="archived")
    assert world.run(5000).phase("T-1") == ("no-ship" if fails else "merged")
