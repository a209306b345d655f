"""What an agent is given in its sandbox that a gate is not."""

from collections.abc import Mapping
from pathlib import Path

from ...agents.profile import Profile
from ...system.git.worktree import Worktree
from ...system.sandbox.confinement import Access


def agent_access(worktree: Worktree, profile: Profile, program: str, values: Mapping[str, str]) -> Access:
    # As in `["python3", "/opt/agent.py"]`.
    scripts = (Path(word) for word in profile.command[1:] if word.startswith("/") and Path(word).is_file())
    return Access(programs=(Path(program), *scripts), values=values)


def can_resume(worktree: Worktree, role: str) -> bool:
    """A conversation is kept in the home folder that it began with. Notes which one this launch has."""
    mark, confined = worktree.place.private / f"{role}-was-here", worktree.confinement.on
    same = mark.exists() == confined
    if confined:
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()
    else:
        mark.unlink(missing_ok=True)
    return same
