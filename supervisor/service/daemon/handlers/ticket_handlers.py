"""The calls that decide something about one ticket."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from ....codes import Dependants, Verb
from ....engine import order_checks, stepping_in
from ....engine.agent import authors, permissions
from ....engine.agent_jobs import Answer
from ....engine.inputs import Attaching, Noted, Order
from ....engine.jobs import Failed, HandIn, Obstacle
from ....engine.scheduling import tasks
from ....engine.state import Session
from ....errors import Refusal, Unrecorded
from ....system.threads import blocking
from ...diagnostics import preflight
from ...jobs import set_aside
from ...project.granted_commands import always_file, keep_always
from ...queries.ticket_detail import ticket_name
from .. import commenting, stopping
from .handler_base import HandlerBase

ANSWERING = ("approve", "reject", "answer")
QUEUEING = ("queue", "queue-next")
COMES_UP_WITHIN = 60  # On a busy machine. A program that is still loading drops what is typed.
HAND_IN_PATIENCE = 20  # Its commit hooks may take minutes.


class TicketHandlers(HandlerBase):
    async def act(self, verb: Verb, ticket: str, text: str, token: str | None) -> str:
        if verb == "stop" and (started := stopping.started_ticket(self._supervisor, ticket)):
            return await stopping.stop_ticket(self._supervisor, Order(verb, started, text, token))
        if verb == "start-over":
            return await self.retry(ticket, True, None, None, token)
        if verb == "hand-in":
            return await self.hand_in(ticket, {}, token)
        await self._supervisor.started.wait()
        await self.look_up({"ticket": ticket}, afresh=verb in (*QUEUEING, "drop"))
        cx = self._supervisor.context()
        name = ticket_name(cx, ticket)
        if verb == "stop" and name in cx.state.runs:
            return await stopping.stop_ticket(self._supervisor, Order(verb, name, text, token))
        if verb == "queue" and (past := cx.state.past.get(name)) and tasks.can_run_again(cx, past):
            return await self._one_offs.queue_task(past)
        if verb in QUEUEING and not order_checks.why_not(cx, verb, name):
            await self._check_plan(self._supervisor.snapshot, cx.world.plan(name, (name,)), parked_too=True)
        elif verb in ("retry", "restart"):
            await self._reloader.try_refresh()  # The operator may just have mended the settings.
            await self._require_sandbox(name)
        reply = self._driver.order(Order(verb, name, text, token))
        self._jobs.secrets.keep_typed(name, text)
        for number, pending in list(self._driver.state.jobs.items()):
            pressing = pending.ticket == name and isinstance(pending.job, Answer) and verb in ANSWERING
            if pressing and isinstance(result := await self._driver.result_of(number), Failed):
                raise Refusal(result.reason)
        return reply

    async def _checked(self, order: Order) -> Order:
        """With its ticket's own name, once the board and the settings have been read afresh."""
        await self._supervisor.started.wait()
        await self.look_up({"ticket": order.ticket})
        await self._reloader.try_refresh()
        cx = self._supervisor.context()
        order_checks.check_order(cx, order := replace(order, ticket=ticket_name(cx, order.ticket)))
        return order

    async def retry(
        self, ticket: str, fresh: bool, agent: str | None, model: str | None, token: str | None
    ) -> str:
        if not fresh and agent is None and model is None:
            return await self.act("retry", ticket, "", token)
        if "" in (agent, model):
            raise Refusal(f"The name of the {'agent' if agent == '' else 'model'} is empty.")
        order = await self._checked(
            Order("start-over" if fresh else "reassign", ticket, "", token, agent, model)
        )
        cx, name = self._supervisor.context(), order.ticket
        await self._require_sandbox(name)
        run = cx.state.runs.get(name)
        if agent or model:
            if run:
                graph, author = cx.graph(run), authors.author_of(cx, run)
            else:
                queued = cx.board.tickets[name]
                graph = cx.world.template(cx.world.template_name(queued))
                author = cx.state.queued[name].agent or queued.agent or cx.settings.agent.use
            began = preflight.begun(cx.state).get(name)
            await blocking(
                preflight.check_author, self._supervisor.snapshot, graph, agent or author, model, began
            )
        if run and agent and (fault := authors.why_not_confined(cx.world, run, agent)):
            raise Refusal(fault)
        if run and fresh:
            keep_as = await blocking(set_aside.unused_attempt, self._jobs.repo, run.checkout.branch)
            order = replace(order, keep_as=keep_as)
        return self._driver.order(order)

    async def hand_in(self, ticket: str, outputs: dict[str, str], token: str | None) -> str:
        order = await self._checked(Order("hand-in", ticket, token=token, outputs=outputs))
        await self._require_sandbox(order.ticket)
        reply, run = self._driver.order(order), self._driver.state.runs[order.ticket]
        if run.job and isinstance(self._driver.state.jobs[run.job].job, HandIn):
            with suppress(TimeoutError):
                result = await asyncio.wait_for(self._driver.result_of(run.job), HAND_IN_PATIENCE)
                if isinstance(result, Obstacle):
                    raise Refusal(f"{run.id} cannot be handed in, and is blocked: {result.reason}")
        return reply

    async def drop(self, ticket: str, dependants: Dependants, token: str | None, preview: bool) -> str:
        order = await self._checked(Order("drop", ticket, token=token, dependants=dependants))
        cx = self._supervisor.context()
        known = cx.board.tickets.get(order.ticket)
        if known and (why := self._supervisor.snapshot.config.tracker.owner(known).read_only):
            raise Refusal(why)
        return stepping_in.what_drop_does(cx, order) if preview else self._driver.order(order)

    async def approve_always(self, ticket: str, token: str | None) -> str:
        await self.look_up({"ticket": ticket})
        cx, project = self._supervisor.context(), self._supervisor.project
        run = cx.state.runs.get(name := ticket_name(cx, ticket))
        if (
            not run
            or order_checks.why_not(cx, "approve", name)
            or token not in (None, order_checks.token(run))
        ):
            return await self.act("approve", name, "", token)  # Which refuses, and says why.
        keep_always(project, patterns := permissions.patterns_to_keep(run, order_checks.asking(run)))
        listed = " and ".join(f"`{pattern}`" for pattern in patterns)
        kept = f"Agents may now run {listed} unasked. To undo that, edit {always_file(project)}"
        self._driver.tell(Noted(name, kept))
        try:
            return f"{await self.act('approve', name, '', order_checks.token(run))} {kept}"
        except Refusal as refusal:
            raise Refusal(f"{refusal} {kept}") from None

    async def resume_agent(self, ticket: str) -> None:
        await self._supervisor.started.wait()
        name = self._name_of(ticket)

        def woken() -> Session | None:
            session = self._session_of(name)
            return session if session and session.woken else None

        with suppress(Unrecorded):  # A pane that is there can be entered on a full disk too.
            self._driver.order(Attaching(name))
        launching = session.job if (session := woken()) and session.is_waking else None
        if launching and isinstance(result := await self._driver.result_of(launching), Failed):
            raise Refusal(f"The agent of {name} could not be resumed: {result.reason}")
        # While it draws its history it looks busy, which with a person there would pass for an answer.
        self._supervisor.listeners.add(changed := asyncio.Event())
        with suppress(TimeoutError):
            async with asyncio.timeout(COMES_UP_WITHIN):
                while launching and (session := woken()) and session.state in ("starting", "working"):
                    await changed.wait()
                    changed.clear()
        self._supervisor.listeners.discard(changed)

    async def comment(self, ticket: str, place: str, text: str, shown: dict[str, str] | None) -> str:
        await self.look_up({"ticket": ticket})
        return await commenting.keep_comment(self._supervisor, ticket, place, text, shown)

    async def edit_comment(self, ticket: str, number: int, text: str) -> str:
        return commenting.reword_comment(self._supervisor, ticket, number, text)

    async def delete_comment(self, ticket: str, number: int | None) -> str:
        return commenting.reword_comment(self._supervisor, ticket, number, None)
