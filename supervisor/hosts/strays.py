"""Finds the processes that gates and git commands leave behind, by a tag in their environment."""

import contextlib
from collections.abc import Iterator

import psutil

SHELL_TAG = "WAVEDECK_SHELL"
GIT_TAG = "WAVEDECK_GIT"
GIT_PATIENCE = 20


def _tagged(variable: str, prefix: str) -> Iterator[psutil.Process]:
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.environ().get(variable, "").startswith(prefix):
                yield process


def end_strays(prefix: str) -> None:
    """Catches even what has left its process group."""
    for process in _tagged(SHELL_TAG, prefix):
        with contextlib.suppress(psutil.Error):
            process.kill()


def await_git(prefix: str) -> None:
    """Lets the git commands of a supervisor that was killed finish, since ending one could leave half a merge."""
    with contextlib.suppress(psutil.Error):
        running = [process for process in _tagged(GIT_TAG, prefix) if process.name().startswith("git")]
        for _ in range(GIT_PATIENCE * 20):
            running = psutil.wait_procs(running, timeout=0.05)[1]
            if all(process.status() == psutil.STATUS_ZOMBIE for process in running):
                return
