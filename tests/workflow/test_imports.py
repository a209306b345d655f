import pytest

from wavedeck.supervisor.workflow.advance import Moved, advance, begin

from .conftest import flow

INNER = """digraph { entry=test
  test [type=check]; ok [shape=Msquare]; bad [shape=Msquare, outcome=failed]
  test -> ok [condition="outcome == 'pass'", weight=2]
  test -> test [repair_budget=b, repair_round=retry, repair_limit=2]
  test -> bad [repair_budget=b, repair_round=exhausted]
}"""
IMPORT = 'a [import="inner.dot"]'


def test_exits_continue_in_the_importing_graph_whatever_their_outcome(load):
    graph = load(
        flow(f"{IMPORT}; a -> z [exit=bad]; a -> a [exit=ok, loop_restart=true]"), {"inner.dot": INNER}
    )
    assert (graph.entry, set(graph.nodes)) == ("test", {"test", "z"})
    assert [(e.target, e.weight, e.loop_restart, e.repair_limit) for e in graph.edges] == [
        ("test", 2, True, 5),
        ("test", 0, False, 2),
        ("z", 0, False, 2),
    ]


def test_an_exit_may_reset_the_repair_count_that_led_to_it(load):
    body = (
        f"{IMPORT}; a -> z [exit=ok]; a -> a [exit=bad, repair_budget=b, repair_round=reset, loop_restart=1]"
    )
    graph = load(flow(body), {"inner.dot": INNER})
    progress = begin(graph, {})
    went = [advance(graph, progress, {"outcome": "fail"}) for _ in range(4)]
    assert went == [Moved(False), Moved(True, abandoned=True)] * 2


@pytest.mark.parametrize(("outcome", "abandoned"), [("success", False), ("failed", True)])
def test_a_restart_from_a_failed_terminal_abandons_the_work(load, outcome, abandoned):
    inner = flow(f"a [prompt=Go]; z [outcome={outcome}]; a -> z")
    body = 'a [type=check]; b [import="inner.dot"]; a -> {b z}; b -> a [exit=z, loop_restart=true]'
    graph = load(flow(body), {"inner.dot": inner})
    progress = begin(graph, {})
    advance(graph, progress, {"outcome": "fail"})
    assert advance(graph, progress, {}) == Moved(restarted=True, abandoned=abandoned)


def test_a_condition_on_an_exit_narrows_it(load):
    body = f'{IMPORT}; a -> z [exit=bad]; a -> z [exit=ok, condition="inputs.x == 1 || inputs.x == 2"]'
    graph = load(flow(body, "inputs=x"), {"inner.dot": INNER})
    for value, outcome, node in (("2", "pass", "z"), ("3", "pass", "test"), ("2", "fail", "test")):
        progress = begin(graph, {"x": value})
        advance(graph, progress, {"outcome": outcome})
        assert progress.node == node


def test_a_file_imported_twice_has_its_names_told_apart(load):
    body = f'{IMPORT}; b [import="inner.dot", max_visits=3]; a -> b [exit=ok]; b -> z [exit=ok]'
    graph = load(flow(body + "; {a b} -> z [exit=bad]"), {"inner.dot": INNER})
    assert {name: node.max_visits for name, node in graph.nodes.items()} == {
        "z": None,
        "a.test": None,
        "b.test": 3,
    }


def test_paths_are_relative_to_the_file_that_names_them_and_outputs_flow_through(load):
    files = {
        "sub/mid.dot": flow('a [import="deep/leaf.dot"]; a -> z [exit=z]'),
        "sub/deep/leaf.dot": flow('a [prompt_file="../leaf.md", outputs="y:text"]; a -> z'),
        "sub/leaf.md": "{{ x }} {{ inputs.i }}",
    }
    body = 'a [prompt=Go, outputs="x:text"]; b [import="sub/mid.dot"]; c [prompt="{{ y }}"]'
    graph = load(flow(body + "; a -> b; b -> c [exit=z]; c -> z", "inputs=i"), files)
    assert [(e.source, e.target) for e in graph.edges] == [("a", "b.a.a"), ("c", "z"), ("b.a.a", "c")]
    assert graph.nodes["b.a.a"].prompt == files["sub/leaf.md"]


@pytest.mark.parametrize(
    ("edges", "fault"),
    [
        ("a -> z [exit=ok]", "2: the exit 'bad' of 'a' is unbound"),
        ("a -> z [exit=ok]; a -> z [exit=bad]\na -> a [exit=ok]", "4: the exit 'ok' of 'a' is bound twice"),
        (
            "a -> z [exit=ok]; a -> z [exit=bad]; a -> z [exit=badd]",
            "3: 'a' has no exit 'badd'; did you mean",
        ),
        ("a -> z [exit=ok]; a -> z [exit=bad]; a -> z", "3: an edge out of the import 'a' needs an exit"),
        (
            "a -> z [exit=ok]; a -> z [exit=bad, repair_budget=b, repair_round=exhausted]",
            "3: an exit has one",
        ),
        (
            "a -> z [exit=ok]; a -> z [exit=bad, repair_budget=c, repair_round=reset]",
            "3: incomplete repair_budget",
        ),
        ('a -> z [exit=ok]; a -> z [exit=bad, condition="x == 1"]', "3: the condition names 'x'"),
    ],
)
def test_each_exit_is_bound_exactly_once(faults, edges, fault):
    [found] = faults(flow(f"{IMPORT}\n{edges}"), {"inner.dot": INNER})
    assert found.startswith(f"main.dot:{fault}")


def test_a_cycle_is_named(faults):
    found = faults(
        flow(f"{IMPORT}; a -> z [exit=z]"), {"inner.dot": flow('\na [import="./main.dot"]; a -> z')}
    )
    assert found == ["inner.dot:3: import cycle: main.dot -> inner.dot -> main.dot"]


def test_an_import_that_cannot_be_read_brings_no_false_faults(faults):
    text = flow(f'{IMPORT}; b [prompt="{{{{ x }}}}"]; a -> b [exit=ok]; b -> z')
    assert faults(text) == ["main.dot:2: cannot import 'inner.dot': there is no such file"]
    [found] = faults(text, {"inner.dot": "digraph {\n["})
    assert found.startswith("inner.dot:2: expected")


def test_nesting_is_limited(faults):
    files = {f"{i}.dot": flow(f'a [import="{i + 1}.dot"]; a -> z [exit=z]') for i in range(12)}
    assert faults(files["0.dot"], files) == ["8.dot:2: imports nest deeper than the limit of 8"]


def test_imports_that_multiply_are_stopped(faults):
    body = 'node [import="{}.dot"]; a -> b -> c -> d -> e -> f -> z [exit=z]'
    files = {f"{i}.dot": flow(body.format(i + 1)) for i in range(7)} | {
        "7.dot": flow("a [prompt=Go]; a -> z")
    }
    [found] = faults(files["0.dot"], files)
    assert "with its imports, the workflow is over the limit of 500 nodes" in found
