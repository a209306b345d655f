"""The words that trackers use for a status, and what each means here."""

import re
from collections.abc import Mapping
from functools import lru_cache
from unicodedata import normalize

from ...board.ticket import Status
from ...errors import Refusal

COMMON: Mapping[Status, str] = {
    "backlog": "backlog, deferred, draft, planning, pinned, parked, on hold, paused, icebox, someday, triage",
    "todo": "todo, open, pending, ready, queued, new, not started, blocked",
    "doing": "doing, in progress, wip, started, active, hooked",
    "review": "review, in review, code review, needs review, ready for review, testing, qa",
    "done": "done, completed, complete, closed, finished, resolved, merged, fixed, shipped, released",
    "archived": "archived, cancelled, canceled, skipped, won't do, won't fix, not planned, abandoned, "
    "dropped, duplicate, obsolete, superseded, rejected, archive",
}


@lru_cache(maxsize=1024)
def plain_status(word: str) -> str:
    """Drops case, spaces and punctuation: `In Progress` is `in-progress`."""
    return re.sub(r"[\W_]+", "", normalize("NFKC", word).casefold()) or word


MEANINGS = {plain_status(word): status for status, words in COMMON.items() for word in words.split(", ")}


class Vocabulary:
    """The common words, under a tracker's own, under those of `[tracker.statuses]`."""

    def __init__(self, own: Mapping[str, Status], configured: Mapping[str, Status]) -> None:
        """A status is written as the first of its own words that means it, or else of the configured."""
        self._configured = set(map(plain_status, configured))
        self._meanings = MEANINGS | {
            plain_status(word): status for word, status in {**own, **configured}.items()
        }
        self._spellings: dict[Status, str] = {}
        for word in (*own, *configured):
            if not self.attention(word):
                self._spellings.setdefault(self._meanings[plain_status(word)], word)

    def meaning(self, word: str) -> Status | None:
        return self._meanings.get(plain_status(word))

    def attention(self, word: str) -> str | None:
        """A ticket that a person has marked as blocked keeps its wave, but must not start."""
        is_flagged = plain_status(word) == "blocked" and "blocked" not in self._configured
        return f"its status is {word}" if is_flagged else None

    def change(self, word: str, status: Status) -> str | None:
        """The word to write in place of this one, or None if it already says so."""
        if self.meaning(word) == status and not self.attention(word):
            return None
        return self.spelling(status)

    def spelling(self, status: Status) -> str:
        if status not in self._spellings:
            raise Refusal(
                f"The tracker has no status that means {status}. "
                "Name one under [tracker.statuses] in .wavedeck/config.toml."
            )
        return self._spellings[status]


OWN_WORDS: Mapping[str, Status] = {status: status for status in COMMON}
