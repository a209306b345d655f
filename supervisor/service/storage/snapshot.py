"""One reading of everything outside the engine: settings, board and base branch."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from ...engine.state import State
from ...engine.world import World
from ...errors import Refusal
from ...system.git.base_branch import BaseBranch
from ...system.git.command import Git
from ...workflow.graph import Graph
from ..project.config import Config
from ..project.environment import Environment
from ..project.paths import Project


@dataclass(frozen=True)
class Snapshot:
    config: Config
    environment: Environment
    base: BaseBranch
    world: World
    stamp: object  # Differs once any settings, profile or workflow file has changed.
    branch: str | None  # The one that was checked out.
    configured: bool
    held: str = ""  # Why this is an earlier reading of the settings and tickets.

    @property
    def repo(self) -> Git:
        return self.base.repo

    @property
    def board_paths(self) -> list[str]:
        """Relative to the repository's root."""
        return _within(self.config.project.root, self.config.tracker.paths)


def pinned_base(state: State) -> str:
    return state.shared.branch if state.runs or state.queued else ""


def take_snapshot(
    project: Project,
    environment: Environment,
    wanted: Collection[str],
    pinned: str,
    earlier: Snapshot | None = None,
    *,
    asked: bool = False,
    templates: bool = False,
) -> Snapshot:
    """Blocks. Whatever has not changed since the earlier reading is the same object as it was.

    `templates` reads the workflows that the engine may start, which a mere query can do without.
    """
    stamp, repo = _stamp(project), Git(project.root)
    if pinned and earlier and not asked and (visit := _visiting(project, earlier)):
        return _held(earlier, wanted, visit)
    if earlier and earlier.stamp == stamp and earlier.environment is environment:
        config = earlier.config
    else:
        config = Config(project, environment.values)
    base = BaseBranch.find(repo, config.settings.base or pinned)
    branch = repo.current_branch()
    if branch != base.name and not project.config.exists():
        _refuse_missing_settings(base)
    _ = config.profiles  # A faulty profile is refused here, with the other settings.
    board = config.tracker.read(wanted)
    settings = config.settings.model_copy(update={"base": base.name})
    world = World(settings, board, on_base=branch == base.name, follows_upstream=base.upstream is not None)
    if templates or (earlier and earlier.world.templates):
        names = {world.template_name(ticket) for ticket in board.tickets.values() if ticket.is_open}
        world = replace(
            world, templates={name: _template_or_fault(config, name) for name in (*names, "fixer")}
        )
    same = earlier and (earlier.config, earlier.base, earlier.branch, earlier.held) == (
        config,
        base,
        branch,
        "",
    )
    if earlier and same and replace(world, in_git=earlier.world.in_git) == earlier.world:
        return earlier
    paths = _within(project.root, config.tracker.paths)
    in_git = any(not repo.succeeds("check-ignore", "--quiet", "--", path) for path in paths)
    return Snapshot(
        config, environment, base, replace(world, in_git=in_git), stamp, branch, project.config.exists()
    )


def _template_or_fault(config: Config, name: str) -> Graph | str:
    try:
        return config.template(name)
    except Refusal as fault:
        return str(fault)


def _visiting(project: Project, earlier: Snapshot) -> str:
    """Why the checkout's files are not to be believed just now; empty if they are."""
    if earlier.repo.current_branch() not in (earlier.branch, earlier.base.name):
        return f"The checkout has left {earlier.branch or earlier.base.name}"
    return ".wavedeck/config.toml has gone" if earlier.configured and not project.config.exists() else ""


def _held(earlier: Snapshot, wanted: Collection[str], why: str) -> Snapshot:
    """A look at another branch must not change the checks or the board of a run that is under way."""
    world = earlier.world
    board = world.board if world.in_git else earlier.config.tracker.read(wanted)
    if (why, board) == (earlier.held, world.board):
        return earlier
    return replace(earlier, world=replace(world, board=board, on_base=False), held=why)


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
