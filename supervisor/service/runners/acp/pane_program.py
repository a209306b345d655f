"""The program of an ACP agent's pane. Its arguments are the agent's command, sandbox and all."""

import asyncio
import contextlib
import logging
import os
import signal
import sys
import termios
import tty
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ....errors import Refusal
from ....json_records import from_json, to_json
from .acp_client import AcpClient
from .agent_process import AgentProcess
from .conversation import Passage
from .untrusted import shown_line
from .view import View
from .wire import LONGEST_LINE, SETUP, ClientOrder, ClientReply, ClientSetup

GRACE = 1.5


async def _run(setup: ClientSetup, argv: list[str]) -> int:
    loop, view = asyncio.get_running_loop(), View()
    try:
        agent = AgentProcess(argv)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", end="\r\n")
        return 126
    await agent.connect()
    view.client = client = AcpClient(setup, agent, view.show, view.changed)
    client.has_draft = view.has_draft

    def end() -> None:
        """Whoever ends the pane has asked the agent too."""
        loop.call_later(GRACE, agent.signal, signal.SIGKILL)

    def hang_up() -> None:
        loop.remove_reader(0)
        agent.signal(signal.SIGTERM)
        end()

    def read_keys() -> None:
        keys = b""
        with contextlib.suppress(OSError):
            keys = os.read(0, 1 << 16)
        view.typed(keys) if keys else hang_up()

    loop.add_reader(0, read_keys)
    for number, act in ((signal.SIGTERM, end), (signal.SIGHUP, hang_up), (signal.SIGWINCH, view.resized)):
        loop.add_signal_handler(number, act)
    server = await asyncio.start_unix_server(partial(_serve, client), setup.socket, limit=LONGEST_LINE)
    tasks = [asyncio.create_task(work) for work in (client.converse(), client.check_life())]
    for task in tasks:
        task.add_done_callback(partial(_end_on_fault, client, hang_up))
    listening = asyncio.create_task(client.connection.main_loop())
    listening.add_done_callback(lambda _: end())  # It can say no more.
    view.changed()

    status = await agent.wait()
    await asyncio.wait([listening, agent.draining], timeout=0.2)
    state = client.state
    client.conversation.add(
        Passage("fault" if status else "note", f"{agent.last_output}\nExited with status {status}.".strip())
    )
    client.records.leave(replace(state, last_words=agent.last_output))
    server.close()
    with contextlib.suppress(OSError):
        os.unlink(setup.socket)
    view.close()
    return status


def _end_on_fault(client: AcpClient, hang_up: Callable[[], None], task: asyncio.Task[None]) -> None:
    """The supervisor restarts an agent that has exited, but would wait long for one that nobody speaks to."""
    if not task.cancelled() and (error := task.exception()) and not isinstance(error, ConnectionError):
        client.conversation.add(Passage("fault", shown_line(f"The client failed: {error!r}")))
        hang_up()


async def _serve(client: AcpClient, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError, ValueError):
        order, refused = from_json(ClientOrder, await reader.readline()), ""
        try:
            await client.obey(order)
        except Refusal as refusal:
            refused = str(refusal)
        writer.write(to_json(ClientReply(client.state, refused)).encode() + b"\n")
        await writer.drain()


def _main() -> None:
    setup = from_json(ClientSetup, os.environ.pop(SETUP))
    logging.disable()  # The SDK logs what the agent sent, which would reach the pane as it is.
    tty.setraw(0, termios.TCSANOW)
    os.write(1, b"\x1b[?2004h")
    os._exit(asyncio.new_event_loop().run_until_complete(_run(setup, sys.argv[1:])))


if __name__ == "__main__":
    _main()
