"""Where runs and gates go, and what becomes of them when a host cannot be reached."""

from collections import Counter
from dataclasses import replace

import pytest

from tests.support.simulation import EPIC, Simulation, templates
from wavedeck.supervisor.engine import core, status
from wavedeck.supervisor.engine.agent_jobs import Reported
from wavedeck.supervisor.engine.inputs import Finished, RunTask, WorldChanged
from wavedeck.supervisor.engine.job_base import Checkout
from wavedeck.supervisor.engine.jobs import CommandResult
from wavedeck.supervisor.errors import Refusal

LOST_AFTER = 900
CONTAINER = {"container": {"image": "box"}}


def hosts(local=0, **others):
    given = {
        name: it if isinstance(it, dict) else {"ssh": name, "max_agents": it} for name, it in others.items()
    }
    return {"local": {"max_agents": local}, **given}


class Fleet(Simulation):
    def __init__(self, tickets, confining=(), **given):
        super().__init__({f"T-{n + 1}": [] for n in range(tickets)}, **given)
        self.world = replace(self.world, known_agents=frozenset({"claude"}))
        self.confining, self.asked = set(confining), {}

    def after_step(self):
        self.asked |= {number: pending.job for number, pending in self.state.jobs.items()}

    def is_interactive(self, launch):
        return True

    def jobs(self, do):
        return [job for job in self.asked.values() if job.do == do]

    def where(self):
        return Counter(run.host for run in self.state.runs.values())

    def types(self, *wanted):
        return [event for event in self.events if event.type in wanted]

    def set_hosts(self, given):
        self.world = replace(self.world, settings=Fleet(0, hosts=given).world.settings)
        self.tell(WorldChanged())


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"hosts": hosts(a=3, b=2)}, {"a": 3, "b": 2}),
        ({"hosts": hosts(1, a=4), "max_agents": 3}, {"a": 3}),
        ({"hosts": {"a": {"ssh": "a", "max_agents": 2}}}, {"": 4, "a": 2}),
        ({"hosts": hosts(1, a=0)}, {"": 1}),
    ],
)
def test_tickets_go_where_there_is_most_room(given, expected):
    world = Fleet(8, **given).start().run(10)
    assert world.where() == expected
    assert world.run().finished
    used = {job.settings.host for do in ("prepare", "launch", "gate") for job in world.jobs(do)}
    assert ("" in used) == ("" in expected or "max_agents" in given)


def test_nothing_starts_on_a_host_before_it_has_answered_and_the_run_waits_it_out():
    world = Fleet(2, hosts=hosts(a=2))
    world.cuts.add(("a", None))
    world.start().run(5000)
    world.crash()
    assert not world.state.runs and status.is_moving(world.context, EPIC)
    (notice,) = (event for event in world.events if event.notice)
    assert "Waits for a host: a cannot be reached: No route" in notice.text
    world.mend("a")
    assert world.run().finished
    assert world.said("T-1", "launch") == ["Started claude as author on a"]


def test_a_cut_link_stops_every_clock_and_spends_nothing():
    world = Fleet(1, hosts=hosts(a=1), watch={"nudge_after": "60s"}).start().run(10)
    world.move(world.agent("T-1"), "idle")
    world.run(20).cut("a")
    world.cut("a")
    world.run(5000)
    run = world.state.runs["T-1"]
    assert run.hold == ("unreachable", "Waits for a, which cannot be reached: No route")
    assert run.spent["agents"] == 30
    with pytest.raises(Refusal, match="no other host can take it"):
        world.order("retry", "T-1")
    assert "a cannot be reached" in world.order("send", "T-1", "Also this.")
    world.mend("a")
    assert run.sessions["ticket"].since == world.now - 20
    assert world.run().finished and len(world.launches) == 1
    assert any("Also this." in text for _, text in world.heard)
    assert [event.reachable for event in world.types("host")] == [False, True]
    assert not world.types("unstick", "restart", "moved")


def test_a_lost_host_holds_no_place_and_its_run_moves_when_there_is_room():
    world = Fleet(2, hosts=hosts(a=1, b=1), max_agents=1).start().run(10)
    (before,) = core.placed(world.state)
    world.cut("a")
    assert world.run(LOST_AFTER - 1).order_of_landing == ["T-2"] and world.where() == {"a": 1}
    (after,) = core.placed(world.run(10).state)
    assert after.host == "b" and after.placement != before.placement
    world.tell(Reported(before.launches[0], '{"status": "done"}'))
    assert world.state.runs["T-1"].stage == "turn" and not world.types("no-host")
    (dismiss,) = world.jobs("dismiss")
    assert (dismiss.settings.host, dismiss.settings.placement) == ("a", before.placement)
    launch = world.launches[-1]
    assert launch.conversation is None and "An earlier conversation" in launch.message.text
    assert world.run().finished


def test_a_dismissal_that_is_asked_again_keeps_its_host():
    world = Fleet(1, hosts=hosts(a=1, b=1)).start().run(10)
    world.cut("a")
    assert world.order("retry", "T-1") == "Retrying T-1. It moves to b."
    world.tell(WorldChanged(fresh=True))
    assert {it.job.do: it.job.settings.host for it in world.state.jobs.values()} == {
        "dismiss": "a",
        "prepare": "b",
    }


@pytest.mark.parametrize("pause", [Fleet.crash, lambda world: (world.sleep(3600), world.cut("a"))])
def test_a_restart_or_a_sleep_starts_the_wait_anew(pause):
    world = Fleet(1, hosts=hosts(a=1, b=1)).start().run(10)
    world.cut("a")
    pause(world.run(LOST_AFTER - 5))
    assert world.run(LOST_AFTER - 5).where() == {"a": 1}
    assert world.run(10).where() == {"b": 1}


def test_a_run_with_nothing_made_moves_at_once_but_not_back_and_forth():
    world = Fleet(1, hosts=hosts(a=CONTAINER, b=CONTAINER)).start()
    world.run(until=lambda: world.state.runs).cut("a", "T-1")
    assert world.where() == {"b": 1}
    world.cut("b", "T-1")
    assert len(world.run(LOST_AFTER - 1).types("moved")) == 1


def test_a_lost_container_is_made_anew_on_its_host_and_draws_no_other_ticket_there():
    world = Fleet(2, hosts=hosts(a={**CONTAINER, "max_agents": 1})).start().run(10)
    (before,) = core.placed(world.state)
    world.cut("a", "T-1")
    assert core.placed(world.run(LOST_AFTER - 1).state) == [before]
    world.cuts.clear()
    assert core.placed(world.run(2).state)[0].placement != before.placement
    assert world.run().finished


def test_a_gate_on_a_lost_host_starts_again_elsewhere_and_the_work_lands_without_it():
    world = Fleet(1, hosts=hosts(a=2, b=1)).start()
    world.run(until=lambda: world.jobs("gate"))
    (number,) = (number for number, job in world.asked.items() if job.do == "gate")
    world.cut("a")
    world.tell(Finished(number, CommandResult(True)))
    assert not world.types("gate")
    assert world.run(100).finished
    assert [(job.settings.host, job.settings.placement) for job in world.jobs("gate")] == [("a", 0), ("b", 0)]


def test_a_drained_host_finishes_its_work_and_a_removed_one_is_lost():
    world = Fleet(3, hosts=hosts(a=2)).start().run(10)
    world.set_hosts(hosts(a=0))
    assert world.run().order_of_landing == ["T-1", "T-2"]
    world.set_hosts(hosts(a=1))
    world.run(10).set_hosts({})
    assert "no longer in the settings" in world.state.runs["T-3"].hold.reason
    world.cuts.add(("a", None))
    assert world.run().finished and world.launches[-1].settings.host == ""


def test_stop_needs_no_host_and_a_dialog_is_not_answered_blind():
    world = Fleet(1, hosts=hosts(a=1)).start(auto=False).run(10)
    world.move(world.agent("T-1"), "permission")
    world.cut("a")
    with pytest.raises(Refusal, match="on a, which cannot be reached"):
        world.order("approve", "T-1")
    world.mend("a")
    assert world.state.runs["T-1"].needs.code == "dialog"
    world.cut("a")
    world.order("stop", "T-1")
    assert world.run(1).phase("T-1") == "blocked" and not world.state.jobs


@pytest.mark.parametrize(
    ("host", "given", "expected"),
    [
        (CONTAINER, {}, True),
        (CONTAINER, {"sandbox": {"use": False}}, False),
        (CONTAINER, {"agent": {"use": "mine"}}, False),
        (1, {}, False),
        (1, {"confining": ["a"]}, True),
    ],
)
def test_the_host_says_whether_a_run_is_confined(host, given, expected):
    world = Fleet(1, hosts=hosts(a=host), **given)
    world.world = replace(world.world, can_confine=not expected)
    assert world.start().run().finished
    assert {job.settings.confined for do in ("prepare", "launch", "gate") for job in world.jobs(do)} == {
        expected
    }


def test_confined_work_is_neither_gated_nor_moved_where_it_would_be_free():
    world = Fleet(2, ["a"], hosts=hosts(1, a=3)).start().run(10)
    world.cut("a")
    assert world.run(5000).where() == {"a": 2}
    world.mend("a")
    assert world.run().finished and {job.settings.host for job in world.jobs("gate")} == {"a"}


def test_a_host_that_cannot_confine_gets_no_work_when_the_sandbox_is_required():
    world = Fleet(1, hosts=hosts(a=1), sandbox={"use": True}).start().run()
    assert not world.state.runs and "a cannot start the sandbox" in world.types("no-host")[0].text


def test_what_reaches_a_host_is_among_the_operators_own_commands():
    own = {"prefix": ["bin/enter", "-q"], "terminal_prefix": ["bin/visit"]}
    given = hosts(a=own, b={"kubernetes": {"manifest": "pod.yaml"}})
    assert {"bin/enter", "bin/visit", "pod.yaml"} <= set(
        Fleet(0, hosts=given).world.job_settings.own_commands
    )


def test_a_task_waits_for_a_host_and_asks_for_nothing_until_it_has_one():
    world = Fleet(0, hosts=hosts(a=1))
    world.tell(RunTask(Checkout.of("do-1"), "Do it.", templates()["chore"], auto=True))
    assert (
        world.state.runs["do-1"].hold.reason == "Waits for a host: a has not answered yet" and not world.asked
    )
    world.contact_hosts()
    assert world.run().order_of_landing == ["do-1"] and world.jobs("prepare")[0].settings.host == "a"


def test_a_message_that_cannot_be_delivered_does_not_stop_the_merge_queue():
    world = Fleet(2, hosts=hosts(a=1, b=1)).start(auto=False).run()
    world.commit_to_base()
    world.order("merge", "T-1")
    world.run(1).order("send", "T-1", "One more thing.")
    assert world.state.shared.merge_queue == ["T-1"]
    world.cut("a")
    world.order("merge", "T-2")
    assert world.run(200).order_of_landing == ["T-2"] and world.state.runs["T-1"].waits_for_host


def test_a_turn_whose_work_never_left_a_lost_host_is_taken_again():
    world = Fleet(1, hosts=hosts(a=1, b=1)).start().run(10)
    world.cut("a")
    world.tell(Reported(core.placed(world.state)[0].launches[0], '{"status": "done"}'))
    assert [job.ends_turn for job in world.jobs("hand-in")] == [True]
    assert world.run(LOST_AFTER + 10).where() == {"b": 1} and len(world.jobs("hand-in")) == 1
    assert world.run().finished and [job.settings.host for job in world.launches] == ["a", "b"]


def test_a_held_run_says_how_to_move_it_if_another_host_could_take_it():
    world = Fleet(1, hosts=hosts(a=1, b=1)).start().run(10)
    world.cut("a")
    assert world.state.runs["T-1"].hold.reason.endswith("No route. `wavedeck retry T-1` moves it now")
    world.cut("b")
    assert world.state.runs["T-1"].hold.reason.endswith("No route")


def test_a_run_that_is_dropped_on_a_lost_host_waits_for_no_room():
    world = Fleet(2, hosts=hosts(a=1, b=1), watch={"lost_after": "5s"}).start().run(10)
    world.cut("a")
    world.order("drop", "T-1")
    assert world.run(15).where() == {"b": 1} and world.state.runs["T-2"].stage == "turn"


@pytest.mark.parametrize(
    ("host", "advice"),
    [(1, "(run `wavedeck login claude --host a` or set"), (CONTAINER, "(set its key, then")],
)
def test_a_login_is_asked_for_where_the_agent_is(host, advice):
    world = Fleet(1, ["a"], hosts=hosts(a=host)).start(auto=False).run(10)
    world.move(world.agent("T-1"), "login")
    assert advice in world.state.runs["T-1"].needs.lead
