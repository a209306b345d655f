"""A pull request's CI: the checks that have reported, and whether more are still to come."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from ...ansi import printable
from ...board.pull_request import Remark
from ...errors import Refusal, last_lines
from ..git.command import Git
from .gh import Gh, Json, Repository, Unavailable
from .readiness import CHECK, OUTCOMES, CiCheck, CiOutcome, latest_checks, workflow_of

PATIENCE = 600  # Seconds for which CI may take to show that it has begun.
LOG_LINES = 60
LOG_LIMIT = 6_000
LOG_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\S+Z ", re.M)
WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
REMEMBERED = 256
NO_REPORT = "has had no report from CI. Have CI run on it, or merge it on GitHub"
UNREADABLE = (
    "has checks that gh's token may not read. Give the token read access to Actions and commit statuses"
)
UNNAMED = "fails a check that gh's token may not read"

SOURCES = """statusCheckRollup { contexts(first: 100) { nodes { __typename
  ... on StatusContext { context } ... on CheckRun { name checkSuite { workflowRun { event } } } } } }"""
EARLIER = f"""query EarlierChecks($owner: String!, $name: String!, $base: String!) {{
  repository(owner: $owner, name: $name) {{
    object(expression: $base) {{ ... on Commit {{ {SOURCES} }} }}
    pullRequests(baseRefName: $base, states: MERGED, last: 3) {{ nodes {{
      commits(last: 1) {{ nodes {{ commit {{ {SOURCES} }} }} }} }} }} }} }}"""


@dataclass(frozen=True)
class Expected:
    """What should report on a commit."""

    workflows: int
    usual: frozenset[str]  # The checks from outside Actions that each of the last pull requests had.
    other_ci: bool
    since: float


class Ci:
    def __init__(self, gh: Gh, repo: Repository, git: Git, remote: str) -> None:
        self._gh, self._repo, self._git, self._remote = gh, repo, git, remote
        self._expected = lru_cache(REMEMBERED)(self._expect)
        self._log = lru_cache(REMEMBERED)(self._download_log)

    def checks(self, found: Json, *, is_refused: bool) -> list[CiCheck]:
        """With one that stands for any that is unreadable or overdue. `is_refused`: a part of `found` was."""
        commits = (found["commits"] or {}).get("nodes", ())
        rollup = next((node["commit"]["statusCheckRollup"] for node in commits if node), None)
        nodes = []
        if rollup:
            pages = self._gh.every(rollup["contexts"], rollup, "StatusCheckRollup", "contexts", CHECK, True)
            nodes = list(pages)
        checks = latest_checks(filter(None, nodes))
        can_count = True
        if None in nodes or (is_refused and not rollup):
            runs = self._readable_runs(found["headRefOid"])
            checks += self._hidden(found, rollup, checks, runs)
            can_count = runs is not None
        return [*checks, *self._awaited(found, checks, can_count=can_count)]

    def _readable_runs(self, head: str) -> list[CiCheck] | None:
        try:
            return list(self._actions(head))
        except Unavailable:
            raise
        except Refusal:
            return None

    def _hidden(
        self, found: Json, rollup: Json | None, seen: list[CiCheck], runs: list[CiCheck] | None
    ) -> list[CiCheck]:
        """A fine-grained token cannot read check runs, but may read their sum and Actions' own account."""
        if runs is None and not rollup:
            return [CiCheck.stand_in("unknown", UNREADABLE)]
        checks = runs or []
        outcomes = {check.outcome for check in (*seen, *checks)}
        unstable = found["mergeStateStatus"] == "UNSTABLE"
        whole = OUTCOMES[rollup["state"]] if rollup else "running" if unstable else None
        if whole == "failed":
            explained = outcomes & {"failed", "stopped"}
            return checks if explained else [*checks, CiCheck.stand_in("unknown", UNNAMED)]
        return [*checks, CiCheck.stand_in(whole)] if whole else checks

    def _actions(self, head: str) -> Iterator[CiCheck]:
        actions = f"repos/{self._repo}/actions/runs"
        runs = self._gh.rest("GET", f"{actions}?head_sha={head}&per_page=100")["workflow_runs"]
        newest = {(run["name"], run["event"]): run for run in sorted(runs, key=lambda run: run["id"])}
        for run in newest.values():
            key, outcome = f"{run['id']}.{run['run_attempt']}", _outcome(run)
            jobs = []
            if outcome == "failed":
                jobs = self._gh.rest("GET", f"{actions}/{run['id']}/jobs?per_page=100")["jobs"]
            failed = [
                CiCheck(
                    str(job["id"]), f"{run['name']} / {job['name']}", outcome, job["html_url"], "", job["id"]
                )
                for job in jobs
                if _outcome(job) == "failed"
            ]
            workflow = workflow_of(run["name"], run["event"])
            yield from failed or [CiCheck(key, run["name"], outcome, run["html_url"], "", None, workflow)]

    def _awaited(self, found: Json, checks: list[CiCheck], *, can_count: bool) -> list[CiCheck]:
        """A quick bot's check is not CI. But once some of CI has reported, the rest may never come."""
        head = found["headRefOid"]
        expected = self._expected(head, found["baseRefName"], found["headRefName"])
        workflows = {check.workflow for check in checks if check.workflow}
        usual = expected.usual.intersection(check.name for check in checks)
        lacks_workflow = can_count and len(workflows) < expected.workflows
        if not (lacks_workflow or usual < expected.usual or (expected.other_ci and not checks)):
            return []
        if time.monotonic() < expected.since + PATIENCE:
            return [CiCheck.stand_in("running")]
        # A run that waits its turn has no checks yet.
        if lacks_workflow and any(run.outcome == "running" for run in self._readable_runs(head) or ()):
            return [CiCheck.stand_in("running")]
        return [] if workflows or usual or not can_count else [CiCheck.stand_in("unknown", NO_REPORT)]

    def _expect(self, head: str, base: str, branch: str) -> Expected:
        """The base's workflows count too, so that removing one is no way round it."""
        from .workflow_triggers import is_triggered

        git, upstream = self._git, f"refs/remotes/{self._remote}/{base}"
        changed = git.attempt("diff-tree", "-r", "-z", "--name-only", "--merge-base", upstream, head).fields
        files = [
            (commit, path)
            for commit in (upstream, head)
            for path in git.attempt("ls-tree", "-z", "--name-only", commit, ".github/workflows/").fields
            if WORKFLOW.fullmatch(path)
        ]
        triggered = {
            path
            for commit, path in files
            if is_triggered(git.read(commit, path) or b"", base, branch, changed)
        }
        requests, on_base = self._earlier_checks(base)
        names = [{_outside_actions(node) for node in nodes} - {""} for nodes in requests]
        earlier = (node for nodes in requests or [on_base] for node in nodes)
        other_ci = any(_is_unexplained(node, has_workflows=bool(files)) for node in earlier)
        usual = frozenset(set.intersection(*names) if names else ())
        return Expected(len(triggered), usual, other_ci, time.monotonic())

    def _earlier_checks(self, base: str) -> tuple[list[list[Json | None]], list[Json | None]]:
        """Those of each of the last pull requests, and those of the base."""
        data, _ = self._gh.partly(EARLIER, owner=self._repo.owner, name=self._repo.name, base=base)
        repository = data["repository"] or {}
        merged = filter(None, (repository.get("pullRequests") or {}).get("nodes", ()))
        commits = [node["commit"] for request in merged for node in request["commits"]["nodes"] if node]
        return list(map(_checks_of, commits)), _checks_of(repository.get("object") or {})

    def failure(self, check: CiCheck) -> Remark:
        parts = [f"The CI check {check.name} failed. {check.url}".strip(), check.summary[:LOG_LIMIT]]
        try:
            if check.job and (log := self._log(check.job)):
                parts.append(f"The end of its log:\n{log}")
        except Unavailable as fault:
            if fault.retry_after:
                raise  # A remark goes to the agent only once, so it waits for its log.
        return Remark(check.key, "\n".join(filter(None, parts)))

    def _download_log(self, job: int) -> str:
        """An Actions job's log, up to its last error. The agent may have no way to fetch it."""
        try:
            lines = self._gh.download(f"repos/{self._repo}/actions/jobs/{job}/logs").splitlines()
        except Unavailable:
            raise
        except Refusal:
            return ""  # Expired, or closed to this token. The check's name and link still go back.
        end = max((n + 1 for n, line in enumerate(lines) if "##[error]" in line), default=len(lines))
        tail = LOG_TIMESTAMP.sub("", "\n".join(lines[:end][-LOG_LINES:]))
        return last_lines(printable(tail), LOG_LIMIT)


def _checks_of(commit: Json) -> list[Json | None]:
    rollup = commit.get("statusCheckRollup")
    return list(rollup["contexts"]["nodes"]) if rollup else []


def _outside_actions(node: Json | None) -> str:
    """The check's name, unless it is a workflow's or cannot be read."""
    if not node or node.get("checkSuite", {}).get("workflowRun"):
        return ""
    return str(node.get("context") or node["name"])


def _is_unexplained(node: Json | None, *, has_workflows: bool) -> bool:
    """Whether no workflow file accounts for a check."""
    run = node and node.get("checkSuite", {}).get("workflowRun")
    return bool(node and not run) or not (has_workflows or (run and run["event"] == "dynamic"))


def _outcome(run: Json) -> CiOutcome:
    return OUTCOMES.get(run["conclusion"] and run["conclusion"].upper(), "stopped")
