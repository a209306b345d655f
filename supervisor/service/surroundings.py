"""One reading of everything outside the engine: settings, board and base branch."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ..engine.state import State
from ..engine.world import World
from ..errors import Refusal
from ..hosts.base_branch import BaseBranch
from ..hosts.git import Git
from .environment import Environment
from .project import Project
from .workspace import Workspace


@dataclass(frozen=True)
class Surroundings:
    workspace: Workspace
    environment: Environment
    base: BaseBranch
    world: World
    stamp: object  # Differs once any settings, profile or workflow file has changed.

    @property
    def repo(self) -> Git:
        return self.base.repo

    @property
    def board_paths(self) -> list[str]:
        """Relative to the repository's root."""
        return _within(self.workspace.project.root, self.workspace.tracker.paths)


def pinned_base(state: State) -> str:
    return state.deck.branch if state.runs or state.queued else ""


def survey(
    project: Project,
    environment: Environment,
    wanted: Collection[str],
    pinned: str,
    earlier: Surroundings | None = None,
) -> Surroundings:
    """Blocks. Whatever has not changed since the earlier reading is the same object as it was."""
    stamp = _stamp(project)
    if earlier and earlier.stamp == stamp and earlier.environment is environment:
        workspace = earlier.workspace
    else:
        workspace = Workspace(project, environment.values)
    repo = Git(project.root)
    base = BaseBranch.find(repo, workspace.settings.base or pinned)
    if not base.is_current and not project.config.exists():
        _refuse_missing_settings(base)
    _ = workspace.profiles  # A faulty profile is refused here, with the other settings.
    board = workspace.tracker.read(wanted)
    if earlier and earlier.workspace is workspace and earlier.base == base and earlier.world.board == board:
        return earlier
    settings = workspace.settings.model_copy(update={"base": base.name})
    paths = _within(project.root, workspace.tracker.paths)
    in_git = any(not repo.succeeds("check-ignore", "--quiet", "--", path) for path in paths)
    world = World(settings, board, workspace.template, in_git, base.is_current, base.upstream is not None)
    return Surroundings(workspace, environment, base, world, stamp)


def _refuse_missing_settings(base: BaseBranch) -> None:
    """Falling back to defaults would gate the work with other checks than the base asks for."""
    if base.repo.read(f"refs/heads/{base.name}", ".wavedeck/config.toml") is not None:
        raise Refusal(
            f"The branch that is checked out has no .wavedeck/config.toml, but {base.name} does. "
            f"Check out {base.name}, or a branch made from it."
        )


def _within(root: Path, paths: Collection[Path]) -> list[str]:
    resolved = (path.resolve() for path in paths)
    return [path.relative_to(root).as_posix() for path in resolved if path.is_relative_to(root)]


def _stamp(project: Project) -> object:
    files = (
        Path(folder, name)
        for top in (project.config.parent, project.user_folder)
        for folder, _, names in os.walk(top)
        for name in names
    )
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in files if path.exists()}
