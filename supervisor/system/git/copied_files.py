"""Copies untracked files from the main checkout into a worktree. No link leads to the originals."""

import errno
import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from ...folders import LINKED, WORKTREES
from ..trees import copy_tree, delete_tree, files_under, parent_of
from . import caches
from .worktree import Worktree

DRAFT = ".wavedeck-copy.tmp"
MOST_FILES, MOST_BYTES = 10_000, 100 << 20


class Copier:
    def __init__(self, worktree: Worktree) -> None:
        self._root, self._top = worktree.repo.folder.resolve(), worktree.folder.resolve()
        self._repo = worktree.repo
        self._tracked: set[str] = set()
        self._listed: set[Path] = set()
        self._seen: set[Path] = set()
        self.copies: list[str] = []
        self.present: list[str] = []  # What would have been copied, but was there already.

    def copy_matching(self, patterns: Iterable[str]) -> None:
        self._list_tracked(Path())
        for source in [found for pattern in patterns for found in self._root.glob(pattern)]:
            self.copy(source.relative_to(self._root))

    def copy(self, name: Path) -> None:
        """Never over what the worktree holds."""
        if name in self._seen or not name.parts or name.parts[0] in (".git", WORKTREES):
            return
        self._seen.add(name)
        self._list_tracked(name)
        for source in files_under(self._root / name):
            inner = source.relative_to(self._root)
            # A `.git` file would lead git into the user's own submodule or worktree.
            if str(inner) not in self._tracked and inner.name != ".git":
                self._copy_one(inner, asked_for=inner == name)

    def _list_tracked(self, name: Path) -> None:
        """A tracked file that the commit lacks was deleted by it, or belongs to another branch."""
        if self._listed.isdisjoint((name, *name.parents)):
            self._listed.add(name)
            listing = self._repo.attempt("ls-tree", "-r", "-z", "--name-only", "HEAD", f":(literal){name}")
            self._tracked.update(listing.fields)

    def _copy_one(self, name: Path, *, asked_for: bool) -> None:
        source, target = self._root / name, self._top / name
        if not self._is_inside(target.parent):
            return
        if os.path.lexists(target):
            self.present.append(str(name))
            return
        try:
            self._make_folder(target.parent)
        except NotADirectoryError:  # The commit has a file there.
            return
        self._write(source, target, asked_for=asked_for)
        self.copies.append(str(name))

    def _is_inside(self, path: Path) -> bool:
        """The commit's links may lead anywhere."""
        return Path(os.path.realpath(path)).is_relative_to(self._top)

    def _located(self, folder: Path) -> Path:
        """With no link on the way. One that an agent puts there later is not followed."""
        if not (real := Path(os.path.realpath(folder))).is_relative_to(self._top):
            raise NotADirectoryError(errno.ENOTDIR, "It leads out of the worktree", str(folder))
        return real

    def _make_folder(self, folder: Path) -> None:
        with parent_of(self._located(folder) / DRAFT, self._top, make=True):
            pass

    def _write(self, source: Path, target: Path, *, asked_for: bool) -> None:
        draft = self._located(target.parent) / DRAFT  # Half a file would pass for a whole one ever after.
        if not source.is_symlink():
            try:
                copy_tree(source, draft, self._top)
                with parent_of(draft, self._top) as folder:
                    os.replace(DRAFT, target.name, src_dir_fd=folder, dst_dir_fd=folder)
            finally:
                delete_tree(draft, self._top)
        elif text := self._link_text(source, target.parent, asked_for=asked_for):
            with parent_of(draft, self._top) as folder:
                os.symlink(text, target.name, dir_fd=folder)

    def _link_text(self, source: Path, here: Path, *, asked_for: bool) -> str | None:
        text = os.readlink(source)
        hop, end = source.parent / text, Path(os.path.realpath(source))
        hop = Path(os.path.normpath(Path(os.path.realpath(hop.parent), hop.name)))
        if inside := next((path for path in (hop, end) if path.is_relative_to(self._root)), None):
            inner = inside.relative_to(self._root)
            if asked_for or end.is_file():
                self.copy(inner)
            stays = not os.path.isabs(text) and Path(os.path.normpath(here / text)) == self._top / inner
            return text if stays else os.path.relpath(self._top / inner, here)
        if self._root.is_relative_to(end) or self._top.is_relative_to(end):
            return None  # It leads to a folder around the checkout or the worktree.
        # A program may need the files around it, and what cannot be written is safe to share.
        is_data = (
            (caches.is_cache(end) or _is_small(end))
            if end.is_dir()
            else end.is_file() and not os.access(end, os.X_OK)
        )
        if self._seen.intersection(end.parents) or (is_data and os.access(end, os.W_OK)):
            return os.path.relpath(self._copy_outside(end), here)
        return text if os.path.isabs(text) else str(hop)

    def _copy_outside(self, end: Path) -> Path:
        """Such as a `.env` or a `node_modules` that several checkouts share, and that setup writes to."""
        private = self._top / LINKED / end.relative_to(end.anchor)
        if self._seen.isdisjoint((end, *end.parents)) and self._is_inside(private):
            self._seen.add(end)
            self._make_folder(private if end.is_dir() else private.parent)
            for source in files_under(end):
                target = private / source.relative_to(end)
                if source.name != ".git" and not os.path.lexists(target) and self._is_inside(target):
                    self._make_folder(target.parent)
                    self._write(source, target, asked_for=False)
        return private


def _is_small(folder: Path) -> bool:
    """A link may lead to a data set, which no gate could copy each time."""
    files = list(islice(files_under(folder), MOST_FILES + 1))
    return len(files) <= MOST_FILES and sum(file.lstat().st_size for file in files) <= MOST_BYTES
