"""Pushes a ticket's branch, and opens, reads and merges its pull request."""

from functools import lru_cache

from ...engine.jobs import Landing, MergePullRequest, Obstacle, Publish, ReadPullRequest
from ...engine.pull_request import PullRequest
from ...errors import Refusal
from ..environment import Environment
from ..forge import Forge
from . import upstream
from .workshop import Workshop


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


def publish(shop: Workshop, job: Publish) -> PullRequest | Landing:
    theirs, branch = shop.around.base.required_upstream(), job.site.branch
    if branch == theirs.branch:
        raise Refusal(
            f"The branch {branch} has the name of the base on {theirs.remote}, which is never pushed."
        )
    if shop.repo.tip(branch) != job.head:
        return Landing("branch-moved")
    # With an empty lease the push fails if someone else's branch already has this name.
    lease = f"--force-with-lease=refs/heads/{branch}:{job.lease or ''}"
    only_this = ("--no-follow-tags", "--recurse-submodules=no")
    shop.repo("push", "--quiet", *only_this, lease, "--", theirs.remote, f"{job.commit}:refs/heads/{branch}")
    return _forge(shop).open(branch, theirs.branch, job.title, shop.around.environment.redact(job.body))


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
    return _forge(shop).merge(job.number, job.commit, shop.around.world.settings.ship.method)
