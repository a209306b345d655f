"""Watches some folders from a thread, and says so when it cannot."""

import asyncio
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

import watchfiles


class FileWatch:
    def __init__(
        self, on_change: Callable[[], None], on_fault: Callable[[], None], *, recursive: bool
    ) -> None:
        self.fault = ""
        self._on_change, self._on_fault, self._recursive = on_change, on_fault, recursive
        self._watched: object = None
        self._stop = threading.Event()

    def watch(self, paths: Collection[Path], matters: Callable[[str], bool] = bool) -> bool:
        """Returns whether it began anew, as it does after a fault too."""
        watched = {}
        for path in paths:
            with suppress(OSError):
                watched[path] = path.stat().st_ino
        if watched == self._watched:
            return False
        self.close()
        self._stop = threading.Event()
        if watched:
            self._loop = asyncio.get_running_loop()
            threading.Thread(target=self._run, args=(list(watched), matters, self._stop), daemon=True).start()
        self._watched = watched
        return True

    def close(self) -> None:
        self._stop.set()

    def _run(self, paths: list[Path], matters: Callable[[str], bool], stop: threading.Event) -> None:
        def tell(call: Callable[..., None], *args: object) -> None:
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(call, *args)

        try:
            for changes in watchfiles.watch(
                *paths,
                stop_event=stop,
                watch_filter=None,
                step=150,
                debounce=1000,
                recursive=self._recursive,
                rust_timeout=1000,
                yield_on_timeout=True,  # Which shows that it works again.
            ):
                if self.fault:
                    tell(self._set_fault, "")
                if any(matters(path) for _, path in changes):
                    tell(self._on_change)
        except Exception as error:
            tell(self._ended, stop, error)

    def _ended(self, stop: threading.Event, error: Exception) -> None:
        if not stop.is_set():
            self._watched = None
            if isinstance(error, FileNotFoundError):  # git has just removed one of the folders.
                self._on_change()
            else:
                self._set_fault(f"{type(error).__name__}: {error}")

    def _set_fault(self, fault: str) -> None:
        if fault != self.fault:
            self.fault = fault
            self._on_fault()
