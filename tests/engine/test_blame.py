"""Whose fault a failed gate is, and how many gates it takes to tell, on a base that keeps moving."""

from collections import Counter
from dataclasses import replace

import pytest

from tests.engine.test_merge_queue import owners
from tests.support.own_failure import GATE, OwnFailure
from tests.support.simulation import Simulation
from wavedeck.supervisor.engine import jobs


@pytest.mark.parametrize("via", ["merge", "pr"])
@pytest.mark.parametrize("step", ["check", "ship"])
@pytest.mark.parametrize(("commits_every", "others"), [(None, 4), (2 * GATE, 4), (GATE / 3, 0)])
def test_an_authors_work_is_gated_twice_at_most_before_it_is_told(step, via, commits_every, others):
    for seed in range(6):
        counts = OwnFailure(seed, step, via, commits_every, others).play(failures=3).counts
        assert len(counts) == 3 and all(count["work"] <= 2 and count["base"] <= 1 for count in counts)
        assert counts[1].total() == 2, "the same failure again needs no rerun"


class Busy(Simulation):
    """The operator commits twice in every gate."""

    def keep_committing(self, times):
        self.commit_to_base()
        self._see_base()
        if times:
            self.at(GATE / 2, self.keep_committing, times - 1)
        return self

    def turns(self):
        return Counter(job.launch.role for job in self.launches)


def test_a_flaky_check_is_not_blamed_on_a_busy_base():
    class Flaky(Busy):
        def passes(self, edits):
            return len(self.gated) > 1

    world = Flaky({"T-1": []}).start().keep_committing(40).run()
    assert world.finished and world.turns() == {"ticket": 1} and world.state.past["T-1"].flaky


def test_a_broken_base_reaches_the_fixer_while_it_moves():
    class Broken(Busy):
        def passes(self, edits):
            return any(who.startswith("fixer") for who in owners(edits))

    world = Broken({"T-1": [], "T-2": []}).start().keep_committing(60)
    assert world.run(60 * GATE / 2).turns()["fixer"] == 1
    assert world.run().finished and world.turns() == {"ticket": 2, "fixer": 1, "reviewer": 1}


def test_a_base_that_the_operator_mends_during_its_gate_needs_no_fixer():
    class Mended(Busy):
        def passes(self, edits):
            return "person" in owners(edits)

    world = Mended({"T-1": []}).start()
    world.run(until=lambda: len(world.gated) == 3).commit_to_base()
    assert world.run().finished and world.turns() == {"ticket": 1}


def test_one_gate_of_the_base_answers_for_every_ticket():
    class AllFail(Busy):
        def passes(self, edits):
            return not edits

    world = AllFail({"T-1": [], "T-2": [], "T-3": []}).start()
    world.run(until=lambda: len(world.launches) == 6)
    assert [commit for commit, _ in world.gated].count("c0") == 1


def test_a_machine_that_breaks_under_a_gated_base_costs_the_author_one_turn():
    class Breaks(Busy):
        def passes(self, edits):
            return not self.landed or any(who.startswith("fixer") for who in owners(edits))

    world = Breaks({"T-1": [], "T-2": ["T-1"]}).start().run()
    assert world.finished and world.turns() == {"ticket": 3, "fixer": 1, "reviewer": 1}


@pytest.mark.parametrize("commits", [1, 30])
def test_nobody_is_blamed_for_failing_behind_a_ticket_that_does_not_land(commits):
    class Clash(Busy):
        def passes(self, edits):
            return not {"T-1", "T-2"} <= owners(edits)

    world = Clash({"T-1": [], "T-2": []}).start(auto=False).run()
    world.commit_to_base()
    world._see_base()
    world.start(auto=True).run(GATE / 2).keep_committing(commits)
    world.run(until=lambda: world.state.runs["T-2"].candidate.failure).order("stop", "T-1")
    assert world.run().order_of_landing == ["T-2"] and world.turns() == {"ticket": 2}


def test_a_broken_machine_is_found_out_though_its_failure_never_reads_the_same():
    class Breaks(Busy):
        def passes(self, edits):
            return not self.landed or any(who.startswith("fixer") for who in owners(edits))

        def _do_gate(self, job):
            result = super()._do_gate(job)
            return result if result.passed else replace(result, tail="x" * len(self.gated))

    world = Breaks({"T-1": [], "T-2": ["T-1"]}).start().run()
    assert world.finished and world.turns() == {"ticket": 4, "fixer": 1, "reviewer": 1}


@pytest.mark.parametrize("via", ["merge", "pr"])
def test_a_base_that_a_fixer_has_mended_gets_no_second_fixer(via):
    class Broken(Busy):
        def passes(self, edits):
            return any(who.startswith("fixer") for who in owners(edits))

        def work_time(self, ticket, role, step):
            return late if ticket == "T-2" else GATE

        def gate_time(self, commit):
            return GATE

        def commit_to_base(self):
            super().commit_to_base()
            self._follow_upstream(jobs.Sync(settings=self.world.job_settings))

    for late in range(GATE, 20 * GATE, GATE // 2):
        world = Broken({"T-1": [], "T-2": []}, ship={"via": via}).start().keep_committing(16).run()
        assert world.finished and world.turns()["fixer"] == 1, late


def test_a_fixer_that_finds_the_base_mended_holds_no_ticket_up():
    class MendedLate(Busy):
        def passes(self, edits):
            return "mender" in owners(edits)

        def report(self, ticket, role, step):
            nothing_to_do = {"status": "blocked", "reason": "The checks pass."}
            return nothing_to_do if role == "fixer" else super().report(ticket, role, step)

    world = MendedLate({"T-1": []}).start()
    world.run(until=lambda: len(world.gated) == 1).keep_committing(0)
    world.run(until=lambda: len(world.gated) == 5).commit_to_base("mender")
    world._see_base()
    assert world.run().finished and world.turns() == {"ticket": 1, "fixer": 1}
