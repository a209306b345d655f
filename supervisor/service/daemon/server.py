"""The socket: one JSON line a call, and one a reply. A slow or dead client holds up only its own task."""

import asyncio
import inspect
import json
import logging
import re
import time
from collections.abc import Awaitable, Callable, Container
from contextlib import suppress
from functools import cache, partial
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from ...engine.inputs import OperatorSeen
from ...errors import Refusal, explain
from ..api.calls import QUERIES, SIGNATURES, VERSION, is_newer
from ..api.views import EventView, TicketView
from .handlers import Handlers
from .supervisor import Supervisor

CALL_LIMIT = 32 << 20
NOT_TEXT = re.compile("[\ud800-\udfff]")  # Bytes of a command line that were not UTF-8.
SOCKET_CHECK = 2.0
REST_PER_WORK = 4  # A watcher of a huge board gets fewer updates, and not a larger share of the loop.

Send = Callable[[dict[str, Any]], Awaitable[None]]


class SocketServer:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._handlers = Handlers(supervisor)
        self._path = supervisor.project.socket
        self._operators: set[asyncio.Event] = set()
        if supervisor.driver.state.shared.alone_since is None:  # The last supervisor's console.
            supervisor.driver.tell(OperatorSeen(present=False))

    async def listen(self) -> None:
        self._server = await asyncio.start_unix_server(self._serve, self._path, limit=CALL_LIMIT)
        self._path.chmod(0o600)

    async def keep_listening(self) -> None:
        """A socket may be deleted, as by whatever sweeps /tmp."""
        while True:
            await asyncio.sleep(SOCKET_CHECK)
            if not self._path.exists() and not self._supervisor.driver.store.is_lost():
                self._server.close()
                self._supervisor.project.make_private_folders()
                await self.listen()

    def close(self) -> None:
        self._server.close()
        with suppress(OSError):
            self._path.unlink()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._supervisor.clients += 1
        try:
            with suppress(ConnectionError, ValueError):
                while line := await reader.readline():
                    await self._reply(json.loads(line), reader, partial(_send, writer))
        finally:
            writer.close()
            self._supervisor.clients -= 1
            self._supervisor.consider_leaving()

    async def _reply(self, request: object, reader: asyncio.StreamReader, send: Send) -> None:
        try:
            call, arguments = validate_call(request)
            if not (call in ("hello", "version", "down") or arguments.get("verb") == "stop"):
                if call in QUERIES and not self._supervisor.started.is_set():
                    raise ConnectionAbortedError  # The client reads the store, which is quicker.
                await self._supervisor.started.wait()
            if call == "hello" and arguments["version"] == "0.1.0":  # It would take any reply for a leaving.
                raise Refusal(f"The supervisor is wavedeck {VERSION}, and this is 0.1.0. Use the newer one.")
            if call in ("hello", "version"):
                if self._supervisor.leaving.is_set():
                    raise ConnectionAbortedError  # The client starts another, and loses no order to this one.
                await send({"result": VERSION})
                if call == "hello" and is_newer(arguments["version"], VERSION):
                    self._supervisor.leaving.set()
            elif call == "watch":
                await self._watch(reader, send, **arguments)
            elif call in QUERIES:
                await send({"result": await self._handlers.answer(call, arguments)})
            else:
                await send({"result": await getattr(self._handlers, call)(**arguments)})
        except ConnectionError:
            raise
        except (Refusal, OSError) as refusal:
            await send({"refused": str(refusal)})
        except Exception as error:
            logging.getLogger(__name__).exception("A client's call failed")
            log = self._supervisor.project.log
            await send({"refused": f"wavedeck met a fault of its own: {error!r}. See {log}."})

    async def _watch(
        self, reader: asyncio.StreamReader, send: Send, epic: str | None, after: int | None, operator: bool
    ) -> None:
        await self._handlers.look_up({"epic": epic})
        changed, log = asyncio.Event(), self._supervisor.driver.store
        hung_up = asyncio.create_task(_await_hang_up(reader, changed))
        self._supervisor.listeners.add(changed)
        if operator:
            self._operators.add(changed)
            self._supervisor.driver.tell(OperatorSeen(present=True))
        sent: dict[str, Any] = {}
        known: dict[str, TicketView] | None = None
        try:
            while not hung_up.done():
                began = time.monotonic()
                status: dict[str, Any] = dict(self._supervisor.status(epic))
                changed.clear()
                tickets = {ticket["id"]: ticket for ticket in status.pop("tickets")}
                events = [] if after is None else log.after(after, limit=-1)
                if epic:
                    events = [event for event in events if _concerns(event, status["epic"], tickets)]
                edited = list(_changes(known or {}, tickets).values())
                update = {"status": _changes(sent, status), "tickets": edited, "events": events}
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
            self._supervisor.listeners.discard(changed)
            self._operators.discard(changed)
            if operator and not self._operators:
                self._supervisor.driver.tell(OperatorSeen(present=False))


def _concerns(event: EventView, epic: str, tickets: Container[str]) -> bool:
    if event["ticket"] is None:
        return bool(event.get("epic", epic) == epic)
    return event["ticket"] == epic or event["ticket"] in tickets


def _changes(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Most values are the very same object, which is quick to see."""
    return {key: it for key, it in new.items() if key not in old or (old[key] is not it and old[key] != it)}


def validate_call(request: object) -> tuple[str, dict[str, Any]]:
    """The call's name, and all its arguments."""
    match request:
        case {"call": str(call), "arguments": dict(given)} if call in SIGNATURES:
            texts = {
                name: value if name in ("env", "path") else _as_text(value) for name, value in given.items()
            }
            try:
                return call, dict(_arguments_of(call).model_validate(texts, strict=True))
            except ValidationError as error:
                raise Refusal(f"The call {call} is not valid: {explain(error)}.") from None
        case {"call": str(call), "arguments": dict()}:
            raise Refusal(f"The supervisor knows no call {call[:80]}.")
    raise Refusal('A call is {"call": NAME, "arguments": {…}}.')


@cache
def _arguments_of(call: str) -> type[BaseModel]:
    _, *parameters = inspect.signature(SIGNATURES[call]).parameters.values()
    fields: dict[str, Any] = {
        p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters
    }
    return create_model(call, __config__=ConfigDict(extra="forbid"), **fields)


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
    if isinstance(value, list):
        return list(map(_as_text, value))
    return NOT_TEXT.sub("\ufffd", value) if isinstance(value, str) else value
