"""Checks that conditions and templates name only inputs, and outputs that an earlier step gives."""

from collections import defaultdict
from functools import cache
from typing import get_args

from ...digraph import reachable
from .. import conditions, jinja
from ..faults import FaultAtLine, Faults, Place, either, quote, suggest
from ..graph import Node, Output, Remaining, Work
from ..prompting import GIVEN
from .elements import Link, Step

OUTCOMES = {
    "check": ("pass", "fail"),
    "command": ("pass", "fail"),
    "approve": ("pass", "reject"),
    "ship": ("merged", "fail", "conflict"),
}


class NameChecker:
    def __init__(self, steps: list[Step], links: list[Link], inputs: list[str], faults: Faults) -> None:
        self.steps, self.links, self.inputs, self.faults = steps, links, inputs, faults
        self.gives = {step: _gives(step.node) for step in steps}
        self.before: dict[Step, list[Step]] = defaultdict(list)
        for link in links:
            if not link.edge.loop_restart:
                self.before[link.target].append(link.source)
        self.earlier = cache(self._earlier)

    def check(self, complete: bool) -> None:
        """Unless the graph is `complete`, an output may come from a file that could not be read."""
        for step in self.steps:
            self._check_prompt(step, complete)
        for link in self.links if complete else ():
            for part in (link, *link.joined):
                self._check_condition(part, link.source)

    def _earlier(self, step: Step, name: str) -> list[Output]:
        """The outputs of that name that may be the latest when the step begins."""
        gives, before = self.gives, self.before
        steps = reachable(before[step], lambda other: () if name in gives[other] else before[other])
        return [gives[other][name] for other in steps if name in gives[other]]

    def _check_prompt(self, step: Step, complete: bool) -> None:
        prompt = f"the prompt of {quote(step.node.name)}"
        try:
            uses = jinja.uses(step.node.prompt)
        except FaultAtLine as fault:
            self.faults.add(_in_prompt(step, fault.line), f"in {prompt}: {fault}")
            return
        for name, field, line in uses:
            place = _in_prompt(step, line)
            kinds = {output.kind for output in self.earlier(step, name)}
            if name == "inputs" and field:
                self._check_input(place, field)
            elif complete and not kinds and name not in GIVEN:
                self._unknown(place, prompt, name, GIVEN)
            elif field and kinds and "work" not in kinds:
                self.faults.add(place, f"{quote(name)} is text, so it has no field {quote(field)}")
            elif field and (kinds or name == "ticket") and field not in Work.__annotations__:
                self.faults.add(place, f"{quote(name)} has no field {quote(field)}; use id, title or text")

    def _check_condition(self, link: Link, source: Step) -> None:
        place = link.reader.place("condition")
        for name, _, value in conditions.comparisons(link.written):
            own = self.gives[source].get(name)
            givers = [own] if own else self.earlier(source, name)
            if name == "remaining" and not givers:
                self._check_input(place, "epic")
                givers = [Output(kind="choice", choices=get_args(Remaining))]
            if name.startswith("inputs."):
                self._check_input(place, name.removeprefix("inputs."))
            elif not givers:
                self._unknown(place, "the condition", name, ())
            elif value and all(g.choices and not g.open and value not in g.choices for g in givers):
                values = either(sorted({choice for output in givers for choice in output.choices}))
                self.faults.add(place, f"{name} is never {quote(value)} here; it is {values}")

    def _check_input(self, place: Place, name: str) -> None:
        if name not in self.inputs:
            advice = suggest(name, self.inputs, 'declare it with graph [inputs="…"]')
            self.faults.add(place, f"there is no input {quote(name)}{advice}")

    def _unknown(self, place: Place, user: str, name: str, given: tuple[str, ...]) -> None:
        if name in self.inputs:
            advice = f"; the input is inputs.{name}"
        elif giver := next((step for step in self.steps if name in self.gives[step]), None):
            advice = f"; {quote(giver.node.name)} gives it, but only later or before a loop_restart"
        else:
            known = {*given, *(other for gives in self.gives.values() for other in gives)}
            advice = suggest(name, known, "declare it in a step's outputs")
        self.faults.add(place, f"{user} names {quote(name)}, which no earlier step gives{advice}")


def _gives(node: Node) -> dict[str, Output]:
    gives = dict(node.outputs)
    if node.kind in OUTCOMES:
        gives["outcome"] = Output(kind="choice", choices=OUTCOMES[node.kind])
    if not node.is_author and node.kind != "terminal":
        gives["feedback"] = Output(kind="text")
    return gives


def _in_prompt(step: Step, line: int) -> Place:
    if step.reader.text("prompt_file"):
        return step.prompt_place.down(line - 1)
    # A `\n` starts a line of the template, but not one of the file.
    return step.prompt_place.down(min(line - 1, step.reader.raw("prompt").count("\n")))
