"""How urgent a ticket is, as a rank: the lowest goes first."""

import re

SCALE = (
    ("urgent", "critical", "highest", "blocker"),
    ("high", "important"),
    ("medium", "normal", "none"),
    ("low", "minor"),
    ("lowest", "trivial", "backlog"),
)
MEDIUM = 2
RANKS = {word: rank for rank, words in enumerate(SCALE) for word in words}
NUMBERED = re.compile(r"p?([0-9]{1,6})")


def rank_of(word: str) -> int | None:
    """A number is its own rank, as in beads and in P0 to P4."""
    word = word.casefold()
    return int(found[1]) if (found := NUMBERED.fullmatch(word)) else RANKS.get(word)


def priority_name(rank: int) -> str:
    return SCALE[rank][0] if rank < len(SCALE) else f"P{rank}"
