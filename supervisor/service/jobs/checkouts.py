"""A run's branch and worktree, from the look before it starts to the cleaning after it ends."""

from dataclasses import replace

from ...engine.agent_jobs import Dismiss, Launched
from ...engine.jobs import (
    Change,
    Checkout,
    Clean,
    Clear,
    CommandResult,
    Inspect,
    Obstacle,
    Prepare,
    Prepared,
    RunCommand,
    Start,
)
from ...errors import Refusal
from ...system.git import commits, setup_files
from ...system.git.command import WRITING, readable
from ...system.git.worktree import Worktree
from ...system.threads import blocking
from . import upstream
from .job_context import JobContext

REVIEW_DIFF_LIMIT = 100_000


def inspect(cx: JobContext, job: Inspect) -> Clear | Obstacle:
    site, base = job.site, cx.snapshot.base
    cx.see_base()
    if reason := base.unsafe() or (None if job.resuming else collision(cx, site)):
        return Obstacle(reason)
    trouble = upstream.follow_upstream(cx, lately_will_do=True)
    return Obstacle(trouble) if trouble and cx.snapshot.world.settings.ship.via == "pr" else Clear()


def collision(cx: JobContext, site: Checkout) -> str | None:
    folder = cx.project.root / site.folder
    if branch := cx.repo(
        "for-each-ref", "--count=1", "--format=%(refname:short)", f"refs/heads/{site.branch}"
    ):
        return f"A branch named {branch} already exists. Rename it (git branch -m), or delete it."
    if folder.is_symlink() or (folder.exists() and (folder.is_file() or any(folder.iterdir()))):
        return f"{site.folder} already exists. Move it away."
    return None


async def ready_worktree(cx: JobContext, site: Checkout, beneath: tuple[str, ...] = ()) -> Worktree:
    """Makes the worktree and sets it up, or whichever part of that is missing or has been lost."""
    worktree = Worktree(cx.repo, site.folder)
    record = worktree.record()
    if not (record and record.set_up):
        await blocking(_fill, cx, worktree, site, beneath)
        await set_up(cx, worktree, WAVEDECK_TICKET=site.ticket)
    worktree.drop_stale_locks(site.branch)
    return worktree


def _fill(cx: JobContext, worktree: Worktree, site: Checkout, beneath: tuple[str, ...]) -> None:
    worktree.ensure_on_branch(site.branch, cx.snapshot.base.tip())
    # Setup should see what the blockers add. A conflict is met again later, when an agent can resolve it.
    for commit in beneath:
        if not worktree.git.succeeds("merge", "--quiet", "--ff", "--no-edit", "--no-verify", commit):
            worktree.git.attempt("merge", "--abort")
        worktree.update_submodules()


async def set_up(cx: JobContext, worktree: Worktree, **extra: str) -> None:
    gates = cx.snapshot.world.settings.gates
    if not (gates.copied or gates.setup):
        setup_files.end_setup(worktree, succeeded=True)
        return
    await blocking(setup_files.begin_setup, worktree)
    await blocking(setup_files.copy_in, worktree, gates.copied)
    async with cx.shell(worktree, **extra) as shell:
        failed = await shell.first_failure(gates.setup)
    await blocking(setup_files.end_setup, worktree, succeeded=not failed)
    if failed:
        raise Refusal(f"The setup command failed: {failed}\n{shell.tail}")


async def prepare(cx: JobContext, job: Prepare) -> Prepared:
    await blocking(cx.see_base)
    await ready_worktree(cx, job.site, job.beneath)
    head = await blocking(cx.repo, "rev-parse", f"refs/heads/{job.site.branch}")
    return Prepared(head, await blocking(cx.text, job.work))


async def start(cx: JobContext, job: Start) -> Launched:
    launch = job.launch
    if job.reads:
        reading = await blocking(_lay_out_review, cx, Worktree(cx.repo, launch.seat.folder), job.reads)
        launch = replace(launch, message=replace(launch.message, text=launch.message.text + reading))
    else:
        await ready_worktree(cx, job.site)
    return await cx.runner.launch(launch)


def _lay_out_review(cx: JobContext, checkout: Worktree, change: Change) -> str:
    """Whatever a reviewer does to its own checkout, the author's work stays as it was handed in."""
    if not (checkout.record() and checkout.git.resolve("HEAD") == change.head):
        checkout.reset_to(change.head)
    start = cx.snapshot.base.own_start(change.head, change.stacked)
    patch = commits.patch_between(cx.repo, start, change.head, REVIEW_DIFF_LIMIT)
    return f"\n\nYour folder holds commit {change.head[:12]}. Its change:\n\n{patch}" if patch else ""


async def dismiss(cx: JobContext, job: Dismiss) -> Clear:
    await cx.runner.dismiss(job)
    if job.seat.role == "reviewer":
        await blocking(Worktree(cx.repo, job.seat.folder).discard)
    return Clear()


async def run_command(cx: JobContext, job: RunCommand) -> CommandResult:
    worktree = await ready_worktree(cx, job.site)
    env = {name: value.replace("\0", "")[:30_000] for name, value in job.env.items()}
    async with cx.shell(worktree, **env, WAVEDECK_TICKET=job.site.ticket) as shell:
        failed = await shell.first_failure([job.command])
    return CommandResult(not failed, failed or "", shell.tail)


async def clean_checkout(cx: JobContext, job: Clean) -> Clear | Obstacle:
    for seat in job.seats:
        await dismiss(cx, Dismiss(seat))
    return await blocking(remove_checkout, cx, job.site, job.merged)


def remove_checkout(cx: JobContext, site: Checkout, merged: str | None) -> Clear | Obstacle:
    """`merged` is a commit known to have shipped, which after a squash the base does not contain."""
    worktree, base = Worktree(cx.repo, site.folder), cx.snapshot.base.tip()
    tip = cx.repo.tip(site.branch)
    heads = {tip, worktree.git.resolve("HEAD") if worktree.exists() else None}
    if any(head and head != merged and not cx.repo.contains(base, head) for head in heads):
        return Obstacle(f"the branch {site.branch} has commits that are not merged")
    if worktree.exists() and (unsaved := setup_files.unsaved_work(worktree)):
        return Obstacle(f"it has uncommitted changes, as in {readable(unsaved[0])}")
    with WRITING:
        worktree.remove()
        if elsewhere := [path for path, branch in cx.repo.worktrees().items() if branch == site.branch]:
            return Obstacle(f"the branch {site.branch} is checked out in {elsewhere[0]}")
        if tip:
            cx.repo("update-ref", "-d", f"refs/heads/{site.branch}", tip)
    return Clear()
