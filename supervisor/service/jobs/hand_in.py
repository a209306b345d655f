"""Changes a ticket's branch: commits what its agent left, and merges newer work into it."""

import os
import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from ...engine.job_base import Checkout
from ...engine.jobs import HandedIn, HandIn, Obstacle, Update, Updated
from ...errors import Refusal
from ...system.git import commits, setup_files
from ...system.git.command import PATHS_ON_STDIN, Git, GitError, literally, readable
from ...system.git.messages import CommitMessage, MessageRefused, first_accepted, wordings
from ...system.git.signing import sign_branch
from ...system.git.worktree import Worktree
from ...system.threads import blocking
from . import upstream
from .board_changes import changed_for_others, conflicting_sides, joined_by_tracker, on_board, stage_resolved
from .checkouts import ready_worktree
from .commit_messages import worded_for, work_message
from .committed_secrets import added_secrets
from .job_context import JobContext
from .ticket_text import text_for_agent
from .weakening.findings import weakenings

MARKER_LINE = "^(<{7}|>{7}) "
FILES_KEPT = 500
UPDATING = "Bring {} up to date"
FOLDER_LOST = "The work folder was lost, and is made again from what had been saved. Redo whatever it lacks."
BODY_WIDTH = 100  # What commitlint allows.


async def hand_in_work(cx: JobContext, job: HandIn) -> HandedIn | Obstacle:
    beneath = [await blocking(cx.see_base, job), *job.stacked]
    message = work_message(cx, job.checkout, job.message)
    if fault := await cx.at_folder(_commit_work, job, message, beneath, commits=beneath, how="commits"):
        return Obstacle(fault)
    return await blocking(_pin_work, cx, job, beneath)


async def _commit_work(cx: JobContext, job: HandIn, message: CommitMessage, beneath: list[str]) -> str | None:
    if job.ends_turn and not await blocking(cx.worktree(job.checkout.folder).exists):
        return FOLDER_LOST
    worktree = await ready_worktree(cx, job)
    if not (fault := await blocking(_commit, worktree, job.checkout, message, beneath[0])):
        await blocking(_leave_out_what_must_not_ship, cx, job.checkout, beneath, message)
        await blocking(worktree.sync, job.checkout.branch)
    return fault


def _pin_work(cx: JobContext, job: HandIn, beneath: list[str]) -> HandedIn | Obstacle:
    if (cx.confinement.on or job.settings.host) and sign_branch(cx.repo, job.checkout.branch, beneath):
        cx.worktree(job.checkout.folder).sync(job.checkout.branch)
    # From the repository, since a ticket can make its own git say anything, as with `git replace`.
    head = cx.repo("rev-parse", f"refs/heads/{job.checkout.branch}")
    start = cx.base(job).own_start(head, job.stacked)
    changed = cx.repo.changed(start, head)
    if held := added_secrets(cx.repo, cx.secrets.unmistakable, [head], changed, beneath):
        return Obstacle(
            f"{held[0]}, a secret of the operator's. Take it out, and read it from the environment."
        )
    files = [readable(name) for name in changed]
    commands = (*job.settings.setup, *job.settings.checks)
    weakens = weakenings(cx.repo, start, head, commands) if files else ()
    scripts = _used_unconfined(cx, job, files) if job.settings.confined or job.settings.host else set()
    guarded = _guarded(files, scripts | changed_for_others(cx, job.work, files, start, head))
    text = text_for_agent(cx, job.work, head)
    return HandedIn(head, tuple(files[:FILES_KEPT]), guarded, text, weakens, len(files[FILES_KEPT:]))


def _commit(worktree: Worktree, checkout: Checkout, message: CommitMessage, base: str) -> str | None:
    """Returns why the agent's work cannot be committed, if it cannot."""
    git = worktree.git
    if (branch := git.current_branch()) != checkout.branch:
        return (
            f"The worktree is on {branch or 'no branch'}. Finish any rebase, and bring your work to the "
            f"branch {checkout.branch}."
        )
    changes = git.uncommitted()
    ours = setup_files.setup_files_among(worktree, changes)
    if staged := [name for name, status in changes.items() if name in ours and status[0] not in " ?"]:
        git("reset", "--quiet", *PATHS_ON_STDIN, input=literally(staged))
    if nested := [name for name in changes if name.endswith("/") and name not in ours]:
        return f"{readable(nested[0])} is a git repository of its own. Remove it, or its .git folder."
    for name in git.submodules_among(changes.keys() - ours):
        if git.at(worktree.folder / name).uncommitted():
            return f"The submodule {readable(name)} has changes, which cannot ship from here. Undo them."
    if work := [name for name, status in changes.items() if name not in ours and status[1] != " "]:
        git.stage(work)
    if unpublished := _with_local_commits(git, base):
        return f"The submodule {readable(unpublished[0])} is at a commit that its remote lacks. Undo that."
    if marked := _with_conflict_markers(git, base):
        return f"Conflict markers are left in: {', '.join(map(readable, marked))}"
    if git.unfinished_operation() or not git.succeeds("diff", "--cached", "--quiet"):
        try:
            _commit_staged(worktree, message, base)
        except (GitError, MessageRefused) as error:
            if error.transient:
                raise
            return f"Your changes could not be committed. Mend the cause, and commit them yourself.\n{error}"
    return None


def _commit_staged(worktree: Worktree, message: CommitMessage, base: str) -> None:
    """Other wordings are put to the commit-msg hook alone, since the pre-commit hook may be slow."""
    git = worktree.git

    def commit(text: str) -> None:
        git("commit", "--quiet", "--file=-", input=text.replace("\0", "").encode())

    likeliest = next(wordings(worktree.repo, base, message))
    try:
        commit(likeliest)
    except GitError as error:
        if error.transient or not git.has_hook("commit-msg"):
            raise
        accepted, _ = first_accepted(git, wordings(worktree.repo, base, message))
        if accepted == likeliest:
            raise
        commit(accepted)


def _with_local_commits(git: Git, base: str) -> list[str]:
    if not (git.folder / ".gitmodules").exists():
        return []
    moved = git.submodules_among(git.run("diff-index", "--cached", "-z", "--name-only", base).fields)
    return [
        n for n in moved if git.at(git.folder / n)("rev-list", "-1", "HEAD", "--not", "--remotes", "--tags")
    ]


def _with_conflict_markers(git: Git, base: str) -> list[str]:
    """git has the last word, so that a `conflict-marker-size` attribute can exempt a test's fixture."""
    suspects = git.run("diff-index", "--cached", "-z", "--name-only", "-G", MARKER_LINE, base).fields
    return [
        name
        for name in suspects
        if b"conflict marker"
        in git.attempt("diff-index", "--cached", "--check", base, "--", f":(literal){name}").out
    ]


def _leave_out_what_must_not_ship(
    cx: JobContext, checkout: Checkout, beneath: list[str], message: CommitMessage
) -> None:
    """If an agent has committed a copied file, or once committed a secret, its commits are made into one."""
    worktree = cx.worktree(checkout.folder)
    git = worktree.git
    history = ("log", "-z", "--no-renames", "--no-show-signature", "HEAD", "--not", *beneath)
    touched = git.run(history[0], "--format=", "--name-only", "--diff-merges=combined", *history[1:]).fields
    leaked, secrets = setup_files.made_among(worktree, touched), cx.secrets.unmistakable
    own = git.run(history[0], "--format=%H %B", *history[1:]).fields if secrets else []
    earlier = [entry.partition(" ")[0] for entry in own[1:]]
    in_message = any(secret in entry for entry in own for secret in secrets)
    if leaked or in_message or added_secrets(git, secrets, earlier, sorted(set(touched)), beneath):
        subjects = git.run(history[0], "--format=- %s", "--reverse", *history[1:]).fields
        body = "\n".join(cx.secrets.mask(readable(subject))[:BODY_WIDTH] for subject in subjects)
        text = worded_for(
            cx,
            checkout,
            beneath[0],
            replace(message, body=body, like="" if in_message else worktree.export(git("rev-parse", "HEAD"))),
        )
        if leaked:
            options = ("--quiet", "--cached", "--force", "--ignore-unmatch")
            git("rm", *options, *PATHS_ON_STDIN, input=literally(leaked))
        parents = commits.fork_points(git, "HEAD", beneath)
        git(
            "update-ref", "-m", "wavedeck", "HEAD", commits.commit_tree(git, git("write-tree"), parents, text)
        )


def _used_unconfined(cx: JobContext, job: HandIn, files: list[str]) -> set[str]:
    """The files named by commands that run in the main checkout: the operator's own, and git's drivers.

    Also the folders there that sandboxes are given, since a link in the place of one would be followed.
    """
    drivers = r"^((filter|merge)\..*\.(clean|smudge|process|driver)|core\.fsmonitor)$"
    text = " ".join([*job.settings.own_commands, cx.repo.attempt("config", "--get-regexp", drivers).text])
    words = (*job.settings.own_commands, *re.split(r"[\s'\"=;&|()<>]+", text))
    box, hooks = job.settings.sandbox, Git(cx.project.root).attempt("config", "core.hooksPath").text
    given = [*box.read, *box.write, hooks, *map(os.path.dirname, job.settings.copy)]
    words += tuple(str(up) for name in given for up in PurePosixPath(name, "any").parents)
    # Such a folder would be taken for the operator's Python environment, which sandboxes can read.
    words += tuple(name for name in files if name.partition("/")[2] == "pyvenv.cfg")
    return {os.path.relpath(cx.project.root / word, cx.project.root) for word in words if word}


def _guarded(files: list[str], protected: Collection[str]) -> tuple[str, ...]:
    found = (name for name in files if name in protected or name.split("/")[0].lower() == ".wavedeck")
    return tuple(found)[:FILES_KEPT]


async def update(cx: JobContext, job: Update) -> Updated:
    base = await blocking(cx.see_base, job)
    if job.fetch:
        await blocking(upstream.fetch_branch, cx, job, job.checkout.branch)
    wanted, needed = job.commit or base, (base, job.commit, job.replaces, *job.shipped, *job.shipped.values())
    unfinished = work_message(cx, job.checkout, f"{job.checkout.ticket}: work in progress", whole=False)
    conflicts = await cx.at_folder(_take_in, job, unfinished, base, commits=needed, how="commits")
    if suspects := on_board(cx, conflicts):
        sides = await cx.at_folder(conflicting_sides, job, suspects)
        if resolved := await blocking(joined_by_tracker, cx, sides):
            conflicts = await cx.at_folder(_resolve, job, resolved, base, how="commits")
    return Updated(wanted, conflicts)


async def _take_in(cx: JobContext, job: Update, unfinished: CommitMessage, base: str) -> tuple[str, ...]:
    """Returns the files that conflict."""
    return await blocking(_update, cx, await ready_worktree(cx, job), job, unfinished, base)


def _update(
    cx: JobContext, worktree: Worktree, job: Update, unfinished: CommitMessage, base: str
) -> tuple[str, ...]:
    git, wanted = worktree.git, job.commit or base
    if not _conflicts(git):
        if fault := _commit(worktree, job.checkout, unfinished, base):
            if marked := _with_conflict_markers(git, base):  # As a merge that was cut short leaves them.
                return tuple(map(readable, marked))
            raise Refusal(fault)
        if not commits.has_taken_in(git, wanted, job.replaces):
            _merge(cx, job, wanted, base)
        worktree.sync(job.checkout.branch)
    return _conflicts(git)


def _worded(cx: JobContext, job: Update, base: str, plain: str) -> str:
    routine = CommitMessage.routine(plain, job.checkout.ticket, f"refs/heads/{job.checkout.branch}")
    return worded_for(cx, job.checkout, base, routine)


def _merge(cx: JobContext, job: Update, commit: str, base: str) -> None:
    worktree, word = cx.worktree(job.checkout.folder), partial(_worded, cx, job, base)
    git, message = worktree.git, UPDATING.format(job.checkout.branch)
    if job.replaces:
        commit = commits.superseding(git, commit, job.replaces, word)
    if job.shipped:
        commit = commits.sharing(git, commit, "HEAD", job.shipped, word)
    if not git.contains(commit, "HEAD"):  # A fast-forward makes no commit.
        message = word(message)
    setup_files.give_way_to(worktree, commit)
    options = ("--quiet", "--ff", "--commit", "--no-squash", "--no-verify", "--no-verify-signatures")
    merged = git.attempt("merge", *options, "-m", message, commit)
    if merged.status and not git.unfinished_operation():
        raise git.failure("merge", merged)
    _end_merge(worktree, message)


def _resolve(cx: JobContext, job: Update, resolved: dict[str, bytes], base: str) -> tuple[str, ...]:
    worktree = cx.worktree(job.checkout.folder)
    stage_resolved(worktree.git, resolved)
    _end_merge(worktree, _worded(cx, job, base, UPDATING.format(job.checkout.branch)))
    worktree.sync(job.checkout.branch)
    return _conflicts(worktree.git)


def _end_merge(worktree: Worktree, message: str) -> None:
    git = worktree.git
    if _conflicts(git):
        git.attempt("submodule", "--quiet", "update", "--recursive")
        return
    if git.unfinished_operation() == "merge":  # rerere or the tracker has resolved it.
        git("commit", "--quiet", "--no-verify", "-m", message)
    worktree.update_submodules()


def _conflicts(git: Git) -> tuple[str, ...]:
    unmerged = git.run("ls-files", "--unmerged", "-z").fields
    return tuple(dict.fromkeys(readable(entry.split("\t", 1)[1]) for entry in unmerged))
