"""Turns one DOT node or edge into a workflow's, keeping the places that later faults will name."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from ...errors import Refusal
from .. import conditions
from ..faults import Faults, Place, quote, suggest
from ..graph import Edge, Node, NodeKind, Output, Role
from .attributes import AttributeReader
from .dot import DotEdge, DotNode

MAX_FILE_BYTES = 256 * 1024
MAX_NAME = 64
MAX_NAMES = 50
RESERVED = ("inputs", "true", "false", "none", "loop", "self")
TYPES: dict[NodeKind, str] = {
    "agent": "an agent node",
    "check": "a check node",
    "command": "a command node",
    "approve": "an approve node",
    "ship": "a ship node",
}
KINDS: tuple[Literal["text", "choice", "work"], ...] = ("text", "choice", "work")
ROUNDS: tuple[Literal["retry", "exhausted", "reset"], ...] = ("retry", "exhausted", "reset")


@dataclass(eq=False)
class Step:
    node: Node
    reading: AttributeReader
    prompt_place: Place
    within: tuple[str, ...] = ()  # The import nodes that brought it in, outermost first.

    def change(self, **fields: Any) -> None:
        self.node = self.node.model_copy(update=fields)


@dataclass(eq=False)
class Link:
    source: Step
    target: Step
    edge: Edge
    reading: AttributeReader
    written: str  # Its own condition, before any is joined to it.
    joined: list["Link"] = field(default_factory=list)  # The edges out of import nodes that continue it.

    def change(self, **fields: Any) -> None:
        self.edge = self.edge.model_copy(update=fields)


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
    reading = AttributeReader(dot.attributes, dot.place, faults)
    step = Step(Node(name=dot.name, kind="agent"), reading, dot.place)
    if not (0 < len(dot.name) <= MAX_NAME and dot.name.isprintable()):
        faults.add(
            dot.place, f"{quote(dot.name)} cannot name a node; use 1 to {MAX_NAME} printable characters"
        )
    if reading.text("import"):
        reading.restrict("an import node")
    elif reading.text("shape").lower() == "msquare":
        reading.restrict("a terminal")
        outcome = reading.word("outcome", ("success", "failed")) or "success"
        step.change(kind="terminal", outcome=outcome, label=reading.line("label"))
    elif kind := reading.word("type", TYPES) if reading.text("type") else "agent":
        reading.restrict(TYPES[kind])
        step.change(kind=kind)
        _fill(step, others)
    else:
        step.change(kind="command")  # Its type is at fault; nothing more is asked of it.
    step.change(max_visits=reading.number("max_visits"))
    return step


def _fill(step: Step, others: list[str]) -> None:
    reading, name, kind = step.reading, step.node.name, step.node.kind
    role: Role = reading.word("role", get_args(Role)) or "ticket"
    step.change(
        prompt=_prompt(step),
        role=role,
        agent=reading.text("agent") or None,
        outputs=_outputs(reading, role),
        command=reading.text("command"),
        auto=bool(reading.word("auto", ("reviewer",))),
    )
    if kind == "command" and not step.node.command:
        reading.fault("command", f'{quote(name)} has no command; add command="…"')
    if kind == "agent" and not (reading.text("prompt") or reading.text("prompt_file")):
        advice = 'give it a prompt, a prompt_file, a type, an import or shape="Msquare"'
        if all(value.inherited for value in reading.attributes.values()):
            reading.fault("", f"the node {quote(name)} is never declared{suggest(name, others, advice)}")
        else:
            reading.fault("prompt", f"{quote(name)} has no prompt; {advice}")


def _prompt(step: Step) -> str:
    reading = step.reading
    if not reading.text("prompt_file"):
        step.prompt_place = reading.place("prompt")
        return reading.prose("prompt")
    if reading.text("prompt"):
        reading.fault("prompt_file", f"{quote(step.node.name)} has both prompt and prompt_file; keep one")
    path = reading.start.path.parent / reading.text("prompt_file")
    step.prompt_place = Place(path, 1)
    try:
        if not (text := read_text(path)).strip():
            raise Refusal("it is empty")
    except Refusal as cause:
        reading.fault(
            "prompt_file", f"cannot use the prompt_file {quote(reading.text('prompt_file'))}: {cause}"
        )
        return ""
    return text


def listed(reading: AttributeReader, attribute: str) -> list[str]:
    items = reading.items(attribute)
    if len(items) > MAX_NAMES:
        reading.fault(attribute, f"there are more than the limit of {MAX_NAMES} {attribute}")
    return items[:MAX_NAMES]


def _outputs(reading: AttributeReader, role: Role) -> dict[str, Output]:
    outputs: dict[str, Output] = {}
    for item in listed(reading, "outputs"):
        name, _, written = (part.strip() for part in item.partition(":"))
        kind = next((kind for kind in KINDS if kind == written.removesuffix("?")), None)
        if kind is None:
            advice = suggest(written, KINDS, "write name:text, name:choice or name:work")
            reading.fault("outputs", f"the output {quote(item)} has no known kind{advice}")
        if reading.is_name("outputs", name, [*outputs, *RESERVED]):
            outputs[name] = Output(kind=kind or "text", optional=written.endswith("?"))
    if sum(output.kind == "work" for output in outputs.values()) > 1:
        reading.fault("outputs", "a step can choose only one work; keep one output of that kind")
    if role == "reviewer" and not outputs:
        outputs["verdict"] = Output(kind="choice")
    if role == "reviewer" and "verdict" in outputs:
        if outputs["verdict"].optional:
            reading.fault("outputs", "a reviewer's verdict cannot be optional; write verdict:choice")
        outputs["findings"] = Output(kind="text", optional=True)
    return outputs


def build_link(dot: DotEdge, steps: dict[str, Step], faults: Faults) -> Link:
    reading = AttributeReader(dot.attributes, dot.place, faults)
    reading.restrict("an edge")
    condition = reading.text("condition")
    try:
        conditions.check_condition(condition)
    except Refusal as cause:
        reading.fault("condition", str(cause))
        condition = ""
    budget, round = reading.text("repair_budget"), reading.word("repair_round", ROUNDS)
    if budget and not reading.text("repair_round"):
        reading.fault("repair_budget", "incomplete budget: add repair_round, as retry, exhausted or reset")
    for name in ("repair_round", "repair_limit"):
        if reading.text(name) and not budget:
            reading.fault(name, f'incomplete budget: {name} needs repair_budget="NAME"')
    edge = Edge(
        source=dot.source,
        target=dot.target,
        condition=condition,
        weight=reading.number("weight", least=-10_000) or 0,
        loop_restart=reading.flag("loop_restart"),
        repair_budget=budget or None,
        repair_round=round,
    )
    return Link(steps[dot.source], steps[dot.target], edge, reading, condition)
