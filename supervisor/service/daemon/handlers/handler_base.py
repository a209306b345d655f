"""What the handlers share: the supervisor's parts, and the checks before work starts."""

import asyncio
from typing import Any

from ....board.plan import Plan
from ....board.ticket import NO_EPIC
from ....engine import status
from ....engine.inputs import Noted
from ....engine.job_base import JobSettings
from ....engine.state import Session
from ....errors import Refusal
from ....system.threads import blocking
from ...api.views import SandboxView
from ...diagnostics import preflight
from ...diagnostics.sandbox_outlook import require_sandbox
from ...jobs.job_context import JobContext
from ...project.environment import Environment
from ...queries.ticket_detail import ticket_name
from ...storage.snapshot import Snapshot
from ...storage.tickets_to_read import named_in
from ..one_offs import OneOffs
from ..supervisor import Supervisor


class HandlerBase:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._driver, self._reloader = supervisor.driver, supervisor.reloader
        self._trying = asyncio.Lock()
        self._one_offs = OneOffs(supervisor, self._try_gates)

    @property
    def _jobs(self) -> JobContext:
        snapshot, shared = self._reloader.snapshot, self._supervisor.jobs
        return shared.under(snapshot.world.job_settings) if snapshot else shared

    @property
    def _settings(self) -> JobSettings:
        """For the jobs that a client asks to have done at once, and not through the engine."""
        return self._supervisor.snapshot.world.job_settings

    async def look_up(self, arguments: dict[str, Any], *, afresh: bool = False) -> None:
        """Reads the board again if the call names a ticket that it lacks."""
        named, snapshot = named_in(self._driver.state, arguments), self._reloader.snapshot
        unstarted = named - self._driver.state.runs.keys() - (self._reloader.wanted() & {NO_EPIC})
        if afresh or snapshot is None or not all(map(snapshot.world.board.find, unstarted)):
            await self._reloader.refresh(named)

    def _name_of(self, given: str) -> str:
        return ticket_name(self._supervisor.context(), given)

    def _session_of(self, name: str) -> Session | None:
        return status.main_session(run) if (run := self._driver.state.runs.get(name)) else None

    def _environment(self, given: dict[str, str] | None) -> Environment:
        present = self._reloader.environment
        environment = Environment(given or present.values)
        return present if environment.values == present.values else environment

    async def _check_plan(self, snapshot: Snapshot, plan: Plan, *, parked_too: bool = False) -> SandboxView:
        if plan.errors:
            raise Refusal("\n".join(plan.errors))
        began = preflight.begun(self._driver.state)
        return await blocking(preflight.check_plan, snapshot, plan, began, parked_too=parked_too)

    async def _require_sandbox(self, *names: str) -> None:
        """If one of these runs is confined."""
        if any(map(preflight.begun(self._driver.state).get, names)):
            await self._reloader.try_refresh()  # The operator may just have turned it off.
            await blocking(require_sandbox, self._supervisor.snapshot.config, began_confined=True)

    async def _try_gates(self, snapshot: Snapshot, sandbox: SandboxView) -> None:
        """For the console. A command has done it already, where Ctrl-C can reach it."""
        if not sandbox["tries_gates"]:
            return
        from ...diagnostics.sandbox_trial import try_before_run

        def say(text: str) -> None:
            self._driver.tell(Noted(None, text))

        async with self._trying:
            # As a job, it is given time to tidy up when the supervisor leaves.
            trial = asyncio.create_task(try_before_run(snapshot.config, say, self._jobs.executor), name="job")
            leaving = asyncio.create_task(self._supervisor.leaving.wait())
            await asyncio.wait([trial, leaving], return_when=asyncio.FIRST_COMPLETED)
            leaving.cancel()
            if trial.cancel():
                raise Refusal("The supervisor was stopped while it tried the gates, so nothing was started.")
        try:
            trial.result()
        except Refusal as refusal:  # It is too long for the console's one line.
            self._driver.tell(Noted(None, *str(refusal).split("\n", 1)))
            raise
