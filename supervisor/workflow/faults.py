"""The faults of a workflow, each at its file and line."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, NoReturn

from ..errors import Refusal, closest

MAX_FAULTS = 100


class Place(NamedTuple):
    path: Path
    line: int

    def down(self, lines: int) -> "Place":
        return Place(self.path, self.line + lines)


class InvalidGraph(Refusal):
    def __init__(self, faults: list[str]) -> None:
        super().__init__("\n".join(faults))
        self.faults = faults


class Faults:
    def __init__(self) -> None:
        self._found: dict[tuple[Place, str], None] = {}

    def add(self, place: Place, message: str) -> None:
        self._found[place, message] = None
        if len(self._found) > MAX_FAULTS:
            raise InvalidGraph([*self._lines(), f"{place.path}:{place.line}: too many faults to go on"])

    def stop(self, place: Place, message: str) -> NoReturn:
        self.add(place, message)
        raise self.refusal()

    def __bool__(self) -> bool:
        return bool(self._found)

    def refusal(self) -> InvalidGraph:
        return InvalidGraph(self._lines())

    def _lines(self) -> list[str]:
        in_order = sorted(self._found, key=lambda fault: fault[0])
        return [f"{place.path}:{place.line}: {message}" for place, message in in_order]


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
