"""A shell, a command or an editor in a ticket's work folder."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import click

from ....supervisor.errors import Refusal
from ....supervisor.service.api.operators_terminal import become_program, through_prefix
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
    _run_there(invocation, ticket, _enter(invocation, ticket, argv, unconfined), unconfined, not command)


def _run_there(
    invocation: Invocation, ticket: str, place: WorkplaceView, outside: bool, greets: bool
) -> None:
    from ..terminal_relay import run_apart

    argv, prefix = place["argv"], place.get("prefix")
    if place["confined"] and outside:
        invocation.err.text("Outside the sandbox: what its agent left here runs with your rights.", "yellow")
    elif greets and (prefix or place["confined"]):
        where = f"In the {'sandbox' if place['confined'] else 'folder'} of {ticket}"
        where += f" on {prefix['host']}" if prefix else ""
        invocation.err.text(f"{where}, where `wavedeck` takes no orders, until `exit`.", "dim")
    if prefix:
        sys.exit(run_apart(through_prefix(prefix, argv, terminal=os.isatty(0) and os.isatty(1)), os.environ))
    if place["confined"] and not outside:
        sys.exit(run_apart(argv, place["env"]))
    become_program(place["folder"], argv[0], argv, place["env"])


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
    program = shutil.which(os.path.expanduser(argv[0]))  # Here, where no ticket's file is found.
    place = _enter(invocation, ticket, [], True)
    paths = [os.path.join(".", file) for file in files] or ["."]
    if "prefix" in place:  # The host's own editor of that name, in the sandbox.
        there = invocation.operator().workplace(ticket, [os.path.basename(argv[0]), *argv[1:], *paths])
        _run_there(invocation, ticket, there, False, False)
    if not program:
        raise Refusal(f"The editor {argv[0]} is not installed. Correct $VISUAL or $EDITOR.")
    folder = Path(place["folder"]).resolve()
    for file in files:
        if not Path(os.path.realpath(folder / file)).is_relative_to(folder):
            raise Refusal(f"{file} leads out of the work folder of {ticket}.")
    env = place["env"]
    if place["confined"]:  # The editor's helpers must not be found among what its agent has installed.
        env = {**os.environ, "PWD": place["folder"]}
    become_program(place["folder"], os.path.abspath(program), [*argv, *paths], env)


def _enter(invocation: Invocation, ticket: str, argv: list[str], outside: bool) -> WorkplaceView:
    place = invocation.operator().workplace(ticket, argv, outside)
    if agent := place["agent"]:
        warning = f"{agent} is at work in this folder, and may undo your changes."
        invocation.err.text(f"{warning} `wavedeck stop {ticket}` ends it.", "yellow")
    return place
