"""Keeps the supervisor's reading of the settings and the board up to date."""

import asyncio
import threading
from collections.abc import Callable, Collection
from contextlib import nullcontext, suppress
from pathlib import Path

import watchfiles

from ...engine.state import State
from ...errors import Refusal
from ...system.git.command import WRITING
from ...system.threads import blocking
from ..project.environment import Environment
from ..project.paths import Project
from ..storage.snapshot import Snapshot, pinned_base, take_snapshot
from ..storage.wanted import wanted_by

POLL_WITHOUT_SETTINGS = 2.0


class Reloader:
    def __init__(
        self,
        project: Project,
        environment: Environment,
        state: Callable[[], State],
        on_change: Callable[[], None],
    ) -> None:
        self.environment = environment
        self.snapshot: Snapshot | None = None  # The last good reading.
        self.fault = ""  # Why there is no newer one.
        self._project, self._state, self._on_change = project, state, on_change
        self._asked_about: set[str] = set()
        self._reading = asyncio.Lock()
        self._stirred = asyncio.Event()
        self._watched: object = None
        self._stop_watching = threading.Event()

    async def refresh(self, also: Collection[str] = (), environment: Environment | None = None) -> Snapshot:
        """Reads everything again, or refuses and keeps the last good reading."""
        async with self._reading:
            wanted = wanted_by(self._state()) | self._asked_about | set(also)
            snapshot = await blocking(self._take, environment, wanted, pinned_base(self._state()))
            self._asked_about.update(name for name in also if snapshot.world.board.find(name))
            if snapshot is not self.snapshot or self.fault:
                self.snapshot, self.environment, self.fault = snapshot, snapshot.environment, ""
                self._on_change()
            self._watch_files()
            return snapshot

    async def peek(self, environment: Environment) -> Snapshot:
        """A reading under another environment, which changes nothing."""
        wanted = wanted_by(self._state()) | self._asked_about
        return await blocking(self._take, environment, wanted, pinned_base(self._state()))

    def _take(self, given: Environment | None, wanted: set[str], pinned: str) -> Snapshot:
        """An environment comes with `run`, by which the operator asks for the checkout as it is."""
        # While the base moves, a ticket's file is missing for an instant.
        with WRITING if self.snapshot and self.snapshot.board_paths else nullcontext():
            return take_snapshot(
                self._project,
                given or self.environment,
                wanted,
                pinned,
                self.snapshot,
                asked=bool(given),
                templates=bool(given or wanted or pinned),
            )

    async def try_refresh(self) -> None:
        try:
            await self.refresh()
        except (Refusal, OSError) as fault:
            if str(fault) != self.fault:
                self.fault = str(fault)
                self._on_change()

    async def keep_reloading(self) -> None:
        """Polling covers trackers that are not files, and whatever the file watcher misses."""
        while True:
            poll = self.snapshot.world.settings.ship.poll if self.snapshot else POLL_WITHOUT_SETTINGS
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stirred.wait(), poll)
            self._stirred.clear()
            await self.try_refresh()

    def _watch_files(self) -> None:
        assert self.snapshot is not None
        paths = (self._project.config.parent, *self.snapshot.config.tracker.paths)
        # Editors replace a file, so its folder is watched; but the whole repository would be too much.
        folders = {
            path if path.is_dir() or path.parent == self._project.root else path.parent for path in paths
        }
        watched = {path: path.stat().st_ino for path in folders if path.exists()}
        if watched != self._watched:
            self._stop_watching.set()
            self._watched, self._stop_watching = watched, threading.Event()
            arguments = (list(watched), self._stop_watching, asyncio.get_running_loop())
            threading.Thread(target=self._watch, args=arguments, daemon=True).start()

    def _watch(self, paths: list[Path], stop: threading.Event, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(OSError, RuntimeError):  # Out of watches, or the loop has closed: polling is left.
            for _ in watchfiles.watch(*paths, stop_event=stop, watch_filter=None, step=150, debounce=1000):
                loop.call_soon_threadsafe(self._stirred.set)
