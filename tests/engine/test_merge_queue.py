from collections import Counter
from dataclasses import replace

import pytest

from tests.support.simulation import Simulation
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.workflow.loading import load_graph

EIGHT = {f"T-{n}": [] for n in range(1, 9)}


def owners(edits):
    return {who for who, _ in edits}


def merge_all(world):
    world.start(auto=False).run()
    began = world.now
    world.start(auto=True).run()
    return world.now - began


def test_candidates_are_gated_side_by_side_and_land_in_order():
    narrow, wide = (Simulation(EIGHT, ship={"depth": depth}) for depth in (1, 4))
    assert (merge_all(narrow), merge_all(wide)) == (7 * 60, 2 * 60)
    assert wide.order_of_landing == list(EIGHT)


def test_a_commit_that_passed_is_not_gated_again():
    world = Simulation({"T-1": [], "T-2": ["T-1"]}).start().run()
    assert [commit for commit, _ in world.gated] == [commit for _, commit in world.landed]


def test_those_behind_a_failure_are_rebuilt_and_not_blamed():
    class TwoClash(Simulation):
        def passes(self, edits):
            return not {"T-1", "T-2"} <= owners(edits)

    world = TwoClash(EIGHT)
    merge_all(world)
    assert set(world.order_of_landing) == set(EIGHT) - {"T-2"} and world.phase("T-2") == "blocked"
    turns = Counter(job.launch.ticket for job in world.launches)
    assert [name for name, count in turns.items() if count > 1] == ["T-2"]


def test_a_suite_that_cannot_share_the_machine_blames_nobody():
    class SharedPort(Simulation):
        def passes(self, edits):
            return sum(pending.job.do == "gate" for pending in self.state.jobs.values()) == 1

    world = SharedPort(EIGHT).start().run()
    assert world.finished and len(world.launches) == len(EIGHT)
    assert any(run.flaky for run in world.state.past.values())


def test_a_base_that_moves_is_nobodys_fault():
    world = Simulation({"T-1": []}).start(auto=False).run()
    world.commit_to_base()
    world.order("merge", "T-1")
    assert world.run().finished and len(world.launches) == 1
    assert owners(world.edits[world.base]) == {"person", "T-1"} and (world.base, ("test",)) in world.passed


def test_a_base_that_moves_while_a_conflict_is_resolved_leaves_the_hand_in_as_it_is():
    class Clashing(Simulation):
        def conflict(self, ours, theirs):
            return "T-2" in owners(ours) and "T-1" in owners(theirs)

    world = Clashing({"T-1": [], "T-2": []}).start()
    world.run(until=lambda: world.said("T-2", "conflict")).commit_to_base()
    assert world.run().finished and not [text for text in world.said("T-2", "note") if "afresh" in text]


@pytest.mark.parametrize(("template", "reviewed"), [("chore", False), ("feature", True)])
def test_the_record_of_a_merge_names_a_review_only_if_there_was_one(template, reviewed):
    world = Simulation({"T-1": []}, template=template).start().run()
    (record,) = (event for event in world.events if getattr(event, "name", "") == "Merging")
    assert ("review the diff" in record.steps) == reviewed


def test_an_approval_after_the_checks_is_the_review_of_a_merge(tmp_path):
    (file := tmp_path / "chore.dot").write_text(
        """digraph chore { graph [version="1", entry="work"]
        work [prompt="Work."]; check [type="check"]; ask [type="approve", prompt="Good?"]; ship [type="ship"]
        good [shape="Msquare", outcome="success"]; bad [shape="Msquare", outcome="failed"]
        work -> check; check -> bad; ask -> bad; ship -> bad
        check -> ask [condition="outcome == 'pass'"]; ask -> ship [condition="outcome == 'pass'"]
        ship -> good [condition="outcome == 'merged'"] }"""
    )
    world = Simulation({"T-1": []})
    world.world = replace(world.world, templates={"chore": load_graph(file)})
    (shown,) = world.start(auto=False).run().state.runs["T-1"].milestones
    assert shown.steps[shown.current] == "review the diff"


def test_one_fixer_repairs_the_base_for_every_ticket():
    class BrokenBase(Simulation):
        def passes(self, edits):
            return any(who.startswith("fixer") for who in owners(edits))

    world = BrokenBase({"T-1": [], "T-2": [], "T-3": []}).start().run()
    assert world.finished
    assert Counter(job.launch.role for job in world.launches) == {"ticket": 3, "fixer": 1, "reviewer": 1}


def test_a_stacked_chain_is_built_overnight_and_lands_in_order():
    world = Simulation({"T-3": [], "T-2": ["T-3"], "T-1": ["T-2"]}, stack=True).start(auto=False).run()
    assert [world.phase(name) for name in ("T-1", "T-2", "T-3")] == ["ready"] * 3
    world.order("merge", "T-1")
    world.order("merge", "T-2")
    assert not world.run().landed
    world.order("merge", "T-3")
    assert world.run().order_of_landing == ["T-3", "T-2", "T-1"]


def test_a_dependant_follows_its_rejected_blocker_and_is_approved_afresh():
    world = Simulation({"T-1": [], "T-2": ["T-1"]}, stack=True).start(auto=False).run()
    before = world.edits[world.branches["T-2"]]
    world.order("merge", "T-2")
    world.order("reject", "T-1", "Not like that.")
    world.run().order("merge", "T-1")
    assert world.run().order_of_landing == ["T-1"]
    assert before | world.edits[world.base] <= world.edits[world.branches["T-2"]]
    assert world.state.runs["T-2"].need.kind == "merge"


def test_a_worktree_that_never_stops_changing_blocks_its_ticket():
    class Rewritten(Simulation):
        def _do_land(self, job):
            return jobs.Landing("branch-moved")

    world = Rewritten({"T-1": []}).start().run()
    assert world.state.runs["T-1"].need.code == "keeps-changing" and len(world.launches) == 1


def test_failures_of_one_command_are_one_need_only_if_they_end_alike():
    class SetupFails(Simulation):
        def _do_prepare(self, job):
            cause = "No such package" if job.checkout.ticket == "T-3" else "The registry is down"
            return jobs.Failed(f"Setup failed: make\n{cause}\nSee {job.checkout.folder}/log")

    world = SetupFails({"T-1": [], "T-2": [], "T-3": []}).start().run()
    assert [bool(world.said(name, "need")) for name in ("T-1", "T-2", "T-3")] == [True, False, True]
