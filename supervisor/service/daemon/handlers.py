"""What a running supervisor does for each call of a client."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from ...board.draft import read_draft
from ...board.plan import Plan
from ...board.ticket import Status, Ticket
from ...codes import Dependants, Verb
from ...engine import orders, status, stepping_in
from ...engine.agent import authors, permissions
from ...engine.agent_jobs import Answer, LaunchId
from ...engine.context import Context
from ...engine.inputs import CarryOn, Cleared, Noted, Order, RunEpic, RunWorkflow, Switch
from ...engine.job_base import BaseJob, JobSettings
from ...engine.jobs import Clean, Failed, HandIn, Obstacle, WriteStatus
from ...engine.run.branches import new_checkout
from ...engine.scheduling import tasks
from ...errors import Refusal
from ...system.threads import blocking
from ..api.views import PaneView, SandboxView
from ..diagnostics import preflight
from ..diagnostics.sandbox_outlook import require_sandbox
from ..jobs import checkouts, gates, set_aside, tracker_writes
from ..jobs.job_context import JobContext
from ..project.environment import Environment
from ..project.granted_commands import always_file, keep_always
from ..queries.plan_status import loose_name, plan_targets
from ..queries.ticket_detail import ticket_name
from ..storage.snapshot import Snapshot
from ..storage.tickets_to_read import named_in
from . import commenting, stopping
from .one_offs import OneOffs
from .supervisor import Supervisor

ANSWERING = ("approve", "reject", "answer")
QUEUEING = ("queue", "queue-next")
HAND_IN_PATIENCE = 20  # Its commit hooks may take minutes.
QUICK_BOARD = 2_000
QUICK_LOOK = 0.05


class Handlers:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._driver, self._reloader = supervisor.driver, supervisor.reloader
        self._trying = asyncio.Lock()
        self._one_offs = OneOffs(supervisor, self._try_gates)

    @property
    def _jobs(self) -> JobContext:
        snapshot, shared = self._reloader.snapshot, self._supervisor.jobs
        return shared.under(snapshot.world.job_settings) if snapshot else shared

    async def answer(self, query: str, arguments: dict[str, Any]) -> Any:
        if query == "events":
            return self._driver.store.after(arguments["after"])
        await self.look_up(arguments, afresh=query == "preview")
        if query == "status":
            await self._look_quickly()
            return self._supervisor.status(arguments["epic"])
        if query == "transcript":
            name = ticket_name(self._supervisor.context(), arguments["ticket"])
            await self._supervisor.runner.keep_transcripts(name)
        snapshot, world = self._supervisor.snapshot, self._supervisor.world
        if query.startswith("preview"):
            snapshot = await self._reloader.peek(self._environment(arguments["env"]))
            world = snapshot.world
        cx = replace(self._supervisor.context(), world=world)
        answer = getattr(self._supervisor.queries, query)(cx, snapshot, **arguments)
        return await blocking(answer) if callable(answer) else answer

    async def look_up(self, arguments: dict[str, Any], *, afresh: bool = False) -> None:
        """Reads the board again if the call names a ticket that it lacks."""
        named, snapshot = named_in(self._driver.state, arguments), self._reloader.snapshot
        unstarted = named - self._driver.state.runs.keys()
        if afresh or snapshot is None or not all(map(snapshot.world.board.find, unstarted)):
            await self._reloader.refresh(named)

    async def _look_quickly(self) -> None:
        """So that an edit made a moment ago shows, before the file watcher has heard of it."""
        snapshot = self._supervisor.snapshot
        if snapshot.board_paths and len(snapshot.world.board.tickets) <= QUICK_BOARD:
            reading = self._supervisor.spawn("Reading the board", self._reloader.try_refresh())
            await asyncio.wait([reading], timeout=QUICK_LOOK)

    @property
    def _settings(self) -> JobSettings:
        """For the jobs that a client asks to have done at once, and not through the engine."""
        return self._supervisor.snapshot.world.job_settings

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
        from ..diagnostics.sandbox_trial import try_before_run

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

    async def run(self, targets: list[str], auto: bool, commit: bool, env: dict[str, str] | None) -> str:
        snapshot = await self._reloader.refresh(targets, self._environment(env))
        if run := tasks.scope_run(self._supervisor.context(), targets):
            await self._require_sandbox(run.id)
            return self._driver.order(CarryOn(run.id, auto))
        plan = plan_targets(snapshot.world.board, targets, snapshot.world.settings)
        await self._try_gates(snapshot, await self._check_plan(snapshot, plan))
        name = plan.epic or loose_name(plan)
        if commit and (files := await blocking(preflight.uncommitted, snapshot, plan)):
            job, message = BaseJob(settings=self._settings), f"Add the tickets of {name}"
            await blocking(tracker_writes.commit_files, self._jobs, job, files, message, name)
        tickets = None if plan.epic else tuple(ticket.id for ticket in plan.tickets)
        return self._driver.order(RunEpic(name, tickets, auto))

    async def workflow(
        self, path: str, inputs: dict[str, str], auto: bool, env: dict[str, str] | None
    ) -> str:
        from ...workflow.loading import load_graph

        named = [inputs["epic"]] if "epic" in inputs else []
        snapshot = await self._reloader.refresh(named, self._environment(env))
        graph = await blocking(load_graph, Path(path))
        began = preflight.begun(self._driver.state)
        await self._try_gates(snapshot, await blocking(preflight.check_graph, snapshot, graph, began))
        name = await blocking(self._unused_name, snapshot, graph.name)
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
        return self._driver.order(RunWorkflow(name, graph, inputs, auto))

    def _unused_name(self, snapshot: Snapshot, graph: str) -> str:
        stem = "-".join(re.findall("[a-z0-9]+", graph.lower()))[:40] or "workflow"
        names = (f"{stem}-{number}" for number in count(1))
        free = (n for n in names if n not in self._driver.state.scopes and not snapshot.world.board.find(n))
        cx = self._supervisor.context()
        return checkouts.first_unused(self._jobs, (new_checkout(cx, Ticket(n, graph)) for n in free)).ticket

    async def do(
        self, text: str, auto: bool, agent: str | None, template: str | None, env: dict[str, str] | None
    ) -> str:
        snapshot = await self._reloader.refresh((), self._environment(env))
        return await self._one_offs.start_task(snapshot, text, auto, agent, template)

    async def revert(self, ticket: str, token: str | None, env: dict[str, str] | None) -> str:
        named = named_in(self._driver.state, {"ticket": ticket})
        snapshot = await self._reloader.refresh(named, self._environment(env))
        self._driver.flush()
        return await self._one_offs.start_revert(
            snapshot, ticket_name(self._supervisor.context(), ticket), token
        )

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
        if verb in QUEUEING and not orders.why_not(cx, verb, name):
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
        orders.check_order(cx, order := replace(order, ticket=ticket_name(cx, order.ticket)))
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
        if order.ticket in cx.board.tickets and (why := self._supervisor.snapshot.config.tracker.read_only):
            raise Refusal(why)
        return stepping_in.what_drop_does(cx, order) if preview else self._driver.order(order)

    async def approve_always(self, ticket: str, token: str | None) -> str:
        await self.look_up({"ticket": ticket})
        cx, project = self._supervisor.context(), self._supervisor.project
        run = cx.state.runs.get(name := ticket_name(cx, ticket))
        if not run or orders.why_not(cx, "approve", name) or token not in (None, orders.token(run)):
            return await self.act("approve", name, "", token)  # Which refuses, and says why.
        keep_always(project, patterns := permissions.patterns_to_keep(run, orders.asking(run)))
        listed = " and ".join(f"`{pattern}`" for pattern in patterns)
        kept = f"Agents may now run {listed} unasked. To undo that, edit {always_file(project)}"
        self._driver.tell(Noted(name, kept))
        try:
            return f"{await self.act('approve', name, '', orders.token(run))} {kept}"
        except Refusal as refusal:
            raise Refusal(f"{refusal} {kept}") from None

    async def comment(self, ticket: str, place: str, text: str, shown: dict[str, str] | None) -> str:
        await self.look_up({"ticket": ticket})
        return await commenting.keep_comment(self._supervisor, ticket, place, text, shown)

    async def edit_comment(self, ticket: str, number: int, text: str) -> str:
        return commenting.reword_comment(self._supervisor, ticket, number, text)

    async def delete_comment(self, ticket: str, number: int | None) -> str:
        return commenting.reword_comment(self._supervisor, ticket, number, None)

    async def why_not(self, verb: Verb, ticket: str) -> str:
        cx = self._supervisor.context()
        return orders.why_not(cx, verb, ticket_name(cx, ticket))

    async def set_status(self, ticket: str, status: Status) -> str:
        await self._reloader.refresh([ticket])
        name = ticket_name(self._supervisor.context(), ticket)
        job = WriteStatus(name, status, settings=self._settings)
        written = await blocking(tracker_writes.write_status, self._jobs, job)
        await self._reloader.refresh()
        self._driver.flush()
        return f"{written.reason}." if isinstance(written, Obstacle) else f"Set {name} to {status}."

    async def create(self, draft: str) -> str:
        await self._reloader.refresh()
        job = BaseJob(settings=self._settings)
        name = await blocking(tracker_writes.create_epic, self._jobs, job, read_draft(draft))
        await self._reloader.refresh([name])
        return name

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
        state, lines = self._driver.state, []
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
            f"Kept {run.checkout.folder}: {run.id} is {status.phase(run)}, and not merged."
            for run in state.runs.values()
            if run.stage != "closing"
        ]
        lines += await blocking(checkouts.kept_from_worktrees, self._jobs)
        if not any(run.candidate for run in state.runs.values()):
            await gates.remove_gate_worktrees(self._jobs)
        return "\n".join(lines) or "Nothing to clean."

    async def screens(self, tickets: list[str], ansi: bool) -> dict[str, str]:
        cx, runner = self._supervisor.context(), self._supervisor.runner
        shown = {given: launch for given in tickets if (launch := _shown_launch(cx, ticket_name(cx, given)))}
        screens = await asyncio.gather(*(runner.screen(launch, ansi) for launch in shown.values()))
        return {name: screen for name, screen in zip(shown, screens, strict=True) if screen is not None}

    async def pane(self, ticket: str) -> PaneView:
        cx = self._supervisor.context()
        if not (launch := _shown_launch(cx, name := ticket_name(cx, ticket))):
            raise Refusal(f"{name} has no pane now. `wavedeck log {name}` shows what has happened to it.")
        return PaneView(socket=str(self._supervisor.project.tmux_socket), launch=launch.number)


def _shown_launch(cx: Context, name: str) -> LaunchId | None:
    session = status.main_session(cx.state.runs[name]) if name in cx.state.runs else None
    return session.launch if session and session.pane else None
