"""Keeps the base up with its upstream. It only ever fetches and fast-forwards."""

import time

from ...engine.inputs import UpstreamSeen
from ...engine.jobs import Clear, Obstacle, Pull, Sync
from ...system.git.base_branch import Upstream
from ...system.git.command import WRITING
from .job_context import Workshop
from .land import advance_base

FETCH_TIMEOUT = 60
FRESH_FOR = 2.0
OFFLINE_FOR = 60.0  # An unreachable remote may take long to say so, and must not slow every ticket.
FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")


def follow(shop: Workshop, *, lately_will_do: bool = False) -> str:
    """Returns why the base cannot follow its upstream; empty if it can, or has none."""
    upstream = shop.around.base.upstream
    if upstream is None:
        return ""
    by_request = shop.around.world.settings.ship.via == "pr"
    with shop.fetching:
        if lately_will_do and time.monotonic() < shop.fetch_again_at:
            return shop.upstream_trouble
        refspec = f"+refs/heads/{upstream.branch}:{upstream.ref}"
        fetched = shop.repo.attempt(*FETCH, "--", upstream.remote, refspec, timeout=FETCH_TIMEOUT)
        if fetched.status:
            cause = next(iter(fetched.said.splitlines()), "")
            trouble = f"Cannot fetch {upstream} ({cause})"
            if shop.upstream_trouble.startswith("Cannot fetch"):
                trouble = shop.upstream_trouble  # Other words for the same fault are no news.
        else:
            trouble = _fast_forward(shop, upstream, by_request)
        shop.fetch_again_at = time.monotonic() + (
            OFFLINE_FOR if fetched.status and not by_request else FRESH_FOR
        )
        shop.upstream_trouble = trouble
        shop.tell(UpstreamSeen(trouble))
    return trouble


def _fast_forward(shop: Workshop, upstream: Upstream, by_request: bool) -> str:
    name = shop.around.base.name
    with WRITING:
        ours, theirs = shop.see_base(), shop.repo("rev-parse", upstream.ref)
        if ours == theirs:
            return ""
        if shop.repo.contains(ours, theirs):
            return (
                f"{name} has commits that {upstream} lacks. Push them, or move them to a branch." * by_request
            )
        if not shop.repo.contains(theirs, ours):
            return f"{name} and {upstream} have diverged. Bring them together with `git pull`."
        moved = advance_base(shop, ours, theirs)
    return f"{name} cannot follow {upstream}. {moved.reason}" if isinstance(moved, Obstacle) else ""


def sync(shop: Workshop, job: Sync) -> Clear:
    follow(shop, lately_will_do=bool(shop.upstream_trouble))
    return Clear()


def pull(shop: Workshop, job: Pull) -> Clear | Obstacle:
    trouble = follow(shop)
    if shop.repo.contains(shop.see_base(), job.commit):
        return Clear()
    return Obstacle(trouble or f"{shop.around.base.required_upstream()} does not hold {job.commit[:7]} yet")


def fetch_branch(shop: Workshop, branch: str) -> None:
    shop.repo.run(
        *FETCH,
        "--",
        shop.around.base.required_upstream().remote,
        f"refs/heads/{branch}",
        timeout=FETCH_TIMEOUT,
    )
