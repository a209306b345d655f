"""The agent's process, as a transport for the SDK. It has no terminal, so it cannot draw over the pane."""

import asyncio
import contextlib
import json
import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from .untrusted import ending, shown
from .wire import LONGEST_LINE

KEPT_OUTPUT = 4000
MOST_UNREAD = 4 * LONGEST_LINE


class AgentProcess:
    def __init__(
        self, argv: Sequence[str], folder: Path | None = None, env: Mapping[str, str] | None = None
    ) -> None:
        pipe = subprocess.PIPE
        # Not asyncio's, whose wait goes on for as long as a tool that was left running holds a pipe.
        self._process = subprocess.Popen(
            argv, cwd=folder, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
        self.pid = self._process.pid
        self.on_skip: Callable[[], None] = lambda: None  # For a message that is over the limit.
        self._output = b""
        self._reader = asyncio.StreamReader(LONGEST_LINE)

    async def connect(self) -> None:
        loop, process, errors = asyncio.get_running_loop(), self._process, asyncio.StreamReader()
        streams: list[tuple[IO[bytes] | None, asyncio.StreamReader]]
        streams = [(process.stdout, self._reader), (process.stderr, errors)]
        for stream, reader in streams:
            await loop.connect_read_pipe(lambda r=reader: asyncio.StreamReaderProtocol(r), stream)  # type: ignore[misc]
        self._writer, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
        self.draining = asyncio.create_task(self._drain(errors))

    @property
    def last_output(self) -> str:
        """The end of all that it wrote that was no message."""
        return shown(ending(self._output.decode(errors="replace"), KEPT_OUTPUT)).strip()

    async def _drain(self, errors: asyncio.StreamReader) -> None:
        while written := await errors.read(1 << 16):
            self._keep(written)

    def _keep(self, written: bytes) -> None:
        self._output = (self._output + written)[-8 * KEPT_OUTPUT :]

    async def send(self, message: dict[str, Any]) -> None:
        if self._writer.get_write_buffer_size() > MOST_UNREAD:
            self.give_up("The agent reads no more.")
            self._writer.abort()
        if self._writer.is_closing():
            raise ConnectionError("The agent reads no more.")
        self._writer.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> dict[str, Any] | None:
        while True:
            await asyncio.sleep(0)  # A flood must leave time for the keyboard and the supervisor.
            try:
                line = await self._reader.readline()
            except ValueError:
                self.on_skip()
                continue
            if not line:
                return None
            with contextlib.suppress(ValueError, RecursionError):
                match json.loads(line.decode("utf-8-sig", errors="replace")):
                    case {"method": str()} | {"id": _, "result": _} | {"id": _, "error": dict()} as message:
                        return dict(message)
            self._keep(line)

    async def close(self) -> None:
        self._writer.close()

    def give_up(self, why: str) -> None:
        self._keep(f"\n{why}".encode())
        self.signal(signal.SIGKILL)

    def signal(self, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)

    async def wait(self) -> int:
        """Its status, as a shell gives it."""
        status = await asyncio.to_thread(self._process.wait)
        return status if status >= 0 else 128 - status
