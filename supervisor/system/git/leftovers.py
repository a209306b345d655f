"""Clears a scratch checkout of what has run in it, so that git can then trust its index."""

import os
import shutil
from pathlib import Path

from ..trees import delete_tree, open_up
from .command import Git

CLEAN_INDEX = "wavedeck-index"  # In the worktree's entry: the index as the last checkout wrote it.
SUBMODULE = "160000 "
# Whatever the user's settings, git is to look at each file, and at its ctime.
DISTRUST = ("core.trustctime=true", "core.checkStat=default", "core.ignoreStat=false", "core.fsmonitor=false")


def keep_index(entry: Path) -> None:
    """With its time, by which git knows the files that were written too lately for their own to tell."""
    shutil.copy2(entry / "index", draft := entry / f"{CLEAN_INDEX}.draft")
    draft.replace(entry / CLEAN_INDEX)


def put_index_back(entry: Path) -> None:
    (entry / "index").unlink(missing_ok=True)
    if (entry / CLEAN_INDEX).exists():
        shutil.copy2(entry / CLEAN_INDEX, entry / "index")


def sweep(top: Path, git: Git, commit: str, *, submodules_too: bool) -> None:
    """Deletes all that the index lacks. `git clean` would leave pipes, and a `.git` in a tracked folder."""
    entries = git.run("ls-files", "--stage", "-z").fields
    files = {entry.partition("\t")[2] for entry in entries if not entry.startswith(SUBMODULE)}
    modules = {entry.partition("\t")[2] for entry in entries if entry.startswith(SUBMODULE)}
    if not git.succeeds("diff-index", "--cached", "--quiet", commit, "--", ":(glob)**/.gitattributes"):
        files = set()  # git would not write again the files whose attributes alone have changed.
    folders = {name.rpartition("/")[0] for name in files | modules}
    for name in list(folders):
        while (name := name.rpartition("/")[0]) not in folders and name:
            folders.add(name)
    files.add(".git")
    pending = [""]
    for folder in pending:
        if not os.access(path := f"{top}/{folder}", os.R_OK | os.W_OK | os.X_OK):
            open_up(top / folder, top)
        for entry in list(os.scandir(path)):
            name = folder + entry.name
            if not entry.is_dir(follow_symlinks=False):
                if name not in files:
                    _delete(top, name)
            elif name in folders:
                pending.append(f"{name}/")
            elif submodules_too or name not in modules:
                _delete(top, name)


def _delete(top: Path, name: str) -> None:
    delete_tree(top / name, top)
    if os.path.lexists(top / name):
        raise PermissionError(f"{top / name} cannot be deleted")
