"""Copies untracked files from the main checkout into a worktree. No link that is made leads back to it."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from ...folders import LINKED, WORKTREES
from ..trees import files_under
from .worktree import Worktree


class Copier:
    def __init__(self, worktree: Worktree) -> None:
        self._root, self._top = worktree.repo.folder.resolve(), worktree.folder.resolve()
        # A tracked file that the commit lacks was deleted by it, or belongs to another branch.
        self._tracked = set(worktree.repo.attempt("ls-tree", "-r", "-z", "--name-only", "HEAD").fields)
        self._seen: set[Path] = set()
        self.copies: list[str] = []
        self.present: list[str] = []  # What would have been copied, but was there already.

    def copy_matching(self, patterns: Iterable[str]) -> None:
        for source in [found for pattern in patterns for found in self._root.glob(pattern)]:
            self.copy(source.relative_to(self._root))

    def copy(self, name: Path) -> None:
        """Never over what the worktree holds."""
        if name in self._seen or not name.parts or name.parts[0] in (".git", WORKTREES):
            return
        self._seen.add(name)
        for source in files_under(self._root / name):
            inner = source.relative_to(self._root)
            # A `.git` file would lead git into the user's own submodule or worktree.
            if str(inner) not in self._tracked and inner.name != ".git":
                self._copy_one(inner, asked_for=inner == name)

    def _copy_one(self, name: Path, *, asked_for: bool) -> None:
        source, target = self._root / name, self._top / name
        if not Path(os.path.realpath(target.parent)).is_relative_to(self._top):
            return
        if os.path.lexists(target):
            self.present.append(str(name))
            return
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError):  # The commit has a file there.
            return
        if not source.is_symlink():
            shutil.copy2(source, target)
        elif text := self._link_text(name, asked_for=asked_for):
            target.symlink_to(text)
        self.copies.append(str(name))

    def _link_text(self, name: Path, *, asked_for: bool) -> str | None:
        source, here = self._root / name, (self._top / name).parent
        text = os.readlink(source)
        hop, end = source.parent / text, Path(os.path.realpath(source))
        hop = Path(os.path.normpath(Path(os.path.realpath(hop.parent), hop.name)))
        if inside := next((path for path in (hop, end) if path.is_relative_to(self._root)), None):
            inner = inside.relative_to(self._root)
            if asked_for or end.is_file():
                self.copy(inner)
            stays = not os.path.isabs(text) and os.path.normpath(name.parent / text) == str(inner)
            return text if stays else os.path.relpath(self._top / inner, here)
        if self._root.is_relative_to(end):
            return None  # It leads to a folder around the checkout.
        if asked_for and end.is_file() and not os.access(end, os.X_OK):
            # Such as a `.env` that several checkouts share, and that a setup command appends to.
            private = self._top / LINKED / name
            private.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(end, private)
            return os.path.relpath(private, here)
        return text if os.path.isabs(text) else str(hop)
