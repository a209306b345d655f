"""Which runs are confined, and when that may change."""

from dataclasses import replace

import pytest

from tests.support.simulation import Simulation
from wavedeck.supervisor.engine.inputs import WorldChanged
from wavedeck.supervisor.settings import SandboxSettings


class Noting(Simulation):
    """Notes whether each job of a started ticket was confined."""

    def __init__(self, *, can_confine=True, **given):
        super().__init__({"T-1": []}, **given)
        self.world = replace(self.world, can_confine=can_confine, known_agents=frozenset({"claude"}))
        self.confined = {}

    def tell(self, told):
        result = super().tell(told)
        for number, pending in self.state.jobs.items():
            if pending.job.do not in ("inspect", "write-status"):
                self.confined.setdefault(number, pending.job.settings.confined)
        return result

    def see(self, **changes):
        self.world = replace(self.world, **changes)
        self.confined.clear()
        self.tell(WorldChanged())


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, True),
        ({"can_confine": False}, False),
        ({"sandbox": {"use": False}}, False),
        ({"agent": {"use": "mine"}}, False),
        ({"details": {"T-1": {"agent": "mine"}}}, False),
        ({"agent": {"reviewer": "mine"}, "template": "deliver"}, False),
        ({"agent": {"use": "mine"}, "sandbox": {"use": True}, "can_confine": False}, True),
    ],
)
def test_all_of_a_runs_jobs_are_confined_or_none(given, expected):
    world = Noting(**given).start().run()
    assert world.finished and set(world.confined.values()) == {expected}
    assert world.state.past["T-1"].confined == expected


@pytest.mark.parametrize("began", [True, False])
def test_a_run_goes_on_as_it_began_when_the_sandbox_comes_or_goes(began):
    world = Noting(can_confine=began).start()
    world.run(until=lambda: world.launches).see(can_confine=not began)
    world.crash()
    assert world.run().finished and set(world.confined.values()) == {began}


def test_a_retry_does_not_free_a_run_whose_sandbox_has_broken():
    world = Noting().start()
    world.run(until=lambda: world.launches).order("stop", "T-1")
    world.run().see(can_confine=False)
    world.order("retry", "T-1")
    assert world.run().finished and set(world.confined.values()) == {True}


def test_turning_it_off_takes_effect_at_the_next_launch():
    world = Noting().start()
    world.run(until=lambda: world.launches).run(1)
    world.see(settings=replace(world.world.settings, sandbox=SandboxSettings(use=False)))
    assert world.state.runs["T-1"].confined
    world.order("restart", "T-1")
    assert not world.run(until=lambda: len(world.launches) == 2).state.runs["T-1"].confined


def test_no_fixer_is_paid_for_a_base_that_lacks_a_variable():
    class NeedsDatabase(Noting):
        def passes(self, edits):
            return not self.world.unset_variables

    world = NeedsDatabase().start()
    world.see(unset_variables=("DATABASE_URL",))
    need = world.run().state.runs["T-1"].need
    assert need.code == "base-broken" and "DATABASE_URL" in world.said("T-1", "need")[-1]
    world.see(unset_variables=())
    world.order("retry", "T-1")
    assert world.run().finished and {job.launch.role for job in world.launches} == {"ticket"}


@pytest.mark.parametrize(("kept", "verb"), [(True, "Resumed"), (False, "Started")])
def test_a_launch_is_called_resumed_only_if_its_conversation_went_on(kept, verb):
    class Moved(Noting):
        def is_interactive(self, launch):
            return True

        def _do_launch(self, job):
            return super()._do_launch(job if kept else replace(job, conversation=None))

    world = Moved().start()
    world.run(until=lambda: world.said("T-1", "launch")).order("restart", "T-1")
    assert [text.split()[0] for text in world.run().said("T-1", "launch")] == ["Started", verb]
