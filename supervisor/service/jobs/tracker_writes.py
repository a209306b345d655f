"""Writes to the tracker, and commits ticket files alone."""

import json
import shutil
from collections.abc import Iterable

from ...board.ticket import Ticket
from ...engine.job_base import BaseJob
from ...engine.jobs import Clear, Landing, Obstacle, WriteStatus
from ...errors import Refusal
from ...system.files import write_atomically
from ...system.git import commits
from ...system.git.command import PATHS_ON_STDIN, WRITING, literally
from ...system.git.messages import CommitMessage, MessageRefused, worded
from .job_context import JobContext
from .land import advance_base, mend_base, tree_with_status


def write_status(cx: JobContext, job: WriteStatus) -> Clear | Obstacle:
    """An obstacle says that the status is written, but that the operator has to commit it."""
    ticket = cx.tickets[job.ticket]
    mend_base(cx)
    why = ""
    if cx.tickets.is_in_git(ticket) and job.settings.via == "merge":
        try:
            if _commit_status(cx, job, ticket):
                return Clear()
        except MessageRefused as refusal:
            why = f". {refusal}"
    with cx.tracker_lock:
        changed = cx.tickets.tracker.set_status(ticket, job.status)
    if not cx.tickets.tracker.paths and job.settings.via == "merge":
        _commit_for_script(cx, job, changed)
    elif changed and cx.tickets.is_in_git(ticket):
        return Obstacle(
            f"Set {ticket.id} to {job.status} in {', '.join(changed)}, which is left for you to commit{why}"
        )
    return Clear()


def _commit_for_script(cx: JobContext, job: WriteStatus, changed: list[str]) -> None:
    """A script names the files that it changed only once, so they are noted until they are committed."""
    note = cx.repo.common_folder() / f"wavedeck-status-{job.ticket.encode().hex()[:200]}.json"
    if files := [*changed, *(json.loads(note.read_bytes()) if note.exists() else [])]:
        write_atomically(note, json.dumps(sorted(set(files))).encode(), durable=True)
        commit_files(cx, job, files, f"Set {job.ticket} to {job.status}", job.ticket)
        note.unlink()


def _commit_status(cx: JobContext, job: WriteStatus, ticket: Ticket) -> bool:
    """Commits on the base, wherever that is checked out, unless the operator's own edits are in the way."""
    tip, status = cx.see_base(job), job.status
    before = cx.repo("rev-parse", f"{tip}^{{tree}}")
    tree, held = tree_with_status(cx, before, [ticket], status)
    if tree == before:
        with WRITING:  # Another ticket's move is no edit.
            return bool(held) and (ticket.status == status or not cx.repo.uncommitted(ticket.source))
    plain = CommitMessage.routine(f"Set {ticket.id} to {status}", ticket.id)
    message = worded(cx.repo, tip, plain, checkout=cx.checkout_for_hooks)
    moved = advance_base(cx, job, tip, commits.commit_tree(cx.repo, tree, [tip], message))
    if isinstance(moved, Obstacle) and moved.shared:
        raise Refusal(moved.reason)
    return _commit_status(cx, job, ticket) if moved == Landing("base-moved") else isinstance(moved, Landing)


def commit_files(cx: JobContext, job: BaseJob, paths: Iterable[str], message: str, ticket: str = "") -> None:
    """Commits just these files of the main checkout. Whatever else is staged stays staged."""
    if job.settings.via == "pr":
        return  # The base would be ahead of its upstream for good.
    base, named = cx.base(job), list(paths)
    while True:
        with WRITING:
            mend_base(cx)
            changes, tip = cx.repo.uncommitted(), base.tip()
        files = [name for name in changes if any(name == p or name.startswith(f"{p}/") for p in named)]
        if not files:
            return
        _require_base(cx, job, files[0])
        if not (commit := _commit_with_hooks(cx, tip, files, CommitMessage.routine(message, ticket))):
            return
        with WRITING:  # The hooks may have taken long.
            _require_base(cx, job, files[0])
            if base.tip() == tip:
                base.adopt(tip, commit)
                cx.see_base(job)
                break
    cx.repo.attempt("hook", "run", "--ignore-missing", "post-commit")


def _require_base(cx: JobContext, job: BaseJob, file: str) -> None:
    base = cx.base(job)
    if cx.repo.current_branch() != base.name:
        raise Refusal(f"{file} must be committed on {base.name}, which is not checked out. Check it out.")
    if unsafe := base.unsafe():
        raise Refusal(unsafe)


def _commit_with_hooks(cx: JobContext, tip: str, files: list[str], message: CommitMessage) -> str | None:
    """On no branch, and from an index of its own, so that no lock is held while the hooks run."""
    own = cx.repo.own_folder()
    with cx.repo.scratch() as scratch:
        git = cx.repo.at(GIT_INDEX_FILE=shutil.copy2(own / "index", f"{scratch}/index"))
        git("read-tree", "--reset", tip)
        git.stage(files)
        git("hook", "run", "--ignore-missing", "pre-commit")
        tree = git("write-tree")
        changed = git.changed(tip, tree)
        # A hook's `git add -u` takes the operator's unfinished work, which no gate has seen.
        if others := sorted(set(changed).difference(files)):
            git("reset", "--quiet", *PATHS_ON_STDIN, tip, input=literally(others))
            tree = git("write-tree")
        if set(changed).isdisjoint(files):
            return None
        return commits.commit_tree(
            git, tree, [tip], worded(git, tip, message, checkout=cx.checkout_for_hooks)
        )
