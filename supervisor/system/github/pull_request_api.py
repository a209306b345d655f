"""Opens, reads and merges pull requests on GitHub."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ...ansi import printable
from ...board.pull_request import PullRequest, Remark
from ...errors import Refusal, last_lines
from . import readiness
from .gh import Gh, Json, Repository, Unavailable, github_remotes
from .readiness import CHECK, CiCheck

TITLE_LIMIT = 256
BODY_LIMIT = 60_000  # GitHub takes 65,536 characters.
LOG_LINES = 60
LOG_LIMIT = 6_000
LOG_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\S+Z ", re.M)
METHODS = {"merge": "mergeCommitAllowed", "squash": "squashMergeAllowed", "rebase": "rebaseMergeAllowed"}

IN_REPOSITORY = "repository(owner: $owner, name: $name)"
ACCESS = f"query Access($owner: String!, $name: String!) {{ {IN_REPOSITORY} {{ viewerPermission }} }}"
FIND = f"""query FindPullRequest($owner: String!, $name: String!, $branch: String!, $base: String!) {{
  {IN_REPOSITORY} {{ id pullRequests(headRefName: $branch, baseRefName: $base, states: OPEN, first: 100) {{
    nodes {{ id number url headRefOid isCrossRepository body }} }} }} }}"""
FIND_MERGED = FIND.replace("FindPullRequest", "FindMerged").replace("OPEN", "MERGED")
READ = f"""query ReadPullRequest($owner: String!, $name: String!, $number: Int!) {{
  {IN_REPOSITORY} {{ {" ".join(METHODS.values())}
    pullRequest(number: $number) {{ {readiness.FIELDS} }} }} }}"""
CREATE = """mutation CreatePullRequest($input: CreatePullRequestInput!) {
  createPullRequest(input: $input) { pullRequest { number url headRefOid } } }"""
UPDATE = """mutation UpdatePullRequest($input: UpdatePullRequestInput!) {
  updatePullRequest(input: $input) { clientMutationId } }"""
CLOSE = """mutation ClosePullRequest($input: ClosePullRequestInput!) {
  closePullRequest(input: $input) { clientMutationId } }"""
MERGE = """mutation MergePullRequest($input: MergePullRequestInput!) {
  mergePullRequest(input: $input) { clientMutationId } }"""
ENQUEUE = """mutation EnqueuePullRequest($input: EnqueuePullRequestInput!) {
  enqueuePullRequest(input: $input) { clientMutationId } }"""

# wavedeck rewrites what lies between these, and leaves what people add around them.
BEGIN, END = "<!-- wavedeck -->", "<!-- /wavedeck -->"


class PullRequestApi:
    def __init__(self, root: Path, env: Mapping[str, str], remote: str, repo: str | None) -> None:
        self._root, self._env, self._remote, self._named = root, env, remote, repo
        self._logs: dict[int, str] = {}

    @cached_property
    def _repo(self) -> Repository:
        """Where the branches are pushed. `tracker.repo` may be another repository, so it comes second."""
        if found := github_remotes(self._root, self._env).get(self._remote):
            return found
        if self._named:
            return Repository.named(self._named, self._env)
        raise Refusal(
            f"The remote {self._remote} is not on GitHub, so it has no pull requests. "
            'In .wavedeck/config.toml, set via = "merge" under [ship], '
            'or repo = "HOST/OWNER/NAME" under [tracker].'
        )

    @cached_property
    def _gh(self) -> Gh:
        return Gh(self._root, self._env, self._repo.host)

    def writable(self) -> Repository:
        """The repository, once GitHub has confirmed that gh's account may write to it."""
        if self._query(ACCESS)["viewerPermission"] in ("READ", "TRIAGE"):
            raise Refusal(
                f"gh's account may not write to {self._repo}. Ask for access, or use `gh auth switch`."
            )
        return self._repo

    def open(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        """The result is always pending: just after a push, GitHub has not heard from CI yet."""
        ours = f"{BEGIN}\n{body.replace(END, '')[:BODY_LIMIT]}\n{END}"
        repository = self._query(FIND, branch=branch, base=base)
        own = (found for found in repository["pullRequests"]["nodes"] if not found["isCrossRepository"])
        if request := next(own, None):
            self._refresh(request, ours)
        else:
            new = {"headRefName": branch, "baseRefName": base, "title": title[:TITLE_LIMIT], "body": ours}
            created = self._gh.graphql(CREATE, input={"repositoryId": repository["id"], **new})
            request = created["createPullRequest"]["pullRequest"]
        return PullRequest(request["number"], request["url"], "open", request["headRefOid"])

    def find(self, branch: str, base: str) -> int | None:
        found = self._query(FIND, branch=branch, base=base)["pullRequests"]["nodes"]
        return next((each["number"] for each in found if not each["isCrossRepository"]), None)

    def close(self, number: int) -> PullRequest:
        """Returns what GitHub then says of it, which may be that it is merged."""
        if (found := self._fetch(number)["pullRequest"])["state"] == "OPEN":
            self._gh.graphql(CLOSE, input={"pullRequestId": found["id"]})
        return self.read(number)

    def merged_with(self, branch: str, base: str, commit: str) -> PullRequest | None:
        """If someone pushed on top of the commit, it is the body that still names it."""
        for found in self._query(FIND_MERGED, branch=branch, base=base)["pullRequests"]["nodes"]:
            if not found["isCrossRepository"] and (found["headRefOid"] == commit or commit in found["body"]):
                return self.read(found["number"])
        return None

    def _refresh(self, request: Json, ours: str) -> None:
        before, _, rest = request["body"].partition(BEGIN)
        _, marked, after = rest.partition(END)
        if marked and (body := before + ours + after) != request["body"]:
            self._gh.graphql(UPDATE, input={"pullRequestId": request["id"], "body": body})

    def read(self, number: int) -> PullRequest:
        return self._interpret(self._fetch(number)["pullRequest"])

    def merge(self, number: int, head: str, method: str | None, base: str | None = None) -> PullRequest:
        """Merges or enqueues it if it is ready and still at `head`. Returns what GitHub then says of it."""
        repository = self._fetch(number)
        found = repository["pullRequest"]
        before = self._interpret(found)
        if not _can_merge(before, head):
            return before  # An administrator's token could merge it all the same.
        if base not in (None, found["baseRefName"]):
            raise Refusal(f"{before.url} now targets {found['baseRefName']}. Change its base back to {base}.")
        pinned = {"pullRequestId": found["id"], "expectedHeadOid": head}
        failure = Refusal("GitHub accepted the merge, but the pull request is still open.")
        try:
            if found["isMergeQueueEnabled"]:
                self._gh.graphql(ENQUEUE, input=pinned)
            else:
                method = method or next((name for name, key in METHODS.items() if repository[key]), "merge")
                self._gh.graphql(MERGE, input={**pinned, "mergeMethod": method.upper()})
        except Refusal as refusal:
            failure = refusal
        after = self.read(number)
        if _can_merge(after, head):
            raise type(failure)(f"Could not merge {after.url}: {failure}")
        return after

    def _query(self, query: str, **variables: object) -> Json:
        data = self._gh.graphql(query, owner=self._repo.owner, name=self._repo.name, **variables)
        repository: Json | None = data["repository"]
        if repository is None:
            raise Refusal(
                f"{self._repo.host} has no repository {self._repo} that you may see. Check `gh auth status`."
            )
        return repository

    def _fetch(self, number: int) -> Json:
        repository = self._query(READ, number=number)
        if repository["pullRequest"] is None:
            raise Refusal(f"{self._repo} has no pull request {number}. Check the remote {self._remote}.")
        return repository

    def _interpret(self, found: Json) -> PullRequest:
        merge_commit = found["mergeCommit"]["oid"] if found["mergeCommit"] else None
        request = PullRequest(
            found["number"], found["url"], found["state"].lower(), found["headRefOid"], merge_commit
        )
        if request.state != "open":
            return request
        checks = readiness.latest_checks(self._checks(found))
        ready, waits_for = readiness.readiness_of(found, checks)
        failures = (self._failure(check) for check in checks if check.outcome == "failed")
        remarks = (*failures, *readiness.objections(found))
        return replace(request, readiness=ready, waits_for=waits_for, remarks=remarks)

    def _checks(self, found: Json) -> Iterator[Json]:
        for node in found["commits"]["nodes"]:
            if rollup := node["commit"]["statusCheckRollup"]:
                nodes = self._gh.every(rollup["contexts"], rollup, "StatusCheckRollup", "contexts", CHECK)
                yield from filter(None, nodes)

    def _failure(self, check: CiCheck) -> Remark:
        parts = [f"The CI check {check.name} failed. {check.url}".strip(), check.summary[:LOG_LIMIT]]
        if check.job and (log := self._log(check.job)):
            parts.append(f"The end of its log:\n{log}")
        return Remark(check.key, "\n".join(filter(None, parts)))

    def _log(self, job: int) -> str:
        """An Actions job's log, up to its last error. The agent may have no way to fetch it."""
        if job not in self._logs:
            try:
                log = self._gh.download(f"repos/{self._repo}/actions/jobs/{job}/logs")
            except Unavailable:
                return ""
            except Refusal:
                log = ""  # Expired, or closed to this token. The check's name and link still go back.
            lines = log.splitlines()
            end = max((n + 1 for n, line in enumerate(lines) if "##[error]" in line), default=len(lines))
            tail = LOG_TIMESTAMP.sub("", "\n".join(lines[:end][-LOG_LINES:]))
            self._logs[job] = last_lines(printable(tail), LOG_LIMIT)
        return self._logs[job]


def _can_merge(request: PullRequest, head: str) -> bool:
    return (request.state, request.head, request.readiness) == ("open", head, "ready")
