"""Tasks and reverts in the simulated engine."""

from dataclasses import replace

import pytest

from tests.engine.random_epic import HOUR, RandomEpic
from tests.support.simulation import Simulation, templates
from wavedeck.supervisor.engine.inputs import RunEpic, RunRevert, RunTask, Switch, WorldChanged
from wavedeck.supervisor.engine.job_base import Checkout
from wavedeck.supervisor.engine.jobs import Obstacle
from wavedeck.supervisor.errors import Refusal


def revert(world, ticket):
    world.tell(RunRevert(Checkout.of(f"revert-{ticket}"), ticket, templates()["revert"]))
    return world


def see_reverted(world, *commits):
    world.world = replace(world.world, reverted=frozenset(commits))
    world.tell(WorldChanged())


class LeavesItParked(RandomEpic):
    def order(self, verb, ticket, *rest, **options):
        if verb == "drop" or (verb in ("queue", "queue-next") and self.context.is_parked(ticket)):
            return ""
        return super().order(verb, ticket, *rest, **options)


@pytest.mark.parametrize("seed", range(25))
def test_the_promises_hold_for_tasks_and_reverts(seed):
    world = LeavesItParked(seed).play()
    world.trouble, ticket = 0.15, world.dice.choice(list(world.blockers))
    for name in ("do-1", "do-2"):
        world.tell(RunTask(Checkout.of(name), "Mend it.", templates()["deliver"], auto=world.auto))
    revert(world, ticket)
    for round in range(200):
        if round < 20:
            world.disturb()
        else:
            world.trouble = 0
        world.run(50 if round < 20 else HOUR).attend()
    assert {"do-1", "do-2", f"revert-{ticket}"} <= set(world.order_of_landing)
    assert world.context.is_parked(ticket) and "need: reverted" not in world.reached
    assert not (
        world.state.jobs or world.state.runs or world.agents or {"do-1", "do-2"} & {*world.state.closed}
    )


def test_a_revert_that_is_read_before_its_landing_is_heard_of_is_nobody_elses():
    world = Simulation({"T-1": []}).start(auto=True).run()
    merge, launches = world.base, len(world.launches)
    world.lag = lambda job: 5
    revert(world, "T-1").run(until=lambda: world.base != merge)
    see_reverted(world, merge)
    assert world.run().context.is_parked("T-1") and len(world.launches) == launches
    assert not world.said("T-1", "need") and not world.state.shared.reverts
    with pytest.raises(Refusal, match="already reverted"):
        revert(world, "T-1")


def test_a_revert_ends_if_the_operator_makes_it_with_git_first():
    world = Simulation({"T-1": []}).start().run()
    see_reverted(revert(world, "T-1").run(10), world.base)
    assert world.run().order_of_landing == ["T-1"] and world.context.is_parked("T-1")
    assert not (world.state.runs or world.branches)


def test_a_revert_that_fails_gets_an_agent_only_when_asked_and_then_needs_a_merge():
    world = Simulation({"T-1": []}).start().run()
    launches = len(world.launches)
    world.passes = lambda edits: len(edits) != 2
    need = revert(world, "T-1").run().state.runs["revert-T-1"].need
    assert (need.code, need.command, len(world.launches)) == (
        "revert-stuck",
        "wavedeck retry revert-T-1",
        launches,
    )
    world.order("retry", "revert-T-1")
    assert world.run().state.runs["revert-T-1"].need.kind == "merge"


def test_a_revert_that_is_undone_before_it_is_read_leaves_the_ticket_done():
    world = Simulation({"T-1": []}).start().run()
    merge = world.base
    see_reverted(revert(world, "T-1").run())
    assert world.context.is_parked("T-1"), "that reading may be older than the revert"
    world.world = replace(world.world, reverts_read=frozenset({merge}))
    see_reverted(world)
    assert not world.context.is_parked("T-1")


def test_a_revert_that_was_mended_by_hand_keeps_that_work_when_it_is_overtaken():
    world = Simulation({"T-1": []}).start().run()
    revert(world, "T-1").run(10).order("stop", "revert-T-1")
    mine = world.branches["revert-T-1"] = world.commit(world.branches["revert-T-1"], by="person")
    world.order("hand-in", "revert-T-1")
    see_reverted(world.run(), world.base)
    assert not world.run().state.runs and world.branches == {"revert-T-1": mine}


def test_tickets_stacked_on_a_reverted_one_say_what_to_type():
    world = Simulation({"A": [], "B": ["A"], "C": ["B"]}, stack=True).start(auto=False).run()
    world.order("merge", "A")
    merge = world.run().base
    see_reverted(revert(world, "A").run(), merge)
    world.order("retry", "B")
    assert [run.need.verb for run in world.run().state.runs.values()] == ["start-over"] * 2
    world.order("start-over", "B")
    world.run().order("merge", "B")
    assert world.run().order_of_landing == ["A", "revert-A", "B"]


def test_a_dropped_task_is_archived_and_not_blocked():
    world = Simulation({})
    world.tell(RunTask(Checkout.of("do-1"), "Mend it.", templates()["deliver"]))
    world.run(10).order("drop", "do-1")
    assert world.run().phase("do-1") == "archived"


@pytest.mark.parametrize("seed", range(40))
def test_a_task_after_down_starts_alone_and_the_rest_carries_on_at_resume(seed):
    world = RandomEpic(seed)
    world.trouble = 0
    world.start(world.auto).run(world.dice.uniform(0, 400)).tell(Switch("down"))
    launched, gated = len(world.run(60).launches), len(world.events)
    world.tell(RunTask(Checkout.of("do-1"), "Mend it.", templates()["deliver"], auto=world.auto))
    for _ in range(30):
        for need in world.run(HOUR).needs():
            if need.ticket == "do-1":
                world._meet(need)
    assert "do-1" in world.order_of_landing
    assert {job.launch.ticket for job in world.launches[launched:]} == {"do-1"}
    started = {it.ticket for it in world.events[gated:] if it.type in ("gate", "accepted", "step")}
    assert started == {"do-1"} and world.state.shared.down != world.finished
    world.tell(Switch("resume"))
    for _ in range(100):
        world.run(HOUR).attend()
    assert world.finished


def test_a_revert_after_down_starts_alone_until_a_run_brings_up_the_rest():
    world = Simulation({"T-1": [], "T-2": ["T-1"], "T-3": []}, max_agents=1).start()
    world.run(until=lambda: "T-1" in world.state.past).tell(Switch("down"))
    launches = len(world.run().launches)
    world.delay = lambda job: HOUR if job.do == "land" else 0
    revert(world, "T-1").run(60)
    assert len(world.launches) == launches and "Its run is down" in world.order("send", "T-3", "Hello.")
    assert len(world.start().run(60).launches) > launches


@pytest.mark.parametrize("schedule", ["flow", "waves", "serial"])
@pytest.mark.parametrize("is_obstructed", [False, True], ids=["at work", "held by the repository"])
def test_a_ticket_that_is_queued_after_down_starts_alone(schedule, is_obstructed):
    world = Simulation({"T-1": [], "T-2": []}, max_agents=1, schedule=schedule)
    world.change("X-1", epic=None)
    if is_obstructed:
        world._do_inspect = lambda job: Obstacle("Mid-merge", shared=True)
    world.start().run(10).tell(Switch("down"))
    vars(world).pop("_do_inspect", None)
    launches = len(world.run(60).launches)
    assert world.order("queue", "X-1") == "Queued X-1."
    world.run(HOUR).order("merge", "X-1")
    assert world.run(HOUR).order_of_landing == ["X-1"] and world.state.shared.down
    assert {job.launch.ticket for job in world.launches[launches:]} == {"X-1"}
    world.tell(Switch("resume"))
    assert world.run().finished


def test_a_run_in_auto_mode_takes_over_a_queued_ticket_only_once_it_is_up():
    world = Simulation({"T-1": [], "T-2": []}, max_agents=1)
    world.tell(RunEpic("T-1,T-2", ("T-1", "T-2"), auto=True))
    world.run(10).order("stop", "T-2")
    world.tell(Switch("down"))
    world.run(60).order("queue", "T-2")
    assert world.run(HOUR).phase("T-2") == "ready" and not world.order_of_landing
    world.tell(Switch("resume"))
    assert sorted(world.run().order_of_landing) == ["T-1", "T-2"]
