"""Decides whether a shell command is covered by the patterns of `allow`."""

import re
import shlex
from collections.abc import Sequence

from .reading_commands import ShellPlace

# Only this much of the shell's language is understood: no expansion, substitution, subshell or redirection
# to a file. What a part will run is then what it says.
TOKEN = re.compile(
    r"""[ \t]*(?:
        (?P<harmless>(?:[12]?>&[12]|[12&]?>[ ]?/dev/null|<[ ]?/dev/null)(?=[\s;&|]|\Z))
      | (?P<separator>&&|\|\||[;|\n])
      | (?P<word>(?:[\w@%+=:,./*?^~-] | '[^']*'
          | "(?:[^"$`\\!] | \\[\w|.()\[\]{}<>*+?/] | \$(?="))*")+)(?![<>])
    )""",
    re.VERBOSE,
)
LONGEST_COMMAND = 100_000
# A pipe, or a step out of the worktree, changes what the parts after it do.
BINDS = re.compile(r"(?<!\|)\|(?!\|)|\b(?:cd|pushd)\b(?! +(?![^;&\n]*\.\.)['\"]?[\w.])")
READS_GIT = ("status", "diff", "log", "show", "blame", "ls-files", "rev-parse", "merge-base")
WRITES_GIT = ("add", "commit", "rm", "mv")
# With this option, a git command that reads will write any file.
DENIED = tuple(f"git {verb} *--output*" for verb in ("diff", "log", "show", "blame"))

# With any of these, a `cd` may not have happened by the time of the parts after it.
MAY_SKIP = re.compile(r"\|\||[;\n]|\|\s*cd\b|\bcd\b[^&|]*\|")
_VARIABLE = r"(?:-D)?(?!SHELL|MAKE)[A-Za-z_][\w.]*="
BUILD_OPTIONS = re.compile(
    rf"(?: (?:{_VARIABLE}[\w=:,./-]*|'{_VARIABLE}[\w =:,./-]*'|-[jksqvB]\d*|--tests [\w.*]+|--info|--quiet))*"
)


class WithOptions(str):
    """Its final ` *` stands for variables and harmless options, since any other word would be a target."""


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
        simple += map(type(pattern), map(joined_words, parts) if apart else [pattern.strip()])
    return list({(type(pattern), pattern): pattern for pattern in simple if pattern}.values())


def allowed_commands(role: str, allowed: Sequence[str], wavedeck: str) -> list[str]:
    """The patterns of all that an agent may run without asking, given the gate commands and `allow`."""
    git = READS_GIT if role == "reviewer" else READS_GIT + WRITES_GIT
    reporting = [f"{program} report *" for program in ("wavedeck", shlex.quote(wavedeck))]
    return simple_patterns([*(f"git {verb} *" for verb in git), *reporting, *allowed])


def is_allowed(command: str, patterns: Sequence[str], place: ShellPlace | None = None) -> bool:
    return uncovered_parts(command, patterns, place) == []


def uncovered_parts(
    command: str, patterns: Sequence[str], place: ShellPlace | None = None
) -> list[list[str]] | None:
    """The parts that no pattern covers, and that do more than read in `place`. None if none could cover it.

    In a pattern `*` stands for any text, and a final ` *` also for no arguments at all.
    """
    if len(command) > LONGEST_COMMAND:
        return None
    if command.strip() and command.strip() in (pattern.strip() for pattern in patterns):
        return []
    split = split_command(command) or []
    parts = list(map(joined_words, split))
    if not parts or any(_matches(part, denied) for part in parts for denied in DENIED):
        return None
    wanted = [
        [type(pattern)(joined_words(part)) for part in split_command(pattern) or []]
        for pattern in simple_patterns(patterns)
    ]
    covered: set[int] = set()
    surely = not MAY_SKIP.search(command.strip())
    for start, words in enumerate(split):
        for run in wanted:
            if start + len(run) <= len(parts) and all(map(_matches, parts[start : start + len(run)], run)):
                covered.update(range(start, start + len(run)))
        if place and start not in covered and place.only_reads(words):
            covered.add(start)
        place = place and place.after(words, surely=surely)
    return [words for index, words in enumerate(split) if index not in covered]


def joined_words(words: list[str]) -> str:
    return " ".join(
        word if re.fullmatch(r"[\w@%+=:,./*?^~-]+", word) else shlex.quote(word) for word in words
    )


def _matches(part: str, pattern: str) -> bool:
    if "*" not in pattern or isinstance(pattern, Exact):
        return part == pattern
    if isinstance(pattern, WithOptions):
        return part.startswith(pattern[:-2]) and bool(BUILD_OPTIONS.fullmatch(part, len(pattern) - 2))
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
