"""Infers the values of each choice from the conditions that test it."""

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
            outputs[name] = output.model_copy(update=_choice(step, name, testing))
    endings = _endings(outputs, leaving)
    for name, output in outputs.items():
        if output.kind == "work":
            outputs[name] = output.model_copy(update={"spared_by": endings})
    step.change(outputs=outputs)


def _values(name: str, links: list[Link]) -> tuple[str, ...]:
    tests = (test for link in links for test in conditions.comparisons(link.edge.condition))
    return tuple(dict.fromkeys(test.value for test in tests if test.name == name and test.value))


def _testing_later(name: str, links: list[Link]) -> list[Link]:
    sources = {
        link.source
        for link in links
        for test in conditions.comparisons(link.edge.condition)
        if test.name == name and name not in link.source.node.outputs
    }
    return [link for link in links if link.source in sources]


def _choice(step: Step, name: str, links: list[Link]) -> dict[str, object]:
    values = _values(name, links)
    is_verdict = step.node.role == "reviewer" and name == "verdict"
    if is_verdict and set(values) <= set(VERDICTS):
        return {"choices": VERDICTS}
    if not values:
        step.reader.fault(
            "outputs", f"the choice {quote(name)} has no values; test it in an edge's condition"
        )
    for_others = [
        link.edge.condition for link in links if conditions.may_hold(link.edge.condition, name, None)
    ]
    is_open = any(
        len(values) == 1 or not any(conditions.may_hold(condition, name, value) for value in values)
        for condition in for_others
    )
    if is_verdict and len(values) == 1 and not is_open:
        values += ("reject",)  # Whatever the edges name, a reviewer is never forced to agree.
    return {"choices": values, "open": is_open}


def _endings(outputs: dict[str, Output], leaving: list[Link]) -> tuple[tuple[str, str], ...]:
    """The choices that can only lead to a terminal or a ship node."""
    going_on = [link.edge for link in leaving if link.target.node.kind not in ENDS]

    def ends(name: str, value: str) -> bool:
        sure = [
            (link.edge.weight, bool(link.edge.condition))
            for link in leaving
            if link.target.node.kind in ENDS and conditions.must_hold(link.edge.condition, name, value)
        ]
        rivals = (edge for edge in going_on if conditions.may_hold(edge.condition, name, value))
        return all(sure and (edge.weight, bool(edge.condition)) < max(sure) for edge in rivals)

    if not going_on or not any(output.kind == "work" for output in outputs.values()):
        return ()
    return tuple(
        (name, value) for name, output in outputs.items() for value in output.choices if ends(name, value)
    )
