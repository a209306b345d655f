"""Brings home what a host has kept of a worktree, to where it would have been kept here."""

import os
import shutil
import tarfile
import tempfile
from pathlib import Path, PurePosixPath

from ...system.git import salvage
from ...system.git.private_git import ALTERNATES
from ...system.guarded_files import write_below
from ...system.trees import delete_tree, files_under, move_tree, names_in, open_up, parent_of
from ..project.paths import Project
from .mirror import Mirror

FETCHED_SUBMODULES = "wavedeck-submodules"


def give_kept(mirror: Mirror, file: Path, name: str) -> None:
    with tarfile.open(file, "w") as archive:
        for folder, inner, files in os.walk(top := salvage.kept_folder(mirror.project.git_dir, name)):
            for path in (Path(folder, each) for each in (*inner, *files)):
                open_up(path, top)
                archive.inodes.clear()  # type: ignore[attr-defined]  # So that a hard link travels as a file.
                archive.add(path, str(path.relative_to(top)), recursive=False)


def unpack_kept(project: Project, file: Path, name: str) -> tuple[Path, list[str]]:
    """The host is not trusted, so no link is followed. Returns the folder, and what is new in it."""
    kept, draft = salvage.kept_folder(project.git_dir, name), Path(tempfile.mkdtemp(dir=project.state))
    try:
        with tarfile.open(file, "r:") as archive:
            for entry in archive:
                if (path := PurePosixPath(entry.name)).parts and {"/", "//", ".."}.isdisjoint(path.parts):
                    _extract(archive, entry, draft)
        for listing in [path for path in files_under(draft) if path.match(f"*.git*/{ALTERNATES}")]:
            _borrow_here(project, draft, listing)
        return kept, [move_tree(draft / each, kept / each).name for each in sorted(names_in(draft))]
    finally:
        delete_tree(draft)


def _extract(archive: tarfile.TarFile, entry: tarfile.TarInfo, top: Path) -> None:
    with parent_of(path := top / entry.name, top, make=True) as folder:
        if entry.isdir():
            os.mkdir(path.name, dir_fd=folder)
        elif entry.issym():
            os.symlink(entry.linkname, path.name, dir_fd=folder)
        elif entry.isfile() and not entry.issparse() and (content := archive.extractfile(entry)):
            flags, mode = os.O_WRONLY | os.O_CREAT | os.O_EXCL, entry.mode & 0o777 | 0o600
            with open(os.open(path.name, flags, mode, dir_fd=folder), "wb") as copy:
                shutil.copyfileobj(content, copy)


def _borrow_here(project: Project, top: Path, listing: Path) -> None:
    """A submodule's repository holds only its own commits. The rest were sent from here."""
    if listing.is_symlink():
        return
    theirs = os.fsdecode(listing.read_bytes()).strip().rpartition("/.git/modules/")[2]
    if theirs and ".." not in theirs.split("/") and theirs[0] != "/":
        stores = (project.git_dir / each / "modules" / theirs for each in ("", FETCHED_SUBMODULES))
        write_below(top, listing, os.fsencode("".join(f"{store}\n" for store in stores if store.is_dir())))
