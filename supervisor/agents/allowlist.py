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
# A pipe, or a step out of the worktree, changes what the parts after it do.
BINDS = re.compile(r"(?<!\|)\|(?!\|)|\b(?:cd|pushd)\b(?! +(?![^;&\n]*\.\.)['\"]?[\w.])")
# With this option, a git command that reads will write any file.
DENIED = tuple(f"git {verb} *--output*" for verb in ("diff", "log", "show", "blame"))


class Exact(str):
    """A command, such as a gate, that stands among patterns. A `*` in it is no wildcard."""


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
    """The patterns, with a compound one taken apart if each of its parts means the same by itself."""
    simple: list[str] = []
    for pattern in patterns:
        parts = split_command(pattern) or []
        apart = len(parts) > 1 and not BINDS.search(pattern)
        simple += map(type(pattern), map(_joined, parts) if apart else [pattern.strip()])
    return list({(type(pattern), pattern): pattern for pattern in simple if pattern}.values())


def is_allowed(command: str, patterns: Sequence[str]) -> bool:
    """In a pattern `*` stands for any text, and a final ` *` also for no arguments at all."""
    if len(command) > LONGEST_COMMAND:
        return False
    if command.strip() and command.strip() in (pattern.strip() for pattern in patterns):
        return True
    parts = list(map(_joined, split_command(command) or []))
    if not parts or any(_matches(part, denied) for part in parts for denied in DENIED):
        return False
    wanted = [
        [type(pattern)(_joined(part)) for part in split_command(pattern) or []]
        for pattern in simple_patterns(patterns)
    ]
    # The places in the command up to which every part is covered.
    covered = {0}
    for start in range(len(parts)):
        for run in wanted if start in covered else []:
            if all(map(_matches, parts[start : start + len(run)], run)):
                covered.add(start + len(run))
    return len(parts) in covered


def _joined(words: list[str]) -> str:
    return " ".join(
        word if re.fullmatch(r"[\w@%+=:,./*?^~-]+", word) else shlex.quote(word) for word in words
    )


def _matches(part: str, pattern: str) -> bool:
    if "*" not in pattern or isinstance(pattern, Exact):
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
