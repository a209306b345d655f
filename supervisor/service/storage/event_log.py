"""Reads the event log. Cheap to import."""

import json
import sqlite3
from pathlib import Path
from typing import Any

from ...errors import Refusal
from ..api.views import EventView

FORMAT = 2
PAGE = 2_000


class EventLog:
    """A missing file reads as an empty log."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._db = sqlite3.connect(path if path.exists() else ":memory:")
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
        except sqlite3.Error as error:
            raise self._unreadable(error) from None
        if version > FORMAT:
            raise Refusal(
                f"{path} has format {version}, from a newer wavedeck; this one reads up to {FORMAT}. "
                "Upgrade wavedeck. Nothing was changed."
            )
        self.format: int = version  # 0 until it has its tables.

    def _rows(self, query: str, *values: object) -> list[Any]:
        try:
            return self._db.execute(query, values).fetchall() if self.format else []
        except sqlite3.Error as error:
            raise self._unreadable(error) from None

    def _unreadable(self, error: sqlite3.Error) -> Refusal:
        return Refusal(
            f"Cannot read {self.path}: {error}. If it is damaged, move it away; branches and worktrees stay."
        )

    def last_seq(self) -> int:
        return next((seq for (seq,) in self._rows("SELECT max(seq) FROM events") if seq), 0)

    def after(self, seq: int, limit: int = PAGE) -> list[EventView]:
        rows = self._rows("SELECT body FROM events WHERE seq > ? ORDER BY seq LIMIT ?", seq, limit)
        events: list[EventView] = json.loads(f"[{','.join(body for (body,) in rows)}]")
        return events

    def latest(self, ticket: str, limit: int) -> list[EventView]:
        rows = self._rows("SELECT body FROM events WHERE ticket = ? ORDER BY seq DESC LIMIT ?", ticket, limit)
        return [json.loads(body) for (body,) in reversed(rows)]

    def close(self) -> None:
        self._db.close()
