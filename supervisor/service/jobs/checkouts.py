"""A run's branch and worktree, from the look before it starts to the cleaning after it ends."""

from dataclasses import replace

from ...engine.agent_jobs import Dismiss, Launch, Launched
from ...engine.job_base import BaseJob, Change, Checkout
from ...engine.jobs import (
    Clean,
    Clear,
    CommandResult,
    HandIn,
    Inspect,
    Obstacle,
    Prepare,
    Prepared,
    RunCommand,
    Update,
)
from ...errors import Refusal
from ...system.git import commits, setup_files
from ...system.git.base_branch import BaseBranch
from ...system.git.command import WRITING, readable
from ...system.git.worktree import Worktree
from ...system.threads import blocking
from . import upstream
from .job_context import JobContext

REVIEW_DIFF_LIMIT = 100_000


def inspect(cx: JobContext, job: Inspect) -> Clear | Obstacle:
    checkout, base = job.checkout, cx.base(job)
    cx.see_base(job)
    if reason := base.unsafe() or (None if job.resuming else collision(cx, checkout)):
        return Obstacle(reason)
    trouble = upstream.follow_upstream(cx, job, lately_will_do=True)
    return Obstacle(trouble) if trouble and job.settings.via == "pr" else Clear()


def collision(cx: JobContext, checkout: Checkout) -> str | None:
    folder = cx.project.root / checkout.folder
    if branch := cx.repo(
        "for-each-ref", "--count=1", "--format=%(refname:short)", f"refs/heads/{checkout.branch}"
    ):
        return f"A branch named {branch} already exists. Rename it (git branch -m), or delete it."
    if folder.is_symlink() or (folder.exists() and (folder.is_file() or any(folder.iterdir()))):
        return f"{checkout.folder} already exists. Move it away."
    return None


async def ready_worktree(cx: JobContext, job: Prepare | Launch | HandIn | Update | RunCommand) -> Worktree:
    """Makes the worktree and sets it up, or whichever part of that is missing or has been lost."""
    worktree, checkout = cx.worktree(job.checkout.folder), job.checkout
    record = worktree.record()
    if not (record and record.set_up):
        await blocking(
            _fill, worktree, checkout, cx.base(job), job.beneath if isinstance(job, Prepare) else ()
        )
        await _set_up(cx, job, worktree, checkout.ticket)
    await blocking(worktree.drop_stale_locks, checkout.branch)
    return worktree


def _fill(worktree: Worktree, checkout: Checkout, base: BaseBranch, beneath: tuple[str, ...]) -> None:
    worktree.ensure_on_branch(checkout.branch, base.tip())
    # Setup should see what the blockers add. A conflict is met again later, when an agent can resolve it.
    for commit in beneath:
        if not worktree.git.succeeds("merge", "--quiet", "--ff", "--no-edit", "--no-verify", commit):
            worktree.git.attempt("merge", "--abort")
        worktree.update_submodules()


async def _set_up(cx: JobContext, job: BaseJob, worktree: Worktree, ticket: str) -> None:
    if not (job.settings.copy or job.settings.setup):
        setup_files.end_setup(worktree, succeeded=True)
        return
    await blocking(setup_files.begin_setup, worktree)
    await blocking(setup_files.copy_in, worktree, job.settings.copy)
    async with cx.shell(job, worktree, WAVEDECK_TICKET=ticket) as shell:
        failed = await shell.first_failure(job.settings.setup)
    await blocking(setup_files.end_setup, worktree, succeeded=not failed)
    if failed:
        raise Refusal(f"The setup command failed: {failed}\n{shell.tail}")


async def prepare(cx: JobContext, job: Prepare) -> Prepared:
    await blocking(cx.see_base, job)
    await ready_worktree(cx, job)
    head = await blocking(cx.repo, "rev-parse", f"refs/heads/{job.checkout.branch}")
    return Prepared(head, await blocking(cx.tickets.text, job.work))


async def launch_in_checkout(cx: JobContext, job: Launch) -> Launched:
    if job.reads:
        reading = await blocking(_lay_out_review, cx, job, job.reads)
        job = replace(job, message=replace(job.message, text=job.message.text + reading))
    else:
        await ready_worktree(cx, job)
    return await cx.runner.launch(job)


def _lay_out_review(cx: JobContext, job: Launch, change: Change) -> str:
    """Whatever a reviewer does to its own worktree, the author's work stays as it was handed in."""
    worktree = cx.worktree(job.launch.folder)
    if not (worktree.record() and worktree.git.resolve("HEAD") == change.head):
        worktree.reset_to(change.head)
    start = cx.base(job).own_start(change.head, change.stacked)
    patch = commits.patch_between(cx.repo, start, change.head, REVIEW_DIFF_LIMIT)
    return f"\n\nYour folder holds commit {change.head[:12]}. Its change:\n\n{patch}" if patch else ""


async def dismiss(cx: JobContext, job: Dismiss) -> Clear:
    await cx.runner.dismiss(job)
    if job.launch.role == "reviewer":
        await blocking(cx.worktree(job.launch.folder).discard)
    return Clear()


async def run_command(cx: JobContext, job: RunCommand) -> CommandResult:
    worktree = await ready_worktree(cx, job)
    env = {name: value.replace("\0", "")[:30_000] for name, value in job.env.items()}
    async with cx.shell(job, worktree, **env, WAVEDECK_TICKET=job.checkout.ticket) as shell:
        failed = await shell.first_failure([job.command])
    return CommandResult(not failed, failed or "", shell.tail)


async def clean_checkout(cx: JobContext, job: Clean) -> Clear | Obstacle:
    for launch in job.launches:
        await dismiss(cx, Dismiss(launch))
    return await blocking(remove_checkout, cx, job)


def remove_checkout(cx: JobContext, job: Clean) -> Clear | Obstacle:
    checkout, merged = job.checkout, job.merged
    worktree, base = cx.worktree(checkout.folder), cx.base(job).tip()
    tip = cx.repo.tip(checkout.branch)
    heads = {tip, worktree.git.resolve("HEAD") if worktree.exists() else None}
    if any(head and head != merged and not cx.repo.contains(base, head) for head in heads):
        return Obstacle(f"the branch {checkout.branch} has commits that are not merged")
    if worktree.exists() and (unsaved := setup_files.unsaved_work(worktree)):
        return Obstacle(f"it has uncommitted changes, as in {readable(unsaved[0])}")
    with WRITING:
        worktree.remove()
        if elsewhere := [path for path, branch in cx.repo.worktrees().items() if branch == checkout.branch]:
            return Obstacle(f"the branch {checkout.branch} is checked out in {elsewhere[0]}")
        if tip:
            cx.repo("update-ref", "-d", f"refs/heads/{checkout.branch}", tip)
    return Clear()
