"""Reads the event log. Cheap to import."""

import json
import shlex
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...errors import Refusal
from ..api.views import EventView

FORMAT = 3
PAGE = 2_000
EVENT_FIELDS = {"seq": int, "time": int | float, "ticket": str | None, "type": str, "text": str}
# Damage to the schema shows as a plain error, or as a message that is not UTF-8.
SQLITE_FAULTS = (sqlite3.Error, UnicodeDecodeError)
DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class DamagedStore(Refusal):
    def __init__(self, path: Path, cause: str) -> None:
        move = shlex.join(["mv", str(path), f"{path}.damaged"])
        super().__init__(
            f"{path} is damaged: {cause}. The tickets' work is safe in their branches and worktrees. "
            f"Run `wavedeck down`, move it away with `{move}`, "
            "and then `wavedeck run` takes up the tickets' branches."
        )


class EventLog:
    """A missing file reads as an empty log."""

    def __init__(self, path: Path, *, brief: bool = True) -> None:
        """A `brief` reader may have the file to itself, if there is no other way to read it."""
        self.path = path
        try:
            try:
                version = self._open("NORMAL")
            except sqlite3.OperationalError as error:
                # Sharing takes a file of 32 KB, for which a full disk has no room.
                if not (brief and error.sqlite_errorname.startswith("SQLITE_IOERR_SHM")):
                    raise
                version = self._open("EXCLUSIVE")
        except SQLITE_FAULTS as error:
            raise self._refusal("read", error) from None
        if version > FORMAT:
            raise Refusal(
                f"{path} has format {version}, from a newer wavedeck; this one reads up to {FORMAT}. "
                "Upgrade wavedeck. Nothing was changed."
            )
        self.format: int = version  # 0 until it has its tables.

    def _open(self, locking: str) -> int:
        self._db = sqlite3.connect(self.path if self.path.exists() else ":memory:")
        try:
            self._db.execute(f"PRAGMA locking_mode = {locking}")
            # In one query, since a supervisor may be making the tables.
            version, tables = self._db.execute(
                "SELECT user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version"
            ).fetchone()
            if tables and version <= 0:
                raise DamagedStore(self.path, "it does not state its format")
        except BaseException:
            self._db.close()
            raise
        return int(version)

    def _rows(self, query: str, *values: object) -> list[Any]:
        try:
            return self._db.execute(query, values).fetchall() if self.format else []
        except SQLITE_FAULTS as error:
            raise self._refusal("read", error) from None

    def _refusal(self, verb: str, error: Exception) -> Refusal:
        """A store that is only out of reach must not be taken for damaged, and moved away."""
        code = getattr(error, "sqlite_errorcode", None)
        if code is None:  # Python's own message would quote the text.
            return DamagedStore(self.path, "some of its text cannot be read")
        if code & 0xFF in DAMAGE:
            return DamagedStore(self.path, str(error))
        from ...system.shortage import is_full

        cause = "the disk is full" if is_full(self.path.parent) else error
        return Refusal(f"Cannot {verb} {self.path}: {cause}. Nothing new starts until it can.")

    def last_seq(self) -> int:
        return next((seq for (seq,) in self._rows("SELECT max(seq) FROM events") if seq), 0)

    def after(self, seq: int, limit: int = PAGE) -> list[EventView]:
        events = self._events("seq > ? ORDER BY seq LIMIT ?", seq, limit)
        if events and events[-1]["seq"] <= seq:  # Whoever reads page after page would never end.
            raise DamagedStore(self.path, "its events are out of order")
        return events

    def latest(self, ticket: str, limit: int) -> list[EventView]:
        return self._events("ticket = ? ORDER BY seq DESC LIMIT ?", ticket, limit)[::-1]

    def latest_time(self, ticket: str) -> float:
        return max((event["time"] for event in self.latest(ticket, 1)), default=0)

    def of_ticket(self, ticket: str, condition: str) -> list[EventView]:
        """Those that meet a condition on their `type` and `body`. SQLite sifts far faster than Python."""
        sifted = f"SELECT {condition} FROM (SELECT json_extract(body, '$.type') AS type)"
        return self._events(
            f"ticket = ? AND CASE WHEN json_valid(body) THEN ({sifted}) END ORDER BY seq", ticket
        )

    def _events(self, which: str, *values: object) -> list[EventView]:
        """No decision rests on the log, so a damaged event stops nothing."""
        rows = self._rows(f"SELECT seq, CAST(body AS BLOB) FROM events WHERE {which}", *values)
        lost = {"time": 0, "ticket": None, "type": "note", "text": "This event is damaged in the store"}
        return [_parse_event(seq, body) or {"seq": seq, **lost} for seq, body in rows]

    def damaged_events(self) -> int:
        """Reads the whole file, and refuses if any page of it is bad."""
        if (found := self._rows("PRAGMA integrity_check(1)")) and found != [("ok",)]:
            raise DamagedStore(self.path, found[0][0].splitlines()[-1])
        seq = damaged = 0
        query = "SELECT seq, CAST(body AS BLOB) FROM events WHERE seq > ? ORDER BY seq LIMIT ?"
        while rows := self._rows(query, seq, PAGE):
            damaged += sum(_parse_event(*row) is None for row in rows)
            seq = rows[-1][0]
        return damaged

    def close(self) -> None:
        self._db.close()


def _parse_event(seq: int, body: bytes | None) -> EventView | None:
    with suppress(ValueError, TypeError, KeyError):
        event: EventView = json.loads((body or b"").decode())
        if event["seq"] == seq and all(isinstance(event[name], kind) for name, kind in EVENT_FIELDS.items()):
            return event
    return None
