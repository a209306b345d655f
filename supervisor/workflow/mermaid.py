"""Draws a graph as a Mermaid flowchart."""

import re

from .graph import Edge, Graph, Node

SHAPES = {
    "agent": '["{}"]',
    "check": '{{{{"{}"}}}}',
    "command": '[["{}"]]',
    "approve": '{{"{}"}}',
    "ship": '[/"{}"/]',
    "terminal": '(["{}"])',
}


def to_mermaid(graph: Graph) -> str:
    # Names are numbered, since Mermaid reserves words such as `end`.
    ids = {name: f"n{number}" for number, name in enumerate(graph.nodes, 1)}
    lines = [f"start(( )) --> {ids[graph.entry]}"]
    for name, node in graph.nodes.items():
        lines.append(ids[name] + SHAPES[node.kind].format(_label(_of_node(node))))
    for edge in graph.edges:
        arrow = "-.->" if edge.loop_restart else "-->"
        if label := _label(_of_edge(edge)):
            arrow += f'|"{label}"|'
        lines.append(f"{ids[edge.source]} {arrow} {ids[edge.target]}")
    return "\n  ".join(["flowchart TD", *lines])


def _of_node(node: Node) -> list[str]:
    if node.kind == "terminal":
        return [f"{node.name}: {node.outcome}", node.label]
    kind = node.role if node.kind == "agent" else node.kind
    return [node.name, "" if kind in ("ticket", node.name) else f"({kind})"]


def _of_edge(edge: Edge) -> list[str]:
    rounds = {"retry": f"retry, below {edge.repair_limit}", "exhausted": f"exhausted at {edge.repair_limit}"}
    count = f"{edge.repair_budget}: {rounds.get(edge.repair_round or '', 'reset')}"
    return [
        edge.condition,
        count if edge.repair_budget else "",
        *(f"{name}: reset" for name in edge.resets),
        f"weight {edge.weight}" if edge.weight else "",
        "restart" if edge.loop_restart else "",
    ]


def _label(lines: list[str]) -> str:
    plain = (re.sub(r"[^\w :,.'=!()?/-]", lambda odd: f"#{ord(odd[0])};", line) for line in lines if line)
    return "<br>".join(plain)
