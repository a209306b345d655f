"""The messages of the commits that are made for a ticket."""

from ...engine.job_base import Checkout
from ...system.git.messages import CommitMessage, worded
from .job_context import JobContext


def work_message(cx: JobContext, checkout: Checkout, subject: str) -> CommitMessage:
    """For a commit that holds the work. Its subject starts with the ticket's id, if it has a ticket."""
    name, _, title = subject.partition(": ")
    if ticket := cx.tickets.board.tickets.get(name):
        return CommitMessage(subject, title, ticket.id, ticket.type)
    return CommitMessage.routine(subject, checkout.ticket)


def worded_for(cx: JobContext, checkout: Checkout, base: str, message: CommitMessage) -> str:
    worktree = cx.worktree(checkout.folder)
    return worded(cx.repo, base, message, [worktree.git] if worktree.exists() else [], cx.checkout_for_hooks)
