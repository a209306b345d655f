"""An agent whose ticket waits for a person has no process, and loses nothing by that."""

import pytest

from tests.engine.test_agents import TEXT, Interactive
from wavedeck.supervisor.engine import jobs, order_checks
from wavedeck.supervisor.engine.inputs import Attaching
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api.views import has_screen
from wavedeck.supervisor.service.queries.ticket_status import TicketViews


def waiting(kind=Interactive, **settings):
    return kind(**settings).start(auto=False).until_need("merge").run(10)


def conversations(world):
    return [launch.conversation for launch in world.launches]


def test_it_is_ended_after_five_minutes_and_the_approval_that_was_shown_holds():
    world = waiting()
    token = order_checks.token(world.state.runs["T-1"])
    assert world.run(280).agent("T-1")
    assert not world.run(20).agents
    world.crash()
    world.order("merge", "T-1", token=token)
    assert world.run().finished and len(world.launches) == 1


@pytest.mark.parametrize("verb", ["send", "reject"])
def test_a_message_resumes_its_conversation(verb):
    world = waiting()
    conversation = world.agent("T-1").conversation
    world.run().order(verb, "T-1", TEXT)
    assert world.run().times_heard(TEXT) == 1
    assert conversations(world) == [None, conversation]
    assert not world.agents and world.phase("T-1") == "ready"


def test_an_attach_resumes_it_with_no_prompt_and_it_stays_while_it_is_typed_at():
    world = waiting().run()
    heard = len(world.heard)
    world.tell(Attaching("T-1"))
    world.attach(world.run(10).agent("T-1"), 1000, types=False)
    assert world.run(1290).agent("T-1") and len(world.heard) == heard
    assert not world.run(20).agents


def test_it_keeps_its_place_on_the_wall_while_it_is_woken():
    world = waiting().run()
    world.tell(Attaching("T-1"))
    assert world.state.runs["T-1"].sessions["ticket"].is_waking
    assert has_screen(TicketViews().of(world.context, world.context.board.tickets["T-1"], 1))


@pytest.mark.parametrize("what", ["draft", "dialog", "no conversation", "never"])
def test_one_that_would_lose_something_stays(what):
    class Forgetful(Interactive):
        def can_resume(self, launch):
            return what != "no conversation"

    world = waiting(Forgetful, watch={"suspend_after": "never"} if what == "never" else {})
    agent = world.agent("T-1")
    agent.draft = what == "draft"
    if what == "dialog":
        world.move(agent, "question")
    assert world.run(100_000).agent("T-1") is agent


def test_a_job_in_the_background_keeps_it_for_a_steps_time():
    world = waiting()
    world.agent("T-1").has_job = True
    assert world.run(3500).agents and not world.run(500).agents


def test_a_question_on_its_screen_is_answered_after_it_has_gone_and_holds_no_place():
    world = Interactive("ask", tickets=("T-1", "T-2"), max_agents=1).start().until_need("question")
    token = order_checks.token(world.state.runs["T-1"])
    assert world.run().order_of_landing == ["T-2"] and not world.agents
    world.order("answer", "T-1", TEXT, token)
    assert world.run().finished and world.times_heard(TEXT) == 1 and conversations(world)[-1]


@pytest.mark.parametrize("fault", ["exits", "refused"])
def test_a_message_is_heard_though_the_agent_cannot_be_woken(fault):
    class Unwakeable(Interactive):
        def comes_up(self, job):
            return job.prompted

        def failure(self, job):
            return jobs.Failed("No.") if fault == "refused" and not getattr(job, "prompted", True) else None

    world = waiting(Unwakeable).run()
    world.tell(Attaching("T-1"))
    assert world.run(10).phase("T-1") == "ready" and not world.agents
    world.order("send", "T-1", TEXT)
    assert world.run().times_heard(TEXT) == 1 and world.phase("T-1") == "ready"


def test_nothing_is_woken_on_a_host_that_is_cut_off():
    world = waiting(hosts={"far": {"ssh": "far"}, "local": {"max_agents": 0}}).run()
    world.cut("far")
    with pytest.raises(Refusal, match="far cannot be reached"):
        world.tell(Attaching("T-1"))
