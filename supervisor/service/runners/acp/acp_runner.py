"""The `AgentRunner` that speaks ACP. Panes are the terminal runner's business, and so is any other agent."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

from ....engine.agent_jobs import Answer, Answered, Deliver, Delivered, Launch, LaunchId
from ....errors import Refusal
from ....system.threads import blocking
from ....system.tmux.panes import Pane
from ....system.tmux.syntax import LinkLost
from ..terminal.launch import LaunchRecord, group_of, start_pane
from ..terminal.monitor import Monitor
from ..terminal.runner import TerminalRunner
from .acp_monitor import AcpMonitor, NoClient
from .client_command import require_sdk, socket_of, with_client
from .wire import FINISHES_WITHIN, ClientOrder, why_not_free


class AcpRunner(TerminalRunner):
    async def deliver(self, job: Deliver) -> Delivered:
        try:
            monitor = await self._monitor(job.launch)
        except LinkLost as cause:
            return Delivered("later", str(cause))
        if not isinstance(monitor, AcpMonitor):
            return await super().deliver(job)
        try:
            # Writing a prompt discards the report, so it is not done for one that was taken before a crash.
            if (state := (await monitor.order(ClientOrder())).state).delivered != job.number:
                if why := why_not_free(state):
                    return Delivered("later", why)
                text = self._write(monitor, job.message)
                if why := (
                    await monitor.order(ClientOrder(do="deliver", number=job.number, text=text))
                ).refused:
                    return Delivered("later", why)
        except NoClient as cause:
            if not (last := monitor.last_state()) or last.delivered != job.number:
                return Delivered("later", str(cause))
        self._tell_afresh(monitor)
        return Delivered("sent")

    async def answer(self, job: Answer) -> Answered:
        if not isinstance(monitor := await self._monitor(job.launch), AcpMonitor):
            return await super().answer(job)
        reply = await monitor.order(ClientOrder(do=job.choice, fingerprint=job.fingerprint, text=job.text))
        if reply.refused:
            raise Refusal(reply.refused)
        self._tell_afresh(monitor)
        return Answered()

    async def close(self, kill: bool) -> None:
        async with self._ending(lambda other: kill):
            await super().close(kill)

    async def _clear(self, launch: LaunchId, up_to: float) -> None:
        async with self._ending(lambda other: other.number <= up_to and group_of(other) == group_of(launch)):
            await super()._clear(launch, up_to)

    @contextlib.asynccontextmanager
    async def _ending(self, is_over: Callable[[LaunchId], bool]) -> AsyncIterator[None]:
        """First gives each turn a moment to end, as some agents tell only then what it has cost."""
        over = [it for it in self._monitors.values() if isinstance(it, AcpMonitor) and is_over(it.launch)]
        if over:
            orders = (
                asyncio.wait_for(it.order(ClientOrder(do="finish")), FINISHES_WITHIN * 1.5) for it in over
            )
            await asyncio.gather(*orders, return_exceptions=True)
        yield
        for monitor in over:  # A client that was killed has left its socket.
            with contextlib.suppress(OSError):
                socket_of(self.resources.project, monitor.launch).unlink()

    async def _start(self, job: Launch) -> tuple[Pane, LaunchRecord]:
        if (profile := self.resources.profiles.get(job.launch.agent)) and profile.protocol == "acp":
            await blocking(require_sdk, profile.name)
        return await start_pane(self.resources, job, with_client)

    def _new_monitor(self, pane: Pane, record: LaunchRecord) -> Monitor:
        return (AcpMonitor if record.protocol == "acp" else Monitor)(self.resources, pane, record)
