"""Answers a client's questions from the store, when no supervisor is running."""

import os
import time
from contextlib import closing
from typing import Any

from ..api.views import StatusView
from ..project.paths import Project
from ..storage.event_log import EventLog


def answer_offline(project: Project, call: str, arguments: dict[str, Any]) -> Any:
    """The commonest questions are answered without loading the engine."""
    with closing(EventLog(project.store)) as log:
        if call == "events" and (not arguments["ticket"] or log.latest(arguments["ticket"], 1)):
            return log.after(arguments["after"], arguments["ticket"])
        if call == "status" and arguments["epic"] and not log.has_tables:
            from .plan_status import plan_view

            return plan_view(project, arguments["epic"].split(","))
    return _status(project, arguments["epic"]) if call == "status" else _answer(project, call, arguments)


def _status(project: Project, epic: str | None) -> StatusView:
    """It asks git nothing, and is spared the imports of the other answers."""
    from ...engine.context import Context
    from ...engine.scheduling.scopes import note_reopened
    from ...engine.world import World
    from ..project.config import Workspace
    from ..storage.store import Store
    from ..storage.wanted import named_in, wanted_by
    from .epic_status import Overview

    with closing(Store(project.store)) as store:
        state, workspace = store.load(), Workspace(project)
        board = workspace.tracker.read(wanted_by(state) | named_in(state, {"epic": epic}))
        on_base = (project.git_dir / "HEAD").read_bytes() == f"ref: refs/heads/{state.deck.branch}\n".encode()
        world = World(workspace.written, board, workspace.template, bool(workspace.tracker.paths), on_base)
        note_reopened(cx := Context(state, world, time.time()), fresh=True)
        return {**Overview().status(cx, epic, supervised=False), "seq": store.last_seq()}


def _answer(project: Project, call: str, arguments: dict[str, Any]) -> Any:
    from ...engine.context import Context
    from ...engine.scheduling.scopes import note_reopened
    from ..project.environment import Environment
    from ..storage.snapshot import pinned_base, survey
    from ..storage.store import Store
    from ..storage.wanted import named_in, wanted_by
    from .answers import Answers

    with closing(Store(project.store)) as store:
        state = store.load()
        wanted = wanted_by(state) | named_in(state, arguments)
        around = survey(project, Environment(os.environ), wanted, pinned_base(state))
        note_reopened(cx := Context(state, around.world, time.time()), fresh=True)
        answer = getattr(Answers(store), call)(cx, around, **arguments)
        return answer() if callable(answer) else answer
