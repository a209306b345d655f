"""Calls for a person: the operator's own command, and the reminder that later commands show."""

import asyncio
import json
import subprocess
from contextlib import suppress
from pathlib import Path

from ...engine import status
from ...engine.context import Context
from ...system.files import write_atomically
from ..api.views import EventView
from ..storage.snapshot import Snapshot

NOTIFY_TIMEOUT = 60


async def notify(snapshot: Snapshot, event: EventView) -> None:
    """One string is a shell command, and several are a program and its arguments. The event goes on stdin."""
    command = snapshot.world.settings.notify.command
    argv = ["sh", "-c", *command] if len(command) == 1 else command
    try:
        process = await asyncio.create_subprocess_exec(
            *argv,
            cwd=snapshot.repo.folder,
            env=snapshot.environment.values,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
    except OSError as error:
        print(f"notify.command could not start: {error}", flush=True)
        return
    try:
        await asyncio.wait_for(process.communicate(json.dumps(event).encode() + b"\n"), NOTIFY_TIMEOUT)
    except TimeoutError:
        process.kill()
    if process.returncode != 0:
        print(f"notify.command failed for event {event['seq']} (status {process.returncode})", flush=True)


class Reminders:
    """A small file that lets any command mention an unfinished epic without opening the store."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._written: object = None

    def update(self, cx: Context) -> None:
        epics = [
            {"reminder": _reminder(cx, name), "moving": not cx.shared.down and status.is_moving(cx, name)}
            for name, scope in cx.state.scopes.items()
            if not scope.ended
        ]
        if epics != self._written:
            with suppress(OSError):  # A full disk is reported by the store.
                write_atomically(self._path, json.dumps(epics).encode())
                self._written = epics


def _reminder(cx: Context, name: str) -> str:
    scope, run = cx.state.scopes[name], cx.state.runs.get(name)
    if scope.tickets == ():
        command = run.needs.command if run and run.needs and not cx.shared.down else "wavedeck resume"
        return f"The workflow run {name} is unfinished. `{command}` carries on."
    left = "1 ticket is" if scope.left == 1 else f"{scope.left} tickets are"
    return (
        f"{name} is unfinished: {left} left. `wavedeck run {' '.join(scope.tickets or [name])}` carries on."
    )
