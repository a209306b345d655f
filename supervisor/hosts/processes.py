"""Finds, measures and ends the processes that an agent, a gate or an earlier supervisor started."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable, Iterable, Mapping

import psutil

GRACE = 2.0
GIT_PATIENCE = 20.0
SWEEPS = 3  # A process can fork while it is being ended.


def family(pid: int) -> list[psutil.Process]:
    """A process and its descendants."""
    try:
        parent = psutil.Process(pid)
        return [parent, *parent.children(recursive=True)]
    except psutil.Error:
        return []


def _is_marked(process: psutil.Process, marks: Mapping[str, str]) -> bool:
    try:
        return marks.items() <= process.environ().items()
    except (psutil.Error, OSError):
        return False


def kill_marked(pids: Iterable[int], marks: Mapping[str, str]) -> None:
    """Kills those of the processes that have these variables in their environment."""
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            if _is_marked(process := psutil.Process(pid), marks):
                process.kill()


def _started_by(leader: int | None, marks: Mapping[str, str]) -> set[psutil.Process]:
    """A tool can leave the family and the session, or drop its environment, but seldom all three."""
    found = set(family(leader)) if leader else set()
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if os.getsid(pid) == leader or _is_marked(process, marks):
                found.add(process)
    # An agent's `wavedeck` command may be what started this supervisor.
    me = psutil.Process()
    spared = {me, *me.parents()}
    if _is_marked(me, marks):
        spared.update(me.children(recursive=True))
    return found - spared


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _stop(doomed: set[psutil.Process]) -> None:
    """Asks first, so that an agent can save its conversation."""
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for process in doomed:
            with contextlib.suppress(psutil.Error):
                stop(process)
        deadline = time.monotonic() + GRACE
        while (doomed := set(filter(_is_running, doomed))) and time.monotonic() < deadline:
            time.sleep(0.005)


def _end(leader: int | None, marks: Mapping[str, str]) -> None:
    for _ in range(SWEEPS):
        if not (doomed := set(filter(_is_running, _started_by(leader, marks)))):
            return
        _stop(doomed)
        leader = None  # Its number is free for anyone now.


async def end_one(pid: int) -> None:
    with contextlib.suppress(psutil.Error):
        await asyncio.to_thread(_stop, {psutil.Process(pid)})


async def end(leader: int | None, marks: Mapping[str, str]) -> None:
    """Ends a living session leader with all that it started, and whatever has inherited the marks."""
    ending = asyncio.ensure_future(asyncio.to_thread(_end, leader, marks))
    try:
        await asyncio.shield(ending)
    finally:
        await asyncio.wait([ending])  # Left running, it would end the next launch, which has the same marks.


def await_git(marks: Mapping[str, str]) -> None:
    """Lets marked git commands finish, since ending one could leave half a merge."""
    running = {p for p in _started_by(None, marks) if _is_running(p) and _is_git(p)}
    deadline = time.monotonic() + GIT_PATIENCE
    while (running := set(filter(_is_running, running))) and time.monotonic() < deadline:
        time.sleep(0.01)


def _is_git(process: psutil.Process) -> bool:
    try:
        return process.name().startswith("git")
    except psutil.Error:
        return False


def has_open(pid: int, path: str) -> bool:
    """Whether the process or a descendant holds the file open."""
    for process in family(pid):
        with contextlib.suppress(psutil.Error):
            if any(file.path == path for file in process.open_files()):
                return True
    return False


def on_exit(pid: int, exited: Callable[[], None]) -> Callable[[], None]:
    """Calls back at once where the system can tell (Linux). Returns a function that stops the wait."""
    loop = asyncio.get_running_loop()
    handles = []
    with contextlib.suppress(AttributeError, OSError):
        handles.append(os.pidfd_open(pid))

    def stop() -> None:
        while handles:
            loop.remove_reader(handles[0])
            os.close(handles.pop())

    def fire() -> None:
        stop()
        exited()

    for handle in handles:
        loop.add_reader(handle, fire)
    return stop
