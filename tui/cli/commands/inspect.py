"""Commands that change nothing."""

import os
import sys

import click

from ....supervisor.errors import Refusal
from ....supervisor.service.api.client import Client
from ....supervisor.service.api.views import EventView
from ...text import plain
from .. import tables
from ..arguments import complete_ticket, json_option, targets_argument, ticket_argument
from ..event_lines import event_rows
from ..invocation import FAILED, Invocation, pass_invocation
from ..output import Printer

DIFF_TONES = {"+++": "bold", "---": "bold", "diff ": "bold", "@@": "cyan", "+": "green", "-": "red"}


@click.command()
@targets_argument
@json_option
@pass_invocation
def plan(invocation: Invocation, targets: tuple[str, ...], as_json: bool) -> None:
    """Show an epic's waves and its critical path."""
    from ....supervisor.service.queries.plan_status import plan_view

    view = plan_view(invocation.project, targets)
    if as_json:
        invocation.out.json(view)
    else:
        tables.show_plan(invocation.out, view)
    invocation.show_faults(view)
    sys.exit(FAILED if view["errors"] else 0)


@click.command()
@click.argument("epic", required=False, shell_complete=complete_ticket)
@json_option
@pass_invocation
def status(invocation: Invocation, epic: str | None, as_json: bool) -> None:
    """Show what each ticket is doing, and what needs you."""
    view = invocation.client.status(epic)
    if as_json:
        invocation.out.json(view)
    elif epic or (view["tickets"] and not (view["run"] and view["run"]["state"] == "finished")):
        tables.show_status(invocation.out, view)
    else:
        if any(ticket["template"] != "draft" for ticket in view["tickets"]):  # `new` has said all of that.
            tables.show_status(invocation.out, view)
            invocation.out.line()
        _show_epics(invocation)
    invocation.show_faults(view)
    sys.exit(FAILED if view["errors"] else 0)


def _show_epics(invocation: Invocation) -> None:
    epics = invocation.client.epics()
    rows = [((epic["id"], "bold"), epic["title"], f"{epic['finished']} of {epic['total']}") for epic in epics]
    invocation.out.table(("epic", "title", "finished"), rows, squeeze=(1,))
    start = "`wavedeck run EPIC` starts an epic" if epics else '`wavedeck new "REQUEST"` drafts an epic'
    invocation.err.text(f"Nothing is running. {start}.", "dim")


@click.command()
@click.option("--follow", "-f", is_flag=True, help="Keep printing events as they happen.")
@click.option("--after", default=0, metavar="SEQ", type=click.IntRange(0), help="Begin after this event.")
@click.option("--json", "as_json", is_flag=True, help="Print each event as one line of JSON.")
@pass_invocation
def events(invocation: Invocation, follow: bool, after: int, as_json: bool) -> None:
    """Print the event log."""
    width = 1

    def show(event: EventView) -> None:
        nonlocal width, after
        width, after = max(width, len(event["ticket"] or "")), event["seq"]
        if as_json:
            invocation.out.json(event)
        else:
            invocation.out.lines(event_rows(invocation.out, event, width))

    for event in invocation.client.all_events(after):
        show(event)
    if follow:
        from ..headless import updates

        for update in updates(invocation.client, None, after):
            for event in update.events:
                show(event)


@click.command()
@ticket_argument
@json_option
@pass_invocation
def log(invocation: Invocation, ticket: str, as_json: bool) -> None:
    """Print a ticket's thread."""
    if as_json:
        for event in invocation.client.detail(ticket)["thread"]:
            invocation.out.json(event)
    else:
        show_log(invocation.client, invocation.out, ticket)


def show_log(client: Client, out: Printer, ticket: str) -> None:
    thread = client.detail(ticket)["thread"]
    out.lines(row for event in thread for row in event_rows(out, event, 0, whole=True))
    if not thread:
        Printer(sys.stderr).text(f"Nothing has happened to {ticket} yet.", "dim")


@click.command()
@ticket_argument
@pass_invocation
def diff(invocation: Invocation, ticket: str) -> None:
    """Print a ticket's change."""
    show_diff(invocation.client, invocation.out, ticket)


def show_diff(client: Client, out: Printer, ticket: str) -> None:
    patch = client.diff(ticket)
    if not patch:
        Printer(sys.stderr).text(f"{ticket} has changed nothing yet.", "dim")
    elif out.is_terminal:
        out.lines([(line, _diff_tone(line))] for line in plain(patch).splitlines())
    else:
        out.raw(patch if patch.endswith("\n") else patch + "\n")  # Untouched, so that it applies.


def _diff_tone(line: str) -> str:
    return next((tone for start, tone in DIFF_TONES.items() if line.startswith(start)), "")


@click.command()
@ticket_argument
@pass_invocation
def screen(invocation: Invocation, ticket: str) -> None:
    """Print the screen of a ticket's agent, as text."""
    show_screen(invocation.client, invocation.out, ticket)


def show_screen(client: Client, out: Printer, ticket: str) -> None:
    screens = client.screens([ticket])
    if not screens:
        client.detail(ticket)  # Refuses if there is no such ticket.
        raise Refusal(f"{ticket} has no pane. `wavedeck log {ticket}` shows what it did.")
    out.text(text := "\n".join(screens.values()).rstrip())
    if not text:
        Printer(sys.stderr).text(f"The screen of {ticket}'s agent is blank.", "dim")


@click.command()
@ticket_argument
@click.option("--read-only", is_flag=True, help="Watch, with your keys ignored.")
@pass_invocation
def attach(invocation: Invocation, ticket: str, read_only: bool) -> None:
    """Go into a ticket's pane; ctrl+q returns."""
    read_only |= invocation.read_only
    client = invocation.client if read_only else invocation.operator()
    if not invocation.has_screen:
        raise Refusal(f"Attaching needs a terminal. `wavedeck screen {ticket}` prints the pane.")
    command = client.attach_command(ticket, read_only=read_only)
    os.execvpe(command[0], command, {name: value for name, value in os.environ.items() if name != "TMUX"})
