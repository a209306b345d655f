"""The calls that change the board, or concern every run."""

from contextlib import suppress

from ....board.ticket import Status
from ....engine import status
from ....engine.inputs import Cleared, Switch
from ....engine.job_base import BaseJob
from ....engine.jobs import Clean, Obstacle, WriteStatus
from ....errors import Refusal
from ....system.threads import blocking
from ...api.new_epics import file_of
from ...api.views import CreationView
from ...jobs import checkouts, gates, tracker_writes
from ...jobs.create_epic import create_epic
from .. import stopping
from .handler_base import HandlerBase


class RepositoryHandlers(HandlerBase):
    async def set_status(self, ticket: str, status: Status) -> str:
        await self._reloader.refresh([ticket])
        name = self._name_of(ticket)
        # Such a write passes, changing nothing, since the engine closes every epic that it has finished.
        known = self._jobs.tickets.board.tickets.get(name)
        if known and known.in_list and not known.epic and known.is_open and status == "done":
            raise Refusal(f"{name} is a list, and is done once all its tickets are. Set its tickets to done.")
        job = WriteStatus(name, status, settings=self._settings)
        written = await blocking(tracker_writes.write_status, self._jobs, job)
        await self._reloader.refresh()
        self._driver.flush()
        return f"{written.reason}." if isinstance(written, Obstacle) else f"Set {name} to {status}."

    async def create(self, key: str, draft: str) -> CreationView:
        if self._reloader.snapshot is None or not file_of(self._jobs.project, key).exists():
            await self._reloader.refresh()
        progress = await blocking(create_epic, self._jobs, BaseJob(settings=self._settings), key, draft)
        if progress["epic"]:
            with suppress(Refusal):  # It is made, even if a rate limit keeps it from being read yet.
                await self._reloader.refresh([progress["epic"]])
        return progress

    async def pause(self) -> str:
        await self.look_up({})
        return self._driver.order(Switch("pause"))

    async def resume(self) -> str:
        await self.look_up({})
        await self._require_sandbox(*self._driver.state.runs)
        return self._driver.order(Switch("resume"))

    async def down(self) -> str:
        return await stopping.put_down(self._supervisor)

    async def clean(self) -> str:
        await self._reloader.refresh()
        state, hosts = self._driver.state, self._supervisor.hosts
        lines = await hosts.clean() if hosts else []
        for run in [run for run in state.past.values() if run.kept]:
            async with self._jobs.ticket_locks[run.id]:
                job = Clean(run.checkout, run.shipped_head, settings=self._settings)
                result = await blocking(checkouts.remove_checkout, self._jobs, job)
            if isinstance(result, Obstacle):
                lines.append(f"Kept {run.checkout.folder}: {result.reason}.")
            else:
                self._driver.order(Cleared(run.id))
                lines.append(f"Removed {run.checkout.folder} and the branch {run.checkout.branch}.")
        lines += [
            f"Kept {run.checkout.folder}{run.host and f' on {run.host}'}: "
            f"{run.id} is {status.phase(run)}, and not merged."
            for run in state.runs.values()
            if run.stage != "closing"
        ]
        lines += await blocking(checkouts.kept_from_worktrees, self._jobs)
        if not any(run.candidate for run in state.runs.values()):
            await gates.remove_gate_worktrees(self._jobs)
        return "\n".join(lines) or "Nothing to clean."
