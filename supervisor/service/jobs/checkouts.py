"""A run's branch and worktree, from the look before it starts to the cleaning after it ends."""

import uuid
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import islice
from pathlib import PurePosixPath

from ...engine.agent_jobs import Dismiss, Launch, Launched
from ...engine.job_base import BaseJob, Change, Checkout
from ...engine.jobs import (
    Adopted,
    Build,
    Clean,
    Clear,
    CommandResult,
    HandIn,
    Inspect,
    KeepWork,
    Obstacle,
    Prepare,
    Prepared,
    Publish,
    RunCommand,
    StaysHome,
    Update,
)
from ...errors import Refusal
from ...system.git import checkout_artefacts, commits, hooks_path, salvage, setup_files, worktree_locks
from ...system.git.command import GitError, readable
from ...system.git.command_visit import CommandVisit
from ...system.git.heartbeat import Heartbeat
from ...system.git.messages import CommitMessage
from ...system.git.unfinished_work import agreed_ref, restore_unfinished
from ...system.git.worktree import Worktree
from ...system.hosts.transport import Unreachable
from ...system.threads import blocking
from ...system.trees import names_in
from ...venv_step import as_written, venv_folder
from ..project.list_ids import keep_ids_of
from . import upstream
from .commit_messages import worded_for
from .job_context import JobContext
from .ticket_text import text_for_agent
from .undo import undoing_commit

REVIEW_DIFF_LIMIT = 100_000
NAMES_TRIED = 200


def inspect(cx: JobContext, job: Inspect) -> Clear | Adopted | Obstacle:
    base = cx.base(job)
    try:
        cx.see_base(job)
    except GitError as error:
        if error.transient:
            raise
        return Obstacle(str(error), shared=True)
    if reason := base.unsafe():
        return Obstacle(reason, shared=True)
    # A worktree of wavedeck's own making with no run is one whose store was lost, and is taken up.
    worktree = cx.worktree(job.checkout.folder)
    record = worktree.record() if job.adopts else None
    reason = None if job.resuming or record else collision(cx, job.checkout)
    if reason and not (job.adopts and _came_from_host(cx, job.checkout.branch)):
        return Obstacle(reason)
    trouble = upstream.follow_upstream(cx, job, lately_will_do=True)
    if trouble and job.settings.via == "pr":
        return Obstacle(trouble, shared=True)
    began_on = record.branch_in(worktree.folder) if record else job.checkout.branch
    return Adopted(began_on) if began_on != job.checkout.branch and cx.repo.tip(began_on) else Clear()


def _came_from_host(cx: JobContext, branch: str) -> bool:
    """Not if the name has since been given to other work."""
    agreed = cx.repo.resolve(agreed_ref(branch))
    return bool(agreed and (tip := cx.repo.tip(branch)) and cx.repo.contains(tip, agreed))


def first_unused(cx: JobContext, offered: Iterable[Checkout]) -> Checkout:
    """A teammate's run, or one whose store was lost, may have left its branch on the remote."""
    pushed = {
        ref.partition("/")[2]
        for ref in cx.repo("for-each-ref", "--format=%(refname:lstrip=2)", "refs/remotes").split()
    }
    reason = None
    for checkout in islice(offered, NAMES_TRIED):
        if checkout.branch not in pushed and not (reason := collision(cx, checkout)):
            return checkout
    raise Refusal(
        reason or "The remote has a branch of every name that was tried. Delete those that are merged."
    )


def collision(cx: JobContext, checkout: Checkout) -> str | None:
    place = cx.worktree(checkout.folder).place
    below = cx.repo("for-each-ref", "--count=1", "--format=%(refname:short)", f"refs/heads/{checkout.branch}")
    above = map(str, PurePosixPath(checkout.branch).parents[:-1])
    if branch := below or next(filter(cx.repo.tip, above), None):
        return f"A branch named {branch} already exists. Rename it (git branch -m), or delete it."
    link = place.link
    leads_nowhere = link.is_symlink() and not link.exists() and link.readlink().name == link.name
    if not (place.is_linked() or leads_nowhere) and (link.is_symlink() or link.is_file() or names_in(link)):
        return f"{checkout.folder} already exists. Move it away."
    if place.is_claimed and names_in(place.path):
        return f"{place.path} already exists. Move it away."
    return None


async def ready_worktree(
    cx: JobContext, job: Prepare | Launch | HandIn | Update | RunCommand, start: str = ""
) -> Worktree:
    """Makes the worktree and sets it up, or whichever part of that is missing or has been lost."""
    worktree, checkout = cx.worktree(job.checkout.folder), job.checkout
    record = await blocking(worktree.record)
    # The last release linked a worktree to the operator's own environment.
    linked = any(
        (worktree.folder / name).is_symlink() for name in filter(None, map(venv_folder, job.settings.setup))
    )
    if record and record.set_up and not linked:
        await blocking(worktree.make_usable, checkout.branch)
    else:
        await blocking(_fill, cx, job, worktree, checkout, start)
        await _set_up(cx, job, worktree, checkout.ticket)
        await blocking(checkout_artefacts.hide_artefacts, worktree.git)
    await blocking(hooks_path.provide_hooks, worktree)
    return worktree


def _fill(cx: JobContext, job: BaseJob, worktree: Worktree, checkout: Checkout, start: str) -> None:
    tip = cx.see_base(job)
    worktree.ensure_on_branch(checkout.branch, start or tip)
    worktree.make_usable(checkout.branch)
    if job.settings.placement:
        restore_unfinished(worktree, checkout.branch)
    # Setup should see what the blockers add. A conflict is met again later, when an agent can resolve it.
    for commit in job.beneath if isinstance(job, Prepare) else ():
        setup_files.give_way_to(worktree, commit)
        plain = CommitMessage.routine(f"Build on {commit[:7]}", checkout.ticket, commit)
        message = worded_for(cx, checkout, tip, plain)
        if not worktree.git.succeeds("merge", "--quiet", "--ff", "--no-verify", "-m", message, commit):
            worktree.git.attempt("merge", "--abort")
        worktree.update_submodules()
        worktree.sync(checkout.branch)


async def _set_up(cx: JobContext, job: BaseJob, worktree: Worktree, ticket: str) -> None:
    if not (job.settings.copy or job.settings.setup):
        await blocking(setup_files.end_cut_setup, worktree)
        await blocking(setup_files.end_setup, worktree, succeeded=True)
        return
    await blocking(setup_files.begin_setup, worktree)
    beat, succeeded = Heartbeat(worktree, "setup"), False
    try:
        await blocking(setup_files.copy_in, worktree, job.settings.copy)
        async with cx.shell(job, worktree, {"WAVEDECK_TICKET": ticket}, beat.access) as shell:
            failed = await shell.first_failure(beat.prefix + command for command in job.settings.setup)
        succeeded = not failed
    finally:  # After a stop too, the work is put back.
        await blocking(setup_files.end_setup, worktree, succeeded=succeeded)
    if failed:
        raise Refusal(
            f"The setup command failed: {as_written(failed.removeprefix(beat.prefix))}\n{shell.tail}"
        )


async def prepare(cx: JobContext, job: Prepare) -> Prepared | StaysHome:
    record = await blocking(cx.worktree(job.checkout.folder).record) if job.settings.host else None
    if record:
        return StaysHome()
    if job.work and cx.tickets[job.work].in_list:
        keep_ids_of(cx.project, cx.tickets[job.work])  # On the loop, so that no two write at once.
    start = await cx.call(_start_of, job)
    await cx.at_folder(_set_up_checkout, job, start, commits=(start, *job.beneath), how="commits")
    await forget_last_host(cx, job)
    head = await blocking(cx.repo, "rev-parse", f"refs/heads/{job.checkout.branch}")
    return Prepared(head, await blocking(text_for_agent, cx, job.work, head))


async def forget_last_host(cx: JobContext, job: Prepare | KeepWork) -> None:
    """Once its folder is made, if it has moved to this machine."""
    if job.settings.placement and not job.settings.host:
        await blocking(cx.repo, "update-ref", "-d", agreed_ref(job.checkout.branch))


def _start_of(cx: JobContext, job: Prepare) -> str:
    """Empty for the base."""
    tip, is_new = cx.see_base(job), job.undo and not cx.repo.tip(job.checkout.branch)
    return undoing_commit(cx, job.checkout, job.undo, tip) if job.undo and is_new else ""


async def _set_up_checkout(cx: JobContext, job: Prepare | Launch, start: str = "") -> None:
    await ready_worktree(cx, job, start)


async def restore_folder(cx: JobContext, job: Build | Publish | Clean) -> None:
    """On a host, where a container goes at `down` or with its node, although its ticket still waits."""
    if await cx.hosts.lacks_folder(job.settings, job.checkout):
        # Publishing has the lock already.
        async with nullcontext() if isinstance(job, Publish) else cx.ticket_locks[job.checkout.ticket]:
            await cx.at_folder(_set_up_checkout, job)


async def launch_in_checkout(cx: JobContext, job: Launch) -> Launched:
    if job.reads:
        reading = await blocking(_describe_change, cx, job, job.reads)
        reading += await cx.at_folder(_set_up_review, job, job.reads.head, commits=[job.reads.head])
        job = replace(job, message=replace(job.message, text=job.message.text + cx.secrets.mask(reading)))
    else:
        await cx.at_folder(_set_up_checkout, job)
    return await (cx.meters.launch(job, cx.runner) if cx.meters else cx.runner.launch(job))


def _describe_change(cx: JobContext, job: Launch, change: Change) -> str:
    start = cx.base(job).own_start(change.head, change.stacked)
    patch = commits.patch_between(cx.repo, start, change.head, REVIEW_DIFF_LIMIT)
    return f"\n\nYour folder holds commit {change.head[:12]}. Its change:\n\n{patch}" if patch else ""


def _lay_out_review(worktree: Worktree, head: str) -> None:
    """Whatever a reviewer does to its own worktree, the author's work stays as it was handed in."""
    if not (worktree.record() and worktree.git.resolve("HEAD") == head):
        worktree.reset_to(head)


async def _set_up_review(cx: JobContext, job: Launch, head: str) -> str:
    """So that the reviewer can run the tests. Returns what it must know if it cannot."""
    worktree = cx.worktree(job.launch.folder)
    await blocking(_lay_out_review, worktree, head)
    await blocking(setup_files.copy_in, worktree, job.settings.copy)
    if not job.settings.setup:
        return ""
    async with cx.shell(job, worktree, {"WAVEDECK_TICKET": job.checkout.ticket}) as shell:
        failed = await shell.first_failure(job.settings.setup)
    return (
        f"\n\nIn your folder, the setup command `{as_written(failed)}` failed:\n{shell.tail}"
        if failed
        else ""
    )


async def dismiss(cx: JobContext, job: Dismiss) -> Clear:
    with suppress(Unreachable):  # It is ended as soon as its host is back.
        await cx.runner.dismiss(job)
    if cx.meters:
        await cx.meters.close(job.launch)
    with suppress(Unreachable):
        await cx.at_folder(_tidy_after, job, how="at-once")
    if job.settings.host and job.launch.role != "reviewer":
        await cx.hosts.fetch_work(job.launch.ticket)
    elif job.settings.host and not job.keeps_folder:
        await cx.hosts.discard(job.settings, job.launch.folder)
    return Clear()


def _tidy_after(cx: JobContext, job: Dismiss) -> None:
    worktree = cx.worktree(job.launch.folder)
    if job.launch.role == "reviewer":
        if not job.keeps_folder:
            worktree.discard()
    elif job.settings.confined:
        with suppress(GitError, OSError):  # So that the operator sees its commits. Later jobs do it too.
            if record := worktree.record():
                worktree.sync(record.branch_in(worktree.folder))


async def run_command(cx: JobContext, job: RunCommand) -> CommandResult:
    worktree = await ready_worktree(cx, job)
    env = {name: value.replace("\0", "")[:30_000] for name, value in job.env.items()}
    visit = CommandVisit(worktree, job.visit or uuid.uuid4().hex)  # An earlier version's job names none.
    await blocking(visit.begin)
    try:
        async with cx.shell(
            job, worktree, env | {"WAVEDECK_TICKET": job.checkout.ticket}, visit.beat.access
        ) as shell:
            failed = await shell.first_failure([visit.beat.prefix + job.command])
    finally:
        visit.end()
    await blocking(worktree.sync, job.checkout.branch)
    return CommandResult(not failed, job.command if failed else "", shell.tail)


async def clean_checkout(cx: JobContext, job: Clean) -> Clear | Obstacle:
    for launch in job.launches:
        await dismiss(cx, Dismiss(launch, settings=replace(job.settings, confined=False)))
    if job.settings.host:
        await cx.hosts.release(job)
    return await blocking(remove_checkout, cx, job)


def remove_checkout(cx: JobContext, job: Clean) -> Clear | Obstacle:
    worktree, branch = cx.worktree(job.checkout.folder), job.checkout.branch
    worktree.sync(branch)
    tip = cx.repo.tip(branch)
    if reason := _why_it_stays(cx, job, worktree, tip):
        if worktree.exists():
            worktree.place.put_link()
        return Obstacle(reason)
    worktree.remove()
    worktree_locks.clear_branch_lock(cx.repo, branch)
    with worktree_locks.changing_shared_files(cx.repo):
        if elsewhere := [path for path, held in cx.repo.worktrees().items() if held == branch]:
            return Obstacle(f"the branch {branch} is checked out in {elsewhere[0]}")
        if tip:
            cx.repo("update-ref", "-d", f"refs/heads/{branch}", tip)
    return Clear()


def _why_it_stays(cx: JobContext, job: Clean, worktree: Worktree, tip: str | None) -> str | None:
    base = cx.base(job).tip()

    def is_unmerged(head: str | None) -> bool:
        return bool(head and head != job.merged and not cx.repo.contains(base, head))

    if is_unmerged(tip):
        return f"the branch {job.checkout.branch} has commits that are not merged"
    if not worktree.exists():
        return None
    if (head := worktree.git.resolve("HEAD")) != tip and is_unmerged(head):
        return f"it is at {str(head)[:7]}, a commit that is neither merged nor on {job.checkout.branch}"
    if (record := worktree.record()) and not record.filled:
        return None
    if unsaved := setup_files.unsaved_work(worktree):
        return f"it has uncommitted changes, as in {readable(unsaved[0])}"
    if record and (worktree.entry / "locked").exists():
        return f"it is locked. Run: git worktree unlock {worktree.folder}"
    return None


def kept_from_worktrees(cx: JobContext) -> list[str]:
    """For `clean`: a line for each ticket whose removed worktree held the only copy of something."""
    branches = cx.repo("for-each-ref", "--format=%(refname:short)", f"refs/heads/*-kept-{'[0-9a-f]' * 8}")
    return [
        *salvage.describe_kept(cx.repo.common_folder()),
        *(f"Kept the branch {name}: its commits were on no other branch." for name in branches.split()),
    ]
