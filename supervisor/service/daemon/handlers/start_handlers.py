"""The calls that start runs."""

import re
from itertools import count
from pathlib import Path

from ....board.ticket import Ticket
from ....budget import Budget, parse_budget
from ....engine.inputs import CarryOn, RunEpic, RunWorkflow, SetBudget
from ....engine.job_base import BaseJob
from ....engine.scheduling import tasks
from ....errors import Refusal
from ....system.threads import blocking
from ...diagnostics import preflight
from ...jobs import tracker_writes
from ...queries.plan_status import loose_name, plan_targets
from ...storage.tickets_to_read import named_in
from .handler_base import HandlerBase


class StartHandlers(HandlerBase):
    async def run(
        self, targets: list[str], auto: bool, commit: bool, env: dict[str, str] | None, budget: str | None
    ) -> str:
        limit = _budget(budget)
        snapshot = await self._reloader.refresh(targets, self._environment(env))
        if run := tasks.scope_run(self._supervisor.context(), targets):
            await self._require_sandbox(run.id)
            return self._driver.order(CarryOn(run.id, auto, budget=limit))
        plan = plan_targets(snapshot.world.board, targets, snapshot.world.settings)
        await self._try_gates(snapshot, await self._check_plan(snapshot, plan))
        name = plan.epic or loose_name(plan)
        if commit and (files := await blocking(preflight.uncommitted, snapshot, plan)):
            whose = "that have no epic" if snapshot.world.board.means_loose(name) else f"of {name}"
            job, message = BaseJob(settings=self._settings), f"Add the tickets {whose}"
            await blocking(tracker_writes.commit_files, self._jobs, job, files, message, name)
        tickets = None if plan.epic else tuple(ticket.id for ticket in plan.tickets)
        return self._driver.order(RunEpic(name, tickets, auto, limit))

    async def workflow(
        self, path: str, inputs: dict[str, str], auto: bool, env: dict[str, str] | None, budget: str | None
    ) -> str:
        from ....workflow.loading import load_graph

        named = [inputs["epic"]] if "epic" in inputs else []
        snapshot = await self._reloader.refresh(named, self._environment(env))
        graph = await blocking(load_graph, Path(path))
        began = preflight.begun(self._driver.state)
        await self._try_gates(snapshot, await blocking(preflight.check_graph, snapshot, graph, began))
        stem = "-".join(re.findall("[a-z0-9]+", graph.name.lower()))[:40] or "workflow"
        names = (f"{stem}-{number}" for number in count(1))
        name = (await self._one_offs.unused_checkout(snapshot, Ticket(stem, graph.name), names)).ticket
        stored = inputs, self._jobs.secrets.mask_texts(inputs, field="inputs")  # Once they were not masked.
        for run in self._driver.state.runs.values():
            if (run.kind, run.template) == ("workflow", graph.name) and run.progress.inputs in stored:
                name = run.id
                break
        else:
            if name in self._driver.state.scopes:
                raise Refusal(f"Another run has just taken the name {name}. Try again.")
        for value in inputs.values():
            self._jobs.secrets.keep_typed(name, value)
        return self._driver.order(RunWorkflow(name, graph, inputs, auto, _budget(budget)))

    async def do(
        self,
        text: str,
        auto: bool,
        agent: str | None,
        template: str | None,
        env: dict[str, str] | None,
        budget: str | None,
    ) -> str:
        snapshot = await self._reloader.refresh((), self._environment(env))
        return await self._one_offs.start_task(snapshot, text, auto, agent, template, _budget(budget))

    async def set_budget(self, epic: str, budget: str) -> str:
        await self.look_up({})
        state, limit = self._supervisor.context().state, _read_budget(budget)
        is_running = epic in state.scopes and not state.scopes[epic].ended
        if not is_running and (member := state.runs.get(epic) or state.queued.get(epic)):
            epic = member.scope
        return self._driver.order(SetBudget(epic, limit))

    async def revert(self, ticket: str, token: str | None, env: dict[str, str] | None) -> str:
        named = named_in(self._driver.state, {"ticket": ticket})
        snapshot = await self._reloader.refresh(named, self._environment(env))
        return await self._one_offs.start_revert(snapshot, self._name_of(ticket), token)


def _budget(written: str | None) -> Budget | None:
    return None if written is None else _read_budget(written)


def _read_budget(written: str) -> Budget:
    try:
        return parse_budget(written)
    except ValueError as fault:
        raise Refusal(f"That is no budget: {fault}.") from None
