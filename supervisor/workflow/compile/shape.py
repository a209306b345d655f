"""Checks the shape of one file's graph: it starts somewhere, reaches everything, and can always end."""

from collections import defaultdict

from ...digraph import reachable
from ..faults import quote, suggest
from .attributes import AttributeReader
from .elements import Link, Step


def check_shape(graph: AttributeReader, steps: dict[str, Step], links: list[Link]) -> Step | None:
    """Returns the entry, if there is a sound one."""
    entry = _entry(graph, steps)
    terminals = [step for step in steps.values() if step.node.kind == "terminal"]
    after, before = defaultdict(list), defaultdict(list)
    for link in links:
        after[link.source].append(link.target)
        before[link.target].append(link.source)
    reached = set(reachable([entry], after.__getitem__) if entry else steps.values())
    ending = set(reachable(terminals, before.__getitem__))
    if not terminals:
        graph.fault("", 'there is no way to a terminal; add one, such as done [shape="Msquare"]')
    for name, step in steps.items():
        if step not in reached:
            step.fault(f"{quote(name)} is unreachable from the entry; add an edge to it or remove it")
        if terminals and step not in ending:
            step.fault(f"{quote(name)} has no way to a terminal; add an edge that leads to one")
    for link in links:
        source = quote(link.source.node.name)
        if link.source in terminals:
            link.reader.fault("", f"{source} is a terminal, so no edge can leave it")
        if link.reader.text("exit") and not link.source.reader.text("import"):
            link.reader.fault("exit", f"exit belongs on an edge out of an import node, which {source} is not")
    return entry


def _entry(graph: AttributeReader, steps: dict[str, Step]) -> Step | None:
    name = graph.text("entry")
    if not name:
        graph.fault("entry", 'the entry is missing; name the first node with graph [entry="…"]')
    elif name not in steps:
        graph.fault("entry", f"the entry {quote(name)} is not a node{suggest(name, steps)}")
    elif steps[name].node.kind == "terminal":
        graph.fault("entry", f"the entry {quote(name)} is a terminal; start at a step")
    else:
        return steps[name]
    return None
