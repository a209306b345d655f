"""Makes a relative `core.hooksPath` work in a worktree, where git would find nothing and skip the hooks."""

import os
from pathlib import Path

from ..trees import delete_tree
from . import worktree_entries
from .command import Git
from .copied_files import Copier
from .private_git import lies_among_files
from .worktree import Worktree
from .worktree_environment import OWN_CONFIG


def hooks_top(path: Path) -> Path:
    """husky's hooks, in `.husky/_`, run the scripts in the folder above."""
    return path.parent if path.name == "_" and len(path.parts) > 1 else path


def may_have_hook(root: Path, name: str) -> bool:
    """Whether a worktree may. With a `core.hooksPath`, its commit or its setup could have made one."""
    return Git(root).has_hook(name) or Git(root).succeeds("config", "core.hooksPath")


def provide_hooks(worktree: Worktree) -> None:
    root, config = worktree.repo.folder, worktree.entry / OWN_CONFIG
    users = Git(root)  # The worktree's repository may have its hooks turned off.
    path = Path(os.path.normpath(users.attempt("config", "--type=path", "core.hooksPath").text))
    if not (path.is_absolute() or lies_among_files(root, path)):
        worktree_entries.configure_file(users, config, "core.hooksPath", str((root / path).resolve()))
        return
    config.unlink(missing_ok=True)
    if path.is_absolute() or not path.parts or not (record := worktree.record()):
        return
    copier = Copier(worktree)
    try:
        copier.copy(hooks_top(path))
        if added := [name for name in copier.copies if name not in record.made]:
            record.made += added
            worktree.keep(record)
    except OSError:
        for name in copier.copies:  # With no record they would pass for work.
            delete_tree(worktree.folder / name, worktree.folder)
        raise
