"""`wavedeck new`: an agent drafts an epic, the planner checks it, and the operator accepts it."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ....supervisor.errors import Refusal
from ....supervisor.service.api.client import Client
from .. import tables
from ..arguments import yes_option
from ..invocation import Invocation, pass_invocation

if TYPE_CHECKING:
    from ....supervisor.board.draft import Draft

ROUNDS = 3


@click.command()
@click.argument("words", metavar='"REQUEST"', nargs=-1, required=True)
@yes_option
@pass_invocation
def new(invocation: Invocation, words: tuple[str, ...], yes: bool) -> None:
    """Have an agent draft an epic, and create it once you accept."""
    from ....supervisor.service.project.base_tracker import BaseTracker
    from ....supervisor.service.queries.plan_status import status_view, ticket_view

    client, config, request = invocation.operator(), invocation.config, " ".join(words)
    # What would stop the epic being created is refused now, before an agent spends time on it.
    if not request.strip():
        raise Refusal('Say what the epic is for: wavedeck new "REQUEST".')
    tracker = config.tracker
    if why := tracker.read_only or (tracker.cannot_create if isinstance(tracker, BaseTracker) else None):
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
    epic = client.create(draft.epic.model_dump_json())
    invocation.out.line((f"Created {epic}.", "green"), f" `wavedeck run {epic}` starts it.")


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
