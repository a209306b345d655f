"""A tracked dictionary of large values that are seldom read. It can keep them compressed."""

import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from typing import Generic, TypeVar, cast

from .tracked_dict import K, TrackedDict, V

Outline = TypeVar("Outline")


class PackedDict(MutableMapping[K, V], Generic[K, V, Outline]):
    def __init__(self, outline: Callable[[V], Outline]) -> None:
        self.kept: TrackedDict[K, V | bytes] = TrackedDict()
        self.outlines: dict[K, Outline] = {}  # What is often asked of every value.
        self._outline = outline
        self._sample = b""  # Values are much alike, so each is kept as how it differs from the first.

    def pack(self, keys: Iterable[K]) -> None:
        for key in keys:
            if key in self.kept and not isinstance(value := self.kept[key], bytes):
                whole = pickle.dumps(value)
                self._sample = self._sample or whole
                packer = zlib.compressobj(memLevel=4, zdict=self._sample)
                dict.__setitem__(self.kept, key, packer.compress(whole) + packer.flush())  # It is no change.

    def __getitem__(self, key: K) -> V:
        if isinstance(value := self.kept[key], bytes):
            return cast(V, pickle.loads(zlib.decompressobj(zdict=self._sample).decompress(value)))
        return value

    def __setitem__(self, key: K, value: V) -> None:
        self.kept[key], self.outlines[key] = value, self._outline(value)

    def __delitem__(self, key: K) -> None:
        del self.kept[key], self.outlines[key]

    def __contains__(self, key: object) -> bool:
        return key in self.kept

    def __iter__(self) -> Iterator[K]:
        return iter(self.kept)

    def __len__(self) -> int:
        return len(self.kept)
