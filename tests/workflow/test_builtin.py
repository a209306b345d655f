import re
import subprocess
import sys
from pathlib import Path

import pytest

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.workflow.advance import Moved, advance, begin, outline
from wavedeck.supervisor.workflow.loading import BUILTIN, copy_builtin, find_workflow, load_graph
from wavedeck.supervisor.workflow.mermaid import to_mermaid
from wavedeck.supervisor.workflow.prompting import render_prompt
from wavedeck.supervisor.workflow.templates import template_for

from .conftest import flow
from .test_prompting import CONTEXT

STEPS = {
    "feature": "plan plan_review implement check review ship",
    "bugfix": "reproduce implement check review ship",
    "chore": "implement check ship",
    "deliver": "implement check review ship",
    "fixer": "repair check ship",
    "epic": "select implement check review ship",
    "draft": "draft",
    "revert": "check ship mend",
}
DOCS = Path(__file__).parents[2] / "docs/workflows.md"


def started(name):
    graph = load_graph(BUILTIN / f"{name}.dot")
    return graph, begin(graph, dict.fromkeys(graph.inputs, "x"))


def walk(graph, progress, words):
    """Each word ends one step; `-` is an author's."""
    for word in words.split():
        name = {"review": "verdict", "select": "next"}.get(progress.node, "outcome")
        assert isinstance(advance(graph, progress, {} if word == "-" else {name: word}), Moved)
    return progress.node


def test_each_builtin_reads_in_order():
    found = {path.stem: outline(*started(path.stem)) for path in BUILTIN.glob("*.dot")}
    assert {name: " ".join(step[0] for step in steps) for name, steps in found.items()} == STEPS


@pytest.mark.parametrize(
    ("name", "words", "end"),
    [
        ("feature", "- reject " * 5, "plan_rejected"),
        ("feature", "- reject " * 4 + "- pass " + "- pass reject " * 4 + "- pass pass merged", "merged"),
        ("feature", "- pass " + "- fail - pass reject " * 5, "rejected"),
        ("bugfix", "- " + "- pass pass conflict - pass pass fail " * 2 + "- pass pass fail", "not_merged"),
        ("chore", "- fail " * 5, "checks_failed"),
        ("fixer", "- fail " * 2, "checks_failed"),
        ("epic", ("ticket " + "- fail - pass reject " * 4 + "- pass pass merged ") * 150, "select"),
    ],
    ids=lambda value: value[:20],
)
def test_each_kind_of_failure_has_its_own_repair_count(name, words, end):
    assert walk(*started(name), words) == end


@pytest.mark.parametrize(
    ("remaining", "end"),
    [("none", "finished"), ("waiting", "stalled"), ("ready", "left_undone"), ("unknown", "no_epic")],
)
def test_only_the_tracker_can_call_an_epic_finished(remaining, end):
    graph, progress = started("epic")
    advance(graph, progress, {"next": "none"}, remaining)
    assert progress.node == end


@pytest.mark.parametrize("name", ["feature", "bugfix", "chore", "deliver"])
def test_every_author_is_told_the_ticket_and_what_its_blockers_delivered(name):
    graph, progress = started(name)
    for progress.node in (node.name for node in graph.nodes.values() if node.is_author):
        text = render_prompt(graph, progress, CONTEXT)
        assert "T-2: Two" in text and "Added a cart." in text and "\n\n\n" not in text


def test_the_type_chooses_the_template():
    types = ["Bug", "chore", "task", "", None]
    assert list(map(template_for, types)) == ["bugfix", "chore", "feature", "feature", "feature"]


@pytest.mark.parametrize("name", STEPS)
def test_a_copy_stands_alone_and_is_found_first(tmp_path, name):
    assert find_workflow(name, tmp_path / "absent").parent == BUILTIN
    copied = copy_builtin(name, tmp_path)
    assert set(copied) == {path for path in tmp_path.rglob("*") if path.is_file()}
    assert find_workflow(name, tmp_path) == copied[0]
    assert load_graph(copied[0]) == started(name)[0]


def test_a_copy_overwrites_nothing(tmp_path):
    copy_builtin("chore", tmp_path)
    (tmp_path / "prompts/implement.md").write_text("Mine")
    with pytest.raises(Refusal, match="exists already"):
        copy_builtin("chore", tmp_path)
    copy_builtin("feature", tmp_path)
    assert (tmp_path / "prompts/implement.md").read_text() == "Mine"


@pytest.mark.parametrize("name", ["feture", "../builtin/chore", str(BUILTIN / "chore.dot"), "*", ""])
def test_a_name_is_never_a_path(tmp_path, name):
    (tmp_path / "mine.dot").touch()
    with pytest.raises(Refusal, match="among bugfix, chore, deliver, draft, epic, feature, fixer, mine"):
        find_workflow(name, tmp_path)


def test_mermaid_keeps_names_and_labels_as_text(load):
    body = r"""a [type=check]; end [shape=Msquare, outcome=failed, label="\"]<b>#;"]
        a -> z [condition="outcome == 'pass' || feedback == ''"]; a -> end; a -> a [loop_restart=true]"""
    assert to_mermaid(load(flow(body))).splitlines() == [
        "flowchart TD",
        "  start(( )) --> n2",
        '  n1(["z: success"])',
        '  n2{{"a<br>(check)"}}',
        '  n3(["end: failed<br>#34;#93;#60;b#62;#35;#59;"])',
        "  n2 -->|\"outcome == 'pass' #124;#124; feedback == ''\"| n1",
        "  n2 --> n3",
        '  n2 -.->|"restart"| n2',
    ]


def test_the_examples_in_the_docs_are_valid(load):
    examples = re.findall(r"```dot\n(.*?)```", DOCS.read_text(), flags=re.S)
    beside = {str(path.relative_to(BUILTIN)): path.read_text() for path in BUILTIN.rglob("*.*")}
    assert [load(example, beside).entry for example in examples] == ["write", "design"]


def test_the_parsers_are_imported_only_when_needed():
    modules = ", ".join(
        f"wavedeck.supervisor.workflow.{name}" for name in ("loading", "outputs", "prompting", "advance")
    )
    script = f"import sys, {modules}; print(sorted({{'lark', 'jinja2'}} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
