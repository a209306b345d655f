"""Taking over: another agent or model, handing in, starting over, dropping, and going first."""

from dataclasses import replace

import pytest

from tests.support.simulation import EPIC, Simulation
from wavedeck.supervisor.engine import order_checks
from wavedeck.supervisor.errors import Refusal


def launched(sim, ticket="A"):
    return [
        (job.launch.role, job.launch.agent, job.model) for job in sim.launches if job.launch.ticket == ticket
    ]


def asks(sim, ticket="A"):
    need = sim.state.runs[ticket].needs
    return need and need.code


@pytest.mark.parametrize(
    ("agent", "ticket", "author", "reviewer"),
    [
        ({"model": "big"}, {}, ("claude", "big"), ("claude", "big")),
        ({"model": "big", "reviewer": "codex"}, {"model": "own"}, ("claude", "own"), ("codex", None)),
        ({"model": "big", "reviewer_model": "keen"}, {"agent": "codex"}, ("codex", None), ("claude", "keen")),
        ({}, {"agent": "codex", "model": "own"}, ("codex", "own"), ("claude", None)),
    ],
)
def test_a_model_goes_only_to_the_agent_that_it_was_chosen_for(agent, ticket, author, reviewer):
    sim = Simulation({"A": []}, {"A": ticket}, template="feature", agent=agent).start().run()
    assert set(launched(sim)) == {("ticket", *author), ("reviewer", *reviewer)}


def test_a_fallback_is_not_given_the_model_of_the_agent_that_it_stands_in_for():
    details = {"B": {"model": "own"}}
    sim = Simulation({"A": [], "B": []}, details, max_agents=1, agent={"model": "big", "fallback": "codex"})
    sim.start().run(10).move(sim.agent("A"), "limit")
    assert launched(sim.run(), "B") == [("ticket", "codex", None)]


def test_an_edited_ticket_leaves_its_agent_at_work_and_changes_the_next_launch():
    sim = Simulation({"A": []}).start().run(10)
    sim.change("A", agent="codex", model="own")
    assert launched(sim.run(10)) == [("ticket", "claude", None)]
    sim.move(sim.agent("A"), "exit")
    assert launched(sim.run())[1:] == [("ticket", "codex", "own")]
    assert not sim.launches[-1].conversation and "earlier conversation" in sim.launches[-1].message.text


def test_an_edited_ticket_does_not_take_confined_work_out_of_its_sandbox():
    sim = Simulation({"A": []})
    sim.world = replace(sim.world, can_confine=True, known_agents=frozenset({"claude"}))
    sim.start().run(10).change("A", agent="mine")
    sim.move(sim.agent("A"), "exit")
    assert {(job.launch.agent, job.settings.confined) for job in sim.run().launches} == {("claude", True)}
    assert sum("keeps its agent" in note for note in sim.said("A", "note")) == 1


def test_a_model_given_to_a_working_ticket_resumes_its_conversation_and_stays():
    sim = Simulation({"A": []})
    sim.is_interactive = lambda launch: True
    sim.start(auto=False).run(10)
    sim.order("reassign", "A", model="big")
    assert sim.run().launches[-1].conversation
    sim.crash()
    sim.change("A", title="Renamed")
    sim.order("stop", "A")
    sim.order("retry", "A")
    assert launched(sim.run())[1:] == [("ticket", "claude", "big")] * 2


def test_another_agent_takes_over_from_one_at_its_limit_and_takes_a_queued_ticket():
    sim = Simulation({"A": [], "B": []}, max_agents=1, agent={"model": "big"}).start().run(10)
    sim.move(sim.agent("A"), "limit")
    sim.run(10).limit_ends = 0  # The other agent has a provider of its own.
    for ticket in "AB":
        sim.order("reassign", ticket, agent="codex")
    sim.run(1500)
    assert sim.finished and launched(sim)[1:] == launched(sim, "B") == [("ticket", "codex", None)]


def test_an_agent_that_takes_over_is_not_shown_as_being_unstuck():
    sim = Simulation({"A": []}).start().run(10)
    sim.move(sim.agent("A"), "exit")
    assert sim.run(10).state.runs["A"].milestones
    sim.order("reassign", "A", agent="codex")
    assert not sim.run(10).state.runs["A"].milestones and sim.run().finished


def test_a_plan_that_waits_still_waits_when_its_agent_is_changed():
    sim = Simulation({"A": []}, template="feature").start(auto=False).run()
    sim.order("reassign", "A", agent="codex")
    assert asks(sim.run()) == "plan"
    sim.order("approve", "A")
    assert launched(sim.run())[1] == ("ticket", "codex", None)


def test_a_hand_in_ends_the_agent_and_needs_the_outputs_of_its_step():
    sim = Simulation({"A": []}, template="feature").start(auto=False).run(0.5)
    with pytest.raises(Refusal, match="--output plan="):
        sim.order("hand-in", "A")
    with pytest.raises(Refusal, match="no output plna"):
        sim.order("hand-in", "A", outputs={"plna": "x"})
    sim.order("hand-in", "A", outputs={"plan": "Mine."})
    assert sim.run().state.runs["A"].need.detail == "Mine." and not sim.agent("A")
    sim.order("approve", "A")
    sim.run(10).order("send", "A", "Unheard.")
    sim.branches["A"] = sim.commit(sim.branches["A"], by="person")
    before = len(sim.launches)
    sim.order("hand-in", "A")
    assert asks(sim.run()) == "merge" and sim.gated
    assert [job.launch.role for job in sim.launches[before:]] == ["reviewer"]


def test_a_ticket_that_its_checks_blocked_is_mended_by_hand():
    sim = Simulation({"A": []})
    sim.passes = lambda edits: not edits or any(who == "person" for who, _ in edits)
    assert asks(sim.start().run()) == "workflow-failed"
    sim.branches["A"], heard = sim.commit(sim.branches["A"], by="person"), len(sim.heard)
    sim.order("hand-in", "A")
    assert sim.run().order_of_landing == ["A"] and len(sim.heard) == heard


@pytest.mark.parametrize("via", ["merge", "pr"])
def test_starting_over_keeps_the_old_work_out_of_what_lands(via):
    sim = Simulation({"A": []}, ship={"via": via}).start(auto=False).run(2000)
    old = sim.branches["A"]
    sim.order("start-over", "A", keep_as="kept", agent="codex")
    sim.run(2000).order("merge", "A")
    sim.run()
    assert sim.finished and sim.branches["kept"] == old and not sim.edits[old] & sim.edits[sim.base]
    assert launched(sim)[-1] == ("ticket", "codex", None)
    assert [request.state for request in sim.requests.values()] == ["closed", "merged"] * (via == "pr")


@pytest.mark.parametrize("started", [0, 10])
@pytest.mark.parametrize(("dependants", "lands"), [("park", ""), ("keep", "BC"), ("drop", "")])
def test_what_becomes_of_the_dependants_of_a_dropped_ticket(started, dependants, lands):
    sim = Simulation({"A": [], "B": ["A"], "C": ["B"]}).start()
    if started:
        sim.run(started)
    sim.order("drop", "A", dependants=dependants)
    assert sim.run().order_of_landing == list(lands) and not sim.agents
    assert sim.finished == (dependants != "park")
    if dependants == "park":
        sim.order("queue", "B")
        assert sim.run().finished and sim.order_of_landing == ["B", "C"]


def test_a_pull_request_that_was_merged_just_before_the_drop_counts_as_merged():
    sim = Simulation({"A": [], "B": ["A"]}, ship={"via": "pr"}).start(auto=False).run(2000)
    sim.merge_by_hand(sim.open_request("A"))
    sim.order("drop", "A")
    assert sim.run(2000).phase("A") == "merged" and sim.phase("B") == "pr-open"


def test_a_ticket_built_on_a_dropped_one_is_told_to_start_over():
    sim = Simulation({"A": [], "B": ["A"]}, stack=True).start(auto=False).run()
    sim.order("drop", "A", dependants="keep")
    assert sim.run().state.runs["B"].need.command == "wavedeck retry B --fresh"
    sim.order("start-over", "B")
    sim.run().order("merge", "B")
    assert sim.run().finished and {who for who, _ in sim.edits[sim.base]} == {"B"}


def test_a_ticket_that_was_dropped_with_its_blocker_does_not_bring_that_work_back():
    sim = Simulation({"A": [], "B": ["A"]}, stack=True).start(auto=False).run()
    sim.order("drop", "A", dependants="drop")
    sim.run().order("queue", "B")
    assert sim.run().state.runs["B"].need.command == "wavedeck retry B --fresh"


@pytest.mark.parametrize("schedule", ["flow", "waves", "serial"])
def test_a_ticket_put_first_takes_its_blockers_with_it(schedule):
    blockers = {"A": [], "B": [], "C": [], "D": ["C"]}
    sim = Simulation(blockers, {"B": {"priority": 0}}, max_agents=1, schedule=schedule).start().run(10)
    assert "waits for C" in sim.order("queue-next", "D")
    started = [event.ticket for event in sim.run().events if event.type == "accepted"]
    assert started[:2] == ["B", "C"] and sim.finished


def test_an_epic_is_neither_dropped_nor_put_first():
    sim = Simulation({"A": []})
    assert all(
        "is an epic" in order_checks.why_not(sim.context, verb, EPIC) for verb in ("drop", "queue-next")
    )


def test_a_drop_promises_a_branch_only_for_work_that_is_known():
    sim = Simulation({"A": [], "B": []}, max_agents=1).start(auto=False)
    sim.run(until=lambda: "B" in sim.state.runs and sim.phase("A") == "ready")
    assert "Its work stays on the branch" in sim.order("drop", "A")
    assert "If it has done any work" in sim.order("drop", "B")
    assert "its folder and branch were removed" in sim.run().said("B", "note")[-1]


def test_a_dropped_fixer_is_not_followed_by_another():
    sim = Simulation({"A": []})
    sim.passes = lambda edits: False
    sim.start().run(until=lambda: len(sim.state.runs) == 2)
    seen = len(sim.events)
    sim.order("drop", sim.state.runs["A"].fixer)
    assert asks(sim.run()) == "base-broken" and list(sim.state.runs) == ["A"]
    assert not any(event.notice for event in sim.events[seen:])


def test_a_model_in_the_ticket_leaves_the_one_that_retry_chose_for_another_agent():
    sim = Simulation({"A": []}).start().run(10)
    sim.order("reassign", "A", agent="codex", model="big")
    sim.run(5).change("A", model="own")
    sim.order("restart", "A")
    assert launched(sim.run())[1:] == [("ticket", "codex", "big")] * 2
    assert any("is for claude" in note for note in sim.said("A", "note"))


def test_no_agent_is_taken_for_a_queued_ticket_whose_workflow_names_its_own():
    sim = Simulation({"A": [], "B": ["A"]})
    graph = sim.world.template("chore")
    nodes = {name: replace(node, agent="gemini") for name, node in graph.nodes.items()}
    sim.world = replace(sim.world, templates={"chore": replace(graph, nodes=nodes)})
    with pytest.raises(Refusal, match="its own agents"):
        sim.start().order("reassign", "B", agent="codex")
