"""Holds copies of a worktree's work while its setup runs, which may overwrite or delete anything."""

import filecmp
import json
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ..files import write_atomically
from ..trees import changed_at, copy_tree, delete_tree, files_under, is_real_folder, lies_in, move_tree
from . import salvage
from .worktree import Worktree


def save_work(worktree: Worktree, paths: Iterable[Path]) -> None:
    """A missing path is a deletion. The copies lie with what is kept, and so outlive the worktree."""
    top = worktree.folder
    if not (names := sorted({str(path.relative_to(top)) for path in paths if lies_in(top, path)})):
        return
    (kept := worktree.kept_folder()).mkdir(exist_ok=True)
    copies = Path(tempfile.mkdtemp(prefix="before-setup-", dir=kept))
    try:
        for name in names:
            for file in files_under(top / name):
                copy_tree(file, copy := copies / file.relative_to(top), top)
                if not copy.is_symlink():
                    with copy.open("rb") as written:
                        os.fsync(written.fileno())
        deleted = [name for name in names if not os.path.lexists(top / name)]
        write_atomically(_note(worktree), json.dumps([copies.name, deleted]).encode(), durable=True)
    except OSError:
        delete_tree(copies)
        raise


def put_work_back(worktree: Worktree, until: float) -> None:
    """What changed after `until` is not setup's doing, and stays. Safe to repeat."""
    if not (note := _note(worktree)).exists():
        return
    top, kept = worktree.folder, worktree.kept_folder()
    folder, deleted = json.loads(note.read_bytes())
    copies, restored = kept / folder, []
    for name in [*deleted, *(str(copy.relative_to(copies)) for copy in files_under(copies))]:
        path, copy = top / name, copies / name
        if _is_same(path, copy):
            delete_tree(copy)
        elif _can_hold(top, name) and all(changed_at(file) <= until for file in files_under(path)):
            if os.path.lexists(path):  # Someone may have edited it while setup ran.
                salvage.keep_files(worktree.git, [path], kept / "from-setup")
            if name not in deleted:
                move_tree(copy, path, top)
            restored.append(name)
    if restored:
        replaced = f". What it wrote is kept in {kept}/from-setup" if (kept / "from-setup").exists() else ""
        worktree.tell(
            f"Setup ran again. Undid its changes to the work in {salvage.some_of(restored)}{replaced}"
        )
    if left := sorted(str(copy.relative_to(copies)) for copy in files_under(copies)):
        worktree.tell(f"Kept work as it was before setup ran again, in {copies}: {salvage.some_of(left)}")
    else:
        delete_tree(copies)
    note.unlink()


def _note(worktree: Worktree) -> Path:
    return worktree.entry / "wavedeck-saved-work.json"


def _can_hold(top: Path, name: str) -> bool:
    """Not if a folder has taken its place, or a file or a link that of one of its folders."""
    folders = (top / folder for folder in Path(name).parents[:-1])
    blocked = any(os.path.lexists(folder) and not is_real_folder(folder) for folder in folders)
    return not (blocked or is_real_folder(top / name))


def _is_same(path: Path, copy: Path) -> bool:
    if path.is_symlink() or copy.is_symlink():
        return path.is_symlink() and copy.is_symlink() and path.readlink() == copy.readlink()
    if path.is_file() and copy.is_file():
        return path.stat().st_mode == copy.stat().st_mode and filecmp.cmp(path, copy, shallow=False)
    return not (copy.exists() or any(files_under(path)))
