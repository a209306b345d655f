"""Calls for a person: the operator's own command, and the reminder that later commands show."""

import asyncio
import json
import logging
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from ...engine import status
from ...engine.context import Context
from ...system.files import write_atomically
from ...system.shortage import is_shortage
from ..api.notice_text import notice_of
from ..api.views import EventView
from ..storage.snapshot import Snapshot

NOTIFY_TIMEOUT = 60
SHORTAGE_RETRY = 5.0

log = logging.getLogger(__name__)


async def notify(snapshot: Snapshot, event: EventView) -> None:
    """One string is a shell command, and several are a program and its arguments. The event goes on stdin."""
    command = snapshot.world.settings.notify.command
    argv = ["sh", "-c", *command] if len(command) == 1 else command
    project = snapshot.config.project
    message = notice_of(project, event).replace("\0", "").encode(errors="replace").decode()
    told = {**event, "message": message, "repository": project.root.name, "root": str(project.root)}
    while True:
        try:
            process = await asyncio.create_subprocess_exec(
                *argv,
                cwd=snapshot.repo.folder,
                env={**snapshot.environment.values, "WAVEDECK_NOTICE": message},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # It may outlive the supervisor.
            )
            break
        except OSError as error:
            log.error("notify.command could not start: %s", error)
            if not is_shortage(error):
                return
        await asyncio.sleep(SHORTAGE_RETRY)
    try:
        await asyncio.wait_for(process.communicate(json.dumps(told).encode() + b"\n"), NOTIFY_TIMEOUT)
    except TimeoutError:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        log.error("notify.command was ended after %s s", NOTIFY_TIMEOUT)
    else:
        if process.returncode:
            log.error("notify.command failed with status %s", process.returncode)


class Reminders:
    """A small file that lets any command mention an unfinished epic without opening the store."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._written: object = None

    def update(self, cx: Context) -> None:
        epics = [
            {"reminder": _reminder(cx, name), "down": cx.is_down(name), "moving": status.is_moving(cx, name)}
            for name, scope in cx.state.scopes.items()
            if not scope.ended
        ]
        if epics != self._written:
            with suppress(OSError):  # A full disk is reported by the store.
                write_atomically(self._path, json.dumps(epics).encode())
                self._written = epics


def _reminder(cx: Context, name: str) -> str:
    scope = cx.state.scopes[name]
    if scope.tickets == ():
        return f"The run {name} is unfinished. `wavedeck resume` carries on."
    left = "1 ticket is" if scope.left == 1 else f"{scope.left} tickets are"
    command = " ".join(["wavedeck run", *(() if cx.board.means_loose(name) else scope.tickets or [name])])
    return f"{name} is unfinished: {left} left. `{command}` carries on."
