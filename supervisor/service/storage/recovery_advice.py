"""Says whether the store is damaged or lost, and how to carry on without losing work."""

import os
from contextlib import closing, suppress
from pathlib import Path

from ...errors import Refusal
from ...system.git.command import Git
from ..project.paths import Project
from .event_log import DamagedStore

NAMED = 10


def store_faults(project: Project) -> list[str]:
    """Changes nothing. Each fault comes with its remedy."""
    branches = _recorded_branches(project)  # First, since a run is stored before its worktree is made.
    if not (branches or project.state.exists()):
        return []
    from .store import Store  # Only now, as it brings the whole engine.

    try:
        with closing(Store(project.store)) as store:
            damaged, state = store.damaged_events(), store.load()
    except Refusal as refusal:
        return [str(refusal)]
    faults = []
    if damaged:
        cause = f"{damaged} of its events cannot be read, which spoils the history but stops no ticket"
        faults.append(str(DamagedStore(project.store, cause)))
    known = {*state.runs, *state.past, *state.queued}  # An agent may have switched its folder's branch.
    if strays := sorted(branch for name, branch in branches.items() if name not in known):
        listed = ", ".join(strays[:NAMED]) + (f" and {len(strays) - NAMED} more" if strays[NAMED:] else "")
        faults.append(
            f"{project.store} was lost or replaced: it knows nothing of the work on {listed}. "
            "Delete no branch or worktree; `wavedeck run` takes up the tickets' branches."
        )
    elif not store.format and _had_unfinished_run(project):
        faults.append(
            f"{project.store} was lost while a run was unfinished. "
            "Delete no branch or worktree; `wavedeck run` starts the run again."
        )
    return faults


def _recorded_branches(project: Project) -> dict[str, str]:
    """By the name of each worktree that wavedeck made. Those of gates and reviews have none."""
    folders = set()
    for record in project.git_dir.glob("worktrees/*/wavedeck.json"):
        with suppress(OSError):
            link = os.fsdecode(record.with_name("gitdir").read_bytes()).removesuffix("\n")
            folders.add(Path(record.parent, link).resolve().parent)
    with suppress(Refusal, OSError):  # Other checks tell of a git that does not work.
        listed = Git(project.root).worktrees() if folders else {}
        return {
            folder.name: branch for folder, branch in listed.items() if branch and folder.resolve() in folders
        }
    return {}


def _had_unfinished_run(project: Project) -> bool:
    try:
        return project.reminders.read_bytes() not in (b"", b"[]")
    except OSError:
        return False
