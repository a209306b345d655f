"""Reads DOT into nodes, edges and attributes that remember their lines. It knows nothing of workflows."""

import re
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from ..faults import FaultAtLine, Faults, Place, either, quote

MAX_NODES = 500
MAX_EDGES = 2000
MAX_NESTING = 20
MAX_ATTRIBUTES = 100
WORDS = dict.fromkeys(("WORD", "NUMBER", "STRING", "HTML"), "a name or value") | {
    "$END": "the end of the file"
}
HINTS = {
    '"': "this quote is never closed",
    "/*": "this comment is never closed",
    "--": "write an edge as a -> b",
    **dict.fromkeys("'“”‘’", 'put values in straight double quotes: "…"'),
}


class DotValue(NamedTuple):
    text: str
    place: Place
    inherited: bool = False  # From `node [...]` or `edge [...]`.


Attributes = dict[str, DotValue]


def is_declared(attributes: Attributes) -> bool:
    """A node that an edge merely mentions has only the defaults."""
    return not all(value.inherited for value in attributes.values())


@dataclass
class DotNode:
    name: str
    place: Place
    attributes: Attributes


@dataclass
class DotEdge:
    source: str
    target: str
    place: Place
    attributes: Attributes


@dataclass
class Document:
    place: Place
    attributes: Attributes = field(default_factory=dict)
    nodes: dict[str, DotNode] = field(default_factory=dict)
    edges: list[DotEdge] = field(default_factory=list)


def parse_dot(text: str, path: Path, faults: Faults) -> Document | None:
    try:
        _, block = _tree(text).children
        reader = _Reader(Document(Place(path, block.meta.line)), faults)
        reader.block(block, {"NODE": {}, "EDGE": {}}, depth=0)
    except FaultAtLine as fault:
        faults.add(Place(path, fault.line), str(fault))
        return None
    return reader.document


@cache
def _parser() -> Lark:
    return Lark.open("dot.lark", rel_to=__file__, parser="lalr", lexer="basic", propagate_positions=True)


def _tree(text: str) -> Tree[Any]:
    try:
        return _parser().parse(text)
    except UnexpectedCharacters as error:
        hints = (hint for start, hint in HINTS.items() if text.startswith(start, error.pos_in_stream))
        hint = next(hints, 'a name or value with such characters needs "quotes"')
        message = f"unexpected {quote(error.char)} at column {error.column}; {hint}"
        raise FaultAtLine(error.line, message) from None
    except UnexpectedToken as error:
        token = error.token
        found = WORDS["$END"] if token.type == "$END" else f"{quote(str(token))} at column {token.column}"
        expected = either(sorted({_spelling(name) for name in error.expected}))
        raise FaultAtLine(token.line or 1, f"expected {expected}, but found {found}") from None


def _spelling(terminal: str) -> str:
    return WORDS.get(terminal) or quote(_parser().get_terminal(terminal).pattern.value)


def _text(name: Tree[Any]) -> str:
    return "".join(map(_unquoted, name.children))


def _unquoted(token: Any) -> str:
    if token.type not in ("STRING", "HTML"):
        return str(token)
    return re.sub(r"\\(.)", lambda pair: {'"': '"', "\n": ""}.get(pair[1], pair[0]), token[1:-1], flags=re.S)


@dataclass
class _Reader:
    document: Document
    faults: Faults

    def place(self, tree: Tree[Any]) -> Place:
        return Place(self.document.place.path, tree.meta.line)

    def block(self, block: Tree[Any], outer: dict[str, Attributes], depth: int) -> list[str]:
        """Returns the nodes that the block names."""
        if depth > MAX_NESTING:
            raise FaultAtLine(block.meta.line, f"subgraphs nest deeper than the limit of {MAX_NESTING}")
        defaults = {kind: dict(attributes) for kind, attributes in outer.items()}
        # A subgraph's own attributes only say how to draw it.
        own = {} if depth else self.document.attributes
        named: list[str] = []
        for statement in block.children:
            match statement.data, statement.children:
                case "setting", _:
                    self.assign(own, [statement])
                case "defaults", [Token(type="GRAPH"), attributes]:
                    self.assign(own, attributes.children)
                case "defaults", [Token(type=kind), attributes]:
                    self.assign(defaults[kind], attributes.children, inherited=True)
                case _, [*ends, attributes]:
                    named += self.path(ends, attributes.children if attributes else [], defaults, depth)
        return list(dict.fromkeys(named))

    def path(
        self, ends: list[Any], settings: list[Any], defaults: dict[str, Attributes], depth: int
    ) -> list[str]:
        groups = [
            [self.node(end, defaults["NODE"])]
            if end.data == "node"
            else self.block(end.children[-1], defaults, depth + 1)
            for end in ends
        ]
        given: Attributes = {}
        self.assign(given, settings)
        if len(ends) == 1:
            for node in (self.document.nodes[name] for name in groups[0] if given):
                if not is_declared(node.attributes):
                    node.place = self.place(ends[0])  # Its declaration, rather than an earlier mention.
                self.assign(node.attributes, settings)
        for end, (sources, targets) in zip(ends, pairwise(groups), strict=False):
            if len(self.document.edges) + len(sources) * len(targets) > MAX_EDGES:
                raise FaultAtLine(end.meta.line, f"the graph has more than the limit of {MAX_EDGES} edges")
            for source, target in product(sources, targets):
                self.document.edges.append(DotEdge(source, target, self.place(end), defaults["EDGE"] | given))
        return [name for group in groups for name in group]

    def node(self, mention: Tree[Any], defaults: Attributes) -> str:
        name = _text(mention.children[0])
        if name not in self.document.nodes:
            if len(self.document.nodes) == MAX_NODES:
                raise FaultAtLine(
                    mention.meta.line, f"the graph has more than the limit of {MAX_NODES} nodes"
                )
            self.document.nodes[name] = DotNode(name, self.place(mention), dict(defaults))
        return name

    def assign(self, attributes: Attributes, settings: list[Any], inherited: bool = False) -> None:
        for setting in settings:
            name, text = map(_text, setting.children)
            earlier = attributes.get(name)
            if earlier and not earlier.inherited and earlier.text != text:
                message = f"{quote(name)} is already set, on line {earlier.place.line}; keep one"
                self.faults.add(self.place(setting), message)
            attributes[name] = DotValue(text, self.place(setting.children[1]), inherited)
            if len(attributes) > MAX_ATTRIBUTES:
                raise FaultAtLine(setting.meta.line, f"more than the limit of {MAX_ATTRIBUTES} attributes")
