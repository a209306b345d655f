"""Opens, reads and merges pull requests on GitHub."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from ...board.pull_request import PullRequest
from ...errors import Refusal
from ..git.command import Git
from . import readiness
from .ci import Ci
from .gh import Gh, Json, Repository, Unavailable, github_remotes

TITLE_LIMIT = 256
BODY_LIMIT = 60_000  # GitHub takes 65,536 characters.
METHODS = {"merge": "mergeCommitAllowed", "squash": "squashMergeAllowed", "rebase": "rebaseMergeAllowed"}

IN_REPOSITORY = "repository(owner: $owner, name: $name)"
ACCESS = f"query Access($owner: String!, $name: String!) {{ {IN_REPOSITORY} {{ viewerPermission }} }}"
FIND = f"""query FindPullRequest($owner: String!, $name: String!, $branch: String!, $base: String!) {{
  {IN_REPOSITORY} {{ id pullRequests(headRefName: $branch, baseRefName: $base, states: OPEN, first: 100) {{
    nodes {{ id number url headRefOid isCrossRepository body }} }} }} }}"""
FIND_MERGED = FIND.replace("FindPullRequest", "FindMerged").replace("OPEN", "MERGED")
READ = f"""query ReadPullRequest($owner: String!, $name: String!, $number: Int!) {{
  {IN_REPOSITORY} {{ {" ".join(METHODS.values())}
    pullRequest(number: $number) {{ {readiness.FIELDS}
      baseRef {{ refUpdateRule {{ requiresLinearHistory }} }} }} }} }}"""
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

    @cached_property
    def _ci(self) -> Ci:
        return Ci(self._gh, self._repo, Git(self._root), self._remote)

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
                method = method or self._first_allowed_method(repository)
                self._gh.graphql(MERGE, input={**pinned, "mergeMethod": method.upper()})
        except Refusal as refusal:
            failure = refusal
        after = self.read(number)
        if _can_merge(after, head):
            failure.args = (f"Could not merge {after.url}: {failure}",)  # It keeps its time to try again.
            raise failure
        return after

    def _first_allowed_method(self, repository: Json) -> str:
        found = repository["pullRequest"]
        try:
            branch = quote(found["baseRefName"], safe="")
            rules = self._gh.rest("GET", f"repos/{self._repo}/rules/branches/{branch}?per_page=100")
        except Unavailable:
            raise
        except Refusal:
            rules = []  # Private repositories on the free plan have no rulesets.
        allowed = [name for name, key in METHODS.items() if repository[key]]
        protection = (found["baseRef"] or {}).get("refUpdateRule") or {}
        if protection.get("requiresLinearHistory") or any(
            r["type"] == "required_linear_history" for r in rules
        ):
            allowed = [name for name in allowed if name != "merge"]
        for rule in rules:
            only = (rule.get("parameters") or {}).get("allowed_merge_methods")
            allowed = [name for name in allowed if not only or name in only]
        if not allowed:
            raise Refusal(f"The settings and rules of {self._repo} together allow no way to merge.")
        return allowed[0]

    def _query(self, query: str, **variables: object) -> Json:
        return self._repository_in(self._gh.graphql(query, **self._address, **variables))

    @property
    def _address(self) -> dict[str, str]:
        return {"owner": self._repo.owner, "name": self._repo.name}

    def _repository_in(self, data: Json) -> Json:
        repository: Json | None = data["repository"]
        if repository is None:
            raise Refusal(
                f"{self._repo.host} has no repository {self._repo} that you may see. Check `gh auth status`."
            )
        return repository

    def _fetch(self, number: int) -> Json:
        """Its checks and its base's protection may be closed to a token that can do all the rest."""
        data, forbidden = self._gh.partly(READ, **self._address, number=number)
        if others := [
            fault for fault in forbidden if not {"commits", "baseRef"} & set(fault.get("path", ()))
        ]:
            raise self._gh.refusal(others)
        repository = self._repository_in(data)
        if repository["pullRequest"] is None:
            raise Refusal(f"{self._repo} has no pull request {number}. Check the remote {self._remote}.")
        repository["pullRequest"]["checksRefused"] = any("commits" in fault["path"] for fault in forbidden)
        return repository

    def _interpret(self, found: Json) -> PullRequest:
        merge_commit = found["mergeCommit"]["oid"] if found["mergeCommit"] else None
        request = PullRequest(
            found["number"], found["url"], found["state"].lower(), found["headRefOid"], merge_commit
        )
        if request.state != "open":
            return request
        checks = self._ci.checks(found, is_refused=found["checksRefused"])
        ready, waits_for = readiness.readiness_of(found, checks)
        failures = (self._ci.failure(check) for check in checks if check.outcome == "failed")
        remarks = (*failures, *readiness.objections(found))
        return replace(request, readiness=ready, waits_for=waits_for, remarks=remarks)


def _can_merge(request: PullRequest, head: str) -> bool:
    return (request.state, request.head, request.readiness) == ("open", head, "ready")
