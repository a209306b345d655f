"""The one exception that reaches an operator, and help with its wording."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

OLDEST = {"git": "2.38", "tmux": "3.2"}


class Refusal(Exception):
    """Something cannot be done. The message names the cause and the fix, and is shown as it is."""

    transient = False  # The same attempt may well work in a moment.
    retry_after = 0.0  # It will work once these seconds have passed, so it is waited out however often.


class Unrecorded(Refusal):
    """Nothing can be recorded for now, whatever it is."""


class MissingProgram(Refusal):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is not on PATH. Install {name} {OLDEST[name]} or newer.")


def closest(word: str, known: Iterable[str], *, most: int = 1, cutoff: float = 0.6) -> list[str]:
    """The known words that a mistyped one may have been meant for, whatever its case."""
    from difflib import get_close_matches

    spelled = {other.casefold(): other for other in known}
    return [spelled[match] for match in get_close_matches(word.casefold()[:100], spelled, most, cutoff)]


def explain(error: "ValidationError") -> str:
    """Says what is wrong with each field, without repeating its value, which may be a secret."""
    faults = []
    for fault in error.errors():
        field = ".".join(map(str, fault["loc"]))
        cause = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
        cause = cause.removeprefix("Value error, ")
        faults.append(f"{field}: {cause}" if field else cause)
    return "; ".join(faults)


def last_lines(text: str, limit: int) -> str:
    """The end of a program's output. Cut between lines where it can be, as half a secret is not masked."""
    whole = text[-limit:].partition("\n")[2]
    return text if len(text) <= limit else whole if len(whole) > limit // 2 else text[-limit:]


def first_few(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
