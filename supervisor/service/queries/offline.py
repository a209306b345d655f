"""Answers queries from the store, when no supervisor is running. Each imports only what it needs."""

import os
import time
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..api.client import Client
from ..project.paths import Project

if TYPE_CHECKING:
    from ...engine.context import Context
    from ...engine.state import State
    from ...engine.world import World
    from ..storage.snapshot import Snapshot


def open_client(project: Project) -> Client:
    return Client(project, answer_offline)


def answer_offline(project: Project, call: str, arguments: dict[str, Any]) -> Any:
    from ..storage.event_log import EventLog

    with closing(EventLog(project.store)) as log:
        if call == "events":
            return log.after(arguments["after"])
        if call == "status" and arguments.get("epic") and not log.format:
            from .plan_status import plan_view

            return plan_view(project, arguments["epic"].split(","))
    return _answer_from_state(project, call, arguments)


def _answer_from_state(project: Project, call: str, arguments: dict[str, Any]) -> Any:
    from ...engine.context import Context
    from ...engine.scheduling.scopes import note_reopened
    from ..storage.store import Store
    from ..storage.tickets_to_read import named_in, wanted_by

    with closing(Store(project.store)) as store:
        state = store.load()
        wanted = wanted_by(state) | named_in(state, arguments)
        if call in ("status", "epics"):
            from ..api.autostart import is_kept
            from .epic_status import EpicStatus

            note_reopened(
                cx := Context(state, _world_for_status(project, state, wanted), time.time()), fresh=True
            )
            if call == "epics":
                return EpicStatus().epics(cx, supervised=is_kept(project))
            _apply_unrecorded(project, cx)
            return {
                **EpicStatus().status(cx, arguments.get("epic"), supervised=is_kept(project)),
                "seq": store.last_seq(),
            }

        from ...system.executor import LocalExecutor
        from .query_handlers import QueryHandlers

        snapshot = _snapshot(project, state, wanted)
        note_reopened(cx := Context(state, snapshot.world, time.time()), fresh=True)
        if call == "preview_revert":
            _apply_unrecorded(project, cx)
        answer = getattr(QueryHandlers(store, LocalExecutor(project.tag)), call)(cx, snapshot, **arguments)
        return answer() if callable(answer) else answer


def _apply_unrecorded(project: Project, cx: "Context") -> None:
    """What the operator did with no supervisor to record it: reverts, and orders given by force."""
    from ...engine.inputs import Order, Switch
    from ...engine.order_checks import why_not
    from ...engine.orders import apply_order, apply_switch
    from ...engine.scheduling.operator_changes import park_reverted
    from ..api.standing_orders import is_put_down, stopped_tickets

    park_reverted(cx)
    for ticket in stopped_tickets(project):
        if not why_not(cx, "stop", ticket):
            apply_order(cx, Order("stop", ticket))
    if is_put_down(project):
        apply_switch(cx, Switch("down"))


def _world_for_status(project: Project, state: "State", wanted: set[str]) -> "World":
    """The commonest query asks git nothing, unless the base is not checked out or a merge may be undone."""
    from ...engine.world import World
    from ..project.config import Config
    from ..project.masked_board import masked_for_client

    config = Config(project)
    board = config.read_board(wanted)
    merged = (board.tickets.get(name) for merge in state.merges.values() for name in merge.closes)
    if any(ticket and ticket.is_open for ticket in merged):
        return _snapshot(project, state, wanted).world
    return World(config.written, masked_for_client(config, board), in_git=bool(config.tracker.paths))


def _snapshot(project: Project, state: "State", wanted: set[str]) -> "Snapshot":
    from ..project.environment import Environment
    from ..project.masked_board import masked_for_client
    from ..storage.reverts import Landings, RevertLedger
    from ..storage.snapshot import SnapshotRequest, pinned_base, take_snapshot

    request = SnapshotRequest(Environment(os.environ), wanted, pinned_base(state), Landings.of(state))
    snapshot = take_snapshot(project, request, RevertLedger(project))
    board = masked_for_client(snapshot.config, snapshot.world.board)
    return replace(snapshot, world=replace(snapshot.world, board=board))
