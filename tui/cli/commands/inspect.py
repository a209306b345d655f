"""Commands that change nothing."""

import os
import sys
from typing import Final

import click

from ....supervisor.codes import NO_EPIC
from ....supervisor.errors import Refusal
from ....supervisor.service.api.views import EpicView, EventView, StatusView
from .. import tables
from ..arguments import complete_ticket, json_option, require_work, targets_argument, ticket_argument
from ..event_lines import event_rows
from ..invocation import FAILED, Invocation, pass_invocation
from ..ticket_output import show_diff, show_log, show_screen, show_transcript

PLANNED: Final = ("epic", "title", "tickets", "waves", "next", "held", "backlog", "critical_path")
LOOSE_SHOWN = 30


@click.command()
@targets_argument
@json_option
@pass_invocation
def plan(invocation: Invocation, targets: tuple[str, ...], as_json: bool) -> None:
    """Show the waves of an epic, or of the tickets that have none."""
    from ....supervisor.service.queries.plan_status import plan_view

    view = plan_view(invocation.project, targets)
    require_work(invocation, view)
    if as_json:
        invocation.out.json(view)
    else:
        tables.show_plan(invocation.out, view)
    invocation.show_faults(view)
    sys.exit(FAILED if view["errors"] else 0)


@click.command()
@click.argument("epic", required=False, shell_complete=complete_ticket)
@click.option("--all", "everywhere", is_flag=True, help="Over all your repositories that have runs.")
@json_option
@pass_invocation
def status(invocation: Invocation, epic: str | None, everywhere: bool, as_json: bool) -> None:
    """Show what each ticket is doing, and what needs you."""
    if everywhere or invocation.everywhere:
        from ..everywhere import show_all

        if epic:
            raise click.UsageError("Give an epic or --all, not both.")
        show_all(invocation, as_json)
        return
    view = invocation.client.status(epic)
    if as_json:
        is_blank = not (epic or view["tickets"])
        loose = _loose_plan(invocation, invocation.client.epics()) if is_blank else None
        invocation.out.json({**view, **{key: loose[key] for key in PLANNED}} if loose else view)
    elif epic or (view["tickets"] and not (view["run"] and view["run"]["state"] == "finished")):
        tables.show_status(invocation.out, view)
    else:
        if any(ticket["template"] != "draft" for ticket in view["tickets"]):  # `new` has said all of that.
            tables.show_status(invocation.out, view)
            invocation.out.line()
        _show_open_work(invocation, view["epic"])
    invocation.show_faults(view)
    sys.exit(FAILED if view["errors"] else 0)


@click.command()
@click.argument("epic", required=False, shell_complete=complete_ticket)
@click.option("--markdown", is_flag=True, help="Print Markdown.")
@json_option
@pass_invocation
def summary(invocation: Invocation, epic: str | None, markdown: bool, as_json: bool) -> None:
    """Tell what happened to each ticket, and what needs you."""
    from ...summary_page import summary_markdown
    from ..summary_output import show_summary

    if markdown and as_json:
        raise click.UsageError("Give --markdown or --json, not both.")
    view = invocation.client.summary(epic)
    if as_json:
        invocation.out.json(view)
    elif markdown:
        invocation.out.text(summary_markdown(view))
    else:
        show_summary(invocation.out, view)
        invocation.note_presence()


@click.command()
@click.argument("epic", required=False, shell_complete=complete_ticket)
@json_option
@pass_invocation
def usage(invocation: Invocation, epic: str | None, as_json: bool) -> None:
    """Show tokens and cost, by ticket, role and model."""
    from ..usage_output import show_usage

    report = invocation.client.usage(epic)
    if as_json:
        invocation.out.json(report)
    else:
        show_usage(invocation.out, report)


def _loose_plan(invocation: Invocation, epics: list[EpicView]) -> StatusView | None:
    """Unless the board is too large to be read whole for a mere look."""
    if not any(epic["id"] == NO_EPIC and not epic.get("partial") for epic in epics):
        return None
    from ....supervisor.service.queries.plan_status import plan_view

    return plan_view(invocation.project, [NO_EPIC])


def _show_open_work(invocation: Invocation, shown: str | None) -> None:
    epics = invocation.client.epics()
    named = [epic for epic in epics if epic["id"] != NO_EPIC]
    hints = ["`wavedeck run EPIC` starts an epic"] if named else []
    hints += ["`wavedeck run` starts the tickets that have no epic"] if named != epics else []
    if loose := shown != NO_EPIC and _loose_plan(invocation, epics):
        tables.show_plan(invocation.out, loose, most=LOOSE_SHOWN)
        if named:
            invocation.out.line()
    listed = named if loose or shown == NO_EPIC else epics
    rows = [
        ((e["id"], "bold"), e["title"], f"{e['finished']} of {e['total']}" if e["total"] else "")
        for e in listed
    ]
    invocation.out.table(("epic", "title", "finished"), rows, squeeze=(1,))
    invocation.warn(epic["fault"] for epic in listed if "fault" in epic)
    start = ", and ".join(hints) or '`wavedeck new "REQUEST"` drafts an epic'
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
        from ....supervisor.service.api.reconnect import ReconnectingWatch

        watch = ReconnectingWatch(invocation.client, None, after, starts=not invocation.read_only)
        for update in watch.until_down():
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


@click.command()
@ticket_argument
@json_option
@pass_invocation
def transcript(invocation: Invocation, ticket: str, as_json: bool) -> None:
    """Print what a ticket's agents said, also after the merge."""
    if as_json:
        invocation.out.json(invocation.client.transcript(ticket))
    else:
        show_transcript(invocation.client, invocation.out, ticket)


@click.command()
@ticket_argument
@click.option("--since-review", is_flag=True, help="Only what is new since you last looked or rejected it.")
@click.option("--json", "as_json", is_flag=True, help="Print the commits and the comments, as JSON.")
@pass_invocation
def diff(invocation: Invocation, ticket: str, since_review: bool, as_json: bool) -> None:
    """Print a ticket's change."""
    if as_json:
        invocation.out.json(invocation.client.review(ticket))
    else:
        show_diff(invocation.client, invocation.out, ticket, since_review=since_review)


@click.command()
@ticket_argument
@pass_invocation
def screen(invocation: Invocation, ticket: str) -> None:
    """Print the screen of a ticket's agent, as text."""
    show_screen(invocation.client, invocation.out, ticket)


@click.command()
@ticket_argument
@click.option("--read-only", is_flag=True, help="Watch, with your keys ignored.")
@pass_invocation
def attach(invocation: Invocation, ticket: str, read_only: bool) -> None:
    """Go into a ticket's pane; ctrl+q returns."""
    from ....supervisor.service.api.tmux_client import attach_argv

    read_only = invocation.read_only = read_only or invocation.read_only
    client = invocation.client if read_only else invocation.operator()
    if not invocation.has_screen:
        raise Refusal(f"Attaching needs a terminal. `wavedeck screen {ticket}` prints the pane.")
    command = attach_argv(client, ticket, read_only=read_only)
    os.execvp(command[0], command)
