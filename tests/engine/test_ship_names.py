"""`ship.branch`, and what a ticket's record says of its way to the base."""

import re
from dataclasses import replace

import pytest

from tests.support.simulation import Simulation
from wavedeck.supervisor.board.ticket import Ticket
from wavedeck.supervisor.engine.ship_names import branch_name
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.workflow.advance import outline

TILL = Ticket("T-1", "Mend the till: now!", type="user story")


def test_a_branch_is_made_of_the_ticket():
    template = "{{ epic }}/{{ type }}/{{ id | lower }}-{{ title }}"
    assert branch_name(template, TILL, "main") == "user-story/t-1-mend-the-till-now"


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{{ titel }}", "did you mean 'title'"),
        ("{{ id", "cannot be filled in"),
        ("{{ epic }}", "comes to nothing"),
        ("my {{ id }}", "git refuses for its ' '"),
        ("{{ id }}.lock", "git refuses for its '.lock'"),
        ("Main", "collides with the base"),
        ("main/{{ id }}", "collides with the base"),
    ],
)
def test_a_bad_branch_is_refused_with_its_cause(template, cause):
    with pytest.raises(Refusal, match=re.escape(cause)):
        branch_name(template, TILL, "main")


def test_a_run_keeps_its_branch_when_the_setting_changes():
    world = Simulation({"T-1": [], "T-2": ["T-1"]}).start().run(1)
    settings = world.world.settings
    ship = replace(settings.ship, branch="agent/{{ id }}")
    world.world = replace(world.world, settings=replace(settings, ship=ship))
    world.crash()
    assert [run.checkout.branch for run in world.run().state.past.values()] == ["t-1", "agent/T-2"]


def test_a_stacked_ticket_takes_its_blocker_in_on_its_own_branch():
    world = Simulation({"T-1": [], "T-2": ["T-1"]}, stack=True, ship={"branch": "agent/{{ id }}"})
    world.start(auto=False).run(until=lambda: "T-2" in world.state.runs)
    assert [update.checkout.branch for update in world.state.runs["T-2"].updates] == ["agent/T-2"]


def test_two_runs_never_share_a_branch():
    world = Simulation({"T-1": [], "T-2": []}, ship={"branch": "work"}).start().run(1)
    assert list(world.state.runs) == ["T-1"] and "which T-1 has" in world.state.queued["T-2"].need.reason


def test_failed_checks_show_as_neither_done_nor_a_merge():
    class Failing(Simulation):
        def passes(self, edits):
            return not edits

    world = Failing({"T-1": []}).start().run()
    run = world.state.runs["T-1"]
    assert ("check", "check", "current", 5) in outline(world.context.graph(run), run.progress)
    assert not world.said("T-1", "moment")


def test_resolving_a_conflict_leaves_the_summary_as_it_is():
    class Clashing(Simulation):
        def conflict(self, ours, theirs):
            return any(who == "T-2" for who, _ in ours) and any(who == "T-1" for who, _ in theirs)

        def report(self, ticket, role, step):
            if self.said(ticket, "conflict"):
                return {"status": "done", "summary": "Resolved.", "undone": "Nothing"}
            return {"status": "done", "summary": "Did it.", "undone": "The docs"}

    world = Clashing({"T-1": [], "T-2": []}).start().run()
    assert world.said("T-2", "conflict") and world.state.past["T-2"].summary == "Did it."
    assert world.state.past["T-2"].undone == "The docs"


def test_a_long_account_of_what_is_undone_is_kept_whole_when_a_conflict_adds_to_it():
    undone = "The docs, and more. " * 30

    class Clashing(Simulation):
        def conflict(self, ours, theirs):
            return any(who == "T-2" for who, _ in ours) and any(who == "T-1" for who, _ in theirs)

        def report(self, ticket, role, step):
            return {"status": "done", "undone": "A merged test" if self.said(ticket, "conflict") else undone}

    world = Clashing({"T-1": [], "T-2": []}).start().run()
    told = [event.undone for event in world.events if (event.ticket, event.type) == ("T-2", "report")]
    assert told[-1].startswith(undone.strip()) and told[-1].endswith("Then: A merged test")
