"""DOT as people write and save it."""

import pytest

from .conftest import POLISH, flow

SAVED = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "one line": lambda text: text.replace("\n", " "),
    "semicolons": lambda text: text.replace("]\n", "];\n").replace('", ', '"; '),
    "no commas": lambda text: text.replace('", ', '" '),
    "two lists": lambda text: text.replace('", ', '"]['),
    "tabs and hard spaces": lambda text: text.replace("  ", "\t\u00a0"),
    "comments": lambda text: "# one\n/* two\n} */" + text.replace("]\n", '] // "three" -> {\n'),
    "capitals": lambda text: text.replace("digraph", "Strict DiGraph").replace("graph [", "GRAPH ["),
    "quoted names": lambda text: text.replace("draft -> judge", '"draft" -> "judge"'),
    "bare values": lambda text: text.replace('"Msquare"', "Msquare").replace('"2"', "2"),
    "ports": lambda text: text.replace("draft -> judge", "draft:s -> judge:in:n"),
    "joined strings": lambda text: text.replace("Write about", 'Write " + "ab\\\nout'),
    "bare settings": lambda text: text.replace('graph [version="1", entry="draft", ', "entry=draft graph ["),
    "drawing": lambda text: text.replace(
        "  draft [",
        'rankdir=LR node [shape=box, style="filled"] edge [color="#aaa"] {rank=same; good; poor}\n'
        'subgraph cluster_a { label="Writing"; draft [label=<<b>Draft</b>>] } draft [',
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_gives_the_same_graph(load, way):
    assert SAVED[way](POLISH) != POLISH
    assert load(SAVED[way](POLISH)) == load(POLISH)


def test_chains_and_groups_give_each_edge_the_attributes(load):
    graph = load(flow("node [prompt=Go]; a -> {b c} -> z [weight=3]"))
    assert [(e.source, e.target, e.weight) for e in graph.edges] == [
        ("a", "b", 3),
        ("a", "c", 3),
        ("b", "z", 3),
        ("c", "z", 3),
    ]


def test_defaults_reach_later_nodes_of_their_block_that_can_take_them(load):
    graph = load(
        flow("""a [prompt=Go]; node [prompt=Again, agent=codex]; { node [role=fixer]; b }
        c [agent=claude]; d [type=check]; edge [weight=2]; a -> b -> c -> d; d -> z [weight=1]""")
    )
    assert [(n.name, n.agent, n.role) for n in graph.nodes.values()][1:] == [
        ("a", None, "ticket"),
        ("b", "codex", "fixer"),
        ("c", "claude", "ticket"),
        ("d", None, "ticket"),
    ]
    assert [edge.weight for edge in graph.edges] == [2, 2, 2, 1]


def test_a_prompt_reads_line_escapes_and_a_command_keeps_them(load):
    graph = load(
        flow(r"""a [prompt="Say \"é\"\nin C:\\new // all"]
        b [type=command, command="printf \"%s\n\" {{ x }} # all"]; a -> b -> z""")
    )
    assert graph.nodes["a"].prompt == 'Say "é"\nin C:\\new // all'
    assert graph.nodes["b"].command == r'printf "%s\n" {{ x }} # all'


def test_names_may_begin_with_a_keyword(load):
    graph = load(flow("node [prompt=Go]; a -> graphs -> edge_case -> node2 -> prüfen -> z"))
    assert list(graph.nodes) == ["z", "a", "graphs", "edge_case", "node2", "prüfen"]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "1: expected 'digraph' or 'strict', but found the end of the file"),
        ("graph { a }", "1: expected 'digraph'"),
        ("digraph {\n a -- b }", "2: unexpected '-' at column 4; write an edge as a -> b"),
        ('digraph {\n\n a [prompt="Go] }', "3: unexpected '\"' at column 12; this quote is never closed"),
        ("digraph {\n a [prompt='Go'] }", '2: unexpected "\'" at column 12; put values in straight double'),
        ("digraph {\n a [prompt=“Go”] }", "2: unexpected '“'"),
        ("digraph {\n plan-review }", "2: unexpected '-' at column 6; a name or value with such characters"),
        ("digraph {\n/* a }", "2: unexpected '/' at column 1; this comment is never closed"),
        ("digraph {\n a [prompt]\n}", "2: expected '=', but found ']' at column 11"),
        ("digraph {\n a -> b\n", "2: expected"),
        ("digraph {}\njunk", "2: expected the end of the file, but found 'junk'"),
        (POLISH.encode("utf-16"), "1: cannot read it: it is not UTF-8 text"),
        (POLISH.encode("utf-16-le"), "1: cannot read it: it holds NUL bytes"),
    ],
)
def test_a_syntax_error_is_located(faults, text, fault):
    [found] = faults(text)
    assert found.startswith(f"main.dot:{fault}")


@pytest.mark.parametrize(
    ("body", "limit"),
    [
        (" ".join(f"n{i}" for i in range(501)), "500 nodes"),
        (" -> ".join(["{" + " ".join(f"n{i}" for i in range(50)) + "}"] * 2), "2000 edges"),
        ("{" * 3000 + "}" * 3000, "limit of 20"),
        ("a [" + " ".join(f"k{i}=1" for i in range(101)) + "]", "100 attributes"),
        (" " * 300_000, "256 KiB"),
        (" ".join(f"n{i} [type=x]" for i in range(200)), "too many faults"),
    ],
    ids=lambda value: value[:16],
)
def test_size_is_limited(faults, body, limit):
    assert limit in faults(flow(body))[-1]


def test_a_graph_at_the_limit_loads(load):
    chain = " -> ".join(f"n{i}" for i in range(498))
    assert len(load(flow(f'node [prompt=Go, outputs="x:text"]; a -> {chain} -> z')).nodes) == 500
