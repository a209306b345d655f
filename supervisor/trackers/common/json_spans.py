"""Edits one place in a JSON text that is known to be valid, and leaves the rest as it was."""

import json
import re
from collections.abc import Iterator, Sequence

from .values import JSON

GAP = re.compile(r"[\s,:\ufeff]*")


def _skip(text: str, at: int) -> int:
    gap = GAP.match(text, at)
    return gap.end() if gap else at


def _members(text: str, start: int) -> Iterator[tuple[str | int, int]]:
    """The key or index of each member of the container at `start`, and where its value starts."""
    at, index = _skip(text, start + 1), 0
    while text[at] not in "]}":
        key: str | int = index
        if text[start] == "{":
            key, at = JSON.raw_decode(text, at)
            at = _skip(text, at)
        yield key, at
        at, index = _skip(text, JSON.raw_decode(text, at)[1]), index + 1


def _locate(text: str, path: Sequence[str | int]) -> int:
    at = _skip(text, 0)
    for step in path:
        at = dict(_members(text, at))[step]  # Of two equal keys, a reader takes the last.
    return at


def with_member(text: str, path: Sequence[str | int], key: str, value: object) -> str:
    """Sets a key of the object at `path`."""
    holder = _locate(text, path)
    if start := dict(_members(text, holder)).get(key):
        return text[:start] + _dumped(text, start, value) + text[JSON.raw_decode(text, start)[1] :]
    return _added(text, holder, f"{json.dumps(key)}: ", value)


def without_member(text: str, path: Sequence[str | int], key: str) -> str:
    """Removes a key of the object at `path`, which has others. It undoes `with_member` to the byte."""
    holder = _locate(text, path)
    before = holder + 1
    for name, start in _members(text, holder):
        end = JSON.raw_decode(text, start)[1]
        if name == key and before == holder + 1:
            return text[: _skip(text, before)] + text[_skip(text, end) :]
        if name == key:
            return text[:before] + text[end:]
        before = end
    return text


def line_of(text: str, path: Sequence[str | int]) -> int:
    return text.count("\n", 0, _locate(text, path)) + 1


def with_item(text: str, path: Sequence[str | int], value: object) -> str:
    """Appends to the array at `path`."""
    return _added(text, _locate(text, path), "", value)


def _added(text: str, holder: int, label: str, value: object) -> str:
    closing = JSON.raw_decode(text, holder)[1] - 1
    end = len(text[:closing].rstrip())
    if end == holder + 1:
        whole = [value] if text[holder] == "[" else {json.loads(label.rstrip(": ")): value}
        return text[:holder] + _dumped(text, holder, whole) + text[closing + 1 :]
    first = _skip(text, holder + 1)
    return f"{text[:end]},{text[holder + 1 : first]}{label}{_dumped(text, first, value)}{text[end:]}"


def _dumped(text: str, at: int, value: object) -> str:
    """In the file's own indentation and line endings, for the line that holds `at`."""
    style = re.search(r"(\r?\n)([ \t]+)", text)
    if style is None:
        return json.dumps(value, ensure_ascii=False)
    before = text[text.rfind("\n", 0, at) + 1 : at]
    margin = before[: len(before) - len(before.lstrip(" \t"))]
    return json.dumps(value, ensure_ascii=False, indent=style[2]).replace("\n", style[1] + margin)
