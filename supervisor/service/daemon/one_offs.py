"""Starts the runs that have no ticket of their own: `do` and `revert`."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from itertools import chain, count

from ...board.ticket import NO_EPIC, Ticket
from ...budget import Budget
from ...engine.context import Context
from ...engine.inputs import CarryOn, RunRevert, RunTask
from ...engine.job_base import Checkout
from ...engine.jobs import Failed, Inspect, Obstacle
from ...engine.run.branches import new_checkout
from ...engine.scheduling.tasks import as_ticket
from ...engine.state import Run
from ...errors import Refusal
from ...system.threads import blocking
from ..api.views import SandboxView
from ..diagnostics import preflight
from ..jobs.checkouts import NAMES_TRIED, first_unused
from ..jobs.dispatch import run_job
from ..queries.one_off_previews import revert_preview, task_graph, task_preview
from ..storage.snapshot import Snapshot
from .supervisor import Supervisor


class OneOffs:
    def __init__(
        self, supervisor: Supervisor, try_gates: Callable[[Snapshot, SandboxView], Awaitable[None]]
    ) -> None:
        self._supervisor, self._driver, self._try_gates = supervisor, supervisor.driver, try_gates
        self._naming = asyncio.Lock()  # From the choice of a name until the engine has taken it.

    async def start_task(
        self,
        snapshot: Snapshot,
        text: str,
        auto: bool,
        agent: str | None,
        template: str | None,
        budget: Budget | None,
    ) -> str:
        text = self._supervisor.jobs.secrets.mask(text, cut=False)  # Its branch is named after it.
        preview = await blocking(task_preview(self._supervisor.context(), snapshot, text, agent, template))
        await self._try_gates(snapshot, preview["sandbox"])
        graph, ticket = await blocking(task_graph, snapshot, template), as_ticket("do", text)
        async with self._naming:
            for run in self._driver.state.runs.values():
                same = run.work and (run.work.title, run.work.text) == (ticket.title, ticket.body)
                alike = (run.kind, run.template) == ("task", graph.name) and agent in (None, run.agent)
                if same and alike and run.stage != "closing":
                    return self._driver.order(CarryOn(run.id, auto, alone=True, budget=budget))
            checkout = await self._claim(snapshot, ticket, (f"do-{number}" for number in count(1)))
            return self._driver.order(RunTask(checkout, text, graph, agent, auto, budget))

    async def queue_task(self, past: Run) -> str:
        snapshot = self._supervisor.snapshot
        graph = await blocking(task_graph, snapshot, past.template)
        await blocking(
            preflight.check_graph, snapshot, graph, preflight.begun(self._driver.state), past.agent
        )
        resuming = bool(past.kept and not past.merge_commit)
        await self._inspect(snapshot, Inspect(past.checkout, resuming))
        text = (past.work and past.work.text) or past.title
        name = self._driver.order(RunTask(past.checkout, text, graph, past.agent))
        return f"Started {name} {'again, with the work on its branch' if resuming else 'afresh'}."

    async def start_revert(self, snapshot: Snapshot, name: str, token: str | None) -> str:
        preview = await blocking(revert_preview(self._supervisor.context(), snapshot, name, token))
        await self._try_gates(snapshot, preview["sandbox"])
        graph, stem = await blocking(snapshot.config.template, "revert"), f"revert-{name}"
        async with self._naming:
            names = chain([stem], (f"{stem}-{number}" for number in count(2)))
            checkout = await self._claim(snapshot, Ticket(stem, preview["subject"], type="revert"), names)
            return self._driver.order(RunRevert(checkout, name, graph, preview["token"]))

    async def unused_checkout(self, snapshot: Snapshot, ticket: Ticket, names: Iterable[str]) -> Checkout:
        """Under the first of the endless names that no run, ticket, branch or folder has."""
        cx = self._supervisor.context()
        free = (name for name in names if _is_free(cx, name))
        offered = [new_checkout(cx, replace(ticket, id=next(free))) for _ in range(NAMES_TRIED)]
        return await blocking(first_unused, self._supervisor.jobs.under(snapshot.world.job_settings), offered)

    async def _claim(self, snapshot: Snapshot, ticket: Ticket, names: Iterable[str]) -> Checkout:
        checkout = await self.unused_checkout(snapshot, ticket, names)
        await self._inspect(snapshot, Inspect(checkout))
        return checkout

    async def _inspect(self, snapshot: Snapshot, job: Inspect) -> None:
        """As before a ticket is accepted. It brings the base up to date too."""
        result = await run_job(self._supervisor.jobs, replace(job, settings=snapshot.world.job_settings))
        if isinstance(result, Obstacle | Failed):
            raise Refusal(result.reason)


def _is_free(cx: Context, name: str) -> bool:
    return not (name in (NO_EPIC, *cx.state.scopes) or name in cx.state.past or cx.board.find(name))
