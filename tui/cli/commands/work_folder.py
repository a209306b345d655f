"""A shell, a command or an editor in a ticket's work folder."""

import os
import shlex
import shutil
import signal
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

import click

from ....supervisor.errors import Refusal
from ....supervisor.service.api.views import WorkplaceView
from ..arguments import ticket_argument
from ..invocation import Invocation, pass_invocation


@click.command()
@ticket_argument
@click.argument("command", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
@click.option(
    "--unconfined", is_flag=True, help="Run outside the ticket's sandbox, with all your own rights."
)
@pass_invocation
def shell(invocation: Invocation, ticket: str, command: tuple[str, ...], unconfined: bool) -> None:
    """Open a shell, or run a command, in a ticket's work folder."""
    argv = list(command) or [os.environ.get("SHELL") or "/bin/sh"]
    place = _enter(invocation, ticket, argv, unconfined)
    if place["confined"] and not unconfined:
        from ..terminal_relay import run_apart

        if not command:
            invocation.err.text(
                f"In the sandbox of {ticket}, where `wavedeck` takes no orders, until `exit`.", "dim"
            )
        sys.exit(run_apart(place["argv"], place["env"]))
    if place["confined"]:
        invocation.err.text("Outside the sandbox: what its agent left here runs with your rights.", "yellow")
    _become(invocation, place["folder"], argv[0], argv, place["env"])


@click.command()
@ticket_argument
@click.argument("files", metavar="[FILE...]", nargs=-1)
@pass_invocation
def edit(invocation: Invocation, ticket: str, files: tuple[str, ...]) -> None:
    """Open a ticket's work folder, or files in it, in $VISUAL or $EDITOR."""
    editor = next(filter(str.strip, (os.environ.get(name, "") for name in ("VISUAL", "EDITOR"))), "")
    if not editor:
        raise Refusal("No editor is set. Set $VISUAL or $EDITOR, as in `export EDITOR=vim`.")
    try:
        argv = [editor] if shutil.which(editor) else shlex.split(editor)
    except ValueError as fault:
        raise Refusal(f"The editor {editor!r} cannot be read as a command: {fault}.") from None
    if not (program := shutil.which(os.path.expanduser(argv[0]))):  # Here, where no ticket's file is found.
        raise Refusal(f"The editor {argv[0]} is not installed. Correct $VISUAL or $EDITOR.")
    place = _enter(invocation, ticket, argv, True)
    folder = Path(place["folder"]).resolve()
    for file in files:
        if not Path(os.path.realpath(folder / file)).is_relative_to(folder):
            raise Refusal(f"{file} leads out of the work folder of {ticket}.")
    env = place["env"]
    if place["confined"]:  # The editor's helpers must not be found among what its agent has installed.
        env = {**os.environ, "PWD": place["folder"]}
    paths = [os.path.join(".", file) for file in files] or ["."]
    _become(invocation, place["folder"], os.path.abspath(program), [*argv, *paths], env)


def _enter(invocation: Invocation, ticket: str, argv: list[str], outside: bool) -> WorkplaceView:
    place = invocation.operator().workplace(ticket, argv, outside)
    if agent := place["agent"]:
        warning = f"{agent} is at work in this folder, and may undo your changes."
        invocation.err.text(f"{warning} `wavedeck stop {ticket}` ends it.", "yellow")
    return place


def _become(
    invocation: Invocation, folder: str, program: str, argv: list[str], env: Mapping[str, str]
) -> NoReturn:
    os.chdir(folder)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and the program would too.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(program, argv, env)
    except (OSError, ValueError) as error:
        invocation.err.text(f"{program}: {getattr(error, 'strerror', error)}.", "red")
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)
