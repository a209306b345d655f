"""Whether a GitHub Actions workflow runs for a pull request, by its `on`."""

import re
from collections.abc import Sequence
from typing import Any

import yaml

PART = re.compile(r"\*\*/|\*+|(?:\[[\w-]+\]|\\?.)[?+]?", re.DOTALL)
MOST_WILDCARDS = 6  # More could take very long to match.


def is_triggered(workflow: bytes, base: str, branch: str, changed: Sequence[str]) -> bool:
    try:
        on = yaml.load(workflow, yaml.BaseLoader)["on"]  # Any other loader reads `on` as true.
        events = on if isinstance(on, dict) else dict.fromkeys(_listed(on))
        return ("pull_request" in events and _on_request(events["pull_request"] or {}, base, changed)) or (
            "push" in events and _on_push(events["push"] or {}, branch, changed)
        )
    except (yaml.YAMLError, re.error, LookupError, TypeError, AttributeError, RecursionError):
        return False  # GitHub cannot run it either.


def _on_request(filters: dict[str, Any], base: str, changed: Sequence[str]) -> bool:
    is_always = "types" not in filters or {"opened", "synchronize"} <= set(_listed(filters["types"]))
    return is_always and _passes(filters, "branches", [base]) and _passes(filters, "paths", changed)


def _on_push(filters: dict[str, Any], branch: str, changed: Sequence[str]) -> bool:
    named = {key.removesuffix("-ignore") for key in filters}
    is_for_tags = "tags" in named and "branches" not in named
    return not is_for_tags and _passes(filters, "branches", [branch]) and _passes(filters, "paths", changed)


def _listed(value: Any) -> list[str]:
    return [value] if isinstance(value, str) and value else list(value or ())


def _passes(filters: dict[str, Any], key: str, names: Sequence[str]) -> bool:
    if key in filters:
        return any(_is_chosen(_listed(filters[key]), name) for name in names)
    ignored = _listed(filters.get(f"{key}-ignore"))
    return not ignored or not all(_is_chosen(ignored, name) for name in names)


def _is_chosen(patterns: list[str], name: str) -> bool:
    """The last pattern that matches decides."""
    matching = (each for each in reversed(patterns) if _matches(each.removeprefix("!"), name))
    return not next(matching, "!").startswith("!")


def _matches(pattern: str, name: str) -> bool:
    parts = PART.findall(pattern)
    if sum(part[0] == "*" or part[-1] in "?+" for part in parts) > MOST_WILDCARDS:
        return True
    return bool(re.fullmatch("".join(map(_as_regex, parts)), name))


def _as_regex(part: str) -> str:
    if part[0] == "*":
        return {"**/": "(?:.*/)?", "*": "[^/]*"}.get(part, ".*")
    is_repeated = len(part.removeprefix("\\")) > 1 and part[-1] in "?+"
    thing = part[:-1] if is_repeated else part
    return (thing if len(thing) > 2 else re.escape(thing[-1])) + part[-1] * is_repeated
