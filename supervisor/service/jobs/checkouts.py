"""A run's branch and worktree, from the look before it starts to the cleaning after it ends."""

from dataclasses import replace

from ...engine.agent_jobs import Dismiss, Launched
from ...engine.jobs import (
    Change,
    Clean,
    Clear,
    Inspect,
    Obstacle,
    Prepare,
    Prepared,
    RunCommand,
    Site,
    Start,
    Verdict,
)
from ...errors import Refusal
from ...system.git import commits, setup_files
from ...system.git.command import WRITING, readable
from ...system.git.worktree import Worktree
from . import upstream
from .job_context import Workshop, blocking

REVIEW_DIFF_LIMIT = 100_000


def inspect(shop: Workshop, job: Inspect) -> Clear | Obstacle:
    site, base = job.site, shop.around.base
    shop.see_base()
    if reason := base.unsafe() or (None if job.resuming else collision(shop, site)):
        return Obstacle(reason)
    trouble = upstream.follow(shop, lately_will_do=True)
    return Obstacle(trouble) if trouble and shop.around.world.settings.ship.via == "pr" else Clear()


def collision(shop: Workshop, site: Site) -> str | None:
    folder = shop.project.root / site.folder
    if branch := shop.repo(
        "for-each-ref", "--count=1", "--format=%(refname:short)", f"refs/heads/{site.branch}"
    ):
        return f"A branch named {branch} already exists. Rename it (git branch -m), or delete it."
    if folder.is_symlink() or (folder.exists() and (folder.is_file() or any(folder.iterdir()))):
        return f"{site.folder} already exists. Move it away."
    return None


async def ready_worktree(shop: Workshop, site: Site, beneath: tuple[str, ...] = ()) -> Worktree:
    """Makes the worktree and sets it up, or whichever part of that is missing or has been lost."""
    worktree = Worktree(shop.repo, site.folder)
    record = worktree.record()
    if not (record and record.set_up):
        await blocking(_fill, shop, worktree, site, beneath)
        await set_up(shop, worktree, WAVEDECK_TICKET=site.ticket)
    worktree.drop_stale_locks(site.branch)
    return worktree


def _fill(shop: Workshop, worktree: Worktree, site: Site, beneath: tuple[str, ...]) -> None:
    worktree.ensure_on_branch(site.branch, shop.around.base.tip())
    # Setup should see what the blockers add. A conflict is met again later, when an agent can resolve it.
    for commit in beneath:
        if not worktree.git.succeeds("merge", "--quiet", "--ff", "--no-edit", "--no-verify", commit):
            worktree.git.attempt("merge", "--abort")
        worktree.update_submodules()


async def set_up(shop: Workshop, worktree: Worktree, **extra: str) -> None:
    gates = shop.around.world.settings.gates
    if not (gates.copied or gates.setup):
        setup_files.end_setup(worktree, succeeded=True)
        return
    await blocking(setup_files.begin_setup, worktree)
    await blocking(setup_files.copy_in, worktree, gates.copied)
    async with shop.shell(worktree, **extra) as shell:
        failed = await shell.first_failure(gates.setup)
    await blocking(setup_files.end_setup, worktree, succeeded=not failed)
    if failed:
        raise Refusal(f"The setup command failed: {failed}\n{shell.tail}")


async def prepare(shop: Workshop, job: Prepare) -> Prepared:
    await blocking(shop.see_base)
    await ready_worktree(shop, job.site, job.beneath)
    head = await blocking(shop.repo, "rev-parse", f"refs/heads/{job.site.branch}")
    return Prepared(head, await blocking(shop.text, job.work))


async def start(shop: Workshop, job: Start) -> Launched:
    launch = job.launch
    if job.reads:
        reading = await blocking(_lay_out_review, shop, Worktree(shop.repo, launch.seat.folder), job.reads)
        launch = replace(launch, message=replace(launch.message, text=launch.message.text + reading))
    else:
        await ready_worktree(shop, job.site)
    return await shop.crew.launch(launch)


def _lay_out_review(shop: Workshop, checkout: Worktree, change: Change) -> str:
    """Whatever a reviewer does to its own checkout, the author's work stays as it was handed in."""
    if not (checkout.record() and checkout.git.resolve("HEAD") == change.head):
        checkout.reset_to(change.head)
    start = shop.around.base.own_start(change.head, change.stacked)
    patch = commits.diff(shop.repo, start, change.head, REVIEW_DIFF_LIMIT)
    return f"\n\nYour folder holds commit {change.head[:12]}. Its change:\n\n{patch}" if patch else ""


async def dismiss(shop: Workshop, job: Dismiss) -> Clear:
    await shop.crew.dismiss(job)
    if job.seat.role == "reviewer":
        await blocking(Worktree(shop.repo, job.seat.folder).discard)
    return Clear()


async def run_command(shop: Workshop, job: RunCommand) -> Verdict:
    worktree = await ready_worktree(shop, job.site)
    env = {name: value.replace("\0", "")[:30_000] for name, value in job.env.items()}
    async with shop.shell(worktree, **env, WAVEDECK_TICKET=job.site.ticket) as shell:
        failed = await shell.first_failure([job.command])
    return Verdict(not failed, failed or "", shell.tail)


async def clean(shop: Workshop, job: Clean) -> Clear | Obstacle:
    for seat in job.seats:
        await dismiss(shop, Dismiss(seat))
    return await blocking(remove_site, shop, job.site, job.merged)


def remove_site(shop: Workshop, site: Site, merged: str | None) -> Clear | Obstacle:
    """`merged` is a commit known to have shipped, which after a squash the base does not contain."""
    worktree, base = Worktree(shop.repo, site.folder), shop.around.base.tip()
    tip = shop.repo.tip(site.branch)
    heads = {tip, worktree.git.resolve("HEAD") if worktree.exists() else None}
    if any(head and head != merged and not shop.repo.contains(base, head) for head in heads):
        return Obstacle(f"the branch {site.branch} has commits that are not merged")
    if worktree.exists() and (unsaved := setup_files.unsaved_work(worktree)):
        return Obstacle(f"it has uncommitted changes, as in {readable(unsaved[0])}")
    with WRITING:
        worktree.remove()
        if elsewhere := [path for path, branch in shop.repo.worktrees().items() if branch == site.branch]:
            return Obstacle(f"the branch {site.branch} is checked out in {elsewhere[0]}")
        if tip:
            shop.repo("update-ref", "-d", f"refs/heads/{site.branch}", tip)
    return Clear()
