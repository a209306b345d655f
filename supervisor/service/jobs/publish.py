"""Pushes a ticket's branch, and opens, reads and merges its pull request."""

from functools import lru_cache

from ...board.pull_request import PullRequest
from ...engine.jobs import Landing, MergePullRequest, Obstacle, Publish, ReadPullRequest
from ...errors import Refusal
from ...system.git.command import GitError
from ...system.github.gh import Unavailable
from ...system.github.pull_request_api import Forge
from ..project.environment import Environment
from . import upstream
from .job_context import Workshop


@lru_cache(maxsize=1)
def _forge_for(shop: Workshop, environment: Environment, remote: str, repo: str | None) -> Forge:
    return Forge(shop.project.root, environment.values, remote, repo)


def _forge(shop: Workshop) -> Forge:
    around = shop.around
    return _forge_for(
        shop,
        around.environment,
        shop.around.base.required_upstream().remote,
        around.world.settings.tracker.repo,
    )


def publish(shop: Workshop, job: Publish) -> PullRequest | Landing | Obstacle:
    theirs, branch = shop.around.base.required_upstream(), job.site.branch
    if branch == theirs.branch:
        raise Refusal(
            f"The branch {branch} has the name of the base on {theirs.remote}, which is never pushed."
        )
    if shop.repo.tip(branch) != job.head:
        return Landing("branch-moved")
    if trouble := upstream.follow(shop):
        return Obstacle(trouble)
    forge = _forge(shop)
    if job.number:
        request = forge.read(job.number)
        if request.state != "open" or request.head not in job.replaces:
            return request
    _push(shop, theirs.remote, job)
    return forge.open(branch, theirs.branch, job.title, shop.around.environment.redact(job.body))


def _push(shop: Workshop, remote: str, job: Publish) -> None:
    ref = f"refs/heads/{job.site.branch}"
    tip = _remote_tip(shop, remote, ref)
    if tip and tip not in job.replaces:
        if job.number:
            raise Unavailable(f"Someone has just pushed to {job.site.branch} on {remote}.")
        raise Refusal(
            f"{remote} already has a branch {job.site.branch}, with other commits. Rename or delete it there."
        )
    only_this = ("--no-follow-tags", "--recurse-submodules=no", f"--force-with-lease={ref}:{tip}")
    try:
        shop.repo("push", "--quiet", *only_this, "--", remote, f"{job.commit}:{ref}")
    except GitError as error:
        error.passing |= _remote_tip(shop, remote, ref) != tip
        raise


def _remote_tip(shop: Workshop, remote: str, ref: str) -> str:
    """Empty if the remote has no such branch."""
    listed = shop.repo.attempt("ls-remote", "--", remote, ref, timeout=upstream.FETCH_TIMEOUT)
    if listed.status:
        raise Unavailable(f"Cannot reach {remote}: {listed.said}")
    rows = (line.split("\t") for line in listed.text.splitlines())
    return next((commit for commit, name in rows if name == ref), "")


def read(shop: Workshop, job: ReadPullRequest) -> PullRequest:
    request = _forge(shop).read(job.number)
    if request.readiness in ("behind", "conflicting"):
        upstream.follow(shop, lately_will_do=True)
    return request


def merge(shop: Workshop, job: MergePullRequest) -> PullRequest | Landing | Obstacle:
    if trouble := upstream.follow(shop):
        return Obstacle(trouble)
    if shop.see_base() != job.onto:
        request = _forge(shop).read(job.number)  # It may be this very merge that moved the base.
        return Landing("base-moved") if request.state == "open" else request
    method = shop.around.world.settings.ship.method
    return _forge(shop).merge(
        job.number, job.commit, method, base=shop.around.base.required_upstream().branch
    )
