"""What a running supervisor does for each call of a client."""

import asyncio
import re
from itertools import count
from pathlib import Path
from typing import Any, get_args

from ...board.ticket import Board, Status
from ...engine import orders, status
from ...engine.agent_jobs import Answer
from ...engine.inputs import Cleared, Order, RunEpic, RunWorkflow, Switch, Verb
from ...engine.jobs import Failed, Obstacle, Site, WriteStatus
from ...engine.world import World
from ...errors import Refusal
from ...settings import Settings
from ..diagnostics import preflight
from ..jobs import checkouts, gates, tracker_writes
from ..jobs.job_context import blocking
from ..project.environment import Environment
from ..queries.plan_status import loose_name, plan_targets
from ..queries.ticket_detail import ticket_name
from ..storage.snapshot import Surroundings
from ..storage.wanted import named_in
from .supervisor import Supervisor

ANSWERING = ("approve", "reject", "answer")
QUICK_BOARD = 2_000
QUICK_LOOK = 0.05


class Calls:
    def __init__(self, supervisor: Supervisor) -> None:
        self._it = supervisor
        self._driver, self._lookout, self._shop = supervisor.driver, supervisor.lookout, supervisor.shop

    async def answer(self, question: str, arguments: dict[str, Any]) -> Any:
        if question == "events" and not arguments["ticket"]:
            return self._driver.store.after(arguments["after"])
        await self.look_up(arguments, afresh=question == "preview")
        if question == "status":
            await self._look_quickly()
            return self._it.status(arguments["epic"])
        around = self._it.around
        if question == "preview":
            around = await self._lookout.glance(self._environment(arguments["env"]))
        answer = getattr(self._it.answers, question)(self._it.context(), around, **arguments)
        return await blocking(answer) if callable(answer) else answer

    async def look_up(self, arguments: dict[str, Any], *, afresh: bool = False) -> None:
        """Reads the board again if the call names a ticket that it lacks."""
        named, around = named_in(self._driver.state, arguments), self._lookout.around
        if (
            afresh
            or around is None
            or not all(map(around.world.board.find, named - self._driver.state.runs.keys()))
        ):
            await self._lookout.refresh(named)

    async def _look_quickly(self) -> None:
        """So that an edit made a moment ago shows, before the file watcher has heard of it."""
        around = self._it.around
        if around.board_paths and len(around.world.board.tickets) <= QUICK_BOARD:
            await asyncio.wait([self._it.spawn(self._lookout.try_refresh())], timeout=QUICK_LOOK)

    def _environment(self, given: dict[str, str]) -> Environment:
        environment, present = Environment(given), self._lookout.environment
        return present if environment.values == present.values else environment

    async def run(self, targets: list[str], auto: bool, commit: bool, env: dict[str, str]) -> str:
        around = await self._lookout.refresh(targets, self._environment(env))
        plan = plan_targets(around.world.board, targets, around.world.settings)
        if plan.errors:
            raise Refusal("\n".join(plan.errors))
        await blocking(preflight.check_plan, around, plan)
        name = plan.epic or loose_name(plan)
        if commit and (files := await blocking(preflight.uncommitted, around, plan)):
            await blocking(tracker_writes.commit_files, self._shop, files, f"Add the tickets of {name}")
        tickets = None if plan.epic else tuple(ticket.id for ticket in plan.tickets)
        return self._driver.order(RunEpic(name, tickets, auto))

    async def workflow(self, path: str, inputs: dict[str, str], auto: bool, env: dict[str, str]) -> str:
        from ...workflow.loading import load_graph

        named = [inputs["epic"]] if "epic" in inputs else []
        around = await self._lookout.refresh(named, self._environment(env))
        graph = await blocking(load_graph, Path(path))
        await blocking(preflight.check_graph, around, graph)
        name = await blocking(self._unused_name, around, graph.name)
        for run in self._driver.state.runs.values():
            if (run.kind, run.template, run.progress.inputs) == ("workflow", graph.name, inputs):
                name = run.id
                break
        else:
            if name in self._driver.state.scopes:
                raise Refusal(f"Another run has just taken the name {name}. Try again.")
        return self._driver.order(RunWorkflow(name, graph, inputs, auto))

    def _unused_name(self, around: Surroundings, graph: str) -> str:
        stem = "-".join(re.findall("[a-z0-9]+", graph.lower()))[:40] or "workflow"
        names = (f"{stem}-{number}" for number in count(1))
        free = (n for n in names if n not in self._driver.state.scopes and not around.world.board.find(n))
        return next(name for name in free if not checkouts.collision(self._shop, Site.of(name)))

    async def act(self, verb: Verb, ticket: str, text: str, token: str | None) -> str:
        await self.look_up({"ticket": ticket}, afresh=verb == "queue")
        cx = self._it.context()
        name = ticket_name(cx, ticket)
        if verb == "queue" and not orders.why_not(cx, verb, name):
            plan = cx.world.plan(name, (name,))
            if plan.errors:
                raise Refusal("\n".join(plan.errors))
            await blocking(preflight.check_plan, self._it.around, plan, parked_too=True)
        elif verb in ("retry", "restart"):
            await self._lookout.try_refresh()  # The operator may just have mended the settings.
        reply = self._driver.order(Order(verb, name, text, token))
        for number, pending in list(self._driver.state.jobs.items()):
            pressing = pending.ticket == name and isinstance(pending.job, Answer) and verb in ANSWERING
            if pressing and isinstance(result := await self._driver.result_of(number), Failed):
                raise Refusal(result.reason)
        return reply

    async def why_not(self, verb: Verb, ticket: str) -> str:
        cx = self._it.context()
        return orders.why_not(cx, verb, ticket_name(cx, ticket))

    async def set_status(self, ticket: str, status: Status) -> str:
        if status not in get_args(Status):
            raise Refusal(f"{status} is not a status. Use one of {', '.join(get_args(Status))}.")
        await self._lookout.refresh([ticket])
        name = ticket_name(self._it.context(), ticket)
        written = await blocking(tracker_writes.write_status, self._shop, WriteStatus(name, status))
        await self._lookout.refresh()
        self._driver.flush()
        return f"{written.reason}." if isinstance(written, Obstacle) else f"Set {name} to {status}."

    async def create(self, epic: dict[str, Any], tickets: list[dict[str, Any]]) -> str:
        await self._lookout.refresh()
        name = await blocking(tracker_writes.create_epic, self._shop, epic, tickets)
        await self._lookout.refresh([name])
        return name

    async def pause(self) -> str:
        await self.look_up({})
        return self._driver.order(Switch("pause"))

    async def resume(self) -> str:
        await self.look_up({})
        return self._driver.order(Switch("resume"))

    async def down(self) -> str:
        # Broken settings must not keep the agents running.
        self._driver.world = self._driver.world or World(Settings(), Board(), _no_template)
        farewell = self._driver.order(Switch("down"))
        await asyncio.gather(*self._driver.tasks.values(), return_exceptions=True)
        self._it.leaving.set()
        return farewell

    async def clean(self) -> str:
        await self._lookout.refresh()
        state, lines = self._driver.state, []
        for run in [run for run in state.past.values() if run.kept]:
            async with self._shop.turns[run.id]:
                result = await blocking(checkouts.remove_site, self._shop, run.site, run.shipped_head)
            if isinstance(result, Obstacle):
                lines.append(f"Kept {run.site.folder}: {result.reason}.")
            else:
                self._driver.order(Cleared(run.id))
                lines.append(f"Removed {run.site.folder} and the branch {run.site.branch}.")
        lines += [
            f"Kept {run.site.folder}: {run.id} is {status.phase(run)}, and not merged."
            for run in state.runs.values()
            if run.stage != "closing"
        ]
        if not any(run.trial for run in state.runs.values()):
            await gates.remove_gate_worktrees(self._shop)
        return "\n".join(lines) or "Nothing to clean."

    async def screens(self, tickets: list[str], ansi: bool) -> dict[str, str]:
        cx, screens = self._it.context(), {}
        for given in tickets:
            run = cx.state.runs.get(ticket_name(cx, given))
            session = status.foremost(run) if run else None
            if session and session.seat and session.pane:
                screens[given] = self._it.crew.screen(session.seat, ansi)
        captured = zip(screens, await asyncio.gather(*screens.values()), strict=True)
        return {name: screen for name, screen in captured if screen is not None}

    async def attach(self, ticket: str, read_only: bool) -> list[str]:
        cx = self._it.context()
        run = cx.state.runs.get(name := ticket_name(cx, ticket))
        session = status.foremost(run) if run else None
        if not (session and session.seat and session.pane):
            raise Refusal(f"{name} has no pane now. `wavedeck log {name}` shows what has happened to it.")
        return self._it.crew.attach_command(session.seat, read_only)


def _no_template(name: str) -> Any:
    raise Refusal("The settings cannot be read.")
