"""The faults of a workflow, each at its file and line."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ..errors import Refusal, closest

MAX_FAULTS = 100


class Place(NamedTuple):
    path: Path
    line: int

    def down(self, lines: int) -> "Place":
        return Place(self.path, self.line + lines)


class FaultAtLine(Refusal):
    """In a text whose file only the catcher knows."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class Faults:
    def __init__(self) -> None:
        self.found: dict[tuple[Place, str], None] = {}

    def add(self, place: Place, message: str) -> None:
        self.found[place, message] = None
        if len(self.found) > MAX_FAULTS:
            raise Refusal(f"{self.refusal()}\n{place.path}:{place.line}: too many faults to go on")

    def refusal(self) -> Refusal:
        in_order = sorted(self.found, key=lambda fault: fault[0])
        return Refusal("\n".join(f"{place.path}:{place.line}: {message}" for place, message in in_order))


def quote(text: str) -> str:
    """Someone's text on one short line, with no control characters."""
    return repr(text if len(text) <= 60 else text[:59] + "…")


def suggest(word: str, known: Iterable[str], otherwise: str = "") -> str:
    if close := closest(word, sorted(known), cutoff=0.7):
        return f"; did you mean {quote(close[0])}?"
    return f"; {otherwise}" if otherwise else ""


def either(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} or {last}" if others else last
