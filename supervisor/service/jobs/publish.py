"""Pushes a ticket's branch, and opens, reads and merges its pull request."""

from functools import lru_cache
from pathlib import Path

from ...board.pull_request import PullRequest
from ...engine.job_base import BaseJob
from ...engine.jobs import (
    Clear,
    ClosePullRequest,
    Failed,
    Landing,
    MergePullRequest,
    Obstacle,
    Publish,
    ReadPullRequest,
)
from ...errors import Refusal
from ...system.git.command import TIMEOUT, GitError
from ...system.git.hooks_path import may_have_hook
from ...system.git.large_files import large_file_folder
from ...system.git.messages import MessageRefused
from ...system.github.gh import Unavailable
from ...system.github.pull_request_api import PullRequestApi
from ...system.trees import names_in
from ..project.environment import Environment
from . import upstream
from .commit_messages import worded_for, work_message
from .job_context import JobContext
from .land import has_moved_on, lost_commit


@lru_cache(maxsize=1)
def _api_for(root: Path, environment: Environment, remote: str, repo: str | None) -> PullRequestApi:
    return PullRequestApi(root, environment.values, remote, repo)


def _api(cx: JobContext, job: BaseJob) -> PullRequestApi:
    return _api_for(
        cx.project.root, cx.environment, cx.base(job).required_upstream().remote, job.settings.repo
    )


def publish(cx: JobContext, job: Publish) -> PullRequest | Landing | Obstacle | Failed:
    theirs, branch = cx.base(job).required_upstream(), job.checkout.branch
    if branch == theirs.branch:
        raise Refusal(
            f"The branch {branch} has the name of the base on {theirs.remote}, which is never pushed."
        )
    if not cx.repo.tip(branch) or has_moved_on(cx, job):
        return _unless_merged(cx, job, Landing("branch-moved"))
    if trouble := upstream.follow_upstream(cx, job):
        return Obstacle(trouble, shared=True)
    api = _api(cx, job)
    if job.number:
        request = api.read(job.number)
        if request.state != "open" or request.head not in job.replaces:
            return request
    elif merged := api.merged_with(branch, theirs.branch, job.commit):
        return merged  # An earlier attempt opened it, and its answer was lost.
    try:
        _push(cx, theirs.remote, job)
    except GitError as error:
        return lost_commit(cx, error, job.commit)
    return api.open(branch, theirs.branch, _title(cx, job), job.body)


def _title(cx: JobContext, job: Publish) -> str:
    """A squash makes it a commit's subject."""
    try:
        message = work_message(cx, job.checkout, job.title)
        return worded_for(cx, job.checkout, cx.base(job).tip(), message).partition("\n")[0]
    except MessageRefused:
        return job.title


def _unless_merged(
    cx: JobContext, job: Publish | MergePullRequest, landing: Landing
) -> PullRequest | Landing:
    request = _api(cx, job).read(job.number) if job.number else None
    return request if request and request.state != "open" else landing


def _push(cx: JobContext, remote: str, job: Publish) -> None:
    branch = job.checkout.branch
    ref = f"refs/heads/{branch}"
    tip = _remote_tip(cx, remote, ref)
    if tip and tip not in job.replaces:
        if job.number:
            raise Unavailable(f"Someone has just pushed to {branch} on {remote}.")
        raise Refusal(
            f"{remote} already has a branch {branch}, with other commits. Rename or delete it there."
        )
    only_this = ("--no-follow-tags", "--recurse-submodules=no", f"--force-with-lease={ref}:{tip}")
    if job.settings.confined:
        _do_as_pre_push_would(
            cx, remote, job, f"{job.commit} {job.commit} {ref} {tip or '0' * len(job.commit)}\n"
        )
    try:
        cx.repo("push", "--quiet", *only_this, "--", remote, f"{job.commit}:{ref}")
    except GitError as error:
        error.transient |= _remote_tip(cx, remote, ref) != tip
        raise


def _do_as_pre_push_would(cx: JobContext, remote: str, job: Publish, update: str) -> None:
    """The hook runs in the ticket's sandbox. Sending large files takes the user's login, so is done here."""
    if not job.settings.host or may_have_hook(cx.project.root, "pre-push"):
        cx.at_folder_blocking(_run_pre_push, job, remote, update, commits=[job.commit])
    if names_in(large_file_folder(cx.repo, cx.project.git_dir) / "objects"):
        cx.repo("lfs", "push", "--", remote, job.commit)


def _run_pre_push(cx: JobContext, job: Publish, remote: str, update: str) -> None:
    (worktree := cx.worktree(job.checkout.folder)).sandbox.lend_settings()
    if worktree.exists() and worktree.git.has_hook("pre-push"):
        git = worktree.git.at(GIT_LFS_SKIP_PUSH="1")
        hook = [str(git.hook_path("pre-push")), remote, git("remote", "get-url", "--push", "--", remote)]
        argv = ["sh", "-c", 'cd "$0" && exec "$@"', str(git.folder), *hook]
        if (outcome := git.execute(argv, update.encode(), TIMEOUT, online=True)).status:
            raise Refusal(f"The pre-push hook refused the push.\n{git.failure('push', outcome).said}")


def _remote_tip(cx: JobContext, remote: str, ref: str) -> str:
    """Empty if the remote has no such branch."""
    listed = cx.repo.attempt("ls-remote", "--", remote, ref, timeout=upstream.FETCH_TIMEOUT)
    if listed.status:
        raise Unavailable(f"Cannot reach {remote}: {listed.said}")
    rows = (line.split("\t") for line in listed.text.splitlines())
    return next((commit for commit, name in rows if name == ref), "")


def read_pull_request(cx: JobContext, job: ReadPullRequest) -> PullRequest:
    request = _api(cx, job).read(job.number)
    if request.readiness in ("behind", "conflicting"):
        upstream.follow_upstream(cx, job, lately_will_do=True)
    return request


def close_pull_request(cx: JobContext, job: ClosePullRequest) -> PullRequest | Clear:
    api = _api(cx, job)
    number = job.number or api.find(job.checkout.branch, cx.base(job).required_upstream().branch)
    return api.close(number) if number else Clear()


def merge_pull_request(cx: JobContext, job: MergePullRequest) -> PullRequest | Landing | Obstacle:
    if trouble := upstream.follow_upstream(cx, job):
        return Obstacle(trouble, shared=True)
    if job.checkout and has_moved_on(cx, job):
        return _unless_merged(cx, job, Landing("branch-moved"))
    if cx.see_base(job) != job.onto:  # It may be this very merge that moved the base.
        return _unless_merged(cx, job, Landing("base-moved"))
    method = job.settings.method
    return _api(cx, job).merge(job.number, job.commit, method, base=cx.base(job).required_upstream().branch)
