"""Where a worktree's commands run, git included: in its sandbox, if it is or has been confined."""

import os
from functools import cached_property
from pathlib import Path
from typing import Protocol

from ..executor import Executor
from ..sandbox.confinement import NO_MORE, Access, Confinement, Refused
from ..sandbox.spec import Mount
from . import worktree_entries
from .command import Git
from .confined_git import GIT_VARIABLES, ConfinedGit
from .lent_config import LentConfig, config_text
from .places import FolderPlace
from .private_git import PrivateGit
from .worktree_environment import variables_for


class PlacedWorktree(Protocol):
    """What a sandbox needs of a Worktree, whose place may change."""

    repo: Git
    place: FolderPlace
    confinement: Confinement

    def entries(self) -> list[Path]: ...


class WorktreeSandbox:
    def __init__(self, worktree: PlacedWorktree, refused: Refused) -> None:
        self._worktree, self._refused = worktree, refused
        self._known: _Layout | None = None

    def _layout(self) -> "_Layout":
        """Worked out again only if the worktree has moved, or its private git folder has come or gone."""
        worktree, known = self._worktree, self._known
        place = worktree.place
        if known and known.place is place and known.private and known.private.exists():
            return known
        entries = self._own_entry() or filter(worktree_entries.is_complete, worktree.entries())
        privates = (PrivateGit(worktree.repo, entry, worktree.confinement.base) for entry in entries)
        private = next(filter(PrivateGit.exists, privates), None)
        self._known = _Layout(worktree.repo, place, worktree.confinement, private, self._refused)
        return self._known

    def _own_entry(self) -> list[Path]:
        place = self._worktree.place
        connected = worktree_entries.is_connected(place.common, place.path)
        return [Git(place.path).own_folder().resolve()] if connected else []

    @property
    def private(self) -> PrivateGit | None:
        """One that has been made is used, whatever the settings now say, until `make_usable` ends it."""
        return self._layout().private

    @property
    def git(self) -> Git:
        return self._layout().git()

    def provide(self) -> PrivateGit | None:
        """Makes the private git folder, if the worktree is to be confined and has none."""
        worktree = self._worktree
        if worktree.confinement.on and not self.private:
            for entry in self._own_entry():
                PrivateGit(worktree.repo, entry, worktree.confinement.base).create()
        return self.private

    def executor(self, access: Access = NO_MORE) -> Executor:
        self.provide()
        return self._layout().executor(access)

    def lend_settings(self) -> None:
        """The user's hooks, and what it may see of git's and package managers' settings."""
        if private := self.provide():
            private.lend(config := LentConfig.of(self._worktree.repo))
            self._worktree.confinement.furnish(self._worktree.place.private, config_text(config.shared))


class _Layout:
    def __init__(
        self,
        repo: Git,
        place: FolderPlace,
        confinement: Confinement,
        private: PrivateGit | None,
        refused: Refused,
    ) -> None:
        self.place, self.private = place, private
        self._repo, self._confinement, self._refused = repo, confinement, refused

    @cached_property
    def _access(self) -> Access:
        folder = self.place.path
        return Access((Mount("write", folder), *(self.private.mounts(folder) if self.private else ())))

    def executor(self, access: Access) -> Executor:
        if not (self.private or self._confinement.on):
            return self._confinement.local
        return self._confinement.executor(self.place.private, self._access + access, self._refused)

    def git(self) -> Git:
        folder, private = self.place.path, self.private
        if not (private or self._confinement.on):
            return Git(folder, self._confinement.local, **variables_for(folder, os.environ))
        scratch = private.scratch if private else self.place.private / "scratch"
        executor = self.executor(Access((Mount("write", scratch),), variables=GIT_VARIABLES))
        return ConfinedGit(folder, executor, self._repo.folder, scratch, private.outside if private else Path)
