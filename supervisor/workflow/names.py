"""Checks that conditions and templates name only inputs, and outputs that an earlier step gives."""

from collections import defaultdict
from dataclasses import dataclass
from typing import get_args

from . import conditions, sandbox
from .faults import Faults, Place, either, quote, suggest
from .graph import Output, Remaining, Work
from .parts import Link, Step
from .prompting import GIVEN

OUTCOMES = {
    "check": ("pass", "fail"),
    "command": ("pass", "fail"),
    "approve": ("pass", "reject"),
    "ship": ("merged", "fail", "conflict"),
}

Known = set[tuple[str, Output]]


@dataclass
class Names:
    inputs: list[str]
    faults: Faults
    whole: bool  # If not, outputs may come from a file that could not be read.

    def check(self, steps: list[Step], links: list[Link]) -> None:
        earlier = _earlier(steps, links)
        for step in steps:
            self._check_prompt(step, earlier[step])
        for link in links:
            for part in (link, *link.joined):
                self._check_condition(part, _after(link.source, earlier[link.source]))

    def _check_prompt(self, step: Step, known: Known) -> None:
        try:
            uses = sandbox.uses(step.node.prompt)
        except sandbox.BadTemplate as fault:
            self.faults.add(
                _in_prompt(step, fault.line), f"in the prompt of {quote(step.node.name)}: {fault}"
            )
            return
        for name, field, line in uses:
            place = _in_prompt(step, line)
            kinds = {output.kind for given, output in known if given == name}
            if name == "inputs" and field:
                self._check_input(place, field)
            elif not kinds and name not in GIVEN:
                self._unknown(place, f"the prompt of {quote(step.node.name)}", name, known, GIVEN)
            elif field and kinds and "work" not in kinds:
                self.faults.add(place, f"{quote(name)} is text, so it has no field {quote(field)}")
            elif field and (kinds or name == "ticket") and field not in Work.model_fields:
                self.faults.add(place, f"{quote(name)} has no field {quote(field)}; use id, title or text")

    def _check_condition(self, link: Link, known: Known) -> None:
        place = link.reading.place("condition")
        for name, _, value in conditions.comparisons(link.written):
            givers = [output for given, output in known if given == name]
            if name == "remaining" and not givers:
                self._check_input(place, "epic")
                givers = [Output(kind="choice", choices=get_args(Remaining))]
            values = sorted({choice for output in givers for choice in output.choices})
            if name.startswith("inputs."):
                self._check_input(place, name.removeprefix("inputs."))
            elif not givers:
                self._unknown(place, "the condition", name, known, ())
            elif (
                value and value not in values and all(output.choices and not output.open for output in givers)
            ):
                self.faults.add(place, f"{name} is never {quote(value)} here; it is {either(values)}")

    def _check_input(self, place: Place, name: str) -> None:
        if name not in self.inputs:
            advice = suggest(name, self.inputs, 'declare it with graph [inputs="…"]')
            self.faults.add(place, f"there is no input {quote(name)}{advice}")

    def _unknown(self, place: Place, user: str, name: str, known: Known, given: tuple[str, ...]) -> None:
        if name in self.inputs:
            advice = f"; the input is inputs.{name}"
        else:
            advice = suggest(name, {*given, *(other for other, _ in known)}, "declare it in a step's outputs")
        if self.whole:
            self.faults.add(place, f"{user} names {quote(name)}, which no earlier step gives{advice}")


def _in_prompt(step: Step, line: int) -> Place:
    if step.reading.text("prompt_file"):
        return step.prompt_place.down(line - 1)
    # A `\n` starts a line of the template, but not one of the file.
    return step.prompt_place.down(min(line - 1, step.reading.raw("prompt").count("\n")))


def _after(step: Step, known: Known) -> Known:
    gives = dict(step.node.outputs)
    if step.node.kind in OUTCOMES:
        gives["outcome"] = Output(kind="choice", choices=OUTCOMES[step.node.kind])
    if not step.node.is_author:
        gives["feedback"] = Output(kind="text")
    return {pair for pair in known if pair[0] not in gives} | set(gives.items())


def _earlier(steps: list[Step], links: list[Link]) -> dict[Step, Known]:
    """For each step, the outputs that may be there when it begins."""
    earlier: dict[Step, Known] = defaultdict(set)
    onward = defaultdict(list)
    for link in links:
        if not link.edge.loop_restart:
            onward[link.source].append(link.target)
    waiting = dict.fromkeys(reversed(steps))
    while waiting:
        step, _ = waiting.popitem()
        known = _after(step, earlier[step])
        for target in onward[step]:
            if not known <= earlier[target]:
                earlier[target] |= known
                waiting[target] = None
    return earlier
