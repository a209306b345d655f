from dataclasses import replace

import pytest

from tests.support.simulation import EPIC, Simulation
from wavedeck.supervisor.engine import jobs, status
from wavedeck.supervisor.engine.inputs import RunEpic, Switch
from wavedeck.supervisor.engine.order_checks import token
from wavedeck.supervisor.errors import Refusal


def started(world):
    return list(dict.fromkeys(job.launch.ticket for job in world.launches))


def test_flow_starts_the_longest_chain_first():
    world = Simulation({"T-1": [], "T-2": [], "T-3": ["T-2"], "T-4": ["T-3"]}, max_agents=1).start().run()
    assert started(world)[0] == "T-2"


def test_flow_starts_a_ticket_as_soon_as_its_own_blockers_have_landed():
    class OneSlow(Simulation):
        def work_time(self, ticket, role, step):
            return 9000 if ticket == "T-1" else 60

    tickets = {"T-1": [], "T-2": [], "T-3": ["T-2"]}
    assert OneSlow(tickets).start().run().order_of_landing == ["T-2", "T-3", "T-1"]
    assert OneSlow(tickets, schedule="waves").start().run().order_of_landing == ["T-1", "T-2", "T-3"]


def test_serial_has_one_ticket_under_way():
    class Counting(Simulation):
        def after_step(self):
            assert sum(run.stage != "closing" for run in self.state.runs.values()) <= 1

    world = Counting({"T-10": [], "T-2": [], "T-1": []}, schedule="serial").start().run()
    assert world.order_of_landing == ["T-1", "T-2", "T-10"]


@pytest.mark.parametrize(
    "details",
    [
        {"T-1": {"conflicts_with": ("T-2",)}},
        {"T-1": {"scope": ("src/**",)}, "T-2": {"scope": ("src/cart/*.py",)}},
    ],
)
def test_tickets_that_conflict_do_not_run_together(details):
    world = Simulation({"T-1": [], "T-2": [], "T-3": []}, details).start().run(10)
    assert started(world) == ["T-1", "T-3"]
    assert world.run().finished
    assert len(world.said("T-2", "held")) == 1


def test_attention_required_holds_a_ticket_until_it_is_cleared():
    world = Simulation({"T-1": []}, {"T-1": {"attention_required": "Ask legal"}}).start().run()
    assert not world.branches and not status.is_moving(world.context, EPIC)
    assert ["Ask legal" in text for text in world.said("T-1", "need")] == [True]
    world.change("T-1", attention_required=None)
    assert world.run().finished


def test_a_ticket_that_someone_else_is_doing_needs_an_explicit_queue():
    world = Simulation({"T-1": []}, {"T-1": {"status": "doing"}}).start().run()
    assert world.state.queued["T-1"].need.command == "wavedeck queue T-1"
    world.order("queue", "T-1")
    assert world.run().finished


def test_a_ticket_that_is_parked_while_queued_is_not_started():
    world = Simulation({"T-1": [], "T-2": ["T-1"]}).start().run(10)
    world.change("T-2", status="backlog")
    assert world.run().order_of_landing == ["T-1"] and not world.finished


def test_a_ticket_added_to_a_running_epic_is_done_too():
    world = Simulation({"T-1": []}).start().run(10)
    world.change("T-2", blocked_by=("T-1",))
    assert world.run().order_of_landing == ["T-1", "T-2"]
    assert world.state.scopes[EPIC].waves == {"T-1": 1, "T-2": 2}


def test_an_obstacle_is_told_once_and_looked_at_again():
    world = Simulation({"T-1": []})
    world.branches["T-1"] = "c0"
    world.start().run(100)
    assert world.said("T-1", "need") == ["The branch exists"] and not world.launches
    del world.branches["T-1"]
    assert world.run().finished


def test_pause_starts_nothing_new_but_lets_work_land():
    world = Simulation({"T-1": [], "T-2": ["T-1"]}).start().run(10)
    world.tell(Switch("pause"))
    assert world.run().order_of_landing == ["T-1"]
    world.tell(Switch("resume"))
    assert world.run().finished


def test_an_inner_epic_is_worked_through_and_never_given_to_an_agent():
    world = Simulation({"T-1": [], "T-2": ["T-1"], "T-3": ["T-2"]})
    world.change("T-21", epic="T-2")
    world.start().run()
    assert world.order_of_landing == ["T-1", "T-21", "T-3"]
    assert {"T-2", EPIC} <= set(world.state.closed)


def test_a_run_lasts_until_the_tracker_has_the_status_of_a_ticket_that_had_no_wave():
    class Slow(Simulation):
        def failure(self, job):
            is_late = job.do == "write-status" and job.ticket == "T-21" and self.now < 9000
            return jobs.Failed("Later", retry_after=9000) if is_late else None

    world = Slow({"T-1": [], "T-2": []})
    world.world = replace(world.world, in_git=False)
    world.change("T-11", epic="T-1")
    world.change("T-21", epic="T-2", blocked_by=("T-11",))
    assert not world.start().run(8000).finished and world.order_of_landing == ["T-11", "T-21"]
    assert world.run().finished


def test_a_ticket_that_is_archived_and_reopened_carries_on_with_its_work():
    world = Simulation({"T-1": [], "T-2": []}).start(auto=False).run()
    work = world.edits[world.branches["T-1"]]
    world.change("T-1", status="archived")
    world.run().change("T-1", status="todo")
    assert world.start().run().finished and work < world.edits[world.base]


def test_runs_that_share_tickets_all_move_and_keep_auto_mode():
    world = Simulation({"T-1": []})
    world.change("T-11", epic="T-1")
    world.tell(RunEpic("T-1"))
    world.run(10).start()
    world.tell(RunEpic("T-11", ("T-11",)))
    assert all(status.is_moving(world.context, scope) for scope in (EPIC, "T-1", "T-11"))
    assert all(scope.ended for scope in world.run().state.scopes.values())


def test_a_message_sent_during_the_checks_is_heard_before_the_merge():
    world = Simulation({"T-1": []}).start().run(630)
    world.order("send", "T-1", "Rename it too.")
    assert world.run().finished and "Rename it too." in world.launches[1].message.text


def test_a_decision_about_a_ticket_that_has_changed_is_refused():
    world = Simulation({"T-1": []}).start(auto=False).run()
    seen = token(world.state.runs["T-1"])
    world.order("reject", "T-1", "Again.")
    world.run()
    with pytest.raises(Refusal, match="has changed"):
        world.order("merge", "T-1", token=seen)
    assert not world.run().landed
