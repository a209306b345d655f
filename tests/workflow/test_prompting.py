import pytest

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.workflow.advance import advance, begin, rewind
from wavedeck.supervisor.workflow.graph import Work
from wavedeck.supervisor.workflow.prompting import render_prompt

from .conftest import POLISH, flow

CONTEXT = {
    "ticket": Work(id="T-2", title="Two", text="Do {{ 1 }}."),
    "blockers": [{"id": "T-1", "title": "One", "summary": "Added a cart.", "files": ["a.py", "b.py"]}],
    "checks": ["make", "make test"],
    "remaining": [{"id": f"T-{i}", "title": "", "ready": i == 7} for i in range(10_000)],
    "delivered": [],
}
TEMPLATE = flow('a [prompt_file="a.md"]; a -> z', "inputs=items")
REJECTED = {"verdict": "reject", "findings": "Too long.", "feedback": "Too long."}


@pytest.fixture
def render(load):
    def render(template, items="x"):
        graph = load(TEMPLATE, {"a.md": template})
        return render_prompt(graph, begin(graph, {"items": items}), CONTEXT)

    return render


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{{ ticket }}", "T-2: Two\n\nDo {{ 1 }}."),
        ("{{ ticket.title | upper }} {{ inputs.items }}", "TWO x"),
        ("{{ blockers }}", "- T-1: One\n  Added a cart.\n  Files: a.py, b.py"),
        ("{{ checks }}", "- make\n- make test"),
        ("{{ checks | join(' && ') | replace('make', 'just') }}", "just && just test"),
        ("Run:\n  {{ checks | indent(2) }}", "Run:\n  - make\n  - make test"),
        ("{% for c in checks %}\n{{ loop.index }}. {{ c }}\n{% endfor %}", "1. make\n2. make test"),
        ("{{ remaining | selectattr('ready') | map(attribute='id') | first }}", "T-7"),
        ("{% for t in remaining if t.ready %}{{ t.id }}{% endfor %}", "T-7"),
        ("{{ 'yes' if inputs.items in ['x', 'y'] }} {{ checks[-1][:2] }}", "yes ma"),
        ("[{{ feedback }}{{ delivered }}] {% raw %}${{ env.X }}{% endraw %}", "[] ${{ env.X }}"),
    ],
)
def test_templates(render, template, text):
    assert render(template) == text


def test_a_value_is_never_a_template(render):
    assert render("{{ inputs.items }}", "{{ checks }} {% if <b>&") == "{{ checks }} {% if <b>&"


@pytest.mark.parametrize(
    "template",
    [
        "{{ checks.__class__ }}",
        "{{ checks.pop() }}",
        "{{ 9 ** 9 }}",
        "{{ 'a' * 9 }}",
        "{{ checks | center(9) }}",
        "{{ checks | _metered }}",
        "{% set a = 1 %}",
        "{% include 'main.dot' %}",
        "{% macro m() %}{% endmacro %}",
        "{{ [checks, checks] }}",
        "{{ range }}",
        "{{ " + "(" * 2000 + "1" + ")" * 2000 + " }}",
        "{% for c in checks %}" * 30 + "{% endfor %}" * 30,
    ],
    ids=lambda template: template[:30],
)
def test_what_the_sandbox_lacks_is_a_fault_of_the_file(faults, template):
    [found] = faults(TEMPLATE, {"a.md": template})
    assert found.startswith("a.md:1: ")


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{% for a in inputs.items %}{% for b in inputs.items %}{% endfor %}{% endfor %}", "too much work"),
        ("{% for a in inputs.items %}{{ inputs.items }}{% endfor %}", "longer than the limit"),
        ("{{ inputs.items | join(inputs.items) }}", "longer than the limit"),
        ("{{ inputs.items | replace('x', inputs.items) }}", "longer than the limit"),
        ("{{ checks | indent(999999999999) }}", "longer than the limit"),
        ("{{ 3 | length }}", "has no len"),
    ],
)
def test_a_template_that_runs_away_or_fails_is_refused(render, template, cause):
    with pytest.raises(Refusal, match=f"The prompt of a in main cannot be filled in: .*{cause}"):
        render(template, "x" * 100_000)


def rejected_once(graph):
    progress = begin(graph, {"topic": "tides"})
    advance(graph, progress, {"summary": "A page."})
    advance(graph, progress, REJECTED)
    return progress


@pytest.mark.parametrize("shown", ["", " Fix: {{ findings }}", " Fix: {{ feedback }}"])
def test_findings_reach_the_author_once(load, shown):
    graph = load(POLISH.replace("}}.", "}}." + shown))
    assert render_prompt(graph, rejected_once(graph), CONTEXT).count("Too long.") == 1


def test_remarks_are_gone_once_the_author_has_acted(load):
    graph = load(POLISH.replace("{{ summary }}", "{{ summary }}{{ findings }}{{ feedback }}"))
    progress = rejected_once(graph)
    advance(graph, progress, {"summary": "Short."})
    assert render_prompt(graph, progress, CONTEXT) == "Is this right? Short."


def test_a_rewind_replaces_earlier_remarks(load):
    graph = load(POLISH)
    progress = rejected_once(graph)
    rewind(graph, progress, "draft", "ides")
    assert (
        render_prompt(graph, progress, CONTEXT) == "Write about tides.\n\nFeedback from the last step:\nides"
    )


@pytest.mark.parametrize(("verdict", "told"), [("reject", True), ("pass", False)])
def test_only_the_findings_of_a_rejection_outlast_a_step_in_between(load, verdict, told):
    body = 'a [prompt=Look, role=reviewer, outputs="verdict:choice"]; b [type=check]; c [prompt=Go]'
    graph = load(flow(f"{body}; a -> b -> c -> z"))
    progress = begin(graph, {})
    advance(graph, progress, {**REJECTED, "verdict": verdict})
    advance(graph, progress, {"outcome": "fail", "feedback": "Broken."})
    text = render_prompt(graph, progress, CONTEXT)
    assert ("Too long." in text, "Broken." in text) == (told, True)


def test_an_authors_own_findings_are_an_output_like_any_other(load):
    graph = load(
        flow('a [prompt=Go, outputs="findings:text"]; b [prompt=Go]; c [prompt="{{ findings }}"]; a->b->c->z')
    )
    progress = begin(graph, {})
    advance(graph, progress, {"findings": "Moss."})
    advance(graph, progress, {})
    assert render_prompt(graph, progress, CONTEXT) == "Moss."
