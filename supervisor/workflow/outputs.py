"""Holds an agent's reported outputs to what its step declares."""

import json
from collections.abc import Callable, Mapping

from ..errors import Refusal
from .faults import either, quote, suggest
from .graph import Node, Output, Work


def check_outputs(
    node: Node, given: Mapping[str, object], find_work: Callable[[str], Work]
) -> dict[str, str | Work]:
    """The declared outputs, checked. Any others are left out."""
    checked: dict[str, str | Work] = {}
    causes = []
    # Choices come first, since one of them may spare the agent a `work`.
    for name, output in sorted(node.outputs.items(), key=lambda pair: pair[1].kind != "choice"):
        text = _as_text(given.get(name))
        if (output.optional and not text) or any(checked.get(by) == value for by, value in output.spared_by):
            continue
        try:
            if not text:
                hint = suggest(name, given.keys() - node.outputs.keys()).replace("did you mean", "is it")
                raise Refusal(f"it is missing or empty, and must be {_expected(output)}{hint}")
            checked[name] = find_work(text) if output.kind == "work" else _chosen(output, text)
        except Refusal as cause:
            causes.append(f'the output "{name}": {cause}')
    if causes:
        raise Refusal("; ".join(causes))
    return checked


def describe_outputs(node: Node) -> dict[str, str]:
    return {name: f"<{_expected(output)}{_when(output)}>" for name, output in node.outputs.items()}


def _as_text(value: object) -> str:
    """Agents often give a list or an object where text was asked for. Its content is kept."""
    if value is None:
        return ""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = "\n".join(f"- {item}" for item in value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.replace("\0", "").strip()


def _chosen(output: Output, text: str) -> str:
    if output.kind == "text" or text in output.choices:
        return text
    for choice in output.choices:
        if choice.casefold() == text.casefold():
            return choice
    if output.open:
        return text
    raise Refusal(f"{quote(text)} is not a choice; give exactly {_expected(output)}")


def _expected(output: Output) -> str:
    if output.kind == "choice":
        return either([*output.choices, "another word"] if output.open else output.choices)
    return "one ticket's exact id or URL" if output.kind == "work" else "text"


def _when(output: Output) -> str:
    if output.spared_by:
        return f"; leave out if {either(f'{name} is {value}' for name, value in output.spared_by)}"
    return ", optional" if output.optional else ""
