"""A dictionary that can say which of its keys have changed. Its values are replaced, never changed."""

from collections.abc import MutableMapping
from typing import Any, Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")

LEAST_KEPT = 1024


class TrackedDict(dict[K, V], MutableMapping[K, V]):
    def __init__(self) -> None:
        self.log: list[K] = []  # The keys that were last set or removed.
        self.forgotten = 0  # How many came before those.

    def __setitem__(self, key: K, value: V) -> None:
        if key not in self or self[key] != value:
            super().__setitem__(key, value)
            self._note(key)

    def __delitem__(self, key: K) -> None:
        super().__delitem__(key)
        self._note(key)

    # Those of `dict` would pass by the two above.
    pop: Any = MutableMapping.pop
    popitem: Any = MutableMapping.popitem
    clear: Any = MutableMapping.clear
    update: Any = MutableMapping.update
    setdefault: Any = MutableMapping.setdefault
    __ior__: Any = None

    def _note(self, key: K) -> None:
        self.log.append(key)
        if len(self.log) > 2 * (kept := len(self) + LEAST_KEPT):
            self.forgotten += len(self.log) - kept
            del self.log[:-kept]


class ChangeCursor(Generic[K]):
    """One reader's place among a dictionary's changes."""

    def __init__(self) -> None:
        self._source: TrackedDict[K, Any] | None = None
        self._place = 0

    def take(self, source: TrackedDict[K, Any]) -> list[K] | None:
        """The keys that have changed since the last call, with repeats. None if any may have."""
        start = self._place - source.forgotten if source is self._source else -1
        self._source, self._place = source, source.forgotten + len(source.log)
        return source.log[start:] if start >= 0 else None
