"""The event log and the engine's state, in one SQLite file. A step's events and changes commit together."""

import json
import sqlite3
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_type_hints

from pydantic import TypeAdapter

from ...engine.state import SharedState, State
from ...errors import Refusal
from ..api.views import EventView
from .event_log import FORMAT, EventLog

SCHEMA = f"""
BEGIN;
CREATE TABLE events (seq INTEGER PRIMARY KEY, ticket TEXT, body TEXT NOT NULL);
CREATE INDEX events_by_ticket ON events (ticket, seq);
CREATE TABLE records (section TEXT, key TEXT, body BLOB NOT NULL, UNIQUE (section, key));
PRAGMA user_version = {FORMAT};
COMMIT;
"""
UPSERT = "INSERT INTO records VALUES (?, ?, ?) ON CONFLICT (section, key) DO UPDATE SET body = excluded.body"
SECTIONS = {name: get_args(kind) or (str, SharedState) for name, kind in get_type_hints(State).items()}
CHANGED_IN_PLACE = ("deck", "scopes", "runs")


@cache
def _codec(section: str) -> TypeAdapter[Any]:
    return TypeAdapter(SECTIONS[section][1])


def _records(state: State, section: str) -> dict[Any, Any]:
    return {"": state.deck} if section == "deck" else getattr(state, section)


class Store(EventLog):
    def __init__(self, path: Path, *, create: bool = False) -> None:
        if create:
            path.touch(0o600)
        super().__init__(path)
        if create and not self.has_tables:
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.executescript(SCHEMA)
            self.has_tables = True
        # What the file holds: the bytes of a record that changes in place, and otherwise the value itself.
        self._saved: dict[str, dict[Any, Any]] = {}

    def load(self) -> State:
        state = State()
        self._saved = {section: {} for section in SECTIONS}
        for section, key, body in self._rows("SELECT section, key, body FROM records ORDER BY rowid"):
            key, value = SECTIONS[section][0](key), _codec(section).validate_json(body)
            self._saved[section][key] = body if section in CHANGED_IN_PLACE else value
            if section == "deck":
                state.deck = value
            else:
                getattr(state, section)[key] = value
        return state

    def save(self, state: State, events: Sequence[EventView]) -> None:
        """Gives each event its `seq`. If this fails nothing is stored, and the state must be loaded again."""
        changed, removed = [], []
        for section, saved in self._saved.items():
            records = _records(state, section)
            if section in CHANGED_IN_PLACE:
                records = {key: _codec(section).dump_json(value) for key, value in records.items()}
            if records == saved:
                continue
            for key, value in records.items():
                if saved.get(key) is not value and saved.get(key) != value:
                    body = value if section in CHANGED_IN_PLACE else _codec(section).dump_json(value)
                    changed.append((section, str(key), body))
            removed += [(section, str(key)) for key in saved.keys() - records.keys()]
            self._saved[section] = dict(records)
        if not (changed or removed or events):
            return
        # A job is an intent to act, so it must outlive a power cut. The rest need only outlive a crash.
        intends = any(section == "jobs" for section, _, _ in changed)
        try:
            self._db.execute(f"PRAGMA synchronous = {'FULL' if intends else 'NORMAL'}")
            with self._db:
                self._db.executemany(UPSERT, changed)
                self._db.executemany("DELETE FROM records WHERE section = ? AND key = ?", removed)
                for seq, event in enumerate(events, self.last_seq() + 1):
                    event["seq"] = seq
                    self._db.execute(
                        "INSERT INTO events VALUES (?, ?, ?)", (seq, event["ticket"], json.dumps(event))
                    )
        except sqlite3.Error as error:
            raise Refusal(f"Cannot write to {self.path}: {error}. Nothing new starts until it can.") from None
