"""The state as the store's records, and which of them a step has changed."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple, get_args, get_type_hints

from pydantic import TypeAdapter

from ...engine.state import SharedState, State
from ...engine.tracking.tracked_dict import ChangeCursor, TrackedDict

SECTIONS = {name: get_args(kind) or (str, SharedState) for name, kind in get_type_hints(State).items()}


class RecordChanges(NamedTuple):
    changed: list[tuple[str, str, bytes]]
    removed: list[tuple[str, str]]
    emptied: list[tuple[str]]  # Sections that are written anew.


_codec_of = cache(TypeAdapter[Any])  # Each takes milliseconds to make, and two sections hold runs.


def record_codec(section: str) -> TypeAdapter[Any]:
    return _codec_of(SECTIONS[section][1])


def records_of(state: State, section: str) -> Mapping[Any, Any]:
    return {"": state.shared} if section == "shared" else getattr(state, section)


def _copy(section: str, value: Any) -> object:
    """What stays as it is when the value is changed in place."""
    if section == "scopes":  # Its waves may be many, and are only ever replaced.
        return [it.copy() if isinstance(it, list) else it for it in vars(value).values()]
    return record_codec(section).dump_json(value) if section in ("shared", "runs") else value


class SavedRecords:
    """Knows what the file holds: all of the state that it is given, or else nothing of use."""

    def __init__(self, state: State | None = None) -> None:
        self._copies: dict[str, dict[Any, object]] = {section: {} for section in SECTIONS}
        self._cursors = {section: ChangeCursor[Any]() for section in SECTIONS}
        if state:
            for section in SECTIONS:
                self._changed_keys(state, section)

    def take_changes(self, state: State) -> RecordChanges:
        changes = RecordChanges([], [], [])
        for section in SECTIONS:
            keys, records = self._changed_keys(state, section), records_of(state, section)
            if keys is None:
                changes.emptied.append((section,))
            for key in records if keys is None else keys:
                if key in records:
                    changes.changed.append((section, str(key), record_codec(section).dump_json(records[key])))
                else:
                    changes.removed.append((section, str(key)))
        return changes

    def _changed_keys(self, state: State, section: str) -> Iterable[Any] | None:
        records = state.past.kept if section == "past" else records_of(state, section)
        if isinstance(records, TrackedDict):
            keys = self._cursors[section].take(records)
            return keys and dict.fromkeys(keys)
        old = self._copies[section]
        new = self._copies[section] = {key: _copy(section, value) for key, value in records.items()}
        if new == old:
            return ()
        return [*(key for key in new if (key, new[key]) not in old.items()), *(old.keys() - new.keys())]
