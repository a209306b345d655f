"""Builds candidates, and moves the base to one that has passed."""

from collections.abc import Iterable

from ...board.ticket import Status, Ticket
from ...engine.job_base import BaseJob
from ...engine.jobs import Build, Built, Clear, Land, Landing, Obstacle, Probe
from ...system.git import commits
from ...system.git.command import WRITING, GitError, readable
from .job_context import JobContext


def build(cx: JobContext, job: Build) -> Built | Obstacle:
    repo = cx.repo
    tip = cx.see_base(job)
    if repo.contains(job.onto, job.head):
        return Built("contained", job.onto, authored=_was_committed_on(cx, job.checkout.branch))
    if dropped := cx.base(job).dropped_from(job.head, tip):
        base, folder = cx.base(job).name, job.checkout.folder
        return Obstacle(
            f"{base} was rewritten, and the branch would bring back {dropped[:7]}. "
            f"First run: git -C {folder} rebase --onto {base} {dropped[:12]}"
        )
    # What was squashed or rebased into the base must still count as shared history.
    rewritten = [commit for commit in job.shipped if not repo.contains(job.onto, commit)]
    ours = job.onto
    for commit in rewritten:
        ours = commits.superseding(repo, ours, commit)
    tree, conflicts = commits.merge_trees(repo, ours, job.head)
    if conflicts:
        return Built("conflict", conflicts=tuple(map(readable, conflicts)))
    closes = [cx.tickets[name] for name in job.closes]
    if not set(repo.changed(job.onto, tree)) - {ticket.source for ticket in closes}:
        return Built("empty", job.onto)
    final, closed = tree_with_status(cx, tree, closes, "done")
    if job.settings.via == "merge":
        # The status has a commit of its own beneath the merge, or `git pull --rebase` would undo it.
        own = repo("rev-parse", f"{job.head}^{{tree}}")
        marked, _ = tree_with_status(cx, own, closes, "done")
        side = job.head if marked == own else commits.commit_tree(repo, marked, [job.head], _closing(closed))
        return Built("built", commits.commit_tree(repo, final, (job.onto, side), job.message), closed)
    if rewritten:
        commit = commits.commit_tree(repo, tree, [job.onto], job.message.removeprefix("Merge "))
    elif repo.contains(job.head, job.onto):
        commit = job.head
    else:
        commit = commits.commit_tree(
            repo, tree, (job.head, job.onto), f"Bring {job.checkout.ticket} up to date"
        )
    if final != tree:  # A commit of its own, since GitHub's rebase drops merge commits.
        commit = commits.commit_tree(repo, final, [commit], _closing(closed))
    return Built("built", commit, closed)


def _closing(tickets: Iterable[str]) -> str:
    return f"Set {', '.join(tickets)} to done"


def _was_committed_on(cx: JobContext, branch: str) -> bool:
    last_move = cx.repo.attempt("log", "-1", "--walk-reflogs", "--format=%gs", f"refs/heads/{branch}", "--")
    return last_move.text.startswith("commit")


def tree_with_status(
    cx: JobContext, tree: str, tickets: Iterable[Ticket], status: Status
) -> tuple[str, tuple[str, ...]]:
    """The tree with the status written, and the tickets whose files it holds."""
    held = []
    for ticket in tickets if cx.tickets.in_git else ():
        found: list[bytes | None] = []

        def read(path: str, tree: str = tree, found: list[bytes | None] = found) -> bytes | None:
            found.append(cx.repo.read(tree, path))
            return found[-1]

        files = cx.tickets.tracker.rewrite(ticket, status, read)
        tree = commits.with_files(cx.repo, tree, files)
        if files or any(found):
            held.append(ticket.id)
    return tree, tuple(held)


def land(cx: JobContext, job: Land) -> Landing | Obstacle:
    with WRITING:
        tip = cx.see_base(job)
        if tip != job.onto:
            return Landing("landed" if cx.repo.contains(tip, job.commit) else "base-moved")
        if cx.repo.tip(job.checkout.branch) not in (job.head, None):
            return Landing("branch-moved")
        return advance_base(cx, job, job.onto, job.commit)


def advance_base(cx: JobContext, job: BaseJob, old: str, new: str) -> Landing | Obstacle:
    """Call with `WRITING` held."""
    base = cx.base(job)
    if reason := base.obstacle(old, new):
        return Obstacle(reason)
    try:
        base.advance(old, new)
    except GitError:
        if cx.see_base(job) == old:
            raise
    return Landing("landed" if cx.repo.contains(cx.see_base(job), new) else "base-moved")


def probe(cx: JobContext, job: Probe) -> Clear | Obstacle:
    reason = cx.base(job).obstacle(job.onto, job.commit) if cx.see_base(job) == job.onto else None
    return Obstacle(reason) if reason else Clear()
