"""Makes what an agent sends safe to show. Any field may be missing, of the wrong type, or huge."""

import re
from typing import Any

from ....ansi import CONTROLS, printable

LONGEST_TEXT = 20_000
# These reorder a line, or take no room in it.
INVISIBLE = re.compile("[\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]")


def table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def tables(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def shown(value: object, most: int = LONGEST_TEXT) -> str:
    """Prose, without its control sequences."""
    return INVISIBLE.sub("", printable(_cut(string(value), most)))


def shown_line(value: object, most: int = 300) -> str:
    return " ".join(shown(value, most).split())


def spelled_out(text: str) -> str:
    """For what a person approves. Dropping a control sequence would hide the text within it."""
    for unseen in (CONTROLS, INVISIBLE):
        text = unseen.sub(lambda found: ascii(found[0])[1:-1], text)
    return _cut(text, LONGEST_TEXT)


def _cut(text: str, most: int) -> str:
    """Between words if it can be, since half a secret would not be masked."""
    if len(text) <= most:
        return text
    kept = text[:most].rpartition(" ")[0] or text[:most]
    return f"{kept} [and {len(text) - len(kept):,} more characters]"


def ending(text: str, most: int) -> str:
    """From the start of a word if it can be, for the same reason."""
    if len(text) <= most:
        return text
    return re.sub(r"^\S*\s", "", text[-most - 1 :])[-most:]
