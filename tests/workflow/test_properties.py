import re
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.workflow.advance import VISITS_A_RUN, Moved, advance, begin, outline
from wavedeck.supervisor.workflow.mermaid import to_mermaid
from wavedeck.supervisor.workflow.prompting import render_prompt

from .conftest import POLISH, flow
from .test_imports import INNER
from .test_prompting import CONTEXT, TEMPLATE

# A node's attributes, the output that its edges test, and that output's values.
KINDS = [
    ('prompt=Go, outputs="way:choice"', "way", ["on", "back"]),
    ('prompt=Go, role=reviewer, outputs="verdict:choice"', "verdict", ["pass", "reject"]),
    ("type=check", "outcome", ["pass", "fail"]),
    ("type=command, command=true", "outcome", ["pass", "fail"]),
    ("type=approve", "outcome", ["pass", "reject"]),
    ("type=ship", "outcome", ["merged", "fail", "conflict"]),
]
IMPORTING = flow("""a [prompt=Go, outputs="w:work, n:choice"]; b [import="inner.dot"]
    a -> b [condition="n == 'go'"]; a -> z [condition="n != 'go'"]
    b -> a [exit=ok, loop_restart=true, repair_budget=b, repair_round=reset]; b -> z [exit=bad]""")
PIECES = r"""{ } [ ] = , ; -> -- " \ /* // # < > : + a z b draft graph node edge subgraph digraph "" 0 -1 1e9
    import prompt_file "main.dot" "inner.dot" entry exit shape Msquare type outputs condition max_visits
    repair_limit retry == && ( ) ' {{ }} {% %} é ² ٣"""
JINJA = """{{ }} {% %} {# #} if else endif for in endfor ticket checks blockers inputs feedback loop
    . | , ( ) [ ] : 'a' 0 -1 ~ == not is defined join first map truncate indent list id
    items = raw endraw true self _"""

caps = st.one_of(st.just(""), st.integers(1, 12).map("max_visits={}".format))


@st.composite
def valid_graphs(draw):
    names = ["a", *(f"n{i}" for i in range(draw(st.integers(0, 5))))]
    anywhere = st.sampled_from([*names, "z"])
    lines = []
    for name, following in zip(names, [*names[1:], "z"], strict=True):
        attributes, output, (good, bad, *_) = draw(st.sampled_from(KINDS))
        lines += [
            f"{name} [{attributes} {draw(caps)}]",
            f'{name} -> {following} [condition="{output} == {good}"]',
        ]
        edge = f'condition="{output} == {bad}", loop_restart={draw(st.booleans())}'
        if budget := draw(st.sampled_from(["", "one", "two"])):
            edge += f", repair_budget={budget}"
            lines.append(f"{name} -> {draw(anywhere)} [{edge}, repair_round=exhausted]")
            edge += ", repair_round=retry"
        lines.append(f"{name} -> {draw(anywhere)} [{edge}]")
        if draw(st.booleans()):
            lines.append(f"{name} -> {draw(anywhere)} [weight={draw(st.integers(-1, 1))}]")
    return flow("\n".join(lines), draw(caps))


@st.composite
def damaged_graphs(draw):
    tokens = re.findall(r"\w+|\s+|.", draw(st.sampled_from([POLISH, IMPORTING])))
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(tokens) - 1))
        tokens[at] = draw(st.sampled_from(["", "\n", *PIECES.split(), *tokens]))
    return "".join(tokens)


@settings(max_examples=120)
@given(text=valid_graphs(), picks=st.lists(st.integers(0, 2), min_size=1, max_size=9))
def test_every_valid_graph_ends_within_its_caps(load, text, picks):
    graph = load(text)
    progress, entered = begin(graph, {}), Counter([graph.entry])
    while (node := graph.nodes[progress.node]).kind != "terminal":
        attributes = re.search(rf"^{node.name} \[(.*)", text, flags=re.M)[1]
        _, output, values = next(kind for kind in KINDS if attributes.startswith(kind[0]))
        value = values[picks[entered.total() % len(picks)] % len(values)]
        if not isinstance(advance(graph, progress, {output: value}), Moved):
            break
        entered[progress.node] += 1
        assert entered[progress.node] <= (graph.nodes[progress.node].max_visits or VISITS_A_RUN)
    turns = sum(count for name, count in entered.items() if graph.nodes[name].kind == "agent")
    assert turns <= (graph.max_visits or turns)
    assert {step[0]: step[3] for step in outline(graph, progress)} == {
        n: entered[n] for n in graph.nodes if n != "z"
    }


@settings(max_examples=600)
@given(text=st.one_of(damaged_graphs(), damaged_graphs(), st.text(), st.binary()))
def test_any_file_gives_a_graph_or_located_faults(load, text):
    try:
        graph = load(text, {"inner.dot": INNER})
    except Refusal as refusal:
        for fault in str(refusal).split("\n"):
            file, line = re.fullmatch(r".*/(main|inner)\.dot:(\d+): .+", fault).groups()
            assert 1 <= int(line) <= len((text if file == "main" else INNER).splitlines()) + 1
    else:
        assert all({edge.source, edge.target} <= set(graph.nodes) for edge in graph.edges)
        assert to_mermaid(graph).count("\n") == 1 + len(graph.nodes) + len(graph.edges)


@settings(max_examples=300)
@given(words=st.lists(st.sampled_from(JINJA.split()), max_size=7))
def test_any_template_gives_text_or_a_refusal(load, words):
    try:
        graph = load(TEMPLATE, {"a.md": "Go {{ " + " ".join(words) + " }}"})
        assert render_prompt(graph, begin(graph, {"items": "x"}), CONTEXT).startswith("Go")
    except Refusal as refusal:
        assert re.search(r"a\.md:1: |The prompt of a", str(refusal))
