"""Keeps the base up with its upstream. It only ever fetches and fast-forwards."""

import time

from ...engine.inputs import UpstreamSeen
from ...engine.job_base import BaseJob
from ...engine.jobs import Clear, Obstacle, Pull, Pulled, Sync
from ...system.git.base_branch import Upstream
from ...system.git.command import WRITING, GitError
from ...system.git.linear_history import landed_on
from ...system.git.own_locks import remove_if_stale
from .job_context import JobContext
from .land import advance_base, mend_base

FETCH_TIMEOUT = 60
FRESH_FOR = 2.0
OFFLINE_FOR = 60.0  # An unreachable remote may take long to say so, and must not slow every ticket.
FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")


def follow_upstream(cx: JobContext, job: BaseJob, *, lately_will_do: bool = False) -> str:
    """Returns why the base cannot follow its upstream; empty if it can, or has none."""
    mend_base(cx)
    upstream, last = cx.base(job).upstream, cx.last_fetch
    if upstream is None:
        return ""
    with last.lock:
        if lately_will_do and time.monotonic() < last.fresh_until:
            return last.trouble
        fault = _fetch_base(cx, upstream)
        if fault is None:
            last.trouble = _fast_forward(cx, job, upstream)
        elif not last.failed:  # Other words for the same fault are no news.
            last.trouble = f"Cannot fetch {upstream} ({fault})"
        last.failed = fault is not None
        patient = last.failed and job.settings.via == "merge"
        last.fresh_until = time.monotonic() + (OFFLINE_FOR if patient else FRESH_FOR)
        cx.tell(UpstreamSeen(last.trouble))
        return last.trouble


def _fetch_base(cx: JobContext, upstream: Upstream) -> str | None:
    """Returns why it failed, if it did."""
    refspec = f"+refs/heads/{upstream.branch}:{upstream.ref}"
    try:
        # The ref is only a copy of the remote's, so it does not matter whose git left the lock.
        remove_if_stale(cx.repo.common_folder() / f"{upstream.ref}.lock", cx.repo)
        cx.repo.run(*FETCH, "--", upstream.remote, refspec, timeout=FETCH_TIMEOUT)
    except GitError as error:
        if error.shortage:
            raise
        return (error.said or str(error)).partition("\n")[0]
    return None


def _fast_forward(cx: JobContext, job: BaseJob, upstream: Upstream) -> str:
    name, by_request = job.settings.base, job.settings.via == "pr"

    def may_carry(file: str) -> bool:
        """With pull requests, tickets and settings cannot be committed to get them out of the way."""
        return by_request and (file.partition("/")[0] == ".wavedeck" or cx.tickets.is_board_file(file))

    with WRITING:
        ours, theirs = cx.see_base(job), cx.repo("rev-parse", upstream.ref)
        if ours == theirs:
            return ""
        if cx.repo.contains(ours, theirs):
            return (
                f"{name} has commits that {upstream} lacks. Push them, or move them to a branch." * by_request
            )
        if not cx.repo.contains(theirs, ours):
            return f"{name} and {upstream} have diverged. Bring them together with `git pull`."
        moved = advance_base(cx, job, ours, theirs, may_carry)
    return f"{name} cannot follow {upstream}. {moved.reason}" if isinstance(moved, Obstacle) else ""


def sync(cx: JobContext, job: Sync) -> Clear:
    follow_upstream(cx, job, lately_will_do=bool(cx.last_fetch.trouble))
    return Clear()


def pull(cx: JobContext, job: Pull) -> Pulled | Obstacle:
    trouble = follow_upstream(cx, job)
    if cx.repo.contains(cx.see_base(job), job.commit):
        return Pulled(landed_on(cx.repo, job.commit, job.pushed, job.built_on))
    lagging = f"{cx.base(job).required_upstream()} does not hold {job.commit[:7]} yet"
    return Obstacle(trouble or lagging, shared=bool(trouble))


def fetch_branch(cx: JobContext, job: BaseJob, branch: str) -> None:
    cx.repo.run(
        *FETCH,
        "--",
        cx.base(job).required_upstream().remote,
        f"refs/heads/{branch}",
        timeout=FETCH_TIMEOUT,
    )
