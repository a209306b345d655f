"""Turns one DOT node or edge into a workflow's, keeping the places that later faults will name."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

from ...codes import Role
from ...errors import Refusal
from .. import conditions
from ..faults import Faults, Place, quote, suggest
from ..graph import Edge, Node, NodeKind, Output, OutputKind, RepairRound
from .attributes import AttributeReader
from .dot import DotEdge, DotNode, is_declared

MAX_FILE_BYTES = 256 * 1024
MAX_NAME = 64
RESERVED = ("inputs", "true", "false", "none", "loop", "self")
TYPES: dict[NodeKind, str] = {
    "agent": "an agent node",
    "check": "a check node",
    "command": "a command node",
    "approve": "an approve node",
    "ship": "a ship node",
}
KINDS: tuple[OutputKind, ...] = get_args(OutputKind)


@dataclass(eq=False)
class Step:
    node: Node
    reader: AttributeReader
    prompt_place: Place
    within: tuple[str, ...] = ()  # The import nodes that brought it in, outermost first.

    def change(self, **fields: Any) -> None:
        self.node = replace(self.node, **fields)

    def fault(self, message: str) -> None:
        """Of the node as a whole, and not of one attribute."""
        self.reader.fault("", message)


@dataclass(eq=False)
class Link:
    source: Step
    target: Step
    edge: Edge
    reader: AttributeReader
    written: str  # Its own condition, before any is joined to it.
    joined: list["Link"] = field(default_factory=list)  # The edges out of import nodes that continue it.

    def change(self, **fields: Any) -> None:
        self.edge = replace(self.edge, **fields)


def read_text(path: Path) -> str:
    try:
        if not path.is_file():
            raise Refusal("it is not a file" if path.exists() else "there is no such file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise Refusal(f"it is larger than the limit of {MAX_FILE_BYTES // 1024} KiB")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Refusal("it is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise Refusal(error.strerror) from None
    if "\0" in text:
        raise Refusal("it holds NUL bytes; save it as UTF-8 text")
    return text


def build_step(dot: DotNode, others: list[str], faults: Faults) -> Step:
    """An import node is returned as a placeholder, for the importing file to replace."""
    reader = AttributeReader(dot.attributes, dot.place, faults)
    step = Step(Node(name=dot.name, kind="agent"), reader, dot.place)
    if not (0 < len(dot.name) <= MAX_NAME and dot.name.isprintable()):
        step.fault(f"{quote(dot.name)} cannot name a node; use 1 to {MAX_NAME} printable characters")
    if reader.text("import"):
        reader.restrict("an import node")
    elif reader.text("shape").lower() == "msquare":
        reader.restrict("a terminal")
        outcome = reader.word("outcome", ("success", "failed")) or "success"
        step.change(kind="terminal", outcome=outcome, label=reader.line("label"))
    elif kind := reader.word("type", TYPES) if reader.text("type") else "agent":
        reader.restrict(TYPES[kind])
        step.change(kind=kind)
        _fill(step, others)
    else:
        step.change(kind="command")  # Its type is at fault; nothing more is asked of it.
    step.change(max_visits=reader.number("max_visits"))
    return step


def _fill(step: Step, others: list[str]) -> None:
    reader, name, kind = step.reader, step.node.name, step.node.kind
    role: Role = reader.word("role", get_args(Role)) or "ticket"
    step.change(
        prompt=_prompt(step),
        role=role,
        agent=reader.text("agent") or None,
        outputs=_outputs(reader, role),
        command=reader.text("command"),
        auto=bool(reader.word("auto", ("reviewer",))),
    )
    if kind == "command" and not step.node.command:
        reader.fault("command", f'{quote(name)} has no command; add command="…"')
    if kind == "agent" and not (reader.text("prompt") or reader.text("prompt_file")):
        advice = 'give it a prompt, a prompt_file, a type, an import or shape="Msquare"'
        if not is_declared(reader.attributes):
            step.fault(f"the node {quote(name)} is never declared{suggest(name, others, advice)}")
        else:
            reader.fault("prompt", f"{quote(name)} has no prompt; {advice}")


def _prompt(step: Step) -> str:
    reader = step.reader
    if not (file := reader.text("prompt_file")):
        step.prompt_place = reader.place("prompt")
        return reader.prose("prompt")
    if reader.text("prompt"):
        reader.fault("prompt_file", f"{quote(step.node.name)} has both prompt and prompt_file; keep one")
    path = reader.start.path.parent / file
    step.prompt_place = Place(path, 1)
    try:
        if not (text := read_text(path)).strip():
            raise Refusal("it is empty")
    except Refusal as cause:
        reader.fault("prompt_file", f"cannot use the prompt_file {quote(file)}: {cause}")
        return ""
    return text


def _outputs(reader: AttributeReader, role: Role) -> dict[str, Output]:
    outputs: dict[str, Output] = {}
    for item in reader.items("outputs"):
        name, _, written = (part.strip() for part in item.partition(":"))
        kind = next((kind for kind in KINDS if kind == written.removesuffix("?")), None)
        if kind is None:
            advice = suggest(written, KINDS, "write name:text, name:choice or name:work")
            reader.fault("outputs", f"the output {quote(item)} has no known kind{advice}")
        if reader.is_name("outputs", name, [*outputs, *RESERVED]):
            outputs[name] = Output(kind=kind or "text", optional=written.endswith("?"))
    if sum(output.kind == "work" for output in outputs.values()) > 1:
        reader.fault("outputs", "a step can choose only one work; keep one output of that kind")
    if role == "reviewer" and not outputs:
        outputs["verdict"] = Output(kind="choice")
    if role == "reviewer" and "verdict" in outputs:
        if outputs["verdict"].optional:
            reader.fault("outputs", "a reviewer's verdict cannot be optional; write verdict:choice")
        outputs["findings"] = Output(kind="text", optional=True)
    return outputs


def build_link(dot: DotEdge, steps: dict[str, Step], faults: Faults) -> Link:
    reader = AttributeReader(dot.attributes, dot.place, faults)
    reader.restrict("an edge")
    condition = reader.text("condition")
    try:
        conditions.check_condition(condition)
    except Refusal as cause:
        reader.fault("condition", str(cause))
        condition = ""
    count, round = reader.text("repair_budget"), reader.word("repair_round", get_args(RepairRound))
    if count and not reader.text("repair_round"):
        reader.fault(
            "repair_budget", "incomplete repair_budget: add repair_round, as retry, exhausted or reset"
        )
    for name in ("repair_round", "repair_limit"):
        if reader.text(name) and not count:
            reader.fault(name, f'incomplete repair_budget: {name} needs repair_budget="NAME"')
    edge = Edge(
        source=dot.source,
        target=dot.target,
        condition=condition,
        weight=reader.number("weight", least=-10_000) or 0,
        loop_restart=reader.flag("loop_restart"),
        repair_budget=count or None,
        repair_round=round,
    )
    return Link(steps[dot.source], steps[dot.target], edge, reader, condition)
