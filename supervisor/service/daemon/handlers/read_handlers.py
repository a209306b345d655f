"""The calls that only look."""

import asyncio
from dataclasses import replace
from typing import Any

from ....codes import Verb
from ....engine import order_checks
from ....engine.agent_jobs import LaunchId
from ....engine.state import Run, Session
from ....errors import Refusal
from ....system.threads import blocking
from ...api.views import PaneView
from ...queries.ticket_detail import ticket_name
from .handler_base import HandlerBase

QUICK_BOARD = 2_000
QUICK_LOOK = 0.05
AT_FOLDER = ("change", "review", "workplace")
WORK_PATIENCE = 5.0  # After that, what was last fetched from its host is shown.


class ReadHandlers(HandlerBase):
    async def answer(self, query: str, arguments: dict[str, Any]) -> Any:
        if query == "events":
            return self._driver.store.after(arguments["after"])
        await self.look_up(arguments, afresh=query == "preview")
        if query == "status":
            await self._look_quickly()
            return self._supervisor.status(arguments["epic"])
        if query == "transcript":
            await self._supervisor.runner.keep_transcripts(self._name_of(arguments["ticket"]))
        snapshot, world, hosts = self._supervisor.snapshot, self._supervisor.world, self._supervisor.hosts
        if hosts and query in AT_FOLDER and (run := self._run_on_host(arguments["ticket"])):
            if query == "workplace":
                from .host_terminal import workplace_on_host

                asked = arguments["command"], arguments["outside"], arguments["env"]
                return await workplace_on_host(hosts, world.settings, run, *asked)
            await hosts.look_at_work(run.id, WORK_PATIENCE)
        if query.startswith("preview"):
            snapshot = await self._reloader.peek(self._environment(arguments["env"]))
            world = snapshot.world
        cx = replace(self._supervisor.context(), world=world)
        answer = getattr(self._supervisor.queries, query)(cx, snapshot, **arguments)
        return await blocking(answer) if callable(answer) else answer

    def _run_on_host(self, ticket: str) -> Run | None:
        name = self._name_of(ticket)
        run = self._driver.state.runs.get(name)
        return run if run and run.host else None

    async def _look_quickly(self) -> None:
        """So that an edit made a moment ago shows, before the file watcher has heard of it."""
        snapshot = self._supervisor.snapshot
        is_files = snapshot.board_paths and all(member.paths for member in snapshot.config.tracker.members)
        if is_files and len(snapshot.world.board.tickets) <= QUICK_BOARD:
            reading = self._supervisor.spawn("Reading the board", self._reloader.try_refresh())
            await asyncio.wait([reading], timeout=QUICK_LOOK)

    async def why_not(self, verb: Verb, ticket: str) -> str:
        cx = self._supervisor.context()
        return order_checks.why_not(cx, verb, ticket_name(cx, ticket))

    async def screens(self, tickets: list[str], ansi: bool) -> dict[str, str]:
        runner = self._supervisor.runner
        sessions = {given: self._session_of(self._name_of(given)) for given in tickets}
        shown = {given: launch for given in tickets if (launch := _shown_launch(sessions[given]))}
        screens = await asyncio.gather(*(runner.screen(launch, ansi) for launch in shown.values()))
        kept = {given: screen for given in tickets if (screen := _last_screen(sessions[given]))}
        return kept | {name: it for name, it in zip(shown, screens, strict=True) if it is not None}

    async def pane(self, ticket: str) -> PaneView:
        session = self._session_of(name := self._name_of(ticket))
        if not (launch := _shown_launch(session)):
            if _last_screen(session):
                raise Refusal(
                    f"The agent of {name} is suspended. `wavedeck screen {name}` shows its last screen."
                )
            raise Refusal(f"{name} has no pane now. `wavedeck log {name}` shows what has happened to it.")
        if (hosts := self._supervisor.hosts) and (run := self._run_on_host(name)):
            from .host_terminal import pane_on_host

            return await pane_on_host(hosts, run, launch)
        return PaneView(socket=str(self._supervisor.project.tmux_socket), launch=launch.number)


def _last_screen(session: Session | None) -> str:
    if not (session and session.shown_as_suspended):
        return ""
    return f"{session.last_screen.rstrip()}\n\n[Suspended while its ticket waits. Attaching resumes it.]"


def _shown_launch(session: Session | None) -> LaunchId | None:
    return session.launch if session and session.pane else None
