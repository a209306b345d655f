"""Keeps the supervisor's reading of the settings and the board up to date."""

import asyncio
import os
import time
import traceback
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...engine.state import State
from ...engine.world import World
from ...errors import Refusal
from ...system.git.command import OPERATIONS
from ...system.threads import blocking
from ..project.environment import Environment
from ..project.paths import Project
from ..project.secrets import Secrets
from ..storage.reverts import Landings, RevertLedger
from ..storage.snapshot import Snapshot, SnapshotRequest, pinned_base, take_snapshot
from ..storage.tickets_to_read import AskedAbout, wanted_by
from .file_watch import FileWatch
from .masked_world import WorldMasker

POLL_WITHOUT_SETTINGS = 2.0
WATCH_STARTS_IN = 0.5
GIT_FILES = {"HEAD", "index", "index.lock", "HEAD.lock", "MERGE_MSG", "SQUASH_MSG", *OPERATIONS}
GIT_FILES |= {"packed-refs", "tables.list"}


class Reloader:
    def __init__(
        self,
        project: Project,
        environment: Environment,
        state: Callable[[], State],
        on_change: Callable[[], None],
        secrets: Secrets,
    ) -> None:
        self.environment = environment
        self.snapshot: Snapshot | None = None  # The last good reading.
        self.masked_world: World  # Of that reading.
        self._secrets, self._masker = secrets, WorldMasker(secrets)
        self._fault = ""  # Why there is no newer one.
        self._project, self._state, self._on_change = project, state, on_change
        self._asked_about = AskedAbout()
        self._ledger = RevertLedger(project, writes=True)
        self._reading = asyncio.Lock()
        self._stirred = asyncio.Event()
        self._files_changed = False
        self._base_refs: set[str] = set()
        self._files = FileWatch(self._on_files_changed, on_change, recursive=True)
        self._git_files = FileWatch(self._stirred.set, on_change, recursive=False)

    @property
    def fault(self) -> str:
        unwatched = self._files.fault or self._git_files.fault
        late = f"Files cannot be watched ({unwatched}), so changes are seen only at each poll."
        return self._fault or (unwatched and late)

    async def refresh(self, also: Collection[str] = (), environment: Environment | None = None) -> Snapshot:
        """Reads everything again, or refuses and keeps the last good reading."""
        async with self._reading:
            earlier, snapshot = self.snapshot, await self._take(also, environment, self._ledger)
            if snapshot.tip:  # An agent may merge it before any job has seen it.
                await blocking(snapshot.base.note_tip, snapshot.tip)
            masked = await blocking(self._mask, snapshot, earlier)
            self._asked_about.note(also, snapshot.world.board, time.monotonic())
            same = earlier and masked is self.masked_world and earlier.config is snapshot.config
            self.snapshot, self.environment, self.masked_world = snapshot, snapshot.environment, masked
            if not (earlier and same and earlier.held == snapshot.held) or self._fault:
                self._fault = ""
                self._on_change()
            self._watch(snapshot)
            return snapshot

    async def peek(self, environment: Environment) -> Snapshot:
        """A reading under another environment, which changes nothing. It is for showing, so it is masked."""
        async with self._reading:
            snapshot = await self._take((), environment, RevertLedger(self._project))
            self._secrets.learn(environment.values)
            return replace(snapshot, world=await blocking(WorldMasker(self._secrets).masked, snapshot.world))

    def _mask(self, snapshot: Snapshot, earlier: Snapshot | None) -> World:
        """Blocks. Secrets are learned first, or a ticket would seem to be edited once they are."""
        if not earlier or earlier.config is not snapshot.config:
            self._secrets.learn(snapshot.environment.values)
            self._secrets.learn_files(self._project.root, snapshot.world.settings.gates.copy)
        elif earlier.world is not snapshot.world:
            self._secrets.learn_edits()
        return self._masker.masked(snapshot.world)

    def wanted(self) -> set[str]:
        """What every reading asks the tracker for."""
        return wanted_by(self._state()) | self._asked_about.names(time.monotonic())

    async def _take(self, also: Collection[str], given: Environment | None, ledger: RevertLedger) -> Snapshot:
        """An environment comes with `run`, by which the operator asks for things as they are."""
        state, asked = self._state(), bool(given)
        wanted = self.wanted() | set(also)
        pinned = pinned_base(state, asked=asked)
        request = SnapshotRequest(
            given or self.environment,
            wanted,
            pinned,
            Landings.of(state),
            asked,
            bool(given or wanted or pinned),
        )
        return await blocking(take_snapshot, self._project, request, ledger, self.snapshot)

    async def try_refresh(self, *, only_if_git_moved: bool = False) -> None:
        try:
            current = only_if_git_moved and not self._fault and self.snapshot
            if not current or await blocking(current.is_behind_git):
                await self.refresh()
        except Exception as error:
            fault = str(error)
            if unforeseen := not isinstance(error, Refusal | OSError):
                fault = (
                    f"Reading the settings and tickets failed ({type(error).__name__}: {error}), and will be "
                    f"tried again. This is a fault of wavedeck's; {self._project.log} has the details."
                )
            if fault != self._fault:
                self._fault = fault
                with suppress(OSError):  # The disk may be full.
                    if unforeseen:
                        traceback.print_exc()
                with suppress(Exception):  # It may be what failed, and `status` shows the fault all the same.
                    self._on_change()

    async def keep_reloading(self) -> None:
        """Polling covers trackers that are not files, and whatever the watches miss."""
        polled = time.monotonic()
        try:
            while True:
                poll = self.snapshot.world.settings.ship.poll if self.snapshot else POLL_WITHOUT_SETTINGS
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stirred.wait(), polled + poll - time.monotonic())
                due = self._files_changed or not self._stirred.is_set() or time.monotonic() >= polled + poll
                self._stirred.clear()
                self._files_changed = False
                await self.try_refresh(only_if_git_moved=not due)
                polled = time.monotonic() if due else polled
        finally:
            self._files.close()
            self._git_files.close()

    def _on_files_changed(self) -> None:
        self._files_changed = True
        self._stirred.set()

    def _watch(self, snapshot: Snapshot) -> None:
        paths = (self._project.config.parent, *snapshot.config.tracker.paths)
        # Editors replace a file, so its folder is watched; but the whole repository would be too much.
        self._files.watch(
            {path if path.is_dir() or path.parent == self._project.root else path.parent for path in paths}
        )
        own, common = snapshot.repo.own_folder().resolve(), self._project.git_dir
        ref = (heads := common / "refs/heads") / snapshot.base.name
        folders = {own, common, own / "reftable", common / "reftable", ref.parent, heads}
        # A packed ref may have no folder yet.
        self._base_refs = {str(path) for path in (ref, *ref.parents) if path.is_relative_to(heads)}
        # After a fault, it is the next poll that tries again.
        if (
            self._git_files.watch([*filter(Path.is_dir, folders)], self._matters)
            and not self._git_files.fault
        ):
            # For what git does before the watch has begun.
            asyncio.get_running_loop().call_later(WATCH_STARTS_IN, self._stirred.set)

    def _matters(self, path: str) -> bool:
        """An agent's commit moves its own branch, which is no news."""
        return os.path.basename(path) in GIT_FILES or path in self._base_refs
