"""The two control-mode connections: one for commands, and one that tells what the panes write."""

import asyncio
import re
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ...agents.program_status import ProgramStatus, StatusRecords
from .syntax import LinkLost, TmuxCommand, TmuxError, command_line

GATHER = 0.02  # Output is read in batches this far apart, as each wake-up costs more than its bytes.
_BEGIN = re.compile(rb"^%begin( \d+ \d+ (\d))\n", re.MULTILINE)
_OUTPUT = re.compile(rb"^%extended-output (%\d+) [^:]*: (.*)|^%pause (%\d+)", re.MULTILINE)


class Connection(asyncio.BufferedProtocol):
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._space = memoryview(bytearray(1 << 18))
        self._unparsed = b""
        self._unsent: list[bytes] = []
        self.reads = 0
        self.open = False
        self.greeted = asyncio.Event()  # Or closed without a word.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport, self.open = transport, True

    def connection_lost(self, exc: Exception | None) -> None:
        self.open = False
        self.greeted.set()

    def close(self) -> None:
        self.open = False
        self._transport.abort()

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._space

    def buffer_updated(self, nbytes: int) -> None:
        self.reads += 1
        text = self._unparsed + self._space[:nbytes]
        if not self.greeted.is_set() and b"%end " in text:
            self.greeted.set()
        self._unparsed = text[self._take(text, text.rfind(b"\n") + 1) :]

    def _take(self, text: bytes, whole: int) -> int:
        """Handles the lines in `text[:whole]`, and returns how many bytes it has finished with."""
        raise NotImplementedError

    def _send(self, commands: Sequence[TmuxCommand]) -> None:
        """Lines go out together, since tmux walks all its panes each time that it wakes."""
        self._unsent.append(command_line(commands))
        if len(self._unsent) == 1:
            self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        if self.open:
            self._transport.write(b"".join(self._unsent))
        self._unsent.clear()


@dataclass(slots=True)
class _Request:
    count: int
    result: asyncio.Future[list[str]]
    replies: list[str] = field(default_factory=list)


class CommandConnection(Connection):
    def __init__(self, on_sessions_changed: TmuxCommand) -> None:
        super().__init__()
        self._on_sessions_changed = on_sessions_changed
        self._requests: deque[_Request] = deque()

    @property
    def waiting(self) -> bool:
        return bool(self._requests)

    def run(self, commands: Sequence[TmuxCommand]) -> asyncio.Future[list[str]]:
        if not self.open:
            raise LinkLost("tmux closed the connection")
        self._send(commands)
        self._requests.append(_Request(len(commands), self._loop.create_future()))
        return self._requests[-1].result

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        while self._requests:
            self._settle(LinkLost("tmux stopped answering"))

    def _take(self, text: bytes, whole: int) -> int:
        at = 0
        if b"%sessions-changed\n" in text and self.open:
            self.run([self._on_sessions_changed]).cancel()  # Nobody waits for the reply.
        while begin := _BEGIN.search(text, at):
            # A screen may show `%end`, but not with the time and number of the command that captures it.
            stamp = begin[1] + b"\n"
            ending = b"\n%end" + stamp
            end = text.find(ending, begin.end() - 1)
            if failed := end < 0:
                ending = b"\n%error" + stamp
                end = text.find(ending, begin.end() - 1)
            if end < 0:
                return begin.start()
            at = end + len(ending)
            if begin[2] == b"1":  # Any other is the reply to the client's own command line.
                self._reply(text[begin.end() : end].decode(errors="replace"), failed)
        return whole

    def _reply(self, text: str, failed: bool) -> None:
        request = self._requests[0]
        request.replies.append(text)
        if failed:
            self._settle(TmuxError(f"tmux: {text}"))
        elif len(request.replies) == request.count:
            self._settle(None)

    def _settle(self, error: TmuxError | None) -> None:
        request = self._requests.popleft()
        if request.result.cancelled():
            return
        if error:
            request.result.set_exception(error)
        else:
            request.result.set_result(request.replies)


class OutputConnection(Connection):
    """Calls `wrote(pane, output)`. The output is empty where some is left out."""

    def __init__(self, wrote: Callable[[str, bytes], None]) -> None:
        super().__init__()
        self._wrote = wrote
        self.muted: set[str] = set()
        # Kept here, since a status holds only while every byte after it has been seen.
        self._records: dict[str, StatusRecords] = defaultdict(StatusRecords)

    def status(self, pane: str) -> ProgramStatus | None:
        return records.current if (records := self._records.get(pane)) else None

    def forget(self, pane: str) -> None:
        self._records.pop(pane, None)

    def mute(self, pane: str, muted: bool) -> None:
        (self.muted.add if muted else self.muted.discard)(pane)
        self._send([("refresh-client", "-A", f"{pane}:{'pause' if muted else 'continue'}")])

    def _take(self, text: bytes, whole: int) -> int:
        written: dict[bytes, list[bytes]] = {}
        for pane, output, paused in _OUTPUT.findall(text, 0, whole):
            if not paused:
                written.setdefault(pane, []).append(output)
                continue
            self.forget(paused.decode())
            written[paused] = []  # The pane is captured instead.
            if paused.decode() not in self.muted:  # We fell behind.
                self.mute(paused.decode(), False)
        for pane, parts in written.items():
            name, output = pane.decode(), b"".join(parts).decode("unicode_escape").encode("latin-1")
            if name in self._records or b"\x1b]" in output or output[-1:] == b"\x1b":
                self._records[name].feed(output)
            self._wrote(name, output)
        self._transport.pause_reading()
        self._loop.call_later(GATHER, self._transport.resume_reading)
        return whole
