"""Turns the loose values of YAML and JSON into a ticket's fields. Numbers arrive as text: 1.10 is not 1.1."""

import json
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from ...ansi import COLOURS, CONTROLS
from ...board.priorities import rank_of
from ...board.ticket import Ticket
from . import limits

Fields = Mapping[str, Any]

SEPARATOR = re.compile(rf"(?:[,;\s]|{CONTROLS.pattern})+")
NOTHING = frozenset({"", "-", "~", "none", "null", "n/a"})
JSON = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)


class Malformed(Exception):
    """Says what is wrong with a file or a row, and the fix. Whoever catches it adds where."""


def decode(content: bytes) -> str:
    """Keeps a byte-order mark, so that encoding the text gives the same bytes back."""
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        number = content.count(b"\n", 0, error.start) + 1
        raise Malformed(f"it is not UTF-8 text, at line {number}. Save it as UTF-8") from None


def parse_json(text: str) -> Any:
    try:
        return JSON.decode(text.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}" if "\n" in text else f"column {error.colno}"
        raise Malformed(f"it is not JSON ({error.msg.removesuffix(' at')} at {where}). Correct it") from None
    except RecursionError:
        raise Malformed("its JSON is nested too deeply. Flatten it") from None


def parse_object(text: str, otherwise: str) -> Fields:
    if not isinstance(found := parse_json(text), dict):
        raise Malformed(otherwise)
    return found


def printable_line(text: str) -> str:
    return " ".join(CONTROLS.sub(" ", COLOURS.sub(" ", text)).split())


def line(fields: Fields, key: str) -> str:
    """One line of text, empty if the key is absent."""
    value = fields.get(key)
    if not value:
        return ""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, str):
        raise Malformed(f"{key} must be one piece of text. Correct it")
    return value.strip() if value.isprintable() else printable_line(value)


def name(fields: Fields, key: str) -> str | None:
    value = line(fields, key)
    return None if value.lower() in NOTHING else value


def texts(fields: Fields, key: str) -> list[str]:
    value = fields.get(key) or []
    items = value if isinstance(value, list) else [value]
    if not all(item is None or isinstance(item, str) for item in items):
        raise Malformed(f"{key} must be a flat list, such as [A, B]. Correct it")
    return [item for item in items if item]


def names(fields: Fields, key: str) -> tuple[str, ...]:
    """Ids, given as a list or as `A, B`."""
    if not fields.get(key):
        return ()
    parts = SEPARATOR.split(" ".join(texts(fields, key)))
    return tuple(dict.fromkeys(part for part in parts if part.lower() not in NOTHING))


def records(fields: Fields, key: str) -> list[Fields]:
    value = fields.get(key) or []
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise Malformed(f"{key} must be a list of objects. Correct it")
    return value


def differing(was: Fields, now: Fields) -> list[str]:
    return [key for key in {**was, **now} if was.get(key) != now.get(key)]


def flag(fields: Fields, key: str) -> str | None:
    """The reason that a flag gives, if it is raised."""
    value = "true" if fields.get(key) is True else name(fields, key)
    return None if value is None or value.lower() in ("false", "no", "off", "0") else value


def sections(fields: Fields, headings: Mapping[str, str]) -> str:
    """The fields that hold text, as Markdown. An empty heading is left out."""
    parts = []
    for key, heading in headings.items():
        if value := fields.get(key):
            text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
            parts.append(f"## {heading}\n\n{text.strip()}" if heading else text.strip())
    return "\n\n".join(parts).encode(errors="replace").decode()


def priority(fields: Fields) -> int | None:
    """One that is not understood stops nothing."""
    value = fields.get("priority")
    return rank_of(value.strip()) if isinstance(value, str) else None


def own_ticket(fields: Fields, ticket: str, body: str, source: str) -> partial[Ticket]:
    """All but the status, from fields that have wavedeck's own names."""
    return partial(
        Ticket,
        id=ticket,
        title=line(fields, "title"),
        type=line(fields, "type").lower(),
        epic=name(fields, "epic"),
        blocked_by=names(fields, "blocked_by"),
        conflicts_with=names(fields, "conflicts_with"),
        scope=_globs(fields),
        attention_required=flag(fields, "attention_required"),
        agent=name(fields, "agent"),
        template=name(fields, "template"),
        priority=priority(fields),
        model=name(fields, "model"),
        body=body,
        source=source,
    )


def _globs(fields: Fields) -> tuple[str, ...]:
    if "scope" not in fields:
        return ()
    parts = (part for text in texts(fields, "scope") for part in re.findall(r"(?:\{[^{}]*\}|[^,])+", text))
    globs = tuple(filter(None, map(str.strip, parts)))
    if len(globs) > limits.SCOPE_GLOBS or any(len(glob) > limits.GLOB_LENGTH for glob in globs):
        raise Malformed(
            f"scope is over the limit of {limits.SCOPE_GLOBS} globs of {limits.GLOB_LENGTH} characters. "
            "Name folders instead"
        )
    return globs
