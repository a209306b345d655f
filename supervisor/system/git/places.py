"""Where a folder that the engine names `.worktrees/…` really lies: outside the checkout, in the user's data.

Each has a note in the repository's git folder, written before the folder is made. So it is found whatever
has become of its link, of the state folder or of XDG_DATA_HOME.
"""

import contextlib
import hashlib
import json
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

from ...errors import Refusal
from ...folders import GATES, REVIEWS, WORKTREES
from ..files import write_atomically
from ..trees import delete_tree, is_real_folder, move_tree, names_in, remove_if_empty
from . import worktree_entries
from .command import Git

NOTES = "wavedeck-folders"
TRASH, SANDBOXES, SETUPS = ".removed", ".sandboxes", ".setups"
# git stops at a `.git` file that leads nowhere, even if a tool has dropped GIT_CEILING_DIRECTORIES.
BARRIER = b"gitdir: this-folder-is-in-no-repository\n"


@dataclass(frozen=True)
class FolderPlace:
    root: Path
    common: Path
    name: str
    path: Path
    original: Path | None = None  # In a copy of a repository: the folder of the one that was copied.

    @property
    def link(self) -> Path:
        return self.root / self.name

    @property
    def is_inside(self) -> bool:
        """Earlier versions worked in the checkout, and a ticket that began there ends there."""
        return self.path == self.link

    @property
    def is_scratch(self) -> bool:
        return self.name.startswith((f"{GATES}/", f"{REVIEWS}/"))

    @property
    def note(self) -> Path:
        return _note_of(self.common, self.name)

    @property
    def is_claimed(self) -> bool:
        return not self.is_inside and not self.original and self.note.exists()

    @property
    def _home(self) -> Path:
        """Holds all of one repository's folders."""
        return self.path.parents[len(PurePosixPath(self.name).parts) - 2]

    @property
    def private(self) -> Path:
        """Holds its sandbox's home and /tmp."""
        return self.outside()._home / SANDBOXES / self.note.stem

    @property
    def saved_setup(self) -> Path:
        """Holds a gate's copy of what setup made. No sandbox sees it."""
        return self.outside()._home / SETUPS / self.note.stem

    def outside(self) -> "FolderPlace":
        return replace(self, path=_new_path(self.root, self.common, self.name)) if self.is_inside else self

    def make_room(self) -> None:
        if self.is_inside:
            return
        try:
            for folder in (self._home.parent, self._home):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                if folder.stat().st_uid != os.getuid():
                    raise Refusal(
                        f"{folder} belongs to another user. Set XDG_DATA_HOME to a folder of yours."
                    )
                folder.chmod(0o700)
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            raise Refusal(
                f"Cannot make {self._home} for the worktrees: {error.strerror}. "
                "Put that right, or set XDG_DATA_HOME and run `wavedeck down`."
            ) from None
        if not (self._home / ".git").exists():
            write_atomically(self._home / ".git", BARRIER)
        self.path.parent.mkdir(exist_ok=True)

    def claim(self) -> "FolderPlace":
        if self.is_inside:
            return self
        self.make_room()
        owner = {"root": str(self.root), "common": str(self.common), "inode": self.common.stat().st_ino}
        if _read_note(self.note) != (note := {"path": str(self.path), **owner}):
            self.note.parent.mkdir(exist_ok=True)
            write_atomically(self.note, json.dumps(note).encode(), durable=not self.is_scratch)
        return replace(self, original=None)

    def is_linked(self) -> bool:
        return self.link.is_symlink() and self.link.readlink() in (self.path, self.original)

    def put_link(self) -> None:
        """It is for people, so work goes on without it if something else is there."""
        if self.is_inside or self.is_scratch or (self.is_linked() and self.link.readlink() == self.path):
            return
        with contextlib.suppress(OSError):
            if self.link.is_symlink():
                self.link.unlink()
            remove_if_empty(self.link)
            self.link.parent.mkdir(parents=True, exist_ok=True)
            self.link.symlink_to(self.path)

    def throw_away(self) -> None:
        """At a stroke, so that no half-deleted folder is ever taken for work. `empty_trash` does the rest."""
        if os.path.lexists(self.path):
            move_tree(self.path, self._home / TRASH / os.urandom(6).hex())

    def empty_trash(self) -> None:
        for name in names_in(self._home / TRASH):
            delete_tree(self._home / TRASH / name)

    def release(self) -> None:
        """Once the folder has gone: takes away all that was there for its sake."""
        if self.is_linked():
            self.link.unlink()
        delete_tree(self.saved_setup)
        self.note.unlink(missing_ok=True)
        delete_tree(self.private)
        remove_if_empty(self.saved_setup.parent)
        remove_if_empty(self.private.parent, self._home / TRASH, self.path.parent, self.note.parent)
        remove_if_empty(self.link.parent, self.root / WORKTREES)
        if not self.is_inside and names_in(self._home) in ([], [".git"]):
            (self._home / ".git").unlink(missing_ok=True)
            remove_if_empty(self._home, self._home.parent)


def locate(root: Path, name: str) -> FolderPlace:
    """Makes nothing, and starts no process."""
    try:
        common = Git(root).common_folder()
    except OSError:  # The repository has gone, and its agents must still be stopped.
        return FolderPlace(root, root / ".git", name, root / name)
    if note := _read_note(_note_of(common, name)):
        path = Path(str(note["path"]))
        # A move keeps the inode, and a copy has neither that nor the path.
        same = note.get("common") == str(common) or note.get("inode") == common.stat().st_ino
        if same and not worktree_entries.is_anothers(common, path):
            return FolderPlace(root, common, name, path)
        own = _new_path(root, common, name)
        return FolderPlace(root, common, name, own, original=None if own == path else path)
    inside = is_real_folder(root / name) and names_in(root / name)
    return FolderPlace(root, common, name, root / name if inside else _new_path(root, common, name))


def noted_names(common: Path) -> list[str]:
    notes = (name.removesuffix(".place") for name in names_in(common / NOTES) if name.endswith(".place"))
    return [f"{WORKTREES}/{unquote(name)}" for name in notes]


def checkout_that_made(common: Path, folder: Path) -> Path | None:
    notes = (_read_note(_note_of(common, name)) for name in noted_names(common))
    return next((Path(str(note["root"])) for note in notes if note.get("path") == str(folder)), None)


def _note_of(common: Path, name: str) -> Path:
    return common / NOTES / f"{quote(name.removeprefix(f'{WORKTREES}/'), safe='')}.place"


def _read_note(path: Path) -> dict[str, object]:
    try:
        note = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return note if isinstance(note, dict) and {"path", "root"} <= note.keys() else {}


def _new_path(root: Path, common: Path, name: str) -> Path:
    identity = hashlib.sha256(os.fsencode(f"{common}\0{common.stat().st_ino}")).hexdigest()[:8]
    label = re.sub(r"[^\w-]+", "-", root.name, flags=re.ASCII).strip("-")[:40] or "repository"
    return _data_folder(root) / f"{label}-{identity}" / name.removeprefix(f"{WORKTREES}/")


def _data_folder(root: Path) -> Path:
    """The first choice that is outside the checkout, which may be the home folder itself."""
    # On macOS too: the space in "Application Support" breaks many a build.
    from platformdirs.unix import Unix

    own = f"wavedeck-{os.getuid()}"
    beside = [root.parent / f".{own}"] if os.access(root.parent, os.W_OK) else []
    choices = [Unix("wavedeck").user_data_path, Path.home() / ".local/share/wavedeck", *beside]
    real = (choice.resolve() for choice in choices if choice.is_absolute())
    return next(
        (path for path in real if not path.is_relative_to(root.resolve())), Path("/var/tmp", own).resolve()
    )
