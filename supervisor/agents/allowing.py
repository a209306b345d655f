"""Decides whether a shell command is covered by the patterns of `allow`."""

import re
import shlex
from collections.abc import Sequence

# Only this much of the shell's language is understood: no expansion, substitution, subshell or redirection
# to a file. What a part will run is then what it says.
TOKEN = re.compile(
    r"""[ \t]*(?:
        (?P<harmless>(?:[12]?>&[12]|[12&]?>[ ]?/dev/null|<[ ]?/dev/null)(?=[\s;&|]|\Z))
      | (?P<separator>&&|\|\||[;|\n])
      | (?P<word>(?:[\w@%+=:,./*?^~-] | '[^']*' | "[^"$`\\!]*")+)(?![<>])
    )""",
    re.VERBOSE,
)
LONGEST_COMMAND = 100_000


def split_command(command: str) -> list[list[str]] | None:
    """The words of each part of a compound command, or None if any of it is not understood."""
    command = command.strip(" \t\n")
    parts: list[list[str]] = [[]]
    position = 0
    while position < len(command):
        token = TOKEN.match(command, position)
        if token is None:
            return None
        if token["separator"]:
            parts.append([])
        elif token["word"]:
            parts[-1] += shlex.split(token["word"])
        position = token.end()
    return [part for part in parts if part]


def simple_patterns(patterns: Sequence[str]) -> list[str]:
    """The patterns with each compound one, such as a gate command, taken apart. Others stay as they are."""
    simple: list[str] = []
    for pattern in patterns:
        parts = split_command(pattern) or []
        simple += map(_joined, parts) if len(parts) > 1 else [pattern.strip()]
    return list(dict.fromkeys(filter(None, simple)))


def is_allowed(command: str, patterns: Sequence[str]) -> bool:
    """In a pattern `*` stands for any text, and a final ` *` also for no arguments at all."""
    if len(command) > LONGEST_COMMAND:
        return False
    if command.strip() and command.strip() in (pattern.strip() for pattern in patterns):
        return True
    wanted = [_joined(part) for pattern in patterns for part in split_command(pattern) or []]
    parts = split_command(command)
    return bool(parts) and all(any(_matches(_joined(part), one) for one in wanted) for part in parts or [])


def _joined(words: list[str]) -> str:
    return " ".join(
        word if re.fullmatch(r"[\w@%+=:,./*?^~-]+", word) else shlex.quote(word) for word in words
    )


def _matches(part: str, pattern: str) -> bool:
    if "*" not in pattern:
        return part == pattern
    first, *middle, last = pattern.split("*")
    if part == pattern.removesuffix(" *"):
        return True
    if not part.startswith(first):
        return False
    position = len(first)
    for piece in middle:
        if (found := part.find(piece, position)) < 0:
            return False
        position = found + len(piece)
    return part[position:].endswith(last)
