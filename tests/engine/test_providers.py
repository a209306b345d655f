"""Outages, usage limits and conversations that fail: what passes by itself is waited out."""

from itertools import pairwise

import pytest

from tests.engine.test_agents import TEXT, Interactive
from tests.support.simulation import EPIC
from wavedeck.supervisor.engine import status
from wavedeck.supervisor.engine.inputs import Switch

HOUR, DAY = 3600, 86400
FALLBACK = {"fallback": "codex"}


def at_limit(seconds=DAY, tickets=("T-1",), **settings):
    world = Interactive(tickets=tickets, **settings)
    world.limit_ends = seconds
    return world.start().run(100)


def launched(world):
    return [(job.launch.ticket, job.launch.role, job.launch.agent) for job in world.launches]


@pytest.mark.parametrize("interactive", [True, False])
def test_an_outage_is_waited_out_with_longer_pauses_and_costs_nothing(interactive):
    world, tries = Interactive(watch={"restarts": 0}), []
    world.outage_ends, world.is_interactive = 2000, lambda launch: interactive
    hear = world.hear
    world.hear = lambda *said, **more: (tries.append(world.now), hear(*said, **more))
    run = world.start().run(1900).state.runs["T-1"]
    assert run.hold.code == "outage" and status.is_moving(world.context, EPIC) and run.spent["agents"] < 200
    pauses = [later - sooner for sooner, later in pairwise(tries)]
    assert pauses[0] < 30 and 300 <= pauses[-1] < 330
    assert world.run().finished and not world.said("T-1", "restart")


def test_an_agent_that_retries_by_itself_is_left_alone_but_not_for_ever():
    world = Interactive("retrying", watch={"restarts": 0}).start().run(1100)
    assert len(world.heard) == 1 and "keeps trying" in world.state.runs["T-1"].hold.reason
    assert world.run().finished


def test_retry_tries_the_provider_at_once():
    world = Interactive("outage").start().run(1500)
    world.outage_ends = 0
    world.order("retry", "T-1")
    assert world.run(15).agent("T-1").state == "working"


def test_a_conversation_that_alone_meets_an_outage_is_replaced_in_the_end():
    world = Interactive(*["outage"] * 20)
    world.outage_time = lambda: 0
    world.work_time = lambda *step: 2
    assert world.start().run(DAY).finished and world.launches[1].conversation is None


@pytest.mark.parametrize("restarts", [0, 2])
def test_a_conversation_that_always_fails_is_replaced_by_one_that_is_told(restarts):
    world = Interactive("full", watch={"restarts": restarts}).start().run()
    if not restarts:
        world.order("retry", "T-1")
    last = world.run().launches[-1]
    assert world.finished and last.conversation is None and "earlier conversation" in last.message.text


def test_a_message_reaches_an_agent_that_rests_over_a_job():
    world = Interactive("background").start().run(620)
    world.order("send", "T-1", TEXT)
    assert world.run(15).times_heard(TEXT) == 1


def test_a_limit_shows_its_end_and_sleep_counts_towards_it():
    world = at_limit(3000)
    assert "until 00:50" in world.state.runs["T-1"].hold.reason
    world.sleep(2900)
    assert world.run(80).agent("T-1").state == "working"


def test_a_limit_is_probed_hourly():
    world = at_limit().run(3.5 * HOUR)
    assert len(world.heard) == 4
    world.limit_ends = 0
    assert world.run(HOUR).finished


@pytest.mark.parametrize("how", ["resume", "retry T-1", "retry T-2", "restart T-1"])
def test_a_limit_is_lifted(how):
    world = at_limit()
    world.change("T-2", title="More")
    assert world.state.queued["T-2"].hold.code == "usage-limit"
    world.limit_ends = world._known_limit = 0
    world.tell(Switch(how)) if how == "resume" else world.order(*how.split())
    assert world.run(100).agent("T-1").state == world.agent("T-2").state == "working"


def test_work_from_before_a_limit_does_not_lift_it():
    world = Interactive(tickets=("T-1", "T-2")).start().run(100)
    world.move(world.agent("T-1"), "limit")
    world.move(world.agent("T-2"), "report")
    assert world.run(1000).landed and world.state.runs["T-1"].hold.code == "usage-limit"


def test_the_fallback_takes_new_tickets_and_their_reviews_in_the_place_of_one_that_waits():
    world = at_limit(tickets=("T-1", "T-2"), agent=FALLBACK, max_agents=1, template="feature").run(2 * HOUR)
    assert world.order_of_landing == ["T-2"]
    assert {(role, agent) for ticket, role, agent in launched(world) if ticket == "T-2"} == {
        ("ticket", "codex"),
        ("reviewer", "codex"),
    }
    assert world.run().finished and launched(world)[-1] == ("T-1", "reviewer", "claude")


def test_a_review_that_meets_the_limit_goes_to_the_fallback():
    world = Interactive(agent=FALLBACK, template="feature").start()
    world.run(until=lambda: world.agent("T-1", "reviewer")).move(world.agent("T-1", "reviewer"), "limit")
    assert world.run(1).agent("T-1", "reviewer").launch.agent == "codex"


def test_the_fallback_is_among_the_agents_that_a_run_needs():
    world = Interactive(agent=FALLBACK).world
    assert set(world.agents_of(world.template("chore"), None)) == {"claude", "codex"}


def test_a_ticket_that_names_its_agent_gets_no_other():
    world = at_limit(agent=FALLBACK)
    world.change("T-2", agent="claude")
    assert world.run(100).phase("T-2") == "queued"
