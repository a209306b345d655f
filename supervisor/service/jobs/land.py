"""Builds candidates, and moves the base to one that has passed."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial

from ...board.ticket import Status, Ticket
from ...engine.inputs import Noted
from ...engine.job_base import BaseJob, Checkout
from ...engine.jobs import (
    Build,
    Built,
    Clear,
    Failed,
    Land,
    Landing,
    MergePullRequest,
    Obstacle,
    Probe,
    Publish,
)
from ...system.git import commits, linear_history, setup_files
from ...system.git.command import WRITING, Git, GitError, readable
from ...system.git.messages import CommitMessage, MessageRefused
from ...system.git.move_journal import mend_cut_move
from ...system.git.salvage import some_of
from ...system.hosts.transport import Unreachable
from .board_changes import merged_with_board, where_now, with_progress_undone
from .commit_messages import worded_for, work_message
from .job_context import JobContext


def build(cx: JobContext, job: Build) -> Built | Obstacle | Failed:
    cx.worktree(job.checkout.folder).sandbox.lend_settings()  # The operator may have mended a hook.
    try:
        try:
            built = _build(cx, job)
        except GitError:  # `git gc --prune=now` may have taken a tree that it had just written.
            built = _build(cx, job)
    except MessageRefused as refusal:
        return Obstacle(str(refusal))
    except GitError as error:
        return lost_commit(cx, error, job.onto)
    if isinstance(built, Built) and built.outcome == "built":
        _pin(cx, job.checkout, built.commit)
    return built


def _pin(cx: JobContext, checkout: Checkout, commit: str) -> None:
    """The ref goes when the worktree does. It is its log that `git gc` in another checkout honours."""
    if (worktree := cx.worktree(checkout.folder)).exists():
        entry = cx.repo.at(worktree.entry, GIT_DIR=str(worktree.entry))
        entry.attempt("update-ref", "--create-reflog", "refs/worktree/wavedeck-candidate", commit)


def lost_commit(cx: JobContext, error: GitError, *candidates: str) -> Failed:
    """Raises the error again, unless one of the candidates has been pruned."""
    for commit in () if error.shortage else candidates:
        if not cx.repo.is_whole(commit):
            return Failed(f"git has pruned the candidate {commit[:7]}", commit_lost=True)
    raise error


def _build(cx: JobContext, job: Build) -> Built | Obstacle:
    repo = cx.repo
    tip = cx.see_base(job)
    if repo.contains(job.onto, job.head):
        authored = _was_committed_on(cx, job.checkout.branch)
        if authored or not job.status_only:
            return Built("contained", job.onto, authored=authored)
        return _status_alone(cx, job, tip)
    if dropped := cx.base(job).dropped_from(job.head, tip):
        base, checkout = cx.base(job).name, job.checkout
        # Outside the sandbox, a rebase would run hooks that the ticket may have changed.
        git = (
            f"wavedeck shell {checkout.ticket} -- git"
            if job.settings.confined or job.settings.host
            else f"git -C {checkout.folder}"
        )
        return Obstacle(
            f"{base} was rewritten, and the branch would bring back {dropped[:7]}. "
            f"First run: {git} rebase --onto {base} {dropped[:12]}"
        )
    # What was squashed or rebased into the base must still count as shared history.
    rewritten = [commit for commit in job.shipped if not repo.contains(job.onto, commit)]
    ours = commits.sharing(
        repo, job.onto, job.head, {each: job.landed_as.get(each, "") for each in rewritten}
    )
    tree, conflicts = merged_with_board(cx, ours, job.head)
    if conflicts:
        return Built("conflict", conflicts=tuple(map(readable, conflicts)))
    changed, listed = repo.changed(job.onto, tree), [cx.tickets[name] for name in job.closes]
    closes = [where_now(cx, ticket, changed, tree) for ticket in listed]
    records = map(cx.tickets.tracker.records_of, (*listed, *closes))
    if not (job.status_only or set(changed).difference(*records)):
        return Built("empty", job.onto)
    status: Status = "backlog" if job.undo else "done"
    reopened = with_progress_undone(cx, tree, closes, job.undo) if job.undo else tree
    final, closed = tree_with_status(cx, reopened, closes, status)
    work = work_message(
        cx, job.checkout, job.message.removeprefix("Merge "), type="revert" if job.undo else ""
    )
    work = replace(work, body=job.undo.body if job.undo else "", like=job.head, only_chosen=bool(work.chosen))

    def commit_of(tree: str, parents: Iterable[str], message: CommitMessage, git: Git = repo) -> str:
        return commits.commit_tree(git, tree, parents, worded_for(cx, job.checkout, tip, message))

    closing = CommitMessage.routine(f"Set {', '.join(closed)} to {status}", work.ticket, job.head)
    if job.settings.via == "merge" and job.settings.method in ("squash", "rebase"):
        own_commits = linear_history.own_commits(repo, job.head, [job.onto, *job.shipped])
        # Commits that apply only together with a conflict's resolution are squashed.
        if job.settings.method == "rebase" and (
            last := linear_history.replay(repo, own_commits, job.onto, tree, final)
        ):
            return Built("built", last, closed)
        author, trailers = linear_history.credit(repo, own_commits)
        return Built(
            "built", commit_of(final, [job.onto], replace(work, trailers=tuple(trailers)), author), closed
        )
    if job.settings.via == "merge":
        # The status has a commit of its own beneath the merge, or `git pull --rebase` would undo it.
        own = repo("rev-parse", f"{job.head}^{{tree}}")
        marked, _ = tree_with_status(cx, own, closes, status)
        side = job.head if marked == own else commit_of(marked, [job.head], closing)
        # It has no type, or a changelog made from the history would list the work twice.
        merging = CommitMessage.routine(job.message, work.ticket, job.head)
        return Built("built", commit_of(final, (job.onto, side), work if work.chosen else merging), closed)
    if rewritten:
        commit = commit_of(tree, [job.onto], work)
    elif repo.contains(job.head, job.onto):
        commit = job.head
    else:
        updating = CommitMessage.routine(f"Bring {job.checkout.ticket} up to date", work.ticket, job.head)
        commit = commit_of(tree, (job.head, job.onto), updating)
    if final != tree:  # A commit of its own, since GitHub's rebase drops merge commits.
        commit = commit_of(final, [commit], closing)
    return Built("built", commit, closed)


def _status_alone(cx: JobContext, job: Build, tip: str) -> Built:
    """For a branch with no commit. It is an empty one if git ignores the list, so that it ships as any."""
    tree = cx.repo("rev-parse", f"{job.onto}^{{tree}}")
    tree, closed = tree_with_status(cx, tree, [cx.tickets[name] for name in job.closes], "done")
    plain = CommitMessage.routine(f"Set {', '.join(job.closes)} to done", job.checkout.ticket)
    message = worded_for(cx, job.checkout, tip, plain)
    return Built("built", commits.commit_tree(cx.repo, tree, [job.onto], message), closed)


def _was_committed_on(cx: JobContext, branch: str) -> bool:
    last_move = cx.repo.attempt("log", "-1", "--walk-reflogs", "--format=%gs", f"refs/heads/{branch}", "--")
    return last_move.text.startswith("commit")


def tree_with_status(
    cx: JobContext, tree: str, tickets: Iterable[Ticket], status: Status
) -> tuple[str, tuple[str, ...]]:
    """The tree with the status written, and the tickets whose files it holds."""
    held = []
    for ticket in filter(cx.tickets.is_in_git, tickets):
        read = cache(partial(cx.repo.read, tree))
        files = cx.tickets.tracker.rewrite(ticket, status, read)
        tree = commits.with_files(cx.repo, tree, files)
        if files or cx.tickets.tracker.is_held(ticket, read):
            held.append(ticket.id)
    return tree, tuple(held)


def has_moved_on(cx: JobContext, job: Land | Publish | MergePullRequest) -> bool:
    """Whether the branch or its folder holds anything but what was handed in."""
    assert job.checkout
    if job.settings.host and cx.repo.tip(job.checkout.branch) not in (job.head, None):
        return True
    try:
        return cx.at_folder_blocking(_holds_more, job, job.checkout, job.head)
    except Unreachable:  # What was checked need not wait. Any later work is kept when the host is back.
        return False


def _holds_more(cx: JobContext, job: BaseJob, checkout: Checkout, head: str) -> bool:
    (worktree := cx.worktree(checkout.folder)).sync(checkout.branch)
    if cx.repo.tip(checkout.branch) not in (head, None):
        return True
    if not worktree.exists():
        return False
    git = worktree.git
    if (at := git.resolve("HEAD")) and at != head and not git.contains(head, at):
        return True
    if not (unsaved := setup_files.unsaved_work(worktree)):
        return False
    # What a hand-in would neither commit nor refuse must not send the ticket round for ever.
    refused = git.submodules_among(name.rstrip("/") for name in unsaved)
    return bool(refused or git.changed("HEAD", setup_files.tree_of_work(worktree)))


def mend_base(cx: JobContext) -> None:
    if mended := mend_cut_move(cx.repo):
        files = some_of(mended)
        cx.tell(Noted(None, f"A move of the base was cut short. Put back as the branch has them: {files}"))


def land(cx: JobContext, job: Land) -> Landing | Obstacle | Failed:
    mend_base(cx)
    if has_moved_on(cx, job):
        return Landing("landed" if cx.repo.contains(cx.see_base(job), job.commit) else "branch-moved")
    try:
        return advance_base(cx, job, job.onto, job.commit)
    except GitError as error:
        return lost_commit(cx, error, job.commit)


def advance_base(
    cx: JobContext, job: BaseJob, old: str, new: str, may_carry: Callable[[str], bool] = lambda name: False
) -> Landing | Obstacle:
    with WRITING:
        mend_base(cx)
        if cx.see_base(job) == old:
            try:
                if hindrance := cx.base(job).advance(
                    old, new, may_carry, lambda text: cx.tell(Noted(None, text))
                ):
                    return Obstacle(hindrance.reason, hindrance.shared)
            except GitError:
                if cx.see_base(job) == old:
                    raise
        return Landing("landed" if cx.repo.contains(cx.see_base(job), new) else "base-moved")


def probe(cx: JobContext, job: Probe) -> Clear | Obstacle | Failed:
    try:
        with WRITING:  # Another ticket's move is no obstacle.
            mend_base(cx)
            hindrance = cx.base(job).obstacle(job.onto, job.commit) if cx.see_base(job) == job.onto else None
    except GitError as error:
        return lost_commit(cx, error, job.commit)
    return Obstacle(hindrance.reason, hindrance.shared) if hindrance else Clear()
