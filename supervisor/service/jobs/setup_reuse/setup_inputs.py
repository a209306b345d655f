"""What the result of setup depends on, in a commit."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath

# Version managers choose a tool by these.
TOOL_VERSIONS = (".tool-versions", "mise.toml", ".mise.toml")
MOST_FOLLOWED = 5000  # Of files that name further files. Through links, there may be no end of them.


@dataclass(frozen=True)
class SetupInputs:
    files: tuple[str, ...] = ()  # Patterns. A folder stands for all that is in it.
    layout: tuple[str, ...] = ()  # Patterns of files that matter only by being there,
    folders: bool = False  # and whether every folder does.
    facts: tuple[object, ...] = ()  # Whatever else it goes by.
    reads_source: bool = False  # It builds something from files that cannot be named.

    def __add__(self, other: "SetupInputs") -> "SetupInputs":
        return SetupInputs(
            self.files + other.files,
            self.layout + other.layout,
            self.folders or other.folders,
            self.facts + other.facts,
            self.reads_source or other.reads_source,
        )


def matches_any(name: str, patterns: Sequence[str], *, or_leads_to: bool = False) -> bool:
    """Whether a pattern names it or a folder above it. Else, if asked, whether one goes through it."""
    parts = name.split("/")
    return any(_fits(parts, _parts_of(pattern), or_leads_to) for pattern in patterns)


@lru_cache(maxsize=1024)
def _parts_of(pattern: str) -> tuple[str, ...]:
    return PurePosixPath(pattern).parts


def _fits(parts: Sequence[str], pattern: Sequence[str], or_leads_to: bool) -> bool:
    if not pattern or not parts:
        return not pattern or or_leads_to
    if pattern[0] == "**":
        return any(_fits(parts[skipped:], pattern[1:], or_leads_to) for skipped in range(len(parts)))
    # A name such as `[id].js` may be meant as it stands.
    same = parts[0] == pattern[0] or fnmatch.fnmatchcase(parts[0], pattern[0])
    return same and _fits(parts[1:], pattern[1:], or_leads_to)
