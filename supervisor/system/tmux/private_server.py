"""Starts the private server and keeps a way of talking to it: control mode, or else a process a batch."""

import asyncio
import contextlib
import errno
import logging
import os
import secrets
import shutil
import signal
import socket
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from ...errors import MissingProgram
from .. import processes
from ..background import keep_going
from ..open_files import under_inherited_limit
from .control import CommandConnection, Connection, OutputConnection
from .syntax import LinkLost, TmuxCommand, TmuxError, command_line

SESSION = "wavedeck"
RESET_SIZES = ("refresh-client", "-C", "120x40")  # Of the windows that nobody is attached to.
SERVER_PID = ("display-message", "-p", "#{pid}")
# A session needs a window. This one's program exits at once, and its dead pane costs nothing.
FIRST_WINDOW = ("-s", SESSION, "true", "true")
ENSURE_SESSION = ("if", "-F", f"#{{N/s:{SESSION}}}", "", f"new-session -d {' '.join(FIRST_WINDOW)}")
CONFIG = Path(__file__).with_name("tmux.conf")
PATIENCE = 5.0  # How long control mode may say nothing while a command waits.
BATCH_PATIENCE = 20.0
NOBODY_THERE = (errno.ENOENT, errno.ECONNREFUSED)
CLIENT_MARK = "WAVEDECK_TMUX_CLIENT"
UNMARK = ("set-environment", "-gu", CLIENT_MARK)

log = logging.getLogger(__name__)
C = TypeVar("C", bound=Connection)


class TmuxServer:
    def __init__(self, path: Path, wrote: Callable[[str, bytes], None]) -> None:
        self.path = path
        self.env: Mapping[str, str] = os.environ
        self._wrote = wrote
        self._commands: CommandConnection | None = None
        self._stream: OutputConnection | None = None
        self._connections: list[Connection] = []
        self._clients: list[asyncio.subprocess.Process] = []
        self._connecting = asyncio.Lock()
        self._in_trouble = False
        self._upkeep: asyncio.Task[None] | None = None
        self._batch: list[Sequence[TmuxCommand]] = []
        self._batch_sent: asyncio.Task[list[list[str] | TmuxError]] | None = None

    @property
    def stream(self) -> OutputConnection | None:
        """None while panes must be polled. Each reconnection makes a new one, and may have missed output."""
        return self._stream if self._stream and self._stream.open else None

    @property
    def argv(self) -> list[str]:
        program = shutil.which("tmux", path=self.env.get("PATH")) or shutil.which("tmux")
        if not program:
            raise TmuxError(str(MissingProgram("tmux")))
        return [os.path.abspath(program), "-S", str(self.path), "-f", str(CONFIG)]

    def is_running(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            return self._linked() is not None or probe.connect_ex(str(self.path)) not in NOBODY_THERE

    async def run(self, *commands: TmuxCommand) -> list[str]:
        """What each command printed. Starts the server if there is none."""
        if not self._linked() and not self._in_trouble:
            await self._connect()
        if link := self._linked():
            return await link.run(commands)
        return await self._run_in_batch(commands)

    async def close(self) -> None:
        if self._upkeep:
            self._upkeep.cancel()
            await asyncio.wait([self._upkeep])
        self._upkeep, self._in_trouble = None, False
        await self._disconnect()

    async def kill(self) -> None:
        """Returns once the server has gone, so that the next command starts a new one."""
        pid = None
        with contextlib.suppress(TmuxError):
            if self.is_running():
                pid = int((await self.run(SERVER_PID))[0])
        await self.close()
        if pid:
            await processes.end_one(pid)
            self.path.unlink(missing_ok=True)

    def _linked(self) -> CommandConnection | None:
        return self._commands if self._commands and self._commands.open else None

    async def _connect(self) -> None:
        async with self._connecting:
            if self._linked() and self.stream:
                return
            self._upkeep = self._upkeep or asyncio.create_task(keep_going("The link to tmux", self._keep_up))
            await self._disconnect()
            try:
                async with asyncio.timeout(PATIENCE):
                    await self._open_connections()
            except (TmuxError, OSError):  # A time-out too.
                await self._disconnect()
                if not self._in_trouble:
                    log.warning("tmux's control mode does not answer; polling until it does")
                self._in_trouble = True
            else:
                self._in_trouble = False

    async def _open_connections(self) -> None:
        # tmux stops reading a pane when every client is behind with its output. One that takes none never is.
        commands = await self._open(
            lambda: CommandConnection(RESET_SIZES), "new-session", "-A", "-f", "no-output", *FIRST_WINDOW
        )
        *_, earlier = await commands.run(
            [RESET_SIZES, UNMARK, ("set-environment", "-gu", "HOME"), ("list-clients", "-F", "#{client_pid}")]
        )
        attach = ("attach-session", "-t", f"={SESSION}", "-f", "pause-after=2,ignore-size")
        self._stream = await self._open(lambda: OutputConnection(self._wrote), *attach)
        self._commands = commands
        # A client whose supervisor was killed can stay for ever, waiting to hand over its last output.
        stale = {int(pid) for pid in earlier.split() if _group(int(pid)) != self._clients[0].pid}
        processes.kill_marked(stale, {CLIENT_MARK: str(self.path)})

    async def _open(self, protocol: Callable[[], C], *command: str) -> C:
        ours, theirs = socket.socketpair()
        with theirs, contextlib.ExitStack() as undo:
            undo.enter_context(ours)
            self._clients.append(await self._spawn("-C", *command, pipe=theirs.fileno()))
            _, connection = await asyncio.get_running_loop().create_unix_connection(protocol, sock=ours)
            undo.pop_all()
        self._connections.append(connection)
        await connection.greeted.wait()  # A command sent sooner would run before the client is attached.
        if not connection.open:
            raise LinkLost("tmux closed the connection")
        return connection

    async def _spawn(self, *arguments: str, pipe: int) -> asyncio.subprocess.Process:
        # The server inherits this, and hands it on to every pane.
        env = {name: self.env[name] for name in ("PATH", "HOME") if name in self.env}
        try:
            return await asyncio.create_subprocess_exec(
                *under_inherited_limit([*self.argv, "-u", *arguments]),
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                env={**env, CLIENT_MARK: str(self.path)},
                cwd="/",
                start_new_session=True,
            )
        except OSError as error:
            raise LinkLost(f"tmux cannot be started: {error.strerror}") from None

    async def _disconnect(self) -> None:
        while self._connections:
            self._connections.pop().close()
        clients, self._clients, self._commands, self._stream = self._clients, [], None, None
        for client in clients:
            await _stop(client)

    async def _keep_up(self) -> None:
        """Gives up on a connection that has gone deaf, and tries for a new one."""
        heard = None
        while True:
            await asyncio.sleep(PATIENCE)
            link = self._linked()
            heard, before = (link, link.reads) if link and link.waiting else None, heard
            if link and heard and heard == before:
                log.warning("tmux's control mode stopped answering; polling until it does")
                self._in_trouble = True
                await self._disconnect()
            elif link and not self.path.exists():
                # Its socket was deleted. Once this link closed, its agents would be out of reach.
                with contextlib.suppress(TmuxError, TimeoutError):
                    (pid,) = await asyncio.wait_for(link.run([SERVER_PID]), PATIENCE)
                    os.kill(int(pid), signal.SIGUSR1)
            elif self._in_trouble or (link and not self.stream):
                with contextlib.suppress(TmuxError):
                    await self._connect()

    async def _run_in_batch(self, commands: Sequence[TmuxCommand]) -> list[str]:
        """Everything that is asked at the same moment shares one process."""
        self._batch.append(commands)
        place = len(self._batch) - 1
        if not place:
            self._batch_sent = asyncio.create_task(self._send_batch())
        assert self._batch_sent
        result = (await asyncio.shield(self._batch_sent))[place]
        if isinstance(result, TmuxError):
            raise result
        return result

    async def _send_batch(self) -> list[list[str] | TmuxError]:
        batch, self._batch = self._batch, []
        done, over = (f"{name}-{secrets.token_hex(8)}" for name in ("done", "over"))
        lines: list[list[TmuxCommand]] = [[UNMARK], [ENSURE_SESSION]]
        for commands in batch:
            lines.append([each for command in commands for each in (command, ("display", "-p", done))])
            lines.append([("display", "-p", over)])
        script = b"".join(map(command_line, lines))
        client = await self._spawn("start-server", ";", "source-file", "-", pipe=asyncio.subprocess.PIPE)
        try:
            output, errors = await asyncio.wait_for(client.communicate(script), BATCH_PATIENCE)
        except TimeoutError:
            output, errors = b"", b"it does not answer"
        finally:
            await _stop(client)
        parts = output.decode(errors="replace").split(f"{over}\n")[:-1]
        faults = errors.decode(errors="replace").strip().splitlines() or ["it gave no reason"]
        results: list[list[str] | TmuxError] = []
        for commands, part in zip(batch, parts, strict=False):
            replies = [reply.removesuffix("\n") for reply in part.split(f"{done}\n")[:-1]]
            if len(replies) == len(commands):
                results.append(replies)
            else:
                results.append(TmuxError(f"tmux: {faults.pop(0) if len(faults) > 1 else faults[0]}"))
        return results + [LinkLost(f"tmux failed: {faults[-1]}") for _ in batch[len(results) :]]


async def _stop(client: asyncio.subprocess.Process) -> None:
    if client.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(client.pid, signal.SIGKILL)
    await client.wait()


def _group(pid: int) -> int | None:
    """The `tmux` on PATH may be a script, whose child is the real client."""
    try:
        return os.getpgid(pid)
    except OSError:
        return None
