"""Runs the operator's shell commands within bounds of time and output, and ends all that they start."""

import asyncio
import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from ..ansi import strip_escapes
from ..errors import last_lines
from ..venv_step import BUILDER, VIRTUALENVS, as_run
from . import processes
from .open_files import under_inherited_limit
from .own_programs import module_command
from .programs import signal_group
from .shell_ledger import ShellLedger

TAIL_BYTES, KEPT_BYTES = 8_000, 32_000
MAX_OUTPUT = 256 << 20
KILL_EVERY = 0.1


def own_venv(folder: Path, env: Mapping[str, str], but: Collection[tuple[Path, int]] = ()) -> dict[str, str]:
    """Activates the folder's virtual environment, so that a bare `pip install` goes there."""
    for venv, _ in (found for found in _venvs_in(folder) if found not in but):
        return {"VIRTUAL_ENV": str(venv), "PATH": os.pathsep.join([f"{venv}/bin", *os.get_exec_path(env)])}
    return {}


def _venvs_in(folder: Path) -> list[tuple[Path, int]]:
    """Each with the time at which it was made."""
    marks = (folder / name / "pyvenv.cfg" for name in VIRTUALENVS)
    return [(m.parent, m.stat().st_ctime_ns) for m in marks if m.is_file() and not m.parent.is_symlink()]


class Spawner:
    """Starts a shell's commands, each in a session of its own."""

    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        self.folder, self._env = folder, env
        self.marks: Mapping[str, str] = {}
        self.ledger: ShellLedger | None = None
        self._groups: list[int] = []

    async def run(
        self, argv: list[str], activate: Callable[[Mapping[str, str]], dict[str, str]], output: int
    ) -> int:
        """`activate` gives the variables to lay over an environment."""
        return await (await self._start(argv, {**self._env, **activate(self._env)}, output)).wait()

    async def _start(
        self, argv: list[str], env: Mapping[str, str], output: int, handles: Sequence[int] = ()
    ) -> asyncio.subprocess.Process:
        process = await asyncio.create_subprocess_exec(
            *under_inherited_limit(argv),
            cwd=self.folder,
            env={**env, **self.marks},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=handles,
            start_new_session=True,
        )
        self._groups.append(process.pid)
        if self.ledger:
            self.ledger.add(process.pid, self.folder)
        return process

    def has_background(self) -> bool:
        """Whether a command that has ended has left a process running. Blocks."""
        return processes.any_started_by(self._groups, [self.marks])

    def kill(self) -> None:
        for group in self._groups:
            signal_group(group, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._forget()

    def _forget(self) -> None:
        if self.ledger:
            for group in self._groups:
                self.ledger.remove(group)


class Shell:
    """Runs commands in one folder. What they leave in the background lives until `close`."""

    def __init__(self, spawner: Spawner, timeout: float) -> None:
        self._spawner, self._folder, self._timeout = spawner, spawner.folder, timeout
        self._loop = asyncio.get_running_loop()
        self._distrusted: list[tuple[Path, int]] = []
        self._tail = b""
        self._written = 0
        # Our own pipe, so that a server left in the background cannot keep a command from ending.
        self._output, self._input = os.pipe()
        os.set_blocking(self._output, False)
        self._loop.add_reader(self._output, self._read)

    @property
    def tail(self) -> str:
        return last_lines(strip_escapes(self._tail.decode(errors="replace")).strip(), TAIL_BYTES)

    def distrust_present_venvs(self) -> None:
        """One that came with the commit could stand in for any program of the checks."""
        self._distrusted = _venvs_in(self._folder)

    def has_background(self) -> bool:
        return self._spawner.has_background()

    async def first_failure(self, commands: Iterable[str]) -> str | None:
        for command in commands:
            if not await self._run(command):
                return command
        return None

    async def _run(self, command: str) -> bool:
        self._tail, self._written = b"", 0
        activate = partial(own_venv, self._folder, but=self._distrusted)
        script = as_run(command, module_command(BUILDER))
        running = asyncio.create_task(self._spawner.run(["/bin/sh", "-c", script], activate, self._input))
        late = False
        try:
            # Again and again, since a command that is still starting cannot be killed.
            while not (await asyncio.wait([running], timeout=KILL_EVERY if late else self._timeout))[0]:
                late = True
                self._spawner.kill()
        finally:
            if running.cancel():
                await asyncio.wait([running])
        status = running.result()
        limit = f"ended after {self._timeout:g} s, the limit set by gates.timeout"
        ending = limit if late else f"exit status {status}"
        self._read()
        if self._written > MAX_OUTPUT:
            status, ending = 1, f"ended after {MAX_OUTPUT >> 20} MiB of output"
        if status:
            self._tail += f"\n[{ending}]".encode()
        return status == 0

    def _read(self) -> None:
        with contextlib.suppress(BlockingIOError):
            chunk = os.read(self._output, 1 << 20)
            self._tail = (self._tail + chunk[-KEPT_BYTES:])[-KEPT_BYTES:]
            self._written += len(chunk)
        if self._written > MAX_OUTPUT:
            self._spawner.kill()

    def close(self) -> None:
        self._spawner.close()
        self._loop.remove_reader(self._output)
        os.close(self._output)
        os.close(self._input)
