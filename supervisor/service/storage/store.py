"""The event log and the engine's state, in one SQLite file. A step's events and changes commit together."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ...engine.state import State
from ...errors import Refusal
from ..api.views import EventView
from . import migrations
from .event_log import FORMAT, SQLITE_FAULTS, DamagedStore, EventLog
from .saved_records import SECTIONS, SavedRecords, record_codec
from .usage_ledger import TABLES, LedgerChange, UsageLedger

SCHEMA = f"""
BEGIN;
CREATE TABLE events (seq INTEGER PRIMARY KEY, ticket TEXT, body TEXT NOT NULL);
CREATE INDEX events_by_ticket ON events (ticket, seq);
CREATE TABLE records (section TEXT, key TEXT, body BLOB NOT NULL, UNIQUE (section, key));
{";".join(TABLES)};
PRAGMA user_version = {FORMAT};
COMMIT;
"""
UPSERT = "INSERT INTO records VALUES (?, ?, ?) ON CONFLICT (section, key) DO UPDATE SET body = excluded.body"
MERGED_EVENTS = """SELECT body FROM events
WHERE CASE WHEN json_valid(body) THEN json_extract(body, '$.type') = 'merged' END ORDER BY seq"""


class Store(EventLog):
    def __init__(self, path: Path, *, create: bool = False) -> None:
        if create and not path.exists():
            # What a lost store left beside it belongs to no other.
            for ending in ("-wal", "-shm"):
                path.with_name(path.name + ending).unlink(missing_ok=True)
            path.touch(0o600)
        super().__init__(path, brief=not create)
        if create and not self.format:
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                self._db.executescript(SCHEMA)
            except SQLITE_FAULTS as error:
                raise self._refusal("write to", error) from None
            self.format = FORMAT
        self._file = path.stat().st_ino if create else None
        self._packs = create  # Only a supervisor lives long enough to gain by it.
        self._saved = SavedRecords()
        self.ledger = UsageLedger(lambda *query: self._rows(*query) if self.format == FORMAT else [])

    def load(self) -> State:
        """An older format is upgraded in memory, and in the file by the next `save`."""
        rows = self._rows("SELECT section, key, body FROM records ORDER BY rowid")
        try:
            state = self._decode(rows)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise DamagedStore(self.path, "one of its records cannot be read") from None
        if any(run.scope not in state.scopes or run.graph not in state.graphs for run in state.runs.values()):
            raise DamagedStore(self.path, "one of its records is missing")
        return state

    def _decode(self, rows: Iterable[tuple[str, str, Any]]) -> State:
        state = State()
        for section, key, body in self._upgraded(rows) if self.format == 1 else rows:
            key, value = SECTIONS[section][0](key), record_codec(section).validate_json(body)
            if section == "shared":
                state.shared = value
            else:
                getattr(state, section)[key] = value
                state.past.pack([key] if section == "past" and self._packs else ())
        self._saved = SavedRecords(state if self.format == FORMAT else None)
        return state

    def _upgraded(self, rows: Iterable[tuple[str, str, bytes]]) -> Iterator[tuple[str, str, str]]:
        sections: migrations.Sections = {}
        for section, key, body in rows:
            sections.setdefault(section, {})[key] = json.loads(body)
        merged = [json.loads(body) for (body,) in self._rows(MERGED_EVENTS)]
        for section, records in migrations.from_format_1(sections, merged).items():
            yield from ((section, key, json.dumps(record)) for key, record in records.items())

    def is_lost(self) -> bool:
        """Whether the file was deleted or replaced. SQLite would go on writing what nobody can read."""
        try:
            return self._file is not None and self.path.stat().st_ino != self._file
        except OSError as error:
            return isinstance(error, FileNotFoundError | NotADirectoryError)

    def save(self, state: State, events: Sequence[EventView], ledger: LedgerChange | None = None) -> None:
        """Gives each event its `seq`. If this fails nothing is stored, and the state must be loaded again."""
        changed, removed, emptied = self._saved.take_changes(state)
        if not (changed or removed or emptied or events or ledger):
            return
        if self.is_lost():
            raise Refusal(f"{self.path} has been deleted or replaced, so nothing more can be recorded.")
        # A job is an intent to act, so it must outlive a power cut. The rest need only outlive a crash.
        intends = any(section == "jobs" for section, _, _ in changed)
        try:
            self._db.execute(f"PRAGMA synchronous = {'FULL' if intends else 'NORMAL'}")
            with self._db:
                if self.format < FORMAT:
                    self._db.execute("DELETE FROM records")
                    for statement in (*TABLES, f"PRAGMA user_version = {FORMAT}"):
                        self._db.execute(statement)
                if ledger:
                    ledger.write(self._db)
                self._db.executemany("DELETE FROM records WHERE section = ?", emptied)
                self._db.executemany(UPSERT, changed)
                self._db.executemany("DELETE FROM records WHERE section = ? AND key = ?", removed)
                for seq, event in enumerate(events, self.last_seq() + 1):
                    event["seq"] = seq
                    self._db.execute(
                        "INSERT INTO events VALUES (?, ?, ?)", (seq, event["ticket"], json.dumps(event))
                    )
        except SQLITE_FAULTS as error:
            raise self._refusal("write to", error) from None
        self.format = FORMAT
        state.past.pack(key for section, key, _ in changed if section == "past")
