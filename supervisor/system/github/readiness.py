"""What GitHub's account of an open pull request means: may it merge, and what must change first."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from ...board.pull_request import Readiness, Remark
from .gh import MORE, Json

CHECK = """__typename
  ... on CheckRun { id databaseId name conclusion permalink title summary
    checkSuite { status workflowRun { event workflow { name } } } }
  ... on StatusContext { id context state targetUrl description }"""
FIELDS = f"""id number url state isDraft baseRefName headRefName headRefOid mergeCommit {{ oid }}
  mergeable mergeStateStatus reviewDecision isInMergeQueue isMergeQueueEnabled
  commits(last: 1) {{ nodes {{ commit {{ statusCheckRollup {{
    id state contexts(first: 100) {{ {MORE} nodes {{ {CHECK} }} }} }} }} }} }}
  latestOpinionatedReviews(first: 50, writersOnly: true) {{ nodes {{
    id state body author {{ login }} comments(first: 100) {{ nodes {{ path line body }} }} }} }}
  timelineItems(last: 1, itemTypes: [PULL_REQUEST_COMMIT, HEAD_REF_FORCE_PUSHED_EVENT,
    ADDED_TO_MERGE_QUEUE_EVENT, REMOVED_FROM_MERGE_QUEUE_EVENT]) {{ nodes {{
    __typename ... on RemovedFromMergeQueueEvent {{ id reason }} }} }}"""

CiOutcome = Literal["passed", "running", "failed", "stopped", "unknown"]
# Any other ending, such as a cancelled run, is nothing that a change to the code would mend.
OUTCOMES: dict[str | None, CiOutcome] = {
    **dict.fromkeys(("SUCCESS", "NEUTRAL", "SKIPPED"), "passed"),
    **dict.fromkeys((None, "PENDING", "EXPECTED"), "running"),
    **dict.fromkeys(("FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE"), "failed"),
}


@dataclass(frozen=True)
class CiCheck:
    key: str
    name: str
    outcome: CiOutcome
    url: str
    summary: str
    job: int | None = None  # In GitHub Actions.
    workflow: str = ""  # If the push or the pull request itself triggered it.

    @classmethod
    def stand_in(cls, outcome: CiOutcome, why: str = "") -> "CiCheck":
        """For checks that cannot be seen."""
        return cls("", "CI", outcome, "", why)


def workflow_of(name: str, event: str) -> str:
    """Bots that label or scan run on other events, and do not stand for a workflow that is awaited."""
    return name if event in ("pull_request", "push") else ""


def latest_checks(nodes: Iterable[Json]) -> list[CiCheck]:
    """A commit lists every run of a check, and only the newest counts."""
    latest: dict[tuple[str, str], CiCheck] = {}
    for node in sorted(nodes, key=lambda node: node.get("databaseId") or 0):
        if node["__typename"] == "CheckRun":
            run = node["checkSuite"]["workflowRun"]
            workflow, job = (run["workflow"]["name"], node["databaseId"]) if run else ("", None)
            name = f"{workflow} / {node['name']}" if run else node["name"]
            summary = "\n".join(filter(None, (node["title"], node["summary"])))
            outcome = OUTCOMES.get(node["conclusion"], "stopped")
            if run and outcome == "passed" and node["checkSuite"]["status"] != "COMPLETED":
                outcome = "running"  # A job that needs another is not listed until a while after that ends.
            workflow = workflow_of(workflow, run["event"]) if run else ""
            check = CiCheck(node["id"], name, outcome, node["permalink"], summary, job, workflow)
            latest[name, run["event"] if run else ""] = check
        else:
            outcome = OUTCOMES.get(node["state"], "stopped")
            url, summary = node["targetUrl"] or "", node["description"] or ""
            latest[node["context"], "status"] = CiCheck(node["id"], node["context"], outcome, url, summary)
    return list(latest.values())


def readiness_of(found: Json, checks: list[CiCheck]) -> tuple[Readiness, str]:
    """The readiness, and what a person has to do if it is up to one."""
    status, removal = found["mergeStateStatus"], _removal(found)
    if found["isInMergeQueue"]:
        return "enqueued", ""
    if found["mergeable"] == "CONFLICTING" or status == "DIRTY":
        return "conflicting", ""
    if found["isDraft"]:
        return "person", "is a draft"
    if failed := [check.name for check in checks if check.outcome == "failed"]:
        return "person", f"fails {', '.join(failed)}"
    if any(check.outcome == "running" for check in checks) or status == "UNKNOWN":
        return "pending", ""
    if stopped := [check.name for check in checks if check.outcome == "stopped"]:
        return "person", f"needs {', '.join(stopped)} to be run again"
    if unknown := [check.summary for check in checks if check.outcome == "unknown"]:
        return "person", unknown[0]
    if reviewers := [_login(review) for review in _change_requests(found)]:
        return "person", f"waits for {', '.join(reviewers)} to review it again"
    if found["reviewDecision"] in ("REVIEW_REQUIRED", "CHANGES_REQUESTED"):
        return "person", "waits for an approval"
    if removal:  # GitHub also takes a pull request out of the queue in order to merge it.
        merging = removal["reason"] == "merged"
        return ("pending", "") if merging else ("person", f"left the merge queue ({removal['reason']})")
    if found["isMergeQueueEnabled"]:
        return "ready", ""  # The queue brings it up to date, and refuses it if a rule is not met.
    if status == "BLOCKED":
        return "person", "is held by a rule of the base branch"
    return ("behind" if status == "BEHIND" else "ready"), ""


def objections(found: Json) -> Iterator[Remark]:
    for review in _change_requests(found):
        lines = [f"{_login(review)} requested changes.", review["body"]]
        for comment in review["comments"]["nodes"]:
            place = f"{comment['path']}:{comment['line']}" if comment["line"] else comment["path"]
            lines.append(f"{place}: {comment['body']}")
        yield Remark(review["id"], "\n".join(filter(None, lines)))
    if (removal := _removal(found)) and removal["reason"] == "failed_checks":
        yield Remark(removal["id"], f"CI failed in the merge queue, on top of the base. See {found['url']}")


def _change_requests(found: Json) -> list[Json]:
    """From people with write access alone, since the query asks for no others."""
    reviews = found["latestOpinionatedReviews"]["nodes"]
    return [review for review in reviews if review["state"] == "CHANGES_REQUESTED"]


def _login(review: Json) -> str:
    return str(review["author"]["login"]) if review["author"] else "A reviewer"


def _removal(found: Json) -> Json | None:
    """Its removal from the merge queue, if nothing was pushed or enqueued since."""
    events: list[Json] = found["timelineItems"]["nodes"]
    return next((event for event in events if event["__typename"] == "RemovedFromMergeQueueEvent"), None)
