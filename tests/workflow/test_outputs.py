import json

import pytest

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.workflow.graph import Work
from wavedeck.supervisor.workflow.outputs import check_outputs, describe_outputs

from .conftest import POLISH, flow

ONE = Work(id="T-1", title="One")
SELECT = """a [prompt=Go, outputs="work:work, next:choice"]; b [type=check]; b -> z
    a -> z [condition="next == 'none'"]; a -> b [condition="next == 'more'"]"""


def find_work(name):
    if name != "T-1":
        raise Refusal("the tracker knows no such ticket")
    return ONE


@pytest.mark.parametrize(
    ("given", "checked"),
    [
        ({"verdict": " PASS\n", "extra": 1}, {"verdict": "pass"}),
        ({"verdict": "pass", "findings": None}, {"verdict": "pass"}),
        ({"verdict": "reject", "findings": ["a", "b\0"]}, {"verdict": "reject", "findings": "- a\n- b"}),
    ],
)
def test_a_verdict_is_taken_as_agents_write_it(load, given, checked):
    assert check_outputs(load(POLISH).nodes["judge"], given, find_work) == checked


@pytest.mark.parametrize("verdict", [None, "", " ", "passed", "pass or reject", True, 1, ["pass"], {}])
def test_no_verdict_is_never_a_pass(load, verdict):
    node = load(POLISH.replace("== 'pass'", "!= 'reject'")).nodes["judge"]
    with pytest.raises(Refusal, match=r'the output "verdict".*pass or reject'):
        check_outputs(node, {"verdict": verdict}, find_work)


@pytest.mark.parametrize("word", ["pass", "fine"])
def test_a_reviewer_can_reject_although_no_edge_names_it(load, word):
    body = f'a [prompt=Go, role=reviewer]; a -> z [condition="verdict == {word}"]'
    assert load(flow(body)).nodes["a"].outputs["verdict"].choices == (word, "reject")


def test_an_object_given_as_text_is_kept_as_json(load):
    checked = check_outputs(load(POLISH).nodes["draft"], {"summary": {"title": "é"}}, find_work)
    assert json.loads(checked["summary"]) == {"title": "é"}


def test_every_cause_is_named(load):
    with pytest.raises(Refusal) as refusal:
        check_outputs(load(flow(SELECT)).nodes["a"], {"nxt": "more", "work": "the next one"}, find_work)
    assert str(refusal.value) == (
        "the output \"next\": it is missing or empty, and must be none or more; is it 'nxt'?; "
        'the output "work": the tracker knows no such ticket'
    )


def test_work_is_needed_unless_the_choice_ends_the_run(load):
    node = load(flow(SELECT)).nodes["a"]
    assert check_outputs(node, {"next": "more", "work": "T-1"}, find_work) == {"next": "more", "work": ONE}
    assert check_outputs(node, {"next": "none", "work": "n/a"}, find_work) == {"next": "none"}
    with pytest.raises(Refusal, match='"work": it is missing'):
        check_outputs(node, {"next": "more"}, find_work)
    assert describe_outputs(node) == {
        "work": "<one ticket's exact id or URL; leave out if next is none>",
        "next": "<none or more>",
    }


@pytest.mark.parametrize(
    ("conditions", "takes_others"),
    [
        (["x == a"], False),
        (["x == a", "x == b"], False),
        (["x != a", "x != b"], False),
        (["x == a", "x == b", ""], False),
        (["x == a", ""], True),
        (["x == a", "x != a"], True),
        (["x == a", "x == b", "x != a && x != b"], True),
    ],
)
def test_an_unnamed_choice_is_taken_only_if_an_edge_is_there_for_it(load, conditions, takes_others):
    edges = "\n".join(f'a -> z [condition="{condition}"]' for condition in conditions)
    node = load(flow(f'a [prompt=Go, outputs="x:choice"]\n{edges}')).nodes["a"]
    if takes_others:
        assert check_outputs(node, {"x": "c"}, find_work) == {"x": "c"}
    else:
        with pytest.raises(Refusal, match="'c' is not a choice"):
            check_outputs(node, {"x": "c"}, find_work)


def test_a_choice_may_be_acted_on_by_a_later_step(load):
    edges = 'a -> b; b -> z [condition="size == big"]; b -> a [condition="size == small"]'
    graph = load(flow(f'a [prompt=Go, outputs="size:choice"]; b [type=check]; {edges}'))
    assert graph.nodes["a"].outputs["size"].choices == ("big", "small")
