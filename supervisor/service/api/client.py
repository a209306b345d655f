"""Talks to a repository's supervisor, and starts it when needed. Blocking, and cheap to import."""

import json
import os
import socket
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

from ...errors import Refusal
from ..project.paths import Project
from .views import DetailView, EpicView, EventView, Preview, StatusView, TicketView, Verb

VERSION = "0.1.0"


class Disconnected(Refusal):
    """The supervisor went away."""


class Update(NamedTuple):
    status: StatusView  # Whole. A ticket that has not changed is the same object as in the last update.
    events: list[EventView]


class Watch:
    """A stream of updates. `close` may be called from another thread, and ends the iteration."""

    def __init__(self, connection: socket.socket, replies: Iterator[Any]) -> None:
        self._connection = connection
        self._replies = replies
        self._closed = False

    def __iter__(self) -> Iterator[Update]:
        status: dict[str, Any] = {}
        tickets: dict[str, TicketView] = {}
        try:
            for reply in self._replies:
                tickets.update((ticket["id"], ticket) for ticket in reply["tickets"])
                if "order" in reply:
                    tickets = {name: tickets[name] for name in reply["order"]}
                status = {**status, **reply["status"], "tickets": list(tickets.values())}
                yield Update(cast(StatusView, status), reply["events"])
        except Disconnected:
            if not self._closed:
                raise
        finally:
            self._connection.close()

    def close(self) -> None:
        self._closed = True
        if self._connection.fileno() >= 0:
            self._connection.shutdown(socket.SHUT_RDWR)


class Client:
    """Each call has a connection of its own, so one client may serve several threads."""

    def __init__(self, project: Project) -> None:
        self.project = project

    # Questions. With no supervisor running they are answered from the store, and none is started.

    def status(self, epic: str | None = None) -> StatusView:
        return cast(StatusView, self._ask("status", epic=epic))

    def epics(self) -> list[EpicView]:
        """The running epics, then the board's other unfinished ones."""
        return cast(list[EpicView], self._ask("epics"))

    def detail(self, ticket: str) -> DetailView:
        return cast(DetailView, self._ask("detail", ticket=ticket))

    def diff(self, ticket: str) -> str:
        """The ticket's own change, as a unified diff."""
        return cast(str, self._ask("diff", ticket=ticket))

    def events(self, after: int = 0, ticket: str | None = None) -> Iterator[EventView]:
        while page := self._ask("events", after=after, ticket=ticket):
            yield from page
            after = page[-1]["seq"]

    def preview(self, targets: Sequence[str]) -> Preview:
        """Refuses if `run` would for any cause but the plan's own errors, which are in the status."""
        return cast(Preview, self._ask("preview", targets=list(targets), env=dict(os.environ)))

    # Orders. Each starts the supervisor if need be; unless noted, it returns a line for the operator.

    def run(self, targets: Sequence[str], *, auto: bool = False, commit: bool = False) -> str:
        """Queues an epic or some tickets, and returns the name under which to watch them."""
        return self._order("run", targets=list(targets), auto=auto, commit=commit, env=dict(os.environ))

    def workflow(self, path: str, inputs: dict[str, str], *, auto: bool = False) -> str:
        """Starts a graph, or carries on its unfinished run. Returns the run's id, to watch like an epic."""
        return self._order("workflow", path=path, inputs=inputs, auto=auto, env=dict(os.environ))

    def act(self, verb: Verb, ticket: str, text: str = "", token: str | None = None) -> str:
        """Refuses, saying why, if the verb does not apply or the ticket's `token` has changed."""
        return self._order("act", verb=verb, ticket=ticket, text=text, token=token)

    def why_not(self, verb: Verb, ticket: str) -> str:
        """Why a verb is missing from the ticket's `can`; empty if it applies."""
        return self._order("why_not", verb=verb, ticket=ticket)

    def set_status(self, ticket: str, status: str) -> str:
        return self._order("set_status", ticket=ticket, status=status)

    def create(self, epic: dict[str, Any], tickets: list[dict[str, Any]]) -> str:
        """Creates and commits an epic, and returns its id.

        Each has `title`, `type` and `body`. Tickets, blockers first, add `key` and `blocked_by` (keys).
        """
        return self._order("create", epic=epic, tickets=tickets)

    def pause(self) -> str:
        return self._order("pause")

    def resume(self) -> str:
        return self._order("resume")

    def clean(self) -> str:
        return self._order("clean")

    def down(self) -> str:
        """Returns once the agents and the supervisor have ended."""
        if not (self.is_running() or self.reminder()):
            return "Nothing is running."
        from .autostart import await_exit

        farewell = self._order("down")
        await_exit(self.project)
        return farewell

    def screens(self, tickets: Sequence[str], *, ansi: bool = False) -> dict[str, str]:
        """The screens of those tickets that have a pane."""
        return cast(dict[str, str], self._call(self._connect(), "screens", tickets=list(tickets), ansi=ansi))

    def attach_command(self, ticket: str, *, read_only: bool = False) -> list[str]:
        """The command that shows the ticket's pane until ctrl+q. Run it without TMUX in its environment."""
        return cast(list[str], self._call(self._connect(), "attach", ticket=ticket, read_only=read_only))

    def watch(self, epic: str | None = None, after: int | None = None) -> Watch:
        """The status now and at each change, with the events since `after` (by default, from now on).

        Raises `Disconnected` when the supervisor goes. Watching again starts it, so look first at
        whether the last update said that the run is `down`.
        """
        connection = self._connect()
        return Watch(connection, _exchange(connection, "watch", {"epic": epic, "after": after}))

    def is_running(self) -> bool:
        connection = self._dial()
        if connection:
            connection.close()
        return connection is not None

    def reminder(self) -> str:
        """How many tickets each stopped, unfinished epic has left; empty if there is none."""
        try:
            epics = json.loads(self.project.reminders.read_bytes())
        except (OSError, ValueError):
            return ""
        running = bool(epics) and self.is_running()
        return "\n".join(epic["reminder"] for epic in epics if not (running and epic["moving"]))

    def _ask(self, call: str, **arguments: Any) -> Any:
        if connection := self._dial():
            try:
                return self._call(connection, call, **arguments)
            except Disconnected:
                pass  # It was just leaving, and the store has the answer.
        from ..queries.offline import answer_offline

        return answer_offline(self.project, call, arguments)

    def _order(self, call: str, **arguments: Any) -> str:
        return cast(str, self._call(self._connect(), call, **arguments))

    def _call(self, connection: socket.socket, call: str, **arguments: Any) -> Any:
        with connection:
            return next(_exchange(connection, call, arguments))

    def _connect(self) -> socket.socket:
        if connection := self._dial():
            return connection
        from .autostart import start_supervisor

        return start_supervisor(self.project, self._dial)

    def _dial(self) -> socket.socket | None:
        """Connects and greets. A supervisor of another version steps aside, leaving its agents at work."""
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(30)
        try:
            connection.connect(str(self.project.socket))
            theirs = next(_exchange(connection, "hello", {"version": VERSION}))
        except TimeoutError:
            connection.close()
            raise Refusal(
                f"The supervisor does not answer. Its pid is in {self.project.state}/lock."
            ) from None
        except (OSError, Disconnected):
            connection.close()
            return None
        if theirs != VERSION:
            from .autostart import await_exit

            connection.close()
            os.write(2, f"The supervisor was wavedeck {theirs}; {VERSION} takes over.\n".encode())
            await_exit(self.project)
            return self._connect()
        connection.settimeout(None)
        return connection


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
