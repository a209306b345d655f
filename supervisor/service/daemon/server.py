"""The socket: one JSON line a call, and one a reply. A slow or dead client holds up only its own task."""

import asyncio
import json
import re
import time
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ...errors import Refusal
from ..api.client import VERSION
from ..api.views import TicketView
from ..queries.answers import QUESTIONS
from .handlers import Calls
from .supervisor import Supervisor

ORDERS = (
    "run", "workflow", "act", "why_not", "set_status", "create", "pause", "resume", "down", "clean",
    "screens", "attach",
)  # fmt: skip
CALL_LIMIT = 32 << 20
NOT_TEXT = re.compile("[\ud800-\udfff]")  # Bytes of a command line that were not UTF-8.
REST_PER_WORK = 4  # A watcher of a huge board gets fewer updates, and not a larger share of the loop.

Send = Callable[[dict[str, Any]], Awaitable[None]]


class Server:
    def __init__(self, supervisor: Supervisor) -> None:
        self._it = supervisor
        self._calls = Calls(supervisor)

    async def listen(self) -> asyncio.Server:
        path = self._it.project.socket
        server = await asyncio.start_unix_server(self._serve, path, limit=CALL_LIMIT)
        path.chmod(0o600)
        return server

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._it.clients += 1
        try:
            with suppress(ConnectionError, ValueError):
                while line := await reader.readline():
                    await self._reply(json.loads(line), reader, partial(_send, writer))
        finally:
            writer.close()
            self._it.clients -= 1
            self._it.consider_leaving()

    async def _reply(self, request: dict[str, Any], reader: asyncio.StreamReader, send: Send) -> None:
        try:
            call, arguments = request["call"], request["arguments"]
            arguments = {
                name: value if name in ("env", "path") else _as_text(value)
                for name, value in arguments.items()
            }
            if call == "hello":
                await send({"result": VERSION})
                if arguments["version"] != VERSION:
                    self._it.leaving.set()
            elif call == "watch":
                await self._watch(reader, send, **arguments)
            elif call in QUESTIONS:
                await send({"result": await self._calls.answer(call, arguments)})
            elif call in ORDERS:
                await send({"result": await getattr(self._calls, call)(**arguments)})
            else:
                raise Refusal(f"The supervisor knows no call {call}.")
        except ConnectionError:
            raise
        except (Refusal, OSError) as refusal:
            await send({"refused": str(refusal)})
        except Exception as error:
            traceback.print_exc()
            log = self._it.project.state / "supervisor.log"
            await send({"refused": f"wavedeck met a fault of its own: {error!r}. See {log}."})

    async def _watch(
        self, reader: asyncio.StreamReader, send: Send, epic: str | None, after: int | None
    ) -> None:
        await self._calls.look_up({"epic": epic})
        changed, log = asyncio.Event(), self._it.driver.store
        hung_up = asyncio.create_task(_await_hang_up(reader, changed))
        self._it.listeners.add(changed)
        sent: dict[str, Any] = {}
        known: dict[str, TicketView] | None = None
        try:
            while not hung_up.done():
                began = time.monotonic()
                status: dict[str, Any] = dict(self._it.status(epic))
                changed.clear()
                tickets = {ticket["id"]: ticket for ticket in status.pop("tickets")}
                events = [] if after is None else log.after(after, limit=-1)
                if epic:
                    name = status["epic"]
                    events = [
                        e for e in events if e["ticket"] in tickets or e["ticket"] == name
                        or (e["ticket"] is None and e.get("epic", name) == name)
                    ]  # fmt: skip
                update = {
                    "status": {
                        key: value for key, value in status.items() if key not in sent or sent[key] != value
                    },
                    "tickets": [
                        t
                        for id, t in tickets.items()
                        if not known or (known.get(id) is not t and known.get(id) != t)
                    ],
                    "events": events,
                }
                if known is None or list(known) != list(tickets):
                    update["order"] = list(tickets)
                sent, known, after = status, tickets, status["seq"]
                rest = (time.monotonic() - began) * REST_PER_WORK
                if any(update.values()):
                    await send({"result": update})
                await asyncio.sleep(min(rest, 0.5))
                await changed.wait()
        finally:
            hung_up.cancel()
            self._it.listeners.discard(changed)


async def _await_hang_up(reader: asyncio.StreamReader, changed: asyncio.Event) -> None:
    with suppress(ConnectionError):
        await reader.read()
    changed.set()


async def _send(writer: asyncio.StreamWriter, reply: dict[str, Any]) -> None:
    writer.write(json.dumps(reply, separators=(",", ":")).encode() + b"\n")
    await writer.drain()


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_text(inner) for key, inner in value.items()}
    return NOT_TEXT.sub("\ufffd", value) if isinstance(value, str) else value
