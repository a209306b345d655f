"""The messages of the commits that are made for a ticket."""

from dataclasses import replace

from ...board.ticket import Ticket
from ...engine.job_base import Checkout
from ...engine.jobs import Clean
from ...engine.ship_names import commit_text
from ...errors import Refusal
from ...system.git.hooks_path import may_have_hook
from ...system.git.messages import (
    KIND_OF_TYPE,
    CommitMessage,
    MessageRefused,
    first_accepted,
    worded,
    wordings,
)
from ...system.hosts.transport import Unreachable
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
    if (template := cx.job_settings.message) is None or not whole:
        return message
    kind = KIND_OF_TYPE.get(ticket.type.casefold(), "chore")
    return replace(message, chosen=commit_text(template, ticket, kind))


def worded_for(cx: JobContext, checkout: Checkout, base: str, message: CommitMessage) -> str:
    worktree, sandboxed = cx.worktree(checkout.folder), cx.checkout_for_hooks
    on_host: Refusal | None = None
    if cx.job_settings.host and may_have_hook(cx.project.root, "commit-msg"):
        job, offered = Clean(checkout, None, settings=cx.job_settings), list(wordings(cx.repo, base, message))
        try:
            accepted, refusal = cx.at_folder_blocking(_ask_hook, job, offered, how="look")
        except Unreachable as error:
            # A revert's first commit is made before its folder is.
            on_host = error if cx.repo.tip(checkout.branch) else None
        else:
            if accepted:
                return accepted
            on_host = MessageRefused(refusal) if refusal else None
    if on_host and not (sandboxed or cx.repo).has_hook("commit-msg"):
        raise on_host
    try:
        return worded(cx.repo, base, message, [worktree.git] if worktree.exists() else [], sandboxed)
    except MessageRefused as refused:
        raise on_host or refused from None


def _ask_hook(cx: JobContext, job: Clean, offered: list[str]) -> tuple[str, str]:
    """The wording that it takes, or else why it takes none. Neither, if there is no such hook."""
    (worktree := cx.worktree(job.checkout.folder)).sandbox.lend_settings()
    if not (worktree.exists() and worktree.git.has_hook("commit-msg")):
        return "", ""
    try:
        return first_accepted(worktree.git, iter(offered))[1], ""
    except MessageRefused as refusal:
        return "", str(refusal)
