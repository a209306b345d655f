"""Has uv build a gate's own Python packages anew. It reuses a build while the manifest's ctime stays."""

import contextlib
import os

from ....system.git.worktree import Worktree
from ...project.python.declared import PACKAGING, PythonProject


def touch_manifests(worktree: Worktree, *, is_installed: bool) -> None:
    """The project's own is spared if an install that only points at its source is being reused."""
    where = "*/**/" if is_installed and not PythonProject(worktree.folder).is_built else "**/"
    patterns = (f":(glob){where}{name}" for name in PACKAGING)
    for name in worktree.git.run("ls-files", "-z", "--recurse-submodules", "--", *patterns).fields:
        with contextlib.suppress(FileNotFoundError):
            os.utime(worktree.folder / name, follow_symlinks=False)
