"""Which attributes each part of a graph takes, and the reading of their values."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import TypeVar

from ..faults import Faults, Place, either, quote, suggest
from .dot import Attributes

Word = TypeVar("Word", bound=str)

MAX_COUNT = 10_000
MAX_NAMES = 50
STEP = {"type", "max_visits"}
TAKEN = {
    "the graph": {"version", "description", "entry", "inputs", "max_visits"},
    "an agent node": {*STEP, "prompt", "prompt_file", "role", "agent", "outputs"},
    "a check node": STEP,
    "a command node": {*STEP, "command"},
    "an approve node": {*STEP, "prompt", "prompt_file", "auto"},
    "a ship node": STEP,
    "an import node": {"import", "max_visits"},
    "a terminal": {"outcome"},
    "an edge": {
        "condition",
        "weight",
        "exit",
        "loop_restart",
        "repair_budget",
        "repair_round",
        "repair_limit",
    },
}
# Graphviz's own, so that one file can be both run and drawn.
GRAPHVIZ = """
    URL arrowhead arrowsize arrowtail bgcolor center charset class color colorscheme comment compound
    concentrate constraint decorate dir dpi fillcolor fixedsize fontcolor fontname fontsize group headlabel
    headport height href id label labeljust labelloc layout lhead ltail margin minlen newrank nodesep
    ordering overlap pad pencolor penwidth peripheries pos rank rankdir ranksep ratio shape size splines
    style taillabel tailport tooltip width xlabel
"""
DRAWING = frozenset(GRAPHVIZ.split())
TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass
class AttributeReader:
    """The attributes of one part. A faulty value is recorded, and reads as if it were absent."""

    attributes: Attributes
    start: Place
    faults: Faults

    def restrict(self, part: str) -> None:
        for name in [name for name in self.attributes if name not in TAKEN[part] and name not in DRAWING]:
            owners = [owner for owner, names in TAKEN.items() if name in names]
            if not owners:
                hint = suggest(name, TAKEN[part]) or suggest(name, DRAWING)
                hint = hint or f"; {part} takes {', '.join(sorted(TAKEN[part]))}"
                self.fault(name, f"unknown attribute {quote(name)}{hint}")
            elif not self.attributes[name].inherited:
                self.fault(name, f"{quote(name)} does not apply to {part}; it belongs on {either(owners)}")
            del self.attributes[name]

    def place(self, name: str) -> Place:
        return self.attributes[name].place if name in self.attributes else self.start

    def fault(self, name: str, message: str) -> None:
        self.faults.add(self.place(name), message)

    def raw(self, name: str) -> str:
        return self.attributes[name].text if name in self.attributes else ""

    def text(self, name: str) -> str:
        return self.raw(name).strip()

    def prose(self, name: str) -> str:
        return re.sub(r"\\([n\\])", lambda escape: "\n" if escape[1] == "n" else "\\", self.raw(name))

    def line(self, name: str) -> str:
        return " ".join(self.prose(name).split())

    def word(self, name: str, words: Collection[Word]) -> Word | None:
        text = self.text(name)
        found = next((word for word in words if word == text.lower()), None)
        if text and found is None:
            self.fault(name, f"{name} cannot be {quote(text)}; use {either(words)}")
        return found

    def flag(self, name: str) -> bool:
        text = self.text(name).lower()
        if text and text not in TRUTHS:
            self.fault(name, f"{name} cannot be {quote(text)}; use true or false")
        return TRUTHS.get(text, False)

    def number(self, name: str, least: int = 1) -> int | None:
        text = self.text(name)
        if re.fullmatch(r"[-+]?[0-9]{1,9}", text) and least <= int(text) <= MAX_COUNT:
            return int(text)
        if text:
            self.fault(
                name, f"{name} cannot be {quote(text)}; use a whole number from {least} to {MAX_COUNT}"
            )
        return None

    def items(self, name: str) -> list[str]:
        items = [item.strip() for item in self.text(name).split(",") if item.strip()]
        if len(items) > MAX_NAMES:
            self.fault(name, f"there are more than the limit of {MAX_NAMES} {name}")
        return items[:MAX_NAMES]

    def is_name(self, attribute: str, name: str, taken: Collection[str]) -> bool:
        """Inputs and outputs become names in templates, and variables for commands."""
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name):
            rule = "use up to 64 letters, digits and _, starting with a letter"
            self.fault(attribute, f"{quote(name)} cannot be a name in {attribute}; {rule}")
        elif name.lower() in map(str.lower, taken):
            self.fault(attribute, f"the name {quote(name)} in {attribute} is taken; choose another")
        else:
            return True
        return False
