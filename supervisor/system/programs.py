"""Runs a program to its end, within bounds of time and output."""

import contextlib
import errno
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from .shortage import is_full

SCRATCH = Path("/tmp")  # A login's own TMPDIR may go while the supervisor lives on.
GRACE = 2.0  # For a program that is asked to end, so that git can remove its locks.
MEASURE_EVERY = 0.01

Stdin = bytes | IO[bytes]


@dataclass(frozen=True)
class Outcome:
    status: int
    out: bytes
    said: str  # On stderr.
    exceeded: Literal["time", "output"] | None = None  # Its output is then left out.

    @property
    def text(self) -> str:
        return os.fsdecode(self.out).removesuffix("\n")

    @property
    def fields(self) -> list[str]:
        return [field for field in os.fsdecode(self.out).split("\0") if field]


def signal_group(leader: int, number: signal.Signals) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def run_program(
    argv: Sequence[str],
    *,
    timeout: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    input: Stdin = b"",
    max_output: int | None = None,
    handles: Sequence[int] = (),
    send: Callable[[int, signal.Signals], None] = signal_group,
    sweep: bool = False,
) -> Outcome:
    """Blocks. Raises `OSError` if the program cannot be started.

    It inherits the `handles`, and is asked to end through `send`. `sweep` kills what it leaves in its group.
    """
    # Files, and not pipes: if we are killed, a broken pipe would end git in the middle of a merge;
    # and a hook or a tracker may leave a server that holds the output open.
    with scratch_file() as stdin, scratch_file() as out, scratch_file() as said:
        stdin.write(input if isinstance(input, bytes) else b"")
        stdin.seek(0)
        process = subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=stdin if isinstance(input, bytes) else input,
            stdout=out,
            stderr=said,
            pass_fds=handles,
            start_new_session=True,
        )
        deadline, ended, late = time.monotonic() + timeout, threading.Event(), threading.Event()

        def floods() -> bool:
            return bool(max_output and sum(os.fstat(f.fileno()).st_size for f in (out, said)) > max_output)

        def guard() -> None:
            while not ended.wait(MEASURE_EVERY if max_output else timeout):
                if time.monotonic() >= deadline:
                    late.set()
                if late.is_set() or floods():
                    send(process.pid, signal.SIGTERM)
                    ended.wait(GRACE if late.is_set() else 0)
                    signal_group(process.pid, signal.SIGKILL)
                    return

        try:
            guarding: threading.Thread | None
            (guarding := threading.Thread(target=guard, daemon=True)).start()
        except RuntimeError:  # Out of threads. It has started, so it is guarded from here, more slowly.
            guarding = None
        try:
            status = process.wait() if guarding else _wait_unguarded(process, timeout, late)
        finally:
            if process.returncode is None:  # Ctrl-C does not reach a session of its own.
                send(process.pid, signal.SIGTERM)
            elif sweep:
                signal_group(process.pid, signal.SIGKILL)
            ended.set()
            if guarding:
                guarding.join()
        if late.is_set():
            return Outcome(status or 1, b"", f"no answer within {timeout:g} s", "time")
        if floods():
            return Outcome(status or 1, b"", "too much output", "output")
        if status and not os.fstat(said.fileno()).st_size and is_full(SCRATCH):  # It could not say why.
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(SCRATCH))
        out.seek(0)
        said.seek(0)
        return Outcome(status, out.read(), said.read().decode(errors="replace").strip())


def _wait_unguarded(process: "subprocess.Popen[bytes]", timeout: float, late: threading.Event) -> int:
    try:
        return process.wait(timeout)
    except subprocess.TimeoutExpired:
        late.set()
        return 1


def folder_or_root(folder: Path) -> Path:
    """Where to start a program. git, told of a folder that has gone, says so in words that are known."""
    return folder if os.path.isdir(folder) else Path("/")


def scratch_file() -> IO[bytes]:
    return tempfile.TemporaryFile(dir=SCRATCH)
