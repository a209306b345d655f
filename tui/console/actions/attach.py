"""Lending the terminal to an agent's pane."""

import asyncio
import subprocess
import sys
from contextlib import redirect_stdout
from functools import partial

from textual.app import SuspendNotSupported

from wavedeck.supervisor.errors import Refusal

from ..controller import Controller
from ..feed import off_thread
from ..state.view_state import ViewState

USUAL_WAY_BACK = "ctrl+q"


def offer_attach(state: ViewState) -> str:
    return "attach" if state.ticket and state.ticket["agent"] and state.ticket["agent"]["pane"] else ""


def attach_to_pane(console: Controller) -> None:
    if not offer_attach(console.state):
        raise Refusal(f"{console.state.selected} has no agent running, so there is no pane to attach to.")
    console.later(_lend_terminal(console, console.state.selected))


def explain_detach(console: Controller) -> None:
    raise Refusal(f"You are in the console, not in a pane. {console.state.keys.first('quit')} quits.")


async def _lend_terminal(console: Controller, ticket: str) -> None:
    if console.state.read_only and not await off_thread(console.client.is_running):
        raise Refusal("No supervisor is running, and a read-only console starts none.")
    with redirect_stdout(sys.__stdout__):  # Importing libtmux reads its encoding, which Textual's lacks.
        from wavedeck.supervisor.service.api.tmux_client import attach_argv

    command = await off_thread(
        partial(attach_argv, console.client, ticket, read_only=console.state.read_only)
    )
    if console.is_in_pane:
        return
    command += _way_back(console.state.keys.first("detach"))
    console.is_in_pane = True
    console.redraw()
    try:
        # Without the batch, repaints fill the queue of Textual's stopped writer, and the app hangs for good.
        with console.app.batch_update(), console.app.suspend():
            trouble = await _run(command)
    except SuspendNotSupported:
        trouble = "this terminal cannot be lent"
    finally:
        console.is_in_pane = False
    console.say(f"✗ Could not attach to {ticket}: {trouble}" if trouble else "", "error")
    console.main.refresh(layout=True)


def _way_back(key: str) -> list[str]:
    """More tmux commands, which add the user's own key to ctrl+q. Keymap lets only plain keys through."""
    if key in ("", USUAL_WAY_BACK):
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
