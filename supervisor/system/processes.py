"""Finds, measures and ends the processes that an agent, a gate or an earlier supervisor started."""

import asyncio
import contextlib
import os
import re
import signal
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .open_files import file_limit
from .process_table import UNSEEN, Process, family, table
from .shortage import is_shortage
from .threads import blocking_urgently

Marks = Mapping[str, str]  # Variables that a process has in its environment.

GRACE = 2.0
GIT_PATIENCE = 20.0
SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "fish", "csh", "tcsh", "nu"}
WARDEN_MARK = ["-X", "wavedeck-warden"]  # The first options of the Python that keeps a sandbox.
SWEEPS = 3  # A process can fork while it is being ended.
LISTS_CHILDREN = os.path.exists("/proc/thread-self/children")


def glimpse_family(pid: int) -> list[Process]:
    """As `family`, which reads every process of the machine. This may miss one beside another that exits."""
    if not LISTS_CHILDREN:
        return family(pid)
    found, pids = [], [pid]
    for each in pids:
        with contextlib.suppress(*UNSEEN):
            found.append(Process.of(each))
            for thread in os.listdir(f"/proc/{each}/task"):
                with (
                    contextlib.suppress(FileNotFoundError, ProcessLookupError),
                    open(f"/proc/{each}/task/{thread}/children", "rb", buffering=0) as children,
                ):
                    pids += map(int, children.read().split())
    return found


def _keeps_sandbox(process: Process) -> bool:
    try:
        return table.arguments(process.pid)[1:3] == WARDEN_MARK
    except UNSEEN:
        return False


def _program_family(pid: int) -> list[Process]:
    """From the program that was asked for, if it runs in a sandbox."""
    found = glimpse_family(pid)
    if not found or not _keeps_sandbox(found[0]):
        return found
    for process in found[3:]:  # After the warden, bubblewrap and the sandbox's first process.
        with contextlib.suppress(OSError):
            if re.search(rb"^NSpid:.*\t2$", Path(f"/proc/{process.pid}/status").read_bytes(), re.MULTILINE):
                return glimpse_family(process.pid)
    return []


def _is_marked(pid: int, marks: Sequence[Marks]) -> bool:
    try:
        env = table.environment(pid).items()
    except OSError as error:
        if is_shortage(error):  # Then nothing would be found, and all would seem to have ended.
            raise
        return False
    return any(each.items() <= env for each in marks)


def kill_marked(pids: Iterable[int], marks: Marks) -> None:
    for pid in pids:
        with contextlib.suppress(*UNSEEN):
            process = Process.of(pid)
            if _is_marked(pid, [marks]):
                process.send(signal.SIGKILL)


def _started_by(leaders: Collection[int], marks: Sequence[Marks]) -> set[Process]:
    """A tool can leave the family and the session, or drop its environment, but seldom all three."""
    found = set(family(*leaders))
    for pid in table.pids():
        with contextlib.suppress(*UNSEEN):
            session = os.getsid(pid)  # 0 for the kernel's threads.
            if session in leaders or (session and _is_marked(pid, marks)):
                found.add(Process.of(pid))
    # An agent's `wavedeck` command may be what started this supervisor.
    if (me := Process.of(os.getpid())) in found:
        found -= {*me.ancestors(), *family(me.pid)}
    return found


def marked(marks: Sequence[Marks]) -> set[Process]:
    return set(filter(Process.is_running, _started_by((), marks)))


def any_started_by(leaders: Collection[int], marks: Sequence[Marks]) -> bool:
    return any(map(Process.is_running, _started_by(leaders, marks)))


def _stop(doomed: set[Process]) -> None:
    """Asks first, so that an agent can save its conversation."""
    # A warden passes the request on, and a second one could cut an exit hook short.
    kept = {inner for warden in filter(_keeps_sandbox, doomed) for inner in family(warden.pid)[1:]}
    doomed = doomed | kept
    for number, spared in ((signal.SIGTERM, kept), (signal.SIGKILL, set())):
        for process in doomed - spared:
            process.send(number)
        deadline = time.monotonic() + GRACE
        while (doomed := set(filter(Process.is_running, doomed))) and time.monotonic() < deadline:
            time.sleep(0.005)


def end_all(leaders: Collection[int], marks: Sequence[Marks]) -> None:
    for _ in range(SWEEPS):
        if not (doomed := set(filter(Process.is_running, _started_by(leaders, marks)))):
            return
        _stop(doomed)
        leaders = ()  # Their numbers are free for anyone now.


async def end_one(pid: int) -> None:
    with contextlib.suppress(*UNSEEN):
        await blocking_urgently(_stop, {Process.of(pid)})


def await_git(marks: Mapping[str, str]) -> None:
    """Lets marked git commands finish, since ending one could leave half a merge."""
    running = set(filter(_is_git, marked([marks])))
    deadline = time.monotonic() + GIT_PATIENCE
    while (running := set(filter(Process.is_running, running))) and time.monotonic() < deadline:
        time.sleep(0.01)


def end_commit_hooks(marks: Marks) -> None:
    """Of marked git commands. A commit whose hook is ended fails cleanly, which a merge may not."""
    hooks: set[Process] = set()
    for git in filter(_is_git, marked([marks])):
        with contextlib.suppress(*UNSEEN):
            if "commit" in table.arguments(git.pid):
                hooks.update(family(git.pid)[1:])
    _stop(hooks)


def _is_git(process: Process) -> bool:
    try:
        return table.program_name(process.pid).startswith("git")
    except UNSEEN:
        return False


@dataclass(frozen=True, slots=True)
class Usage:
    parent: int
    cpu: float  # Seconds, with those of the children that it has collected.
    wakes: int


def tree_usage(pid: int) -> dict[int, Usage]:
    """Of a process and its descendants, parents first. A confined program stands in its warden's place."""
    found, members = {}, _program_family(pid)
    alias = {program.pid: pid for program in members[:1]}
    for process in members:
        with contextlib.suppress(*UNSEEN):
            cpu, wakes = table.activity(process.pid)
            parent = process.parent
            found[alias.get(process.pid, process.pid)] = Usage(alias.get(parent, parent), cpu, wakes)
    return found


def shell_waits(pid: int) -> bool:
    """Whether an interactive shell, with no script and no command running, has this process's terminal."""
    for process in (members := family(pid)):
        with contextlib.suppress(OSError, ValueError):
            program, *words = table.arguments(process.pid)
            bare = Path(program).name.lstrip("-") in SHELLS and all(word.startswith("-") for word in words)
            # A shell that an agent keeps for its tools is in the agent's group, or in a session of its own.
            leads = os.getpgid(process.pid) == process.pid and os.getsid(process.pid) == pid
            if bare and leads and all(other.parent != process.pid for other in members):
                return True
    return False


def runs_commands(programs: Collection[int], marks: Marks) -> bool:
    """Agents start each command in a session of its own, but not the servers that they keep on standby."""
    own = set(programs) | {first.pid for pid in programs for first in _program_family(pid)[:1]}
    started = {process.pid for process in _started_by(programs, [marks]) if process.is_running()}
    return bool(_sessions_of(started) - _sessions_of(own))


def _sessions_of(pids: Iterable[int]) -> set[int]:
    found = set()
    for pid in pids:
        with contextlib.suppress(*UNSEEN):
            found.add(os.getsid(pid))
    return found


def has_open(pid: int, path: str) -> bool:
    """Whether the process or a descendant holds the file open."""
    for process in family(pid):
        with contextlib.suppress(*UNSEEN):
            if path in table.open_paths(process.pid):
                return True
    return False


def on_exit(pid: int, exited: Callable[[], None]) -> Callable[[], None]:
    """Calls back at once where the system can tell (Linux). Returns a function that stops the wait."""
    loop = asyncio.get_running_loop()
    handles = []
    with contextlib.suppress(AttributeError, OSError):
        handles.append(os.pidfd_open(pid))
        if handles[0] > file_limit() // 3:  # Descriptors are scarce, and polling finds the exit too.
            os.close(handles.pop())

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
