"""Lending the terminal to an agent's pane, or to a shell or an editor in a ticket's folder."""

import asyncio
import signal
import subprocess
import sys
from collections.abc import Awaitable, Callable
from contextlib import redirect_stdout
from functools import partial

from textual.app import SuspendNotSupported

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api.operators_terminal import ANY_TERMINAL
from wavedeck.supervisor.service.api.views import has_screen

from ...text import plain
from ..controller import Controller
from ..feed import off_thread
from ..state.view_state import ViewState

USUAL_WAY_BACK = "ctrl+q"
WAVEDECK = (sys.executable, "-P", "-c", "from wavedeck.tui.cli import main; main()")
# What a failure printed would vanish as the console came back.
PAUSE_ON_FAILURE = (
    'trap : INT QUIT; echo "$0"; "$@" || { printf "Press enter to return to wavedeck. "; read -r _; }'
)


def offer_attach(state: ViewState) -> str:
    return "attach" if state.ticket and has_screen(state.ticket) else ""


def attach_to_pane(console: Controller) -> None:
    if not offer_attach(console.state):
        raise Refusal(f"{console.state.selected} has no agent running, so there is no pane to attach to.")
    console.later(_enter_pane(console, console.state.selected))


def explain_detach(console: Controller) -> None:
    raise Refusal(f"You are in the console, not in a pane. {console.state.keys.first('quit')} quits.")


def offer_folder(word: str, state: ViewState) -> str:
    return word if state.ticket and state.ticket["worktree"] else ""


def work_in_folder(verb: str, console: Controller) -> None:
    ticket = console.state.selected
    if not offer_folder(verb, console.state):
        raise Refusal(f"{ticket} has no work folder.")
    greeting = f"In the work folder of {ticket}." + " `exit` returns to wavedeck." * (verb == "shell")
    command = [*WAVEDECK, "-C", str(console.client.project.root), verb, "--", ticket]
    run = partial(_run_in_front, ["/bin/sh", "-c", PAUSE_ON_FAILURE, plain(greeting), *command])
    console.later(_lend_terminal(console, run, f"open the folder of {ticket}"))


async def _enter_pane(console: Controller, ticket: str) -> None:
    if console.state.read_only and not await off_thread(console.client.is_running):
        raise Refusal("No supervisor is running, and a read-only console starts none.")
    with redirect_stdout(sys.__stdout__):  # Importing libtmux reads its encoding, which Textual's lacks.
        from wavedeck.supervisor.service.api.tmux_client import attach_argv

    then, read_only = _way_back(console.state.keys.first("detach")), console.state.read_only
    agent = console.state.ticket["agent"] if console.state.ticket else None
    if agent and not (agent["pane"] or read_only):
        console.say(f"Resuming the agent of {ticket}…")
    command = await off_thread(partial(attach_argv, console.client, ticket, read_only=read_only, then=then))
    await _lend_terminal(console, partial(_run, command), f"attach to {ticket}")


async def _lend_terminal(console: Controller, run: Callable[[], Awaitable[str]], purpose: str) -> None:
    if console.is_in_pane:
        return
    console.is_in_pane = True
    console.redraw()
    try:
        # Without the batch, repaints fill the queue of Textual's stopped writer, and the app hangs for good.
        with console.app.batch_update(), console.app.suspend():
            trouble = await run()
    except SuspendNotSupported:
        trouble = "this terminal cannot be lent"
    finally:
        console.is_in_pane = False
    console.say(f"✗ Could not {purpose}: {trouble}" if trouble else "", "error")
    console.main.refresh(layout=True)


def _way_back(key: str) -> list[str]:
    """More tmux commands, which add the user's own key to ctrl+q. Keymap lets only plain keys through."""
    if key in ("", USUAL_WAY_BACK):
        return []
    name = key.replace("ctrl+", "C-").replace("alt+", "M-") if "+" in key else key.upper()
    line = f" #[bold]#{{@label}}#[align=right]{key}#[nobold] returns to wavedeck "
    return [";", "bind-key", "-n", name, "detach-client", ";", "set-option", "status-format[0]", line]


async def _run_in_front(command: list[str]) -> str:
    """Ctrl-C is for the program, but the terminal sends it to the console too."""
    before = {number: signal.signal(number, lambda *_: None) for number in (signal.SIGINT, signal.SIGQUIT)}
    try:
        await (await asyncio.create_subprocess_exec(*command)).wait()
    except OSError as error:
        return str(error)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return ""


async def _run(command: list[str]) -> str:
    """Returns what went wrong. It must not raise, or Textual never takes the terminal back."""
    try:
        # tmux draws on its stdin's terminal, and prints only "[detached]". A host's prefix draws on stdout.
        screen = None if any(ANY_TERMINAL in word for word in command) else subprocess.DEVNULL
        process = await asyncio.create_subprocess_exec(*command, stdout=screen, stderr=subprocess.PIPE)
    except OSError as error:
        return str(error)
    _, said = await process.communicate()
    return said.decode(errors="replace").strip() if process.returncode else ""
