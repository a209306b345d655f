"""Refuses a user's regular expression that would hang its reader. A match cannot be interrupted."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import lru_cache
from re import _parser
from typing import Any

MAX_LENGTH = 10_000
MAX_COUNT = 10_000
PLAIN_CHOICES = 2  # With no more than these, and none inside a repeat, matching takes polynomial time.
LINE = 120
MOST_PROBES = 400
LETTERS = "aA0 -_.\n/:"
CLASSES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}
# The timer counts CPU time, so a busy machine refuses nothing, and its signal ends the process.
TRIAL = """
import contextlib, json, re, resource, signal, sys
with contextlib.suppress(ValueError, OSError):
    resource.setrlimit(resource.RLIMIT_AS, (1 << 29, 1 << 29))
source, probes = json.load(sys.stdin)
pattern = re.compile(source, re.MULTILINE)
signal.setitimer(signal.ITIMER_VIRTUAL, 1)
for probe in probes:
    pattern.search(probe)
"""

Node = tuple[Any, Any]


@lru_cache(maxsize=256)
def safe_regex(source: str) -> str:
    """Raises `ValueError` with the cause."""
    if len(source) > MAX_LENGTH:
        raise ValueError(f"a regular expression over the limit of {MAX_LENGTH:,} characters")
    try:
        re.compile(source)
        tree = _parser.parse(source)
        choices = list(_choices(tree, "", in_repeat=False))
    except re.error as error:
        raise ValueError(f"not a regular expression ({error})") from None
    except OverflowError:
        raise ValueError(f"a count in it is over the limit of {MAX_COUNT:,}") from None
    except RecursionError:
        raise ValueError("its groups are nested too deeply; keep within 100 levels") from None
    if len(choices) > PLAIN_CHOICES or any(nested for _, _, nested in choices):
        texts = (before + (piece * LINE)[:LINE] for before, pieces, _ in choices for piece in pieces)
        probes = [text + "\x01" for text in dict.fromkeys(texts)][:MOST_PROBES]
        trial, given = [sys.executable, "-ISc", TRIAL], json.dumps([source, probes]).encode()
        if subprocess.run(trial, input=given, capture_output=True, check=False).returncode:
            raise ValueError(
                f"it can take over the limit of 1 s to match {LINE} characters. "
                "Rewrite any repeat within a repeat, such as (a+)+"
            )
    return source


def _choices(nodes: list[Node], before: str, *, in_repeat: bool) -> Iterator[tuple[str, list[str], bool]]:
    """For each place where a match can backtrack: text that leads to it, and texts that it takes."""
    for node in nodes:
        name, bodies = str(node[0]), _bodies(node)
        repeats = name.endswith("_REPEAT")
        if repeats and max(count for count in node[1][:2] if count != _parser.MAXREPEAT) > MAX_COUNT:
            raise OverflowError
        if repeats or name == "BRANCH":
            yield before, [_example(body) for body in bodies], in_repeat
        for body in bodies:
            yield from _choices(body, before, in_repeat=in_repeat or (repeats and node[1][1] > 1))
        before = (before + _example([node]))[:LINE]


def _bodies(node: Node) -> list[list[Node]]:
    kind, value = node
    if str(kind) == "BRANCH":
        return list(value[1])
    return [part for part in (value if isinstance(value, tuple) else [value]) if hasattr(part, "getwidth")]


def _example(nodes: list[Node]) -> str:
    text = ""
    for kind, value in nodes:
        name, bodies = str(kind), _bodies((kind, value))
        if name == "LITERAL":
            text += chr(value)
        elif name in ("ANY", "NOT_LITERAL"):
            text += "b" if value == ord("a") else "a"
        elif name == "IN":
            text += _member(value)
        elif bodies and not name.startswith("ASSERT"):
            text += _example(bodies[0]) * (min(max(value[0], 1), LINE) if name.endswith("_REPEAT") else 1)
    return text[:LINE]


def _member(items: list[Node]) -> str:
    negated = str(items[0][0]) == "NEGATE"
    named = (chr(v[0] if isinstance(v, tuple) else v) for k, v in items if str(k) in ("LITERAL", "RANGE"))
    fitting = (c for c in (*LETTERS, *named) if any(_holds(item, c) for item in items) != negated)
    return next(fitting, "a")


def _holds(item: Node, letter: str) -> bool:
    name, value = str(item[0]), item[1]
    if name == "CATEGORY":
        return bool(re.match(CLASSES[str(value).rpartition("_")[2]], letter)) != ("_NOT_" in str(value))
    return bool(value[0] <= ord(letter) <= value[1] if name == "RANGE" else value == ord(letter))
