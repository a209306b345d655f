"""Reads a workflow file and those that it imports into one list of steps and one of links."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from ...errors import Refusal
from .. import conditions
from ..faults import Faults, Place, either, quote, suggest
from . import dot, shape
from .attributes import AttributeReader
from .elements import Link, Step, build_link, build_step, read_text

MAX_IMPORT_DEPTH = 8


@dataclass
class FlatGraph:
    reader: AttributeReader  # The graph's own attributes.
    entry: Step | None
    steps: list[Step]
    links: list[Link]
    complete: bool = True  # Every import is in place, so what flows along the links can be judged.


@dataclass
class Loader:
    faults: Faults
    files: list[Path] = field(default_factory=list)
    nodes: int = 0
    edges: int = 0

    def load(self, path: Path, asked_at: Place, chain: tuple[Path, ...] = ()) -> FlatGraph | None:
        try:
            text = read_text(path)
        except Refusal as cause:
            deed = f"import {quote(path.name)}" if chain else "read it"
            self.faults.add(asked_at, f"cannot {deed}: {cause}")
            return None
        self.files.append(path)
        document = dot.parse_dot(text, path, self.faults)
        if document is None:
            return None
        self._count(document, asked_at)
        flat = self._build(document)
        for step in [step for step in flat.steps if step.reader.text("import")]:
            inner = self._import(step, (*chain, path))
            if inner and inner.entry:
                _splice(flat, step, inner, inner.entry)
            else:
                flat.complete = False
        return flat

    def _count(self, document: dot.Document, place: Place) -> None:
        self.nodes += len(document.nodes)
        self.edges += len(document.edges)
        if self.nodes > dot.MAX_NODES or self.edges > dot.MAX_EDGES:
            limits = f"{dot.MAX_NODES} nodes and {dot.MAX_EDGES} edges"
            self.faults.add(place, f"with its imports, the workflow is over the limit of {limits}")
            raise self.faults.refusal()

    def _build(self, document: dot.Document) -> FlatGraph:
        reader = AttributeReader(document.attributes, document.place, self.faults)
        reader.restrict("the graph")
        reader.word("version", ("1",))
        declared = [name for name, node in document.nodes.items() if dot.is_declared(node.attributes)]
        steps = {name: build_step(node, declared, self.faults) for name, node in document.nodes.items()}
        links = [build_link(edge, steps, self.faults) for edge in document.edges]
        self.files += [step.prompt_place.path for step in steps.values()]
        return FlatGraph(reader, shape.check_shape(reader, steps, links), list(steps.values()), links)

    def _import(self, step: Step, chain: tuple[Path, ...]) -> FlatGraph | None:
        path = chain[-1].parent / step.reader.text("import")
        if os.path.realpath(path) in map(os.path.realpath, chain):
            step.reader.fault("import", f"import cycle: {' -> '.join(file.name for file in (*chain, path))}")
        elif len(chain) > MAX_IMPORT_DEPTH:
            step.reader.fault("import", f"imports nest deeper than the limit of {MAX_IMPORT_DEPTH}")
        else:
            return self.load(path, step.reader.place("import"), chain)
        return None


def _splice(outer: FlatGraph, placeholder: Step, inner: FlatGraph, entry: Step) -> None:
    """Puts an imported graph in the place of its import node."""
    if cap := placeholder.node.max_visits:
        entry.change(max_visits=min(cap, entry.node.max_visits or cap))
    if outer.entry is placeholder:
        outer.entry = entry
    for link in outer.links:
        if link.target is placeholder:
            link.target = entry
    exits = {step.node.name: step for step in inner.steps if step.node.kind == "terminal"}
    bound = _bind(placeholder, exits, [link for link in outer.links if link.source is placeholder])
    for link in inner.links:
        if link.target in bound:
            _join(link, bound[link.target])
    kept = [step for step in inner.steps if step.node.kind != "terminal"]
    for step in kept:
        step.within = (placeholder.node.name, *step.within)
    at = outer.steps.index(placeholder)
    outer.steps[at : at + 1] = kept
    outer.links = [link for link in outer.links if link.source is not placeholder] + inner.links
    outer.complete &= inner.complete and len(bound) == len(exits)


def _bind(step: Step, exits: dict[str, Step], leaving: list[Link]) -> dict[Step, Link]:
    bound: dict[Step, Link] = {}
    name, known = quote(step.node.name), either(map(quote, exits or ["none"]))
    for link in leaving:
        wanted = link.reader.text("exit")
        if not wanted:
            link.reader.fault("", f"an edge out of the import {name} needs an exit: {known}")
        elif wanted not in exits:
            advice = suggest(wanted, exits, f"use {known}")
            link.reader.fault("exit", f"{name} has no exit {quote(wanted)}{advice}")
        elif first := bound.get(exits[wanted]):
            line = first.reader.start.line
            link.reader.fault("exit", f"the exit {quote(wanted)} of {name} is bound twice; see line {line}")
        else:
            bound[exits[wanted]] = link
        if link.edge.repair_round in ("retry", "exhausted"):
            link.reader.fault("repair_round", "an exit has one edge, so it can only reset a repair count")
    for wanted, terminal in exits.items():
        if terminal not in bound:
            step.fault(f"the exit {quote(wanted)} of {name} is unbound; add an edge with that exit")
    return bound


def _join(link: Link, onward: Link) -> None:
    """Makes one edge of the edge into an exit and the edge out of it."""
    link.change(
        gives_up=link.target.node.outcome == "failed",
        condition=conditions.both(link.edge.condition, onward.edge.condition),
        loop_restart=link.edge.loop_restart or onward.edge.loop_restart,
        resets=(*link.edge.resets, *filter(None, [onward.edge.repair_budget])),
    )
    link.target = onward.target
    link.joined.append(onward)


def name_steps(flat: FlatGraph) -> None:
    """An imported node keeps its name, unless another has it too: then its import's name goes first."""
    shared = Counter(step.node.name for step in flat.steps)
    for step in flat.steps:
        if shared[step.node.name] > 1:
            step.change(name=".".join((*step.within, step.node.name)))
    seen: set[str] = set()
    for step in flat.steps:
        if step.node.name in seen:
            step.fault(f"with imports in place, two nodes are named {quote(step.node.name)}; rename one")
        seen.add(step.node.name)
    for link in flat.links:
        link.change(source=link.source.node.name, target=link.target.node.name)
