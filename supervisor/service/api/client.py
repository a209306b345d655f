"""Talks to a repository's supervisor, and starts it when needed. Blocking, and cheap to import."""

import json
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, cast

from ...errors import Refusal
from ..project.paths import Project
from .calls import QUERIES, VERSION, Calls, is_newer
from .views import EventView, StatusUpdate, StatusView, TicketView

PATIENCE, PATIENCE_TO_START, PATIENCE_TO_STOP = 30.0, 90.0, 10.0


class Disconnected(Refusal):
    """The supervisor went away."""


class NewerSupervisor(Refusal):
    """It is in good health, and not this client's to command."""


class OlderSupervisor(Refusal):
    """A read-only client does not take its place, and does not speak its protocol."""


class Watch:
    """A stream of updates. `close` may be called from another thread, and ends the iteration."""

    def __init__(self, connection: socket.socket, replies: Iterator[Any]) -> None:
        self._connection = connection
        self._replies = replies
        self._closed = False

    def __iter__(self) -> Iterator[StatusUpdate]:
        status: dict[str, Any] = {}
        tickets: dict[str, TicketView] = {}
        try:
            for reply in self._replies:
                tickets.update((ticket["id"], ticket) for ticket in reply["tickets"])
                if "order" in reply:
                    tickets = {name: tickets[name] for name in reply["order"]}
                status = {**status, **reply["status"], "tickets": list(tickets.values())}
                yield StatusUpdate(cast(StatusView, status), reply["events"])
        except Disconnected:
            if not self._closed:
                raise
        finally:
            self._connection.close()

    def close(self) -> None:
        self._closed = True
        if self._connection.fileno() >= 0:
            self._connection.shutdown(socket.SHUT_RDWR)


class Client(Calls):
    """Each call has a connection of its own, so one client may serve several threads."""

    def __init__(self, project: Project, offline: Callable[[Project, str, dict[str, Any]], Any]) -> None:
        """`offline` answers the queries while no supervisor is running."""
        self.project = project
        self.has_operator = False  # A person who can answer a dialog sees what it watches.
        self.read_only = False  # It neither starts a supervisor nor replaces one.
        self._offline = offline

    def send(self, call: str, arguments: dict[str, Any]) -> Any:
        if call == "act" and arguments["verb"] == "stop":
            return self._stop(arguments)
        if call not in QUERIES:
            return _call(self._connect(), call, arguments)
        return self._query(call, arguments)

    def glance(self, patience: float) -> StatusView:
        """The status of every run, as a read-only client gets it."""
        onlooker = Client(self.project, self._offline)
        onlooker.read_only = True
        return cast(StatusView, onlooker._query("status", {"epic": None}, patience))

    def _query(self, call: str, arguments: dict[str, Any], patience: float | None = None) -> Any:
        try:
            connection = self._dial(patience or PATIENCE)
        except OlderSupervisor as older:
            answer = self._offline(self.project, call, arguments)
            if call == "status":
                warning = f"{older} What it has stored is shown, as if stopped."
                answer["warnings"] = [warning, *answer["warnings"]]
            return answer
        if connection:
            connection.settimeout(patience)
            with suppress(Disconnected):  # It was just leaving, and the store has the answer.
                return _call(connection, call, arguments)
        return self._offline(self.project, call, arguments)

    def all_events(self, after: int) -> Iterator[EventView]:
        while page := self.events(after):
            yield from page
            after = page[-1]["seq"]

    def down(self) -> str:
        """Returns once the agents and the supervisor have ended, and refuses if some host's may not have."""
        from .hosts_in_use import CLOSING, hosts_in_use

        said = self._put_down(CLOSING if hosts_in_use(self.project) else 0)
        if left := hosts_in_use(self.project):
            lines = (
                f"Agents may still be at work on {name}{why and ': '}{why.rstrip('.')}."
                for name, why in left.items()
            )
            advice = (
                "Run `wavedeck down` again once that is mended. "
                "If the host is gone for good, run it with that host out of the settings."
            )
            raise Refusal("\n".join([said, *lines, advice]))
        return said

    def _put_down(self, for_hosts: float) -> str:
        from . import remains
        from .autostart import await_exit, is_listening
        from .standing_orders import is_put_down

        project, said = self.project, []
        try:
            if (
                for_hosts
                or self.is_running(PATIENCE_TO_STOP)
                or is_listening(project.tmux_socket)
                or (self._unfinished() and not is_put_down(project))
            ):
                connection = self._connect(PATIENCE_TO_STOP)
                connection.settimeout(PATIENCE_TO_STOP)
                said.append(_call(connection, "down", {}))
                await_exit(project, 2 * PATIENCE_TO_STOP + for_hosts)
                if not remains.has_remains(project):
                    return str(said[0])
            elif not (remains.has_remains(project) or remains.other_supervisors(project)):
                return "Nothing is running."
        except NewerSupervisor:
            raise
        except TimeoutError:
            said = ["The supervisor does not answer."]
        except (Refusal, OSError) as refusal:
            said = [str(refusal)]
        from .forced_stop import force_down

        return "\n".join([*said, force_down(project)])

    def _stop(self, arguments: dict[str, Any]) -> Any:
        """The agent is ended even if the supervisor hangs, or none can start."""
        try:
            connection = self._dial(PATIENCE_TO_STOP) or self._connect(PATIENCE_TO_STOP)
        except NewerSupervisor:
            raise
        except (Refusal, OSError) as refusal:
            return self._force_stop(arguments["ticket"], str(refusal))
        connection.settimeout(2 * PATIENCE_TO_STOP)
        try:
            return _call(connection, "act", arguments)
        except (TimeoutError, Disconnected):
            return self._force_stop(arguments["ticket"], "The supervisor does not answer.")

    def _force_stop(self, ticket: str, cause: str) -> str:
        from .forced_stop import force_stop

        if ended := force_stop(self.project, ticket):
            return f"{cause}\n{ended}"
        raise Refusal(cause)

    def watch(self, epic: str | None = None, after: int | None = None, operator: bool = False) -> Watch:
        """Raises `Disconnected` when the supervisor goes. `ReconnectingWatch` carries on from there."""
        connection = self._connect()
        arguments = {"epic": epic, "after": after, "operator": operator or self.has_operator}
        return Watch(connection, _exchange(connection, "watch", arguments))

    def is_running(self, patience: float = PATIENCE, *, older_too: bool = False) -> bool:
        """Whether there is a supervisor that this client can talk to."""
        try:
            connection = self._dial(patience)
        except OlderSupervisor:
            return older_too
        if connection:
            connection.close()
        return connection is not None

    def _unfinished(self) -> list[dict[str, Any]]:
        try:
            return list(json.loads(self.project.reminders.read_bytes()))
        except (OSError, ValueError):
            return []

    def reminder(self) -> str:
        """What is left of each run that stands still only for want of the command that carries it on."""
        from .standing_orders import is_put_down

        epics = self._unfinished()
        gone, down = bool(epics) and not self.is_running(older_too=True), is_put_down(self.project)
        # Earlier versions did not write whether it is down.
        stopped = (it for it in epics if down or it.get("down", gone) or (gone and it["moving"]))
        return "\n".join(epic["reminder"] for epic in stopped)

    def _connect(self, patience: float = PATIENCE_TO_START) -> socket.socket:
        if connection := self._dial():
            return connection
        if self.read_only:
            raise Refusal("No supervisor is running, and --read-only starts none.")
        from .autostart import start_supervisor

        return start_supervisor(self.project, self._dial, patience)

    def _dial(self, patience: float = PATIENCE) -> socket.socket | None:
        """Connects and greets. A supervisor of an older version steps aside, leaving its agents at work."""
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(patience)
        try:
            connection.connect(str(self.project.socket))
            theirs = self._greet(connection)
        except TimeoutError:
            connection.close()
            raise Refusal("The supervisor does not answer. `wavedeck down` ends it and its agents.") from None
        except (OSError, Disconnected):
            connection.close()
            return None
        if theirs != VERSION:
            from .autostart import await_exit

            connection.close()
            if is_newer(theirs, VERSION):
                raise NewerSupervisor(
                    f"The supervisor is wavedeck {theirs}, and this is {VERSION}. Use the newer one."
                )
            if self.read_only:
                raise OlderSupervisor("The supervisor is an older wavedeck, which looking leaves alone.")
            os.write(2, f"The supervisor was wavedeck {theirs}; {VERSION} takes over.\n".encode())
            await_exit(self.project)
            return self._connect()
        connection.settimeout(None)
        return connection

    def _greet(self, connection: socket.socket) -> str:
        """Returns the supervisor's version."""
        if not self.read_only:
            return str(next(_exchange(connection, "hello", {"version": VERSION})))
        try:
            return str(next(_exchange(connection, "version", {})))
        except Disconnected:
            raise
        except Refusal:  # It is older than that call.
            return "0"


def _call(connection: socket.socket, call: str, arguments: dict[str, Any]) -> Any:
    with connection:
        return next(_exchange(connection, call, arguments))


def _exchange(connection: socket.socket, call: str, arguments: dict[str, Any]) -> Iterator[Any]:
    try:
        connection.sendall(json.dumps({"call": call, "arguments": arguments}).encode() + b"\n")
        with connection.makefile("rb") as lines:
            for line in lines:
                if not line.endswith(b"\n"):
                    break
                reply = json.loads(line)
                if "refused" in reply:
                    raise Refusal(reply["refused"])
                yield reply["result"]
    except ConnectionError:
        pass
    raise Disconnected("The supervisor went away. Agents go on; try the command again.")
