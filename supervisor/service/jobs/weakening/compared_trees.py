"""Reads the files of two commits, within limits of size and time."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ....system.git.command import Git
from ....system.git.raw_diff import versions_in

FILE_BYTES, ALL_BYTES, LINE_CHARACTERS, SECONDS = 1 << 20, 32 << 20, 2000, 20.0


class ComparedTrees:
    def __init__(self, repo: Git, start: str, head: str) -> None:
        self._repo, self._start = repo, start
        self._texts: dict[str, str | None] = {}
        self._room, self._deadline = ALL_BYTES, time.monotonic() + SECONDS
        self.unread: set[str] = set()  # Files that were wanted, and are beyond the limits.
        self.changed: dict[str, tuple[str, str]] = {}  # The blobs before and after; empty for none.
        self.renamed: dict[str, str] = {}
        fields = iter(repo.run("diff-tree", "-r", "-z", "-M", "-l1000", start, head).fields)
        for facts in fields:
            old, new = ("" if side.absent else side.blob for side in versions_in(facts))
            name = next(fields)
            if " R" in facts:
                self.renamed[name] = next(fields)
                self.changed[name], self.changed[self.renamed[name]] = (old, ""), ("", new)
            else:
                self.changed[name] = old, new
        self.before, self.after = TreeSide(self, 0), TreeSide(self, 1)

    @cached_property
    def unchanged(self) -> dict[str, str]:
        rows = (row.split("\t", 1) for row in self._repo.run("ls-tree", "-r", "-z", self._start).fields)
        return {name: facts.split()[2] for facts, name in rows if name not in self.changed}

    def load(self, blobs: Iterable[str]) -> None:
        """Reads many at once."""
        if not (wanted := [blob for blob in dict.fromkeys(blobs) if blob and blob not in self._texts]):
            return
        self._texts.update(dict.fromkeys(wanted))
        sizes = {}
        for row in self._repo("cat-file", "--batch-check", input="\n".join(wanted).encode()).splitlines():
            blob, kind, *size = row.split()
            if kind != "blob":
                self._texts[blob] = ""  # A submodule.
            elif int(size[0]) <= min(FILE_BYTES, self._room):
                sizes[blob] = int(size[0])
                self._room -= sizes[blob]
        out, at = self._repo.run("cat-file", "--batch", input="\n".join(sizes).encode()).out, 0
        for blob, length in sizes.items():
            at = out.index(b"\n", at) + 1
            self._texts[blob] = out[at : at + length].decode(errors="replace").replace("\r\n", "\n")
            at += length + 1

    def text(self, name: str, blob: str) -> str:
        if blob and time.monotonic() < self._deadline:
            self.load([blob])
            if (text := self._texts[blob]) is not None:
                return text
        if blob:
            self.unread.add(name)
        return ""


@dataclass(frozen=True)
class TreeSide:
    trees: ComparedTrees
    index: int

    def blob(self, name: str) -> str:
        """Empty if there is no such file."""
        changed = self.trees.changed.get(name)
        return changed[self.index] if changed else self.trees.unchanged.get(name, "")

    def text(self, name: str) -> str:
        return self.trees.text(name, self.blob(name))

    def lines(self, name: str) -> list[str]:
        """Cut, so that no pattern can take long over one."""
        return [line[:LINE_CHARACTERS] for line in self.text(name).split("\n")]

    def names(self) -> list[str]:
        return [*self.trees.unchanged, *filter(self.blob, self.trees.changed)]
