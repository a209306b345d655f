"""One reading of everything outside the engine: the base branch, and its settings and board."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

from ...board.ticket import Board
from ...engine.state import State
from ...engine.world import World
from ...errors import Refusal
from ...system.git.base_branch import BaseBranch
from ...system.git.command import Git
from ...workflow.graph import Graph
from ..project.base_source import BaseSource, find_source
from ..project.checkout_state import CheckoutState
from ..project.config import Config
from ..project.environment import Environment
from ..project.paths import Project
from .reverts import Landings, RevertLedger
from .uncommitted_tickets import kept_outside_git, missing_from, without_pending_reverts

ATTEMPTS = 10


@dataclass(frozen=True)
class Snapshot:
    config: Config
    environment: Environment
    base: BaseBranch
    world: World
    stamp: object  # Differs once a settings, profile or workflow file has changed, or a list came or went.
    checkout: CheckoutState
    tip: str  # Of the base; empty if it is missing.
    pinned: bool  # Work was under way.
    configured: bool
    held: str = ""  # Why this is an earlier reading of the settings.

    @property
    def repo(self) -> Git:
        return self.base.repo

    @cached_property
    def board_paths(self) -> list[str]:
        """Relative to the repository's root."""
        return self.config.board_paths

    def is_behind_git(self) -> bool:
        """Blocks. Whether HEAD or the base has moved, or git has begun or ended something."""
        now = replace(CheckoutState.of(self.repo), indexed=self.checkout.indexed)
        return now != self.checkout or (self.repo.tip(self.base.name) or "") != self.tip


def pinned_base(state: State, *, asked: bool = True) -> str:
    """An epic with only parked tickets keeps its base too, until the operator asks to run something."""
    waiting = not asked and any(not scope.ended for scope in state.scopes.values())
    return state.shared.branch if state.runs or state.queued or state.writes or waiting else ""


@dataclass(frozen=True)
class SnapshotRequest:
    environment: Environment
    wanted: Collection[str]
    pinned: str
    landings: Landings
    asked: bool = False  # The operator asks for things as they now are, so nothing earlier is kept.
    templates: bool = False  # The workflows that the engine may start, which a mere query can do without.


def take_snapshot(
    project: Project, request: SnapshotRequest, ledger: RevertLedger, earlier: Snapshot | None = None
) -> Snapshot:
    """Blocks. Whatever has not changed since the earlier reading is the same object as it was.

    It takes no lock. A reading during which git changed the checkout is thrown away.
    """
    repo = Git(project.root)
    for _ in range(ATTEMPTS):
        source = find_source(project, request.pinned)
        tip = source.commit or repo.tip(source.base) or ""

        def check(source: BaseSource = source, tip: str = tip) -> None:
            if not source.commit:
                source.checkout.await_head(repo)
            moved = not source.commit and (repo.tip(source.base) or "") != tip
            if moved or CheckoutState.of(repo) != source.checkout:
                raise _Moved

        try:
            return _Reading(project, request, earlier, source, tip, check).snapshot(ledger)
        except _Moved:
            continue
    raise Refusal(
        "git keeps changing the checkout, so the settings and tickets cannot be read. Let it finish."
    )


def board_files(config: Config, board: Board) -> Callable[[str], bool]:
    """Tells whether a path in the repository is part of the board."""
    folders = tuple(f"{path}/" for path in config.board_paths)
    if "./" in folders:
        return {ticket.source for ticket in board.tickets.values()}.__contains__
    return lambda path: f"{path}/".startswith(folders)


class _Moved(Exception):
    pass


@dataclass(frozen=True)
class _Reading:
    project: Project
    request: SnapshotRequest
    earlier: Snapshot | None
    source: BaseSource
    tip: str
    check: Callable[[], None]  # Raises `_Moved` if the files that have been read are not to be believed.

    def snapshot(self, ledger: RevertLedger) -> Snapshot:
        earlier, request = self.earlier, self.request
        if earlier and self._is_only_locked(earlier):
            return self._held(earlier)
        base = BaseBranch(Git(self.project.root), self.source.base)
        try:
            config, stamp, held = self._config()
            _ = config.settings, config.profiles  # A faulty profile is refused here, with the other settings.
            # A slow service is asked only afterwards, as no checkout changes its answer.
            remote = all(member.kind in ("github", "beads") for member in config.tracker.members)
            world = None if remote else self._world(config, base, ledger)
        except (Refusal, OSError):
            self.check()
            raise
        self.check()
        world = world or self._world(config, base, ledger)
        if earlier and world == earlier.world:
            world = earlier.world
        configured = bool(held) or config.file.exists()
        facts = self.source.checkout, self.tip, bool(request.pinned), configured
        return Snapshot(config, request.environment, base, world, stamp, *facts, held)

    def _is_only_locked(self, earlier: Snapshot) -> bool:
        """A commit may sit in its hook or editor for long, and must not undo the edits that it commits."""
        checkout = self.source.checkout
        same = (checkout.branch, self.tip) == (earlier.base.name, earlier.tip) and not checkout.operation
        return bool(checkout.locked) and same and not self.request.asked and not earlier.config.copy

    def _held(self, earlier: Snapshot) -> Snapshot:
        world = earlier.world
        if not world.in_git and earlier.config.tracker.kind != "script":
            board = earlier.config.read_board(self.request.wanted)
            world = world if board == world.board else replace(world, board=board)
        return replace(earlier, world=world, checkout=self.source.checkout, held=self.source.why_not_checkout)

    def _config(self) -> tuple[Config, object, str]:
        """With its stamp, and why it is an earlier one."""
        earlier, request, source = self.earlier, self.request, self.source
        if earlier is None or earlier.base.name != source.base:
            config = Config(self.project, request.environment.values, source)
            return config, _stamp(config), ""
        keeps = request.pinned and not request.asked
        if keeps and earlier.tip and not self.tip:
            earlier.base.tip()  # Refuses: the checkout's files are no stand-in for a base that has gone.
        if copy := earlier.config.copy if source.commit else None:
            copy.follow(source)
        config = Config(self.project, request.environment.values, source, copy)
        if keeps and earlier.configured and not config.file.exists():
            config.adopt(earlier.config)
            stamp, held = None, ".wavedeck/config.toml has gone"
        else:
            stamp, held = _stamp(config), ""
        same = earlier.stamp == stamp and earlier.environment is request.environment
        return earlier.config if same and earlier.config.copy is config.copy else config, stamp, held

    def _world(self, config: Config, base: BaseBranch, ledger: RevertLedger) -> World:
        request, tip = self.request, self.tip
        earlier = self.earlier if self.earlier and self.earlier.config is config else None
        board = config.read_board(request.wanted)
        same = earlier and (earlier.tip, earlier.world.board) == (tip, board)
        if earlier and same:
            in_git, outside = earlier.world.in_git, earlier.world.outside_git
        else:
            in_git, outside = kept_outside_git(config, board)
        uncommitted = reverted = frozenset[str]()
        if tip and request.landings.merged:
            reverted = ledger.reverted(base, tip, request.landings, board_files(config, board))
        if tip and in_git:
            known = earlier.world.uncommitted if earlier and same else None
            uncommitted = missing_from(config, board, tip) - outside if known is None else known
            board = without_pending_reverts(config, board, tip, request.landings.merged, reverted)
        starts_work = bool(request.templates or (self.earlier and self.earlier.world.templates))
        world = World(
            replace(config.settings, base=base.name),
            board,
            in_git=in_git,
            outside_git=outside,
            base_exists=bool(tip),
            follows_upstream=base.upstream is not None,
            uncommitted=uncommitted,
            reverted=reverted,
            reverts_read=frozenset(merge.commit for merge in request.landings.merged if merge.undone_by),
            known_agents=config.known_agents,
            unset_variables=config.unset_variables,
            local_time=datetime.fromtimestamp,
            can_confine=starts_work and config.can_confine,
        )
        if not starts_work:
            return world
        names = {world.template_name(ticket) for ticket in board.tickets.values() if ticket.is_open}
        templates = {name: _template_or_fault(config, name) for name in (*names, "fixer")}
        return replace(world, templates=templates)


def _template_or_fault(config: Config, name: str) -> Graph | str:
    try:
        return config.template(name)
    except Refusal as fault:
        return str(fault)


def _stamp(config: Config) -> object:
    files = (
        Path(folder, name)
        for top in (config.file.parent, config.project.user_folder)
        for folder, _, names in os.walk(top)
        for name in names
    )
    stats = {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in files if path.exists()}
    return stats, config.task_lists()
