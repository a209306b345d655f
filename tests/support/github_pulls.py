"""The pull requests of the GitHub mock, which merge for real in a bare repository."""

import subprocess
from types import SimpleNamespace as Thing

from .github_graphql import Fault, forbidden, page
from .github_issues import User


class CheckRun(Thing): ...


class StatusContext(Thing): ...


class RemovedFromMergeQueueEvent(Thing): ...


class AddedToMergeQueueEvent(Thing): ...


class StatusCheckRollup:
    def __init__(self, github):
        self.github, self.id, self.checks = github, github.register(self), []

    @property
    def state(self):
        latest = {getattr(each, "name", each.id): getattr(each, "conclusion", "") for each in self.checks}
        endings = {*latest.values(), *(getattr(each, "state", "") for each in self.checks)}
        if endings & {"FAILURE", "CANCELLED", "TIMED_OUT"}:
            return "FAILURE"
        return "PENDING" if endings & {None, "PENDING"} else "SUCCESS"

    def contexts(self, **paging):
        is_closed = "checks" in self.github.closed_to_token
        return page([forbidden() if is_closed and type(c) is CheckRun else c for c in self.checks], **paging)


class Commit:
    def __init__(self, github, oid):
        self.github, self.oid = github, oid

    def statusCheckRollup(self):
        if (rollup := self.github.rollups.get(self.oid)) and "statuses" in self.github.closed_to_token:
            raise forbidden()
        return rollup


class PullRequest:
    def __init__(self, repository, headRefName, baseRefName, title="", body="", fork=False):
        self.repository, self.github = repository, repository.github
        self.branch, self.base, self.title, self.body = headRefName, baseRefName, title, body
        self.state, self.isDraft, self.isCrossRepository, self.isInMergeQueue = "OPEN", False, fork, False
        self.reviewDecision = self.mergeCommit = self.merged_head = None
        self.status = None  # Overrides mergeStateStatus.
        self.reviews, self.events = {}, []
        self.number, self.id = repository.enter(self), self.github.register(self)
        self.url = f"{repository.url}/pull/{self.number}"

    @property
    def headRefOid(self):
        return self.merged_head or self.github.tip(self.branch)

    @property
    def baseRefName(self):
        return self.base

    @property
    def headRefName(self):
        return self.branch

    @property
    def baseRef(self):
        return Thing(refUpdateRule=Thing(requiresLinearHistory=self.github.linear_history))

    @property
    def isMergeQueueEnabled(self):
        return self.github.merge_queue

    @property
    def mergeable(self):
        try:
            self.state == "OPEN" and self.github.git("merge-tree", "--write-tree", self.base, self.branch)
        except subprocess.CalledProcessError:
            return "CONFLICTING"
        return "MERGEABLE"

    @property
    def mergeStateStatus(self):
        return self.status or ("BLOCKED" if self.reviewDecision == "REVIEW_REQUIRED" else "CLEAN")

    def commits(self, **paging):
        return page([Thing(commit=Commit(self.github, self.headRefOid))], **paging)

    def latestOpinionatedReviews(self, writersOnly=False, **paging):
        return page(
            [review for review in self.reviews.values() if review.writer or not writersOnly], **paging
        )

    def timelineItems(self, itemTypes, **paging):
        return page([event for event in self.events if event.head == self.headRefOid], **paging)

    # What people and CI do.

    def check(
        self,
        name,
        conclusion,
        log=None,
        summary=None,
        workflow="CI",
        event="pull_request",
        suite_status="COMPLETED",
    ):
        """A run of a GitHub Actions job on the present head. It has no conclusion while it runs."""
        suite = Thing(status=suite_status, workflowRun=Thing(event=event, workflow=Thing(name=workflow)))
        run = CheckRun(
            name=name, conclusion=conclusion, title=None, summary=summary, checkSuite=suite, log=log
        )
        self._report(run)
        run.databaseId = int(run.id.removeprefix("N_"))
        run.permalink = f"{self.repository.url}/runs/{run.databaseId}"

    def commit_status(self, context, state, description=None):
        self._report(StatusContext(context=context, state=state, targetUrl=None, description=description))

    def _report(self, check):
        check.id = self.github.register(check)
        self.github.rollups.setdefault(self.headRefOid, StatusCheckRollup(self.github)).checks.append(check)

    def review(self, login, state, body="", comments=(), writer=True):
        notes = [Thing(path=path, line=line, body=text) for path, line, text in comments]
        review = Thing(author=User(login=login), state=state, body=body, writer=writer)
        review.id, review.comments = self.github.register(review), lambda **paging: page(notes, **paging)
        self.reviews[login] = review

    def enqueue(self):
        self.isInMergeQueue = True
        self.events.append(AddedToMergeQueueEvent(head=self.headRefOid))

    def dequeue(self, reason):
        event = RemovedFromMergeQueueEvent(reason=reason, head=self.headRefOid)
        event.id = self.github.register(event)
        self.events.append(event)
        self.isInMergeQueue = False

    def merge(self, method="merge"):
        with self.github.lock:
            if self.mergeable == "CONFLICTING":
                raise Fault("Pull Request is not mergeable")
            git, head, base = self.github.git, self.headRefOid, self.github.tip(self.base)
            if method == "rebase":
                commit = self._replayed(head)
            else:
                parents = ["-p", base, *(["-p", head] if method == "merge" else [])]
                tree = git("merge-tree", "--write-tree", base, head)
                commit = git("commit-tree", tree, *parents, "-m", f"{self.title} (#{self.number})")
            git("update-ref", f"refs/heads/{self.base}", commit, base)
            git("update-ref", f"refs/pull/{self.number}/head", head)
            if self.github.deletes_branches:
                git("update-ref", "-d", f"refs/heads/{self.branch}")
            self.merged_head, self.mergeCommit, self.isInMergeQueue = head, Thing(oid=commit), False
            self.state = "MERGED"

    def _replayed(self, head):
        """GitHub's rebase copies each commit onto the base, and leaves merge commits out."""
        with self.github.checkout(self.base) as git:
            for commit in git("rev-list", "--reverse", "--no-merges", f"HEAD..{head}").split():
                git("cherry-pick", "-x", commit)
            return git("rev-parse", "HEAD")
