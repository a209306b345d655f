"""Some of the base's files in a folder of their own, for when the checkout holds something else."""

import os
import shutil
import stat
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from ...system.files import write_atomically
from ...system.git.command import Git
from ...trackers.common.limits import BOARD_BYTES
from .base_source import BaseSource
from .checkout_state import switched_at, written_at
from .paths import Project

BATCH_BYTES = 16 << 20
ENCRYPTED = b"\0GITCRYPT"
LINK, SUBMODULE, PROGRAM = "120000", "160000", "100755"


class _Entry(NamedTuple):
    how: Literal["blob", "copy", "link"]  # From the commit, from the checkout, or a link to the checkout.
    version: str = ""
    mode: str = ""
    size: int = 0


class BaseCopy:
    """Holds what was asked for as the base's commit has it, and beside it the files that no branch has.

    With a `depth` it holds all the files down to that one, and links to what is untracked.
    """

    def __init__(
        self, project: Project, source: BaseSource, depth: int = 0, limit: int = BOARD_BYTES
    ) -> None:
        self.source = source
        self.folder = _new_folder(project)
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        self._repo, self._depth, self._limit = Git(project.root), depth, limit
        self._paths: set[str] = set()
        self._boards: set[str] = set()
        self._listed: tuple[object, dict[str, _Entry]] = None, {}
        self._held: dict[str, _Entry] = {}
        self._lock = threading.RLock()

    def follow(self, source: BaseSource) -> None:
        with self._lock:
            self.source = source
            self._bring_up_to_date()

    def bring(self, paths: Iterable[str], *, board: bool = False) -> None:
        """Edits to a `board` that the operator left uncommitted on the base stay in force."""
        with self._lock:
            inside = {path for path in map(os.path.normpath, paths) if _is_inside(path)}
            if not inside <= (self._boards if board else self._paths):
                self._paths |= inside
                self._boards |= inside if board else set()
                self._bring_up_to_date()

    def widen(self, depth: int) -> None:
        with self._lock:
            self._depth = depth
            self._bring_up_to_date()

    def has_committed(self, path: str) -> bool:
        return any(_is_under(name, path) for name in self._listed[1])

    def ignores(self, path: str) -> bool:
        """By the base's rules."""
        self.bring(f"{folder}/.gitignore" for folder in _folders_above(path))
        git = Git(self.folder, GIT_DIR=str(self._repo.own_folder()), GIT_WORK_TREE=str(self.folder))
        return git.succeeds("check-ignore", "--quiet", "--no-index", "--", path)

    def _bring_up_to_date(self) -> None:
        committed = self._committed()
        wanted = {**dict(self._untracked(committed)), **committed, **dict(self._carried_edits(committed))}
        for name in self._held.keys() - wanted.keys():
            (self.folder / name).unlink(missing_ok=True)
            del self._held[name]
            with suppress(OSError):
                for folder in _folders_above(name)[:-1]:
                    (self.folder / folder).rmdir()
        due = {name: entry for name, entry in wanted.items() if self._held.get(name) != entry}
        targets = [self._put(name, due[name], content) for name, content in self._contents(due)]
        self.bring(filter(None, targets))

    def _committed(self) -> dict[str, _Entry]:
        key = self.source.commit, frozenset(self._paths), self._depth
        if self._listed[0] != key:
            only = [] if self._depth or "." in self._paths else _pathspecs(self._paths)
            entries = {}
            for line in self._repo.run("ls-tree", "-r", "-z", "-l", self.source.commit, "--", *only).fields:
                facts, name = line.split("\t", 1)
                mode, _, blob, size = facts.split()
                if _is_inside(name) and (only or name.count("/") < self._depth or self._is_asked(name)):
                    entries[name] = (
                        _Entry("link") if mode == SUBMODULE else _Entry("blob", blob, mode, int(size))
                    )
            self._listed = key, entries
        return self._listed[1]

    def _is_asked(self, name: str) -> bool:
        return any(_is_under(name, path) for path in self._paths)

    def _untracked(self, committed: dict[str, _Entry]) -> Iterator[tuple[str, _Entry]]:
        folders = {folder for name in (*committed, *self._paths) for folder in _folders_above(name)}
        for name in self._others("--", *_pathspecs(self._paths)) if self._paths else ():
            with suppress(OSError):
                found = (self._repo.folder / name).lstat()
                if name not in folders and committed.keys().isdisjoint(_folders_above(name)):
                    version = f"{found.st_ctime_ns} {found.st_ino}"
                    mode = LINK if stat.S_ISLNK(found.st_mode) else ""
                    is_folder = stat.S_ISDIR(found.st_mode)  # A repository of its own.
                    yield name, _Entry("link") if is_folder else _Entry("copy", version, mode, found.st_size)
        names = self._others("--directory") if self._depth else []
        for name in names:
            if name in folders:
                with suppress(OSError):
                    names += [f"{name}/{child}" for child in os.listdir(self._repo.folder / name)]
            elif not self._is_asked(name) and str(PurePosixPath(name).parent) in {".", *folders}:
                yield name, _Entry("link")

    def _others(self, *options: str) -> list[str]:
        """While git writes another branch's files, they too look untracked."""
        listing = ("ls-files", "-z", "--others")
        names = self._repo.run(*listing, *options).fields
        if locked := self.source.checkout.locked:
            safe = set(self._repo.run(*listing, "--ignored", "--exclude-standard", *options).fields)
            names = [name for name in names if name in safe or written_at(self._repo.folder / name) < locked]
        return [name.removesuffix("/") for name in names]

    def _carried_edits(self, committed: dict[str, _Entry]) -> Iterator[tuple[str, _Entry]]:
        """A ticket that was parked without a commit must not start because the operator looks elsewhere."""
        if not self._boards:
            return
        checkout, now = self.source.checkout, float("inf")
        left = now if checkout.branch == self.source.base else switched_at(self._repo)
        edited = self._repo.run("diff-files", "-z", "--no-renames", "--", *_pathspecs(self._boards)).fields
        for facts, name in zip(edited[::2], edited[1::2], strict=True):
            _, mode, blob, _, how = facts.split()
            if how == "M" and mode != LINK and name in committed and committed[name].version == blob:
                with suppress(OSError):
                    found = (self._repo.folder / name).stat()
                    if found.st_mtime_ns < min(left, checkout.locked or now):
                        yield name, _Entry("copy", str(found.st_ctime_ns), size=found.st_size)

    def _contents(self, due: dict[str, _Entry]) -> Iterator[tuple[str, bytes]]:
        batch: list[str] = []
        size = 0
        for name, entry in due.items():
            if entry.how == "link" or entry.size > self._limit:
                yield name, b""
            elif entry.how == "copy":
                path = self._repo.folder / name
                with suppress(FileNotFoundError):
                    yield name, os.fsencode(os.readlink(path)) if entry.mode == LINK else path.read_bytes()
            else:
                batch.append(name)
                if (size := size + entry.size) > BATCH_BYTES:
                    yield from self._blobs(batch, due)
                    batch, size = [], 0
        yield from self._blobs(batch, due) if batch else ()

    def _blobs(self, names: list[str], entries: dict[str, _Entry]) -> Iterator[tuple[str, bytes]]:
        """Filters are left out, since they may download; but ciphertext would be of no use."""
        asked = "".join(f"{entries[name].version}\n" for name in names)
        out, end = self._repo.run("cat-file", "--batch", input=asked.encode()).out, -1
        for name in names:
            start = out.index(b"\n", end + 1) + 1
            content = out[start : (end := start + entries[name].size)]
            if content.startswith(ENCRYPTED):
                blob = entries[name].version
                content = self._repo.attempt("cat-file", "--filters", f"--path={name}", blob).out
            yield name, content

    def _put(self, name: str, entry: _Entry, content: bytes) -> str | None:
        """Returns the path in the repository that it links to, which is then needed too."""
        path, real, needed = self.folder / name, self._repo.folder / name, None
        if os.path.realpath(path.parent) != str(path.parent):
            return None  # Nothing is ever written through a link.
        path.parent.mkdir(parents=True, exist_ok=True)
        if entry.how == "link" or entry.mode == LINK:
            if entry.mode == LINK:
                real = Path(os.path.normpath(real.parent / os.fsdecode(content)))
                if real.is_relative_to(self._repo.folder):
                    needed = str(real.relative_to(self._repo.folder))
            path.unlink(missing_ok=True)
            path.symlink_to(self.folder / needed if needed else real)
        else:
            write_atomically(path, content)
            path.chmod(0o700 if entry.mode == PROGRAM else 0o600)
            if entry.size > self._limit:
                os.truncate(path, entry.size)  # It takes no room, and its reader names the limit.
        self._held[name] = entry
        return None if self._depth else needed


def _pathspecs(paths: set[str]) -> list[str]:
    return sorted(f":(literal){path}" for path in paths)


def _folders_above(path: str) -> list[str]:
    """Nearest first, down to `.`."""
    return [str(folder) for folder in PurePosixPath(path).parents]


def _is_inside(path: str) -> bool:
    return not path.startswith("/") and not {"..", ".git"} & set(path.split("/"))


def _is_under(name: str, path: str) -> bool:
    return path in (name, ".") or name.startswith(f"{path}/")


def _new_folder(project: Project) -> Path:
    """Beside the state, which nothing sweeps; but a mere query does not create that."""
    for left in project.state.glob("base-*-*"):
        try:
            os.kill(int(left.name.split("-")[1]), 0)
        except (ProcessLookupError, PermissionError):
            shutil.rmtree(left, ignore_errors=True)
    place = project.state if project.state.is_dir() else None
    return Path(tempfile.mkdtemp(prefix=f"base-{os.getpid()}-", dir=place)).resolve()
