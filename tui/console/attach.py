"""Lending the terminal to an agent's pane."""

import asyncio
import subprocess
import sys
from contextlib import redirect_stdout
from functools import partial

from textual.app import SuspendNotSupported

from .base_app import BaseApp
from .feed import off_thread
from .state.actions import ACTIONS


async def attach_to_pane(app: BaseApp, ticket: str) -> None:
    with redirect_stdout(sys.__stdout__):  # Importing libtmux reads its encoding, which Textual's lacks.
        from wavedeck.supervisor.service.api.tmux_client import attach_argv

    command = await off_thread(partial(attach_argv, app.client, ticket, read_only=app.state.read_only))
    if app.is_in_pane:
        return
    command += _way_back(app.state.keys.first("detach"))
    app.is_in_pane = True
    app.redraw()
    try:
        # Without the batch, repaints fill the queue of Textual's stopped writer, and the app hangs for good.
        with app.batch_update(), app.suspend():
            trouble = await _run(command)
    except SuspendNotSupported:
        trouble = "this terminal cannot be lent"
    finally:
        app.is_in_pane = False
    app.say(f"✗ Could not attach to {ticket}: {trouble}" if trouble else "", "error")
    app.canvas.refresh()


def _way_back(key: str) -> list[str]:
    """More tmux commands, which add the user's own key to ctrl+q. Keymap lets only plain keys through."""
    if key in ("", ACTIONS["detach"].keys):
        return []
    name = key.replace("ctrl+", "C-").replace("alt+", "M-") if "+" in key else key.upper()
    line = f" #[bold]#{{@label}}#[align=right]{key}#[nobold] returns to wavedeck "
    return [";", "bind-key", "-n", name, "detach-client", ";", "set-option", "status-format[0]", line]


async def _run(command: list[str]) -> str:
    """Returns what went wrong. It must not raise, or Textual never takes the terminal back."""
    try:
        # tmux draws on the terminal of its stdin. It prints only "[detached]", which is litter.
        process = await asyncio.create_subprocess_exec(
            *command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
    except OSError as error:
        return str(error)
    _, said = await process.communicate()
    return said.decode(errors="replace").strip() if process.returncode else ""
