"""Keeps the base up with its upstream. It only ever fetches and fast-forwards."""

import time

from ...engine.inputs import UpstreamSeen
from ...engine.jobs import Clear, Obstacle, Pull, Sync
from ...system.git.base_branch import Upstream
from ...system.git.command import WRITING
from .job_context import JobContext
from .land import advance_base

FETCH_TIMEOUT = 60
FRESH_FOR = 2.0
OFFLINE_FOR = 60.0  # An unreachable remote may take long to say so, and must not slow every ticket.
FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")


def follow_upstream(cx: JobContext, *, lately_will_do: bool = False) -> str:
    """Returns why the base cannot follow its upstream; empty if it can, or has none."""
    upstream = cx.snapshot.base.upstream
    if upstream is None:
        return ""
    by_request = cx.snapshot.world.settings.ship.via == "pr"
    with cx.fetching:
        if lately_will_do and time.monotonic() < cx.fetch_again_at:
            return cx.upstream_trouble
        refspec = f"+refs/heads/{upstream.branch}:{upstream.ref}"
        fetched = cx.repo.attempt(*FETCH, "--", upstream.remote, refspec, timeout=FETCH_TIMEOUT)
        if fetched.status:
            cause = next(iter(fetched.said.splitlines()), "")
            trouble = f"Cannot fetch {upstream} ({cause})"
            if cx.upstream_trouble.startswith("Cannot fetch"):
                trouble = cx.upstream_trouble  # Other words for the same fault are no news.
        else:
            trouble = _fast_forward(cx, upstream, by_request)
        cx.fetch_again_at = time.monotonic() + (
            OFFLINE_FOR if fetched.status and not by_request else FRESH_FOR
        )
        cx.upstream_trouble = trouble
        cx.tell(UpstreamSeen(trouble))
    return trouble


def _fast_forward(cx: JobContext, upstream: Upstream, by_request: bool) -> str:
    name = cx.snapshot.base.name
    with WRITING:
        ours, theirs = cx.see_base(), cx.repo("rev-parse", upstream.ref)
        if ours == theirs:
            return ""
        if cx.repo.contains(ours, theirs):
            return (
                f"{name} has commits that {upstream} lacks. Push them, or move them to a branch." * by_request
            )
        if not cx.repo.contains(theirs, ours):
            return f"{name} and {upstream} have diverged. Bring them together with `git pull`."
        moved = advance_base(cx, ours, theirs)
    return f"{name} cannot follow {upstream}. {moved.reason}" if isinstance(moved, Obstacle) else ""


def sync(cx: JobContext, job: Sync) -> Clear:
    follow_upstream(cx, lately_will_do=bool(cx.upstream_trouble))
    return Clear()


def pull(cx: JobContext, job: Pull) -> Clear | Obstacle:
    trouble = follow_upstream(cx)
    if cx.repo.contains(cx.see_base(), job.commit):
        return Clear()
    return Obstacle(trouble or f"{cx.snapshot.base.required_upstream()} does not hold {job.commit[:7]} yet")


def fetch_branch(cx: JobContext, branch: str) -> None:
    cx.repo.run(
        *FETCH,
        "--",
        cx.snapshot.base.required_upstream().remote,
        f"refs/heads/{branch}",
        timeout=FETCH_TIMEOUT,
    )
