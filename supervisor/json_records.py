"""Small dataclasses as JSON, for code that also runs on other hosts, where there is no pydantic."""

import json
from collections.abc import Callable
from dataclasses import MISSING, asdict, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

Record = TypeVar("Record")
Place = tuple[object, ...]

MAX_DEPTH = 200
CALLED = {
    str: "a valid string",
    int: "a valid integer",
    float: "a valid number",
    bool: "a valid boolean",
    list: "a valid array",
    dict: "an object",
}

_hints = cache(get_type_hints)


def to_json(record: Any) -> str:
    return json.dumps(asdict(record), ensure_ascii=False, separators=(",", ":"))


def from_json(
    kind: type[Record], text: str | bytes, prepare: Callable[[dict[str, Any]], dict[str, Any]] = dict
) -> Record:
    """Raises `ValueError`, which names each wrong field and never its value. Unknown keys are left out."""
    try:
        given = json.loads(text)
        check_storable(given)
    except UnicodeError:
        raise ValueError("Invalid JSON: it is not valid Unicode") from None
    except RecursionError:
        raise ValueError("Invalid JSON: recursion limit exceeded") from None
    except ValueError as error:
        raise ValueError(f"Invalid JSON: {error}") from None
    faults: list[str] = []
    record: Record = _convert(kind, prepare(given) if isinstance(given, dict) else given, (), faults)
    if faults:
        raise ValueError("; ".join(faults))
    return record


def check_storable(value: object, room: int = MAX_DEPTH) -> None:
    if room < 0:
        raise RecursionError
    if isinstance(value, str):
        value.encode()  # JSON can spell half of a surrogate pair.
    elif isinstance(value, dict | list):
        for inner in (*value, *value.values()) if isinstance(value, dict) else value:
            check_storable(inner, room - 1)


def _convert(kind: Any, value: Any, place: Place, faults: list[str]) -> Any:
    def fault(said: str, *deeper: object) -> None:
        faults.append(": ".join(filter(None, (".".join(map(str, (*place, *deeper))), said))))

    def inner(of: Any, item: object, key: object) -> Any:
        return _convert(of, item, (*place, key), faults)

    origin, parts = get_origin(kind) or kind, get_args(kind)
    if kind is Any or (value is None and NoneType in parts):
        return value
    if origin in (Union, UnionType):  # Only with None.
        return _convert(parts[0], value, place, faults)
    if origin is Literal:
        if value not in parts:
            fault(f"Input should be {', '.join(map(repr, parts[:-1]))} or {parts[-1]!r}")
        return value
    shape = dict if is_dataclass(origin) else list if origin is tuple else origin
    if type(value) is not shape and (shape, type(value)) != (float, int):
        return fault(f"Input should be {CALLED[shape]}")
    if origin is dict:
        return {key: inner(parts[1], item, key) for key, item in value.items()}
    if shape is list:
        kinds = parts if origin is tuple and parts[-1] is not ... else parts[:1] * len(value)
        if len(kinds) != len(value):
            return fault(f"Input should have {len(kinds)} items")
        return origin(map(inner, kinds, value, range(len(value))))
    if shape is not dict:
        return value
    known = {}
    for each in fields(kind):
        if each.name in value:
            known[each.name] = inner(_hints(kind)[each.name], value[each.name], each.name)
        elif each.default is each.default_factory is MISSING:
            fault("Field required", each.name)
    return None if faults else kind(**known)
