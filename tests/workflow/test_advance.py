import pytest

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.validation import adapter_for
from wavedeck.supervisor.workflow.advance import Halted, Moved, advance, begin, outline, rewind
from wavedeck.supervisor.workflow.graph import Graph, Progress, Work

from .conftest import POLISH, flow


def judged(graph, progress, *verdicts):
    for verdict in verdicts:
        assert progress.node == "draft"
        advance(graph, progress, {"summary": "A page."})
        advance(graph, progress, {"verdict": verdict})
    return progress.node


def steps_until_halted(graph):
    progress, steps = begin(graph, {}), 1
    while isinstance(went := advance(graph, progress, {}), Moved):
        steps += 1
    return steps, went.reason


def test_inputs_must_be_the_declared_ones(load):
    with pytest.raises(Refusal, match="--input topic="):
        begin(load(POLISH), {})
    with pytest.raises(Refusal, match="no input 'topik'; did you mean 'topic'"):
        begin(load(POLISH), {"topik": "x"})


@pytest.mark.parametrize(("rejections", "last", "end"), [(4, "pass", "good"), (4, "reject", "poor")])
def test_a_repair_count_is_exhausted_at_the_fifth_rejection_whatever_the_weights(load, rejections, last, end):
    graph = load(POLISH)
    assert judged(graph, begin(graph, {"topic": "x"}), *["reject"] * rejections, last) == end


@pytest.mark.parametrize("limit", [1, 2, 7])
def test_a_limit_on_one_edge_holds_for_the_whole_repair_count(load, limit):
    graph = load(POLISH.replace('"exhausted"', f'"exhausted", repair_limit={limit}'))
    assert judged(graph, begin(graph, {"topic": "x"}), *["reject"] * limit) == "poor"


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("x == 'a b'", True),
        ("x != 'a b'", False),
        (r"x == \"a b\" && w == T-1", True),
        ("x == 1 && w == 2 || inputs.i == 3", True),
        ("x == 1 && (w == 2 || inputs.i == 3)", False),
        ("x == 'a && b'", False),
        ("o == ''", True),
    ],
)
def test_conditions(load, condition, holds):
    body = f'a [prompt=Go, outputs="x:text,w:work,o:text?"]; a -> z [condition="{condition}"]'
    graph = load(flow(body, "inputs=i"))
    went = advance(graph, begin(graph, {"i": "3"}), {"x": "a b", "w": Work(id="T-1", title="One")})
    assert isinstance(went, Moved) == holds


@pytest.mark.parametrize(
    ("edges", "target"),
    [
        ("a -> b; a -> c [weight=1]", "c"),
        ('a -> b [condition="outcome == pass", weight=-1]; a -> c', "c"),
        ('a -> b; a -> c [condition="outcome == pass"]', "c"),
        ("a -> b; a -> c", "b"),
    ],
)
def test_the_heaviest_edge_wins_then_one_with_a_condition_then_the_first(load, edges, target):
    graph = load(flow(f"node [type=check]; {edges}; {{b c}} -> z"))
    progress = begin(graph, {})
    advance(graph, progress, {"outcome": "pass"})
    assert progress.node == target


def test_with_no_edge_that_holds_the_run_halts_where_it_is(load):
    graph = load(flow('a [type=check]; a -> z [condition="outcome == pass"]'))
    progress = begin(graph, {})
    went = advance(graph, progress, {"outcome": "fail", "feedback": "Broken"})
    assert went == Halted("No edge out of a holds when outcome is 'fail'")
    assert (progress.node, progress.outputs["feedback"]) == ("a", "Broken")


@pytest.mark.parametrize(
    ("settings", "steps", "reason"),
    [
        ("max_visits=3", 6, "spent its max_visits of 3 agent turns"),
        ("b [max_visits=2]", 5, "b has spent its max_visits of 2"),
        ("b [max_visits=2]; edge [loop_restart=true]", 5, "b has spent its max_visits of 2"),
        ("", 200, "a has run 100 times"),
        ("max_visits=150", 300, "150 agent turns"),
        ("edge [loop_restart=true]", 2000, "a has run 1000 times"),
    ],
)
def test_caps_end_a_loop(load, settings, steps, reason):
    graph = load(flow(f"a [prompt=Go]; b [type=check]; {settings}; a -> b -> a; b -> z"))
    taken, said = steps_until_halted(graph)
    assert taken == steps and reason in said


def test_a_restart_drops_outputs_and_history_and_keeps_the_rest(load):
    graph = load(POLISH.replace('weight="2"', "loop_restart=true"))
    progress = begin(graph, {"topic": "x"})
    advance(graph, progress, {"summary": "A page."})
    assert advance(graph, progress, {"verdict": "reject", "feedback": "No."}) == Moved(True, abandoned=True)
    assert (progress.outputs, progress.history, progress.inputs) == ({}, [], {"topic": "x"})
    assert (progress.visits, progress.turns, progress.budgets) == ({"draft": 2, "judge": 1}, 3, {"page": 1})


@pytest.mark.parametrize(
    ("judge", "said"),
    [("type=approve", "outcome"), ('role=reviewer, prompt=Look, outputs="verdict:choice"', "verdict")],
)
@pytest.mark.parametrize("verdict", ["pass", "reject"])
def test_rejected_work_never_reaches_a_ship_node(load, judge, said, verdict):
    graph = load(flow(f"a [{judge}]; b [type=check]; c [type=ship]; a -> b -> c -> z"))
    progress = begin(graph, {})
    advance(graph, progress, {said: verdict})
    advance(graph, progress, {"outcome": "pass"})
    assert progress.node == ("c" if verdict == "pass" else "b")


def test_a_failed_merge_is_no_success_by_default(load):
    graph = load(flow("a [type=ship]; a -> z"))
    assert "did not merge" in advance(graph, begin(graph, {}), {"outcome": "conflict"}).reason
    assert advance(graph, begin(graph, {}), {"outcome": "merged"}) == Moved(False)


def test_a_rewind_keeps_repair_counts_unless_it_refills(load):
    graph = load(POLISH.replace("graph [", "graph [max_visits=13, "))
    progress = begin(graph, {"topic": "x"})
    judged(graph, progress, *["reject"] * 4)
    rewind(graph, progress, "draft", "Shorter.")
    assert judged(graph, progress, "reject") == "poor"
    rewind(graph, progress, "draft", "", refill=True)
    assert judged(graph, progress, *["reject"] * 4, "pass") == "good"


def test_the_outline_shows_what_a_loop_has_undone_as_ahead(load):
    graph = load(POLISH)
    progress = begin(graph, {"topic": "x"})
    advance(graph, progress, {"summary": "A page."})
    assert outline(graph, progress) == [("draft", "agent", "done", 1), ("judge", "agent", "current", 1)]
    advance(graph, progress, {"verdict": "reject"})
    assert outline(graph, progress) == [("draft", "agent", "current", 2), ("judge", "agent", "ahead", 1)]


def test_a_graph_and_a_place_in_it_survive_as_json(load):
    graph = load(POLISH)
    progress = begin(graph, {"topic": "x"})
    advance(graph, progress, {"summary": Work(id="T-1", title="One")})
    assert adapter_for(Graph).validate_json(adapter_for(Graph).dump_json(graph)) == graph
    assert adapter_for(Progress).validate_json(adapter_for(Progress).dump_json(progress)) == progress
