"""Runs the operator's shell commands within bounds of time and output, and ends all that they start."""

import asyncio
import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

from ..ansi import strip_escapes
from ..errors import last_lines
from ..venv_step import VIRTUALENVS
from .programs import signal_group

TAIL_BYTES, KEPT_BYTES = 8_000, 32_000
MAX_OUTPUT = 256 << 20


def own_venv(folder: Path, env: Mapping[str, str], but: Collection[tuple[Path, int]] = ()) -> dict[str, str]:
    """Activates the folder's virtual environment, so that a bare `pip install` goes there."""
    for venv, _ in (found for found in _venvs_in(folder) if found not in but):
        return {"VIRTUAL_ENV": str(venv), "PATH": os.pathsep.join([f"{venv}/bin", *os.get_exec_path(env)])}
    return {}


def _venvs_in(folder: Path) -> list[tuple[Path, int]]:
    """Each with the time at which it was made."""
    marks = (folder / name / "pyvenv.cfg" for name in VIRTUALENVS)
    return [(m.parent, m.stat().st_ctime_ns) for m in marks if m.is_file() and not m.parent.is_symlink()]


class Shell:
    """Runs commands in one folder. What they leave in the background lives until `close`."""

    def __init__(
        self, folder: Path, env: Mapping[str, str], timeout: float, wrap: Callable[[list[str]], list[str]]
    ) -> None:
        self._folder, self._env, self._timeout, self._wrap = folder, env, timeout, wrap
        self._loop = asyncio.get_running_loop()
        self.on_start: Callable[[int], None] = lambda group: None
        self._groups: list[int] = []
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

    async def first_failure(self, commands: Iterable[str]) -> str | None:
        for command in commands:
            if not await self._run(command):
                return command
        return None

    async def _run(self, command: str) -> bool:
        self._tail, self._written = b"", 0
        process = await asyncio.create_subprocess_exec(
            *self._wrap(["/bin/sh", "-c", command]),
            cwd=self._folder,
            env={**self._env, **own_venv(self._folder, self._env, self._distrusted)},
            stdin=subprocess.DEVNULL,
            stdout=self._input,
            stderr=self._input,
            start_new_session=True,
        )
        self._groups.append(process.pid)
        self.on_start(process.pid)
        try:
            status = await asyncio.wait_for(process.wait(), self._timeout)
            ending = f"exit status {status}"
        except TimeoutError:
            self._kill()
            status = await process.wait()
            ending = f"ended after {self._timeout:g} s, the limit set by gates.timeout"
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
            self._kill()

    def _kill(self) -> None:
        for group in self._groups:
            signal_group(group, signal.SIGKILL)

    def close(self) -> None:
        self._kill()
        self._loop.remove_reader(self._output)
        os.close(self._output)
        os.close(self._input)
