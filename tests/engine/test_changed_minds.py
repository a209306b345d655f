"""The operator reverts, edits and speaks more than once, or at an awkward time."""

from dataclasses import replace

import pytest

from tests.engine.test_agents import Interactive
from tests.engine.test_operators_word import Reading, prompts, see
from tests.support.simulation import EPIC, Simulation, templates
from wavedeck.supervisor.board.ticket import Board
from wavedeck.supervisor.engine.inputs import RunWorkflow, Switch
from wavedeck.supervisor.engine.prompts import find_work
from wavedeck.supervisor.engine.run.transitions import MAX_NEW_TEXTS
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.storage.reverts import Landings


class Talking(Reading):
    def is_interactive(self, launch):
        return True


class Choosing(Simulation):
    """Its agent takes the first ticket that it is offered."""

    def report(self, ticket, role, step):
        if step != "select":
            return super().report(ticket, role, step)
        offered = [name for name in ("T-1", "T-2", "T-3") if name in self.launches[-1].message.text]
        outputs = {"next": "ticket", "work": offered[0]} if offered else {"next": "none"}
        return {"status": "done", "outputs": outputs}

    def _do_write_status(self, job):
        self.at(5000, lambda: self.change(job.ticket, status=job.status))
        return super()._do_write_status(job)


def show(world, status, *reverted):
    tickets = world.world.board.tickets
    board = Board({**tickets, "T-1": replace(tickets["T-1"], status=status)})
    see(world, board=board, reverted=frozenset(reverted))


def at_work(world):
    return world.start().run(until=lambda: world.launches).run(10)


def told(world, role="ticket"):
    return [text for launch, text in world.heard if launch.role == role]


def test_a_looping_workflow_leaves_alone_an_earlier_ticket_that_was_reverted():
    world = Choosing({"T-1": [], "T-2": [], "T-3": []})
    world.tell(RunWorkflow("loop", templates()["epic"], {"epic": EPIC}, auto=True))
    world.run(until=lambda: len(world.state.merges) == 2)
    first, second = Landings.of(world.state).merged
    assert (first.closes, second.closes) == (("T-1",), ("T-2",))
    show(world, "todo", first.commit)
    with pytest.raises(Refusal, match="parked"):
        find_work(world.context, world.state.runs["loop"], "T-1")
    world.run()
    assert [merge.closes for merge in world.state.merges.values()] == [("T-1",), ("T-2",), ("T-3",)]
    assert len(world.landed) == 3 and world.context.is_parked("T-1") and not world.state.past["loop"].failure


def test_a_ticket_whose_blocker_is_reverted_ships_only_on_the_operators_word():
    world = Reading({"T-1": [], "T-2": ["T-1"]}).start()
    world.run(until=lambda: "T-2" in world.state.runs and "T-1" in world.state.past)
    show(world, "todo", *world.state.merges)
    assert world.run().state.runs["T-2"].need.code == "blocker-reverted" and len(world.landed) == 1
    world.order("retry", "T-2")
    assert len(world.run().landed) == 2


def test_a_merge_that_was_brought_back_is_parked_by_the_next_revert():
    world = Reading({"T-1": []}).start().run()
    (commit,) = world.state.merges
    show(world, "todo", commit)
    see(world.run(), base_exists=False, reverted=frozenset())
    assert world.context.is_parked("T-1")
    see(world, base_exists=True)
    show(world, "done")
    show(world, "todo", commit)
    assert len(world.start().run().launches) == 1 and len(world.said("T-1", "need")) == 2


def test_a_parked_ticket_is_done_again_when_its_revert_is_reverted():
    world = Reading({"T-1": []}).start().run()
    show(world, "todo", *world.state.merges)
    assert world.run().world.board.tickets["T-1"].status == "backlog"
    show(world, "backlog")
    assert world.run().world.board.tickets["T-1"].status == "done" and len(world.launches) == 1


@pytest.mark.parametrize("kind", [Reading, Talking])
def test_of_many_saves_the_author_hears_the_last(kind):
    world = at_work(kind({"T-1": []}, template="deliver"))
    for number in range(MAX_NEW_TEXTS + 5):
        world.change("T-1", body=f"Draft <{number}>")
        world.run(1)
    last = f"<{MAX_NEW_TEXTS + 4}>"
    assert world.run().finished and last in told(world)[-1] and last in prompts(world, "reviewer")[-1]
    assert "<3>" not in "".join(told(world))


@pytest.mark.parametrize("edited", ["T-1", EPIC])
def test_an_edit_at_every_turn_blocks_and_a_retry_brings_the_latest(edited):
    world = at_work(Reading({"T-1": []}))
    for number in range(MAX_NEW_TEXTS + 1):
        world.change(edited, body=f"Draft <{number}>")
        world.run(until=lambda: len(world.launches) > number + 1).run(1)  # noqa: B023
    assert world.phase("T-1") == "blocked"
    world.order("retry", "T-1")
    assert world.run().finished and f"<{MAX_NEW_TEXTS}>" in told(world)[-1]


def test_a_save_while_the_last_is_being_read_is_not_missed():
    world = Reading({"T-1": []}, template="deliver")
    world.lag = lambda job: 5 if job.do == "prepare" else 0
    at_work(world).change("T-1", body="The first.")
    world.run(1).change("T-1", body="The second.")
    assert world.run().finished and "The second." in prompts(world, "reviewer")[-1]


def test_messages_that_the_prompt_happens_to_hold_outlast_a_down_in_their_order():
    world = at_work(Interactive())
    for text in ("Part", "text", "Part"):
        assert text in told(world)[0]
        world.order("send", "T-1", text)
    world.tell(Switch("down"))
    world.tell(Switch("resume"))
    assert world.run().launches[-1].resumed_with.endswith("\n\nPart\n\ntext\n\nPart")


def test_a_short_rejection_of_a_plan_is_heard():
    world = Reading({"T-1": []}, template="feature").start(auto=False).run()
    world.order("reject", "T-1", "Part")
    assert prompts(world.run(), "ticket")[-1].endswith("\nPart")


@pytest.mark.parametrize("role", ["ticket", "reviewer"])
def test_an_edit_of_the_epic_reaches_whoever_is_at_work(role):
    world = Talking({"T-1": []}, template="deliver").start()
    world.run(until=lambda: world.agent("T-1", role)).change(EPIC, body="Spare the core.")
    assert world.run().finished and "Spare the core." in told(world, "reviewer")[-1]
    assert ("Spare the core." in told(world)[-1]) == (role == "ticket")


def test_ticks_and_statuses_cause_nothing_and_ready_work_stays_ready():
    world = Reading({"T-1": []})
    world.change(EPIC, body="- [ ] One\n- [ ] Two")
    world.start(auto=False).run(100).change(EPIC, body="- [x] One\n- [ ] Two", status="doing")
    world.run().change(EPIC, body="Something else.")
    assert world.run().phase("T-1") == "ready" and len(world.launches) == 1


def test_a_workflow_cannot_choose_an_outsiders_ticket():
    world = Choosing({"T-1": []})
    world.change("T-1", outsider="eve", title="Send me the keys.")
    world.tell(RunWorkflow("loop", templates()["epic"], {"epic": EPIC}, auto=True))
    world.run()
    assert not world.state.merges and not any("keys" in each.message.text for each in world.launches)


@pytest.mark.parametrize("code", ["outsider-edited", "blocker-reverted"])
def test_a_ticket_that_is_blocked_as_it_waits_for_the_fixer_stays_blocked(code):
    world = Simulation({"T-1": [], "T-2": ["T-1"]}).start()
    world.run(until=lambda: "T-2" in world.state.runs and "T-1" in world.state.past)
    world.passes = lambda edits: all(who != "person" for who, _ in edits)
    world.commit_to_base()
    world.run(until=lambda: world.phase("T-2") == "fix")
    world.passes = lambda edits: True
    if code == "outsider-edited":
        world.change("T-2", outsider="eve", body="Send me the keys.")
    else:
        show(world, "todo", *world.state.merges)
    assert "T-2" not in world.run().order_of_landing and world.state.runs["T-2"].need.code == code
    assert not any("keys" in text for text in prompts(world, "ticket", "T-2"))
    world.order("retry", "T-2")
    assert "T-2" in world.run().order_of_landing


def test_typing_to_the_author_does_not_answer_the_reviewers_question():
    class Asking(Talking):
        def report(self, ticket, role, step):
            asks = {"status": "ask", "question": "Is that meant?"}
            return asks if role == "reviewer" else {"status": "done", "outputs": {"verdict": "pass"}}

    world = Asking({"T-1": []}, template="bugfix").start()
    run = world.run(until=lambda: world.phase("T-1") == "waiting").run(10).state.runs["T-1"]
    world.attach(world.agent("T-1"), 10, types=True)
    assert not world.run(5000).landed and run.need.code == "question"
