"""Infers the values of each choice from the conditions that test it."""

from dataclasses import replace
from typing import Any

from .. import conditions
from ..faults import quote
from ..graph import Output
from .elements import Link, Step

VERDICTS = ("pass", "reject")
ENDS = ("terminal", "ship")


def infer_choices(step: Step, links: list[Link]) -> None:
    leaving = [link for link in links if link.source is step]
    outputs = dict(step.node.outputs)
    for name, output in outputs.items():
        if output.kind == "choice":
            # A choice may also be made here and acted on later.
            testing = leaving if _values(name, leaving) else _testing_later(name, links)
            outputs[name] = replace(output, **_choice(step, name, testing))
    if works := [name for name, output in outputs.items() if output.kind == "work"]:
        spared = _endings(outputs, leaving)
        outputs |= {name: replace(outputs[name], spared_by=spared) for name in works}
    step.change(outputs=outputs)


def _tests(name: str, link: Link) -> list[str]:
    """The values that the link's condition compares the name with."""
    return [test.value for test in conditions.comparisons(link.edge.condition) if test.name == name]


def _values(name: str, links: list[Link]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(value for link in links for value in _tests(name, link) if value))


def _testing_later(name: str, links: list[Link]) -> list[Link]:
    sources = {link.source for link in links if name not in link.source.node.outputs and _tests(name, link)}
    return [link for link in links if link.source in sources]


def _choice(step: Step, name: str, links: list[Link]) -> dict[str, Any]:
    values = _values(name, links)
    is_verdict = step.node.role == "reviewer" and name == "verdict"
    if is_verdict and set(values) <= set(VERDICTS):
        return {"choices": VERDICTS}
    if not values:
        advice = "test it in an edge's condition"
        step.reader.fault("outputs", f"the choice {quote(name)} has no values; {advice}")
    written = (link.edge.condition for link in links)
    for_others = [condition for condition in written if conditions.may_hold(condition, name, None)]
    is_open = any(
        len(values) == 1 or not any(conditions.may_hold(condition, name, value) for value in values)
        for condition in for_others
    )
    if is_verdict and len(values) == 1 and not is_open:
        values += ("reject",)  # Whatever the edges name, a reviewer is never forced to agree.
    return {"choices": values, "open": is_open}


def _endings(outputs: dict[str, Output], leaving: list[Link]) -> tuple[tuple[str, str], ...]:
    """The choices that can only lead to a terminal or a ship node."""
    ending = [link.edge for link in leaving if link.target.node.kind in ENDS]
    going_on = [link.edge for link in leaving if link.target.node.kind not in ENDS]

    def ends(name: str, value: str) -> bool:
        sure = [edge.rank for edge in ending if conditions.must_hold(edge.condition, name, value)]
        rivals = (edge for edge in going_on if conditions.may_hold(edge.condition, name, value))
        return all(sure and edge.rank < max(sure) for edge in rivals)

    choices = ((name, value) for name, output in outputs.items() for value in output.choices)
    return tuple(choice for choice in choices if ends(*choice)) if going_on else ()
