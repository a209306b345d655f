"""The worker's process on a host. It serves its stdio, and leaves when that ends or falls silent."""

import asyncio
import base64
import dataclasses
import fcntl
import inspect
import json
import logging
import os
import pickle
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...engine.jobs import Failed
from ...errors import Refusal
from ...system.background import keep_going
from ...system.hosts.frames import LONGEST_MESSAGE, keep_beating, read_frame, send_frame
from ...system.open_files import raise_file_limit
from ...system.programs import run_program
from ...system.shortage import is_shortage
from ...system.threads import ThreadPool
from ..jobs.dispatch import FailedOnHost
from .mirror import Mirror
from .worker import Worker
from .worker_start import WorkerStart

SILENCE = 60.0  # Longer than the supervisor's, which starts another worker anyway.
LEAVING = 10.0
THREADS = 64
LONGEST_LOG = 1 << 20

log = logging.getLogger(__name__)


def _plain(value: Any) -> object:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def _as_failed(error: Exception) -> Failed:
    if isinstance(error, FailedOnHost):
        return error.failed
    if shortage := is_shortage(error):
        return Failed(str(error) or "out of memory", transient=True, shortage=shortage)
    if isinstance(error, Refusal | OSError):
        return Failed(str(error), getattr(error, "transient", True))
    log.error("A call failed", exc_info=error)
    return Failed(f"wavedeck's worker on {socket.gethostname()} met a fault of its own: {error!r}.")


class _Server:
    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._calls: dict[int, asyncio.Task[Any]] = {}

    def send(self, number: int, body: object) -> None:
        """What cannot be sent fails its own call, and leaves the link to the others."""
        try:
            frame = json.dumps([number, body], default=_plain, ensure_ascii=False).encode(errors="replace")
            if len(frame) > LONGEST_MESSAGE:
                raise Refusal(f"Its answer is over the limit of {LONGEST_MESSAGE >> 20} MiB.")
        except (Refusal, TypeError) as error:
            log.error("A message was not sent: %s", error)
            if number:
                self.send(number, {"failed": _as_failed(error)})
        else:
            send_frame(self._writer, frame)

    def say(self, news: object) -> None:
        self.send(0, {type(news).__name__: news})

    async def serve(self, reader: asyncio.StreamReader) -> None:
        self.send(0, {})
        number, start = pickle.loads(await read_frame(reader, SILENCE))
        try:
            mirror = await asyncio.to_thread(_move_in, start)
        except Exception as error:
            self.send(number, {"failed": _as_failed(error)})
            return await self._writer.drain()
        worker = Worker(mirror, self.say, in_container=start.in_container)
        self.send(number, {"result": None})
        reporting = asyncio.create_task(keep_going("Reporting", worker.keep_reporting))
        try:
            while True:
                self._take(worker, *pickle.loads(await read_frame(reader, SILENCE)))
        finally:
            # Cancelled, a gate ends all that it started.
            for task in (tasks := [reporting, *self._calls.values()]):
                task.cancel()
            await asyncio.wait([*tasks, asyncio.create_task(worker.leave())], timeout=LEAVING)

    def _take(self, worker: Worker, number: int, request: tuple[Any, ...] | None) -> None:
        if request is None:
            if task := self._calls.get(number):
                task.cancel()
            return
        function, *args = request
        if not inspect.iscoroutinefunction(function):  # These are done in order, and have no answer.
            function(worker, *args)
            return
        self._calls[number] = task = asyncio.create_task(function(worker, *args))
        task.add_done_callback(lambda _: self._answer(number))

    def _answer(self, number: int) -> None:
        task = self._calls.pop(number)
        if task.cancelled():
            self.send(number, {"failed": Failed("the worker has left", transient=True)})
        elif isinstance(error := task.exception(), Exception):
            self.send(number, {"failed": _as_failed(error)})
        else:
            self.send(number, {"result": task.result()})


def _move_in(start: WorkerStart) -> Mirror:
    """Takes the mirror over from any earlier worker, whose link may be cut without its knowing."""
    folders = [*map(os.path.expanduser, start.path), *(_login_path() if start.asks_shell else ())]
    os.environ["PATH"] = os.pathsep.join(dict.fromkeys([*folders, *os.get_exec_path()]))
    os.environ.setdefault("LANG", "C.UTF-8")
    os.environ.setdefault("SHELL", "/bin/sh")
    top = Path(sys.path[0]).parents[1].resolve() / "mirrors" / start.identity
    top.mkdir(mode=0o700, parents=True, exist_ok=True)
    _end_earlier_worker(os.open(top / "lock", os.O_RDWR | os.O_CREAT, 0o600))
    is_long = (file := top / "worker.log").exists() and file.stat().st_size > LONGEST_LOG
    with file.open("wb" if is_long else "ab") as log_file:  # A child must not hold the link open.
        for stream in (1, 2):
            os.dup2(log_file.fileno(), stream)
    (mirror := Mirror(top / start.name)).create(start.object_format)
    return mirror


def _login_path() -> list[str]:
    """ssh runs a command with a bare PATH, without the folders that the user's profile adds."""
    asking = [os.environ.get("SHELL") or "/bin/sh", "-lc", "echo; /usr/bin/env"]
    with suppress(OSError):
        for line in reversed(run_program(asking, timeout=10).text.splitlines()):
            if line.startswith("PATH="):
                return line.removeprefix("PATH=").split(os.pathsep)
    return []


def _end_earlier_worker(lock: int) -> None:
    """The lock is held for as long as this process lives."""
    began = time.monotonic()
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.pwrite(lock, f"{os.getpid():<10}{socket.gethostname():<255}".encode(), 0)
            return
        pid, _, machine = os.pread(lock, 300, 0).decode().strip().partition(" ")
        if (waited := time.monotonic() - began) > 2 * LEAVING:
            raise Refusal(f"An earlier worker, process {pid} on {machine.strip()}, has not left yet")
        if machine.strip() == socket.gethostname():  # Two machines may share a home folder.
            with suppress(ProcessLookupError, ValueError):
                os.kill(int(pid), signal.SIGKILL if waited > LEAVING + 1 else signal.SIGTERM)
        time.sleep(0.1)


async def _run() -> None:
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    loop.set_default_executor(ThreadPool(THREADS))
    incoming, outgoing = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb", 0)
    os.dup(2)  # Never closed, since containerd ends the input as soon as any output ends.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), incoming)
    pipe, flow = await loop.connect_write_pipe(asyncio.streams.FlowControlMixin, outgoing)
    writer = asyncio.StreamWriter(pipe, flow, None, loop)
    beating = asyncio.create_task(keep_beating(writer))
    for number in (signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, lambda: reader.set_exception(EOFError()))
    with suppress(EOFError, TimeoutError, ConnectionError):
        await _Server(writer).serve(reader)
    beating.cancel()


if __name__ == "__main__":
    os.chdir("/")
    raise_file_limit()
    try:
        asyncio.new_event_loop().run_until_complete(_run())
    except Exception:
        log.exception("The worker failed")
    os._exit(0)  # A thread may still wait for a git command, which finishes alone.
