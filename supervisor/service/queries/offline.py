"""Answers queries from the store, when no supervisor is running. Each imports only what it needs."""

import os
import time
from contextlib import closing
from typing import Any

from ..api.client import Client
from ..project.paths import Project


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
    from ..storage.wanted import named_in, wanted_by

    with closing(Store(project.store)) as store:
        state = store.load()
        wanted = wanted_by(state) | named_in(state, arguments)
        if call == "status":  # The commonest query asks git nothing.
            from ...engine.world import World
            from ..project.config import Config
            from .epic_status import EpicStatus

            config = Config(project)
            board = config.tracker.read(wanted)
            on_base = (
                project.git_dir / "HEAD"
            ).read_bytes() == f"ref: refs/heads/{state.shared.branch}\n".encode()
            world = World(config.written, board, in_git=bool(config.tracker.paths), on_base=on_base)
            note_reopened(cx := Context(state, world, time.time()), fresh=True)
            return {
                **EpicStatus().status(cx, arguments.get("epic"), supervised=False),
                "seq": store.last_seq(),
            }

        from ...system.executor import LocalExecutor
        from ..project.environment import Environment
        from ..storage.snapshot import pinned_base, take_snapshot
        from .answers import Answers

        snapshot = take_snapshot(project, Environment(os.environ), wanted, pinned_base(state))
        note_reopened(cx := Context(state, snapshot.world, time.time()), fresh=True)
        answer = getattr(Answers(store, LocalExecutor(project.tag)), call)(cx, snapshot, **arguments)
        return answer() if callable(answer) else answer
