"""The messages of the commits that are made for a ticket."""

from dataclasses import replace

from ...board.ticket import Ticket
from ...engine.job_base import Checkout
from ...engine.ship_names import commit_text
from ...system.git.messages import KIND_OF_TYPE, CommitMessage, worded
from .job_context import JobContext


def work_message(
    cx: JobContext, checkout: Checkout, subject: str, *, whole: bool = True, type: str = ""
) -> CommitMessage:
    """For a commit that holds the work. Its subject starts with the ticket's id, if it has a ticket."""
    name, _, title = subject.partition(": ")
    if ticket := cx.tickets.board.tickets.get(name):
        message = CommitMessage(subject, title, ticket.id, ticket.type)
    else:
        ticket = Ticket(checkout.ticket, subject.removeprefix(f"{checkout.ticket}: "), type=type)
        message = CommitMessage(subject, ticket.title, ticket.id, type)
    if cx.message_template is None or not whole:
        return message
    kind = KIND_OF_TYPE.get(ticket.type.casefold(), "chore")
    return replace(message, chosen=commit_text(cx.message_template, ticket, kind))


def worded_for(cx: JobContext, checkout: Checkout, base: str, message: CommitMessage) -> str:
    worktree = cx.worktree(checkout.folder)
    return worded(cx.repo, base, message, [worktree.git] if worktree.exists() else [], cx.checkout_for_hooks)
