"""`wavedeck new`: an agent drafts an epic, the planner checks it, and the operator accepts it."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ....supervisor.errors import Refusal
from ....supervisor.service.api.client import Client
from ...text import time_of_day
from .. import tables
from ..arguments import yes_option
from ..invocation import Invocation, pass_invocation

if TYPE_CHECKING:
    from ....supervisor.board.draft import Draft

ROUNDS = 3


@click.command()
@click.argument("words", metavar='"REQUEST"', nargs=-1)
@click.option("--resume", is_flag=True, help="Create the rest of an epic that was left half made.")
@yes_option
@pass_invocation
def new(invocation: Invocation, words: tuple[str, ...], resume: bool, yes: bool) -> None:
    """Have an agent draft an epic, and create it once you accept."""
    from ....supervisor.service.api.new_epics import key_of, unfinished_epics
    from ....supervisor.service.queries.plan_status import status_view, ticket_view

    client, config, request = invocation.operator(), invocation.config, " ".join(words)
    unfinished, key = unfinished_epics(client.project), key_of(request)
    if key in unfinished or (resume and not words and unfinished):
        for each in [key] if words else unfinished:
            invocation.err.text("Going on with the epic that was left half made.", "dim")
            _create(invocation, client, each, unfinished[each].draft)
        return
    if resume:
        raise Refusal(f"No epic {'for that request ' * bool(words)}was left half made.")
    if unfinished:
        invocation.err.text("Another epic was left half made. `wavedeck new --resume` finishes it.", "yellow")
    # What would stop the epic being created is refused now, before an agent spends time on it.
    if not request.strip():
        raise Refusal('Say what the epic is for: wavedeck new "REQUEST".')
    if why := config.tracker.cannot_create:
        raise Refusal(why)
    draft = _draft(invocation, client, request, config.workflows)
    plan = draft.plan
    tickets = [ticket_view(ticket, config.settings, plan.wave_of[ticket.id]) for ticket in plan.tickets]
    tables.show_plan(invocation.out, status_view(None, plan, tickets))
    for ticket in draft.tickets:
        invocation.out.lines([(), ((f"{ticket.key}  {ticket.title}", "bold"),)])
        invocation.out.text(ticket.body, indent="  ")
    invocation.out.line()
    if not yes:
        invocation.confirm(f"Create this epic in the {config.tracker.kind} tracker?")
    _create(invocation, client, key, draft.epic.model_dump_json())


def _create(invocation: Invocation, client: Client, key: str, draft: str) -> None:
    from ....supervisor.service.api.new_epics import file_of

    try:
        while not (epic := (progress := client.create(key, draft))["epic"]):
            clock = time_of_day(time.time() + progress["wait"])
            invocation.err.text(
                f"Created {progress['made']} of {progress['total']}. The tracker takes more at {clock}. "
                "If you stop now, `wavedeck new --resume` goes on.",
                "dim",
            )
            time.sleep(progress["wait"])
    except KeyboardInterrupt:
        invocation.err.line()
        invocation.err.text(
            "Tickets may still be created. `wavedeck new --resume` finishes the epic.", "yellow"
        )
        raise
    invocation.out.line((f"Created {epic}.", "green"), f" `wavedeck run {epic}` starts it.")
    file_of(client.project, key).unlink(missing_ok=True)


def _draft(invocation: Invocation, client: Client, request: str, workflows: Path) -> "Draft":
    from ....supervisor.board.draft import read_draft
    from ....supervisor.workflow.loading import find_workflow
    from ..headless import Headless

    path, faults = find_workflow("draft", workflows), ""
    for _ in range(ROUNDS):
        after = client.status()["seq"]
        name = client.workflow(str(path), {"request": request, "faults": faults})
        if code := Headless(invocation, name, aside=True).follow(after):
            sys.exit(code)
        text = client.detail(name)["outputs"].get("epic", "")
        try:
            return read_draft(text)
        except Refusal as refusal:
            invocation.err.text(f"The draft will not do: {refusal}", "yellow")
            faults = f"{refusal}\n\nThe draft was:\n{text}"
    raise Refusal(f"None of {ROUNDS} drafts would do, so nothing was created. Try a more exact request.")
