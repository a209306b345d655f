"""Where a worktree's commands run: agents, setup, gates, workflow commands, and git with its hooks."""

import itertools
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Protocol

from . import processes
from .processes import Marks, Usage
from .programs import Outcome, Stdin, folder_or_root, run_program
from .shell import Shell, Spawner
from .shell_ledger import ShellLedger
from .terminal_input import awaits_input
from .threads import blocking, blocking_urgently


class Executor(Protocol):
    """Starts processes, in a sandbox or not."""

    def command(
        self, argv: Sequence[str], folder: Path, env: Mapping[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        """What a pane must run, and with which environment, for `argv` to run in the folder. May block."""

    def run(
        self,
        argv: Sequence[str],
        folder: Path,
        *,
        env: Mapping[str, str],
        input: Stdin,
        timeout: float,
        online: bool = False,
    ) -> Outcome:
        """Blocks until the program has ended. Unless it is `online`, it may have no network."""

    def shell(
        self, folder: Path, env: Mapping[str, str], timeout: float
    ) -> AbstractAsyncContextManager[Shell]:
        """On leaving, all that its commands started is ended."""


class LocalExecutor:
    """With the user's own rights. It also ends and measures what runs in a sandbox."""

    def __init__(self, owner: str, records: Path | None = None, *, is_sandbox: bool = False) -> None:
        """Running shells are recorded in the folder `records`. A container of one ticket `is_sandbox`."""
        self.is_sandbox = is_sandbox
        self._ledger = ShellLedger(records, owner) if records else None
        self._marks = {"WAVEDECK_OWNER": owner}
        self._shells = itertools.count(1)

    def command(
        self, argv: Sequence[str], folder: Path, env: Mapping[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        return list(argv), dict(env)

    def run(
        self,
        argv: Sequence[str],
        folder: Path,
        *,
        env: Mapping[str, str],
        input: Stdin,
        timeout: float,
        online: bool = False,
    ) -> Outcome:
        return run_program(argv, cwd=folder_or_root(folder), env=env, input=input, timeout=timeout)

    def shell(
        self, folder: Path, env: Mapping[str, str], timeout: float
    ) -> AbstractAsyncContextManager[Shell]:
        return self.shell_of(Spawner(folder, env), timeout)

    @asynccontextmanager
    async def shell_of(self, spawner: Spawner, timeout: float) -> AsyncIterator[Shell]:
        """Marks and records what the spawner starts, so that it is ended even if we are killed."""
        spawner.marks = {**self._marks, "WAVEDECK_SHELL": str(next(self._shells))}
        spawner.ledger = self._ledger
        shell = Shell(spawner, timeout)
        try:
            yield shell
        finally:
            shell.close()
            await self.end((), [spawner.marks])

    async def end(self, leaders: Collection[int], marks: Sequence[Marks]) -> None:
        """Ends session leaders with all that they started, and whatever has inherited the marks."""
        # Waited out even if cancelled: left running, it would end the next launch, which has the same marks.
        await blocking_urgently(processes.end_all, leaders, marks)

    async def end_orphans(self) -> None:
        """Ends what the shells of a killed supervisor left running."""
        await self.end(self._ledger.leaders() if self._ledger else (), [self._marks])
        if self._ledger:
            self._ledger.remove()

    def on_exit(self, pid: int, exited: Callable[[], None]) -> Callable[[], None]:
        """Calls back at once, where that can be told. Returns a function that stops the wait."""
        return processes.on_exit(pid, exited)

    async def usage(self, pid: int) -> dict[int, Usage]:
        """Of a process and its descendants, parents first."""
        return await blocking(processes.tree_usage, pid)

    async def has_open(self, pid: int, path: Path) -> bool:
        """Whether the process or a descendant holds the file open."""
        return await blocking(processes.has_open, pid, str(path))

    async def runs_commands(self, programs: Collection[int], marks: Marks) -> bool:
        """Whether a command that these processes started, or one with the marks, is still there."""
        return await blocking(processes.runs_commands, programs, marks)

    async def shell_waits(self, pid: int) -> bool:
        """Whether an interactive shell, with no command running, has this process's terminal."""
        return await blocking(processes.shell_waits, pid)

    async def awaits_input(self, pid: int) -> bool | None:
        """Whether what has this process's terminal only waits to read it. None if that cannot be told."""
        return await blocking(awaits_input, pid)
