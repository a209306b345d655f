"""A tracked dictionary that also knows each key's place, and keeps its keys by their values' groups."""

from collections.abc import Hashable, Iterable, Set
from typing import Protocol, TypeVar

from .tracked_dict import K, TrackedDict


class GroupMember(Protocol):
    def groups(self) -> Iterable[Hashable]: ...


M = TypeVar("M", bound=GroupMember)


class GroupedDict(TrackedDict[K, M]):
    def __init__(self) -> None:
        super().__init__()
        self._groups: dict[Hashable, set[K]] = {}
        self._places: dict[K, int] = {}

    def group(self, name: Hashable) -> Set[K]:
        return self._groups.get(name, frozenset())

    def in_order(self, keys: Iterable[K]) -> list[K]:
        """Those of them that it has, as going through it would meet them."""
        return sorted(filter(self.__contains__, keys), key=self._places.__getitem__)

    def __setitem__(self, key: K, value: M) -> None:
        self._leave_groups(key)
        self._places.setdefault(key, self.forgotten + len(self.log))
        super().__setitem__(key, value)
        for name in value.groups():
            self._groups.setdefault(name, set()).add(key)

    def __delitem__(self, key: K) -> None:
        self._leave_groups(key)
        super().__delitem__(key)
        del self._places[key]

    def _leave_groups(self, key: K) -> None:
        for name in self[key].groups() if key in self else ():
            self._groups[name].remove(key)
            if not self._groups[name]:
                del self._groups[name]
