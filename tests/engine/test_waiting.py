"""What is waited out, and what holds many tickets at once."""

import pytest

from tests.support.simulation import EPIC, Simulation
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.engine.inputs import Switch, WorldChanged
from wavedeck.supervisor.service.queries.epic_status import EpicStatus

MANY = {f"T-{number}": [] for number in range(1, 21)}


def needs(world):
    shown = EpicStatus().status(world.context, EPIC, supervised=True)["tickets"]
    assert all(ticket["needs"] or ticket["reason"] for ticket in shown)
    return [t["id"] for t in shown if t["needs"]], [e.ticket for e in world.events if e.type == "need"]


def test_an_obstacle_in_the_repository_is_one_need_and_is_inspected_for_one_ticket():
    class Merging(Simulation):
        merging, inspections = True, 0

        def _do_inspect(self, job):
            self.inspections += 1
            return jobs.Obstacle("Mid-merge", shared=True) if self.merging else super()._do_inspect(job)

    world = Merging(MANY).start().run(30)
    assert needs(world) == (["T-1"], ["T-1"]) and world.inspections < 20
    world.merging = False
    assert world.run().finished


def test_one_fault_that_blocks_every_ticket_is_one_need_and_one_retry():
    class NoSetup(Simulation):
        broken = True

        def failure(self, job):
            return jobs.Failed("npm is missing") if self.broken and job.do == "prepare" else None

    world = NoSetup(MANY).start().run()
    assert needs(world) == (["T-1"], ["T-1"])
    world.broken = False
    world.order("retry", "T-1")
    assert world.run().finished


def test_a_shortage_is_waited_out_however_long_it_lasts():
    class Full(Simulation):
        def failure(self, job):
            return (
                jobs.Failed("Too many open files", shortage=True)
                if self.now < 9999 and job.do == "launch"
                else None
            )

    world = Full({"T-1": []}).start().run(5000)
    assert world.state.runs["T-1"].hold.code == "shortage" and len(world.said("T-1", "held")) == 1
    assert world.run().finished and not world.said("T-1", "need")


@pytest.mark.parametrize("limited", ["prepare", "publish", "read-pr", "merge-pr"])
def test_a_rate_limit_is_waited_out_however_long_it_lasts(limited):
    class Limited(Simulation):
        tries = 0

        def failure(self, job):
            if job.do == limited and self.tries < 20:
                self.tries += 1
                return jobs.Failed("The rate limit is reached.", transient=True, retry_after=3600)
            return None

    world = Limited({"T-1": []}, ship={"via": "pr"}).start().run(30 * 3600)
    assert world.finished and world.now > 20 * 3600
    assert not world.said("T-1", "need") and not world.said("T-1", "blocked")


def test_a_pruned_candidate_is_built_and_gated_again():
    class Pruned(Simulation):
        def failure(self, job):
            if job.do == "land" and job.commit == self.gated[0][0]:
                return jobs.Failed("No such commit", commit_lost=True)
            return None

    world = Pruned({"T-1": []}).start().run()
    assert world.finished and len(world.gated) == 2 and not world.said("T-1", "need")


def test_jobs_take_the_settings_that_were_mended_while_down():
    world = Simulation({"T-1": []}).start()
    world.run(until=lambda: any(p.job.do == "gate" for p in world.state.jobs.values()))
    world.tell(Switch("down"))
    gates = {"check": ["test"], "setup": ["mended"]}
    world.world = Simulation({"T-1": []}, gates=gates).world
    world.tell(WorldChanged())
    world.tell(Switch("resume"))
    assert {p.job.settings.setup for p in world.state.jobs.values()} == {("mended",)}


def test_a_ticket_blocked_for_want_of_a_check_goes_on_once_there_is_one():
    world = Simulation({"T-1": []}).start()
    world.set_checks(None)
    assert world.run().state.runs["T-1"].need.code == "no-check"
    world.set_checks(["test"])
    assert world.run().finished
