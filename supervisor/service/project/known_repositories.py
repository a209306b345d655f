"""The user's repositories that have had a run. Each has a file of its own, so writers never meet."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from ...errors import Refusal
from ...system.files import write_atomically
from .paths import Project


def _folder() -> Path:
    return user_state_path("wavedeck") / "repositories"


def remember_repository(project: Project) -> None:
    """A list that cannot be written stops no run."""
    with suppress(OSError):
        _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(_folder() / project.tag, os.fsencode(project.root))


def remembered_roots() -> dict[Path, Path]:
    """By their files in the list. Nothing of a repository is touched, since its disk may hang."""
    roots = {}
    for file in _folder().glob("[!.]*"):
        with suppress(OSError):
            roots[file] = Path(os.fsdecode(file.read_bytes().partition(b"\0")[0]))
    return roots


def open_remembered(file: Path, root: Path) -> Project | None:
    """Forgets a repository that has gone, or moved. Its next supervisor lists it again."""
    with suppress(Refusal):
        if root.is_absolute() and (project := Project.find(root)).tag == file.name and project.store.exists():
            return project
    file.unlink(missing_ok=True)
    return None
