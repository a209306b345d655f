"""Messages, dialogs and usage limits, each in one situation that is set up by hand."""

import pytest

from tests.engine.invariants import Checked
from tests.support.model.agents import DIALOGS
from tests.support.simulation import EPIC
from wavedeck.supervisor.agents.states import AgentStatus, Dialog
from wavedeck.supervisor.engine import jobs, prompts, status
from wavedeck.supervisor.engine.agent_jobs import AgentSeen
from wavedeck.supervisor.engine.inputs import Switch
from wavedeck.supervisor.errors import Refusal

TEXT = "Use the other library."


class Interactive(Checked):
    """Its agents make the given moves, and then report. A delivery takes ten seconds."""

    def __init__(self, *moves, tickets=("T-1",), **settings):
        super().__init__({name: [] for name in tickets}, **settings)
        self.moves = list(moves)

    def is_interactive(self, launch):
        return True

    def next_move(self, agent):
        return self.moves.pop(0) if self.moves else super().next_move(agent)

    def delay(self, job):
        return 10 if job.do == "deliver" else 0

    def until_job(self, kind):
        return self.run(until=lambda: any(pending.job.do == kind for pending in self.state.jobs.values()))

    def until_need(self, code):
        return self.run(until=lambda: any(getattr(event, "code", "") == code for event in self.events))

    def times_heard(self, text):
        return sum(text in heard for _, heard in self.heard)


@pytest.mark.parametrize("interruption", ["down", "stop", "restart"])
def test_a_message_to_a_working_agent_outlasts_its_launch(interruption):
    world = Interactive().start().run(100)
    world.order("send", "T-1", TEXT)
    if interruption != "down":
        world.order(interruption, "T-1")
    if interruption == "stop":
        world.order("retry", "T-1")
    else:
        world.tell(Switch("down"))
        world.tell(Switch("resume"))
    assert world.run().finished and world.times_heard(TEXT) == 1


def test_a_second_rejection_does_not_replace_one_that_was_not_heard():
    world = Interactive().start(auto=False).run()
    world.order("reject", "T-1", TEXT)
    world.order("stop", "T-1")
    world.order("reject", "T-1", "And rename it.")
    assert world.run().times_heard(TEXT) == world.times_heard("And rename it.") == 1


def test_work_does_not_ship_before_its_author_has_had_a_message():
    world = Interactive().start(auto=False).until_need("merge").run(10)
    world.start_working(world.agent("T-1"))
    world.order("send", "T-1", TEXT)
    world.order("merge", "T-1")
    assert world.run(until=lambda: world.landed).times_heard(TEXT) == 1


def test_ready_work_says_that_its_agent_has_had_a_message_since():
    world = Interactive().start(auto=False).run()
    run = world.state.runs["T-1"]
    world.order("send", "T-1", TEXT)
    assert run.need.lead == "Ready to merge, but its agent is at work on your message"
    world.run()
    assert run.need.lead.startswith("Ready to merge, as it was before your message")
    world.order("reject", "T-1", "Again.")
    assert world.run().state.runs["T-1"].need.lead == "Ready to merge"


def test_a_message_whose_agent_has_died_sends_ready_work_back():
    world = Interactive().start(auto=False).until_need("merge").run(10)
    world.order("send", "T-1", TEXT)
    world.move(world.agent("T-1"), "exit")
    assert world.run().times_heard(TEXT) == 1


def test_a_message_behind_an_undeliverable_one_is_not_taken_for_an_answer():
    world = Interactive("idle").start().until_job("deliver")
    agent = world.agent("T-1")
    agent.draft = True
    world.until_need("undeliverable").order("send", "T-1", TEXT)
    agent.draft = False
    assert world.run().finished and world.times_heard(TEXT)


def test_a_message_that_reads_like_a_nudge_is_not_one():
    world = Interactive().start().run(100)
    world.order("send", "T-1", prompts.NUDGE)
    assert world.run().finished and world.times_heard(prompts.NUDGE) == 1


def test_a_nudge_that_a_report_overtakes_does_not_stand_for_the_next_message():
    world = Interactive("idle").start().until_job("deliver")
    world.lag, world.report = lambda job: 5, lambda *step: {"status": "nonsense"}
    world.run(12).move(world.agent("T-1"), "report")
    assert world.run(30).times_heard("Your report was not accepted") == 1


@pytest.mark.parametrize(("screen", "lead"), [("Which one?", ""), ("I see two.\nWhich one?", "Which one?")])
def test_a_question_that_is_all_that_was_said_is_shown_once(screen, lead):
    world = Interactive().start().run(100)
    launch = world.state.runs["T-1"].sessions["ticket"].launch.number
    world.tell(AgentSeen(launch, AgentStatus("idle", question="Which one?", screen=screen)))
    need = world.state.runs["T-1"].needs
    assert (need.lead, need.detail, need.reason) == (lead, screen, "Which one?")


def test_a_report_from_before_a_rejection_does_not_answer_it():
    world = Interactive("ask").start().until_need("question")
    world.order("reject", "T-1", TEXT)
    world.move(world.agent("T-1"), "report")
    assert not world.run(5).said("T-1", "report")
    assert world.run().finished and world.times_heard(TEXT) == 1


@pytest.mark.parametrize("failure", [None, jobs.Failed("tmux failed")])
def test_a_dialog_that_opens_during_a_delivery_is_shown(failure):
    world = Interactive("idle", watch={"nudge_after": "5s"}).start(auto=False).until_job("deliver")
    world.failure = lambda job: failure
    world.move(world.agent("T-1"), "permission")
    assert world.run(30).state.runs["T-1"].needs.code == "dialog"


def test_an_open_question_cannot_be_approved_and_none_is_recorded_as_such(monkeypatch):
    monkeypatch.setitem(DIALOGS, "question", Dialog("question", "Name of the release", (), "open"))
    world = Interactive("question").start(auto=False).until_need("dialog-question")
    with pytest.raises(Refusal, match="asks for an answer"):
        world.order("approve", "T-1")
    assert not [event for event in world.events if event.type == "decision"]


def test_the_record_of_a_denial_names_what_was_denied():
    world = Interactive("permission").start(auto=False).until_need("dialog")
    world.order("reject", "T-1", TEXT)
    (denial,) = [event.text for event in world.events if event.type == "decision"]
    assert TEXT in denial and "The permission dialog" in denial


def test_a_key_that_came_too_late_does_not_hold_up_the_next_message():
    world = Interactive("permission").start(auto=False).until_need("dialog")
    world.failure = lambda job: jobs.Failed("The dialog has gone.") if job.do == "answer" else None
    world.order("approve", "T-1")
    world.run(1).move(world.agent("T-1"), "idle")
    world.order("send", "T-1", TEXT)
    assert world.run(30).times_heard(TEXT) == 1


def test_a_deaf_agent_is_restarted_once_a_person_has_left_its_pane():
    world = Interactive("idle").start().until_job("deliver")
    world.is_deaf, world.lag = lambda agent: True, lambda job: 5 if job.do == "deliver" else 0
    world.run(12).attach(world.agent("T-1"), 30, types=False)
    assert world.run().finished


def test_an_agent_that_exits_at_its_limit_is_started_again_and_sent_nothing():
    world = Interactive("report", "limit and exit").start(auto=False).run(700)
    world.order("reject", "T-1", TEXT)
    assert world.run().phase("T-1") == "ready" and len(world.launches) == 2


@pytest.mark.parametrize("trouble", ["stuck", "idle"])
def test_no_agent_is_restarted_during_the_usage_limit_that_another_has_met(trouble):
    world = Interactive(tickets=("T-1", "T-2")).start().run(100)
    world.move(world.agent("T-1"), "limit")
    world.move(world.agent("T-2"), trouble)
    assert len(world.run(1700).launches) == 2 and world.state.runs["T-2"].hold.code == "usage-limit"
    assert world.run().finished


def test_a_longer_limit_is_waited_out_too():
    world = Interactive(tickets=("T-1", "T-2")).start().run(100)
    world.move(world.agent("T-1"), "limit")
    world.limit_ends += 1000
    world.move(world.agent("T-2"), "limit")
    assert world.state.shared.limits["claude"] == world.limit_ends


def test_a_limit_that_nothing_waits_for_does_not_count_as_moving():
    world = Interactive("report", "limit").start(auto=False).run(700)
    world.change("T-2", blocked_by=("T-1",))
    assert world.now < world.limit_ends and not status.is_moving(world.context, EPIC)


def test_attaching_does_not_start_a_limit_anew():
    world = Interactive("report", "limit").start(auto=False).until_need("merge").run(10)
    world.now = world.limit_ends + 1
    world.attach(world.agent("T-1"), 10, types=False)
    assert world.state.shared.limits["claude"] < world.now
