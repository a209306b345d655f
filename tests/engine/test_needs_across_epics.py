"""One cause that holds tickets of two epics."""

import pytest

from tests.support.simulation import EPIC, Simulation
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.engine.inputs import RunEpic
from wavedeck.supervisor.service.queries.epic_status import EpicStatus


class Merging(Simulation):
    def _do_inspect(self, job):
        return jobs.Obstacle("Mid-merge", shared=True)


class BrokenSetup(Simulation):
    def _do_prepare(self, job):
        return jobs.Failed("The setup command failed")


@pytest.mark.parametrize("kind", [Merging, BrokenSetup])
def test_each_epic_shows_the_need_and_both_together_show_it_once(kind):
    world = kind({"T-1": [], "T-2": []})
    world.change("E-2", type="epic", epic=None)
    for name in ("T-3", "T-4"):
        world.change(name, epic="E-2")
    world.start().tell(RunEpic("E-2", auto=True))
    world.run(30)
    statuses = EpicStatus()

    def needs(epic):
        tickets = statuses.status(world.context, epic, supervised=True)["tickets"]
        return {ticket["id"]: ticket["needs"] for ticket in tickets if ticket["needs"]}

    need = needs(EPIC)["T-1"]
    assert needs("E-2") == {"T-3": need} and needs(None) == needs(EPIC) == {"T-1": need}
    assert [epic["needs"] for epic in statuses.epics(world.context, supervised=True)] == [1, 1]


def test_the_status_of_several_runs_has_the_time_of_all():
    world = Simulation({"T-1": []})
    world.change("X-1", epic=None)
    world.start(auto=False).order("queue", "X-1")
    context = world.run().context
    both, *each = (
        EpicStatus().status(context, name, supervised=True)["run"]["spent"] for name in (None, EPIC, "X-1")
    )
    assert all(it["agents"] for it in each)
    assert both == {part: sum(it[part] for it in each) for part in both}
