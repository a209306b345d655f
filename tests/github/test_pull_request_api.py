import pytest

from tests.support.github_mock import HANG_UP, HOST
from tests.support.github_pulls import PullRequest
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.system.github import ci
from wavedeck.supervisor.system.github.gh import Unavailable
from wavedeck.supervisor.system.github.pull_request_api import PullRequestApi
from wavedeck.supervisor.system.github.quotas import LIMITS

LOG = """\ufeff2027-01-04T10:00:00.1Z Running the tests
2027-01-04T10:00:01.1Z \x1b[31mFAILED\x1b[0m test_total
2027-01-04T10:00:02.1Z ##[error]Process completed with exit code 1.
2027-01-04T10:00:03.1Z Cleaning up
"""


@pytest.fixture
def forge(github):
    github.publish().git("branch", "t-1")
    github.commit("t-1", "work.txt")
    return PullRequestApi(github.repo.root, github.repo.env, "origin", None)


@pytest.fixture
def pr(github, forge):
    return PullRequest(github.shop, "t-1", "main")


def test_one_pull_request_is_opened_and_then_found(github, forge):
    PullRequest(github.shop, "t-1", "main", fork=True)
    first = forge.open("t-1", "main", "--title @x " * 50, "Gated once. " * 9000)
    assert (first.number, first.head, first.readiness) == (2, github.tip("t-1"), "pending")
    github.pull("t-1").body += "\r\nAda's note."
    assert forge.open("t-1", "main", "Title", "Gated twice.") == first
    assert github.pull("t-1").body == "<!-- wavedeck -->\nGated twice.\n<!-- /wavedeck -->\r\nAda's note."


def test_a_persons_own_pull_request_keeps_its_text(forge, pr):
    pr.body = "Mine."
    assert forge.open("t-1", "main", "Title", "Gated.").number == pr.number
    assert pr.body == "Mine."


def test_a_lost_answer_makes_no_second_pull_request(github, forge):
    github.after["CreatePullRequest"] = HANG_UP
    with pytest.raises(Unavailable):
        forge.open("t-1", "main", "Title", "")
    assert forge.open("t-1", "main", "Title", "").number == len(github.pulls) == 1


@pytest.mark.parametrize(
    ("change", "readiness", "waits_for"),
    [
        (lambda pr: pr.check("unit", "SKIPPED"), "ready", ""),
        (lambda pr: pr.check("unit", None), "pending", ""),
        (lambda pr: pr.commit_status("deploy", "PENDING"), "pending", ""),
        (lambda pr: setattr(pr, "status", "UNKNOWN"), "pending", ""),
        (lambda pr: setattr(pr, "status", "BEHIND"), "behind", ""),
        (lambda pr: pr.github.commit("main", "work.txt", "other\n"), "conflicting", ""),
        (lambda pr: pr.check("unit", "CANCELLED"), "person", "needs CI / unit to be run again"),
        (lambda pr: setattr(pr, "isDraft", True), "person", "is a draft"),
        (lambda pr: setattr(pr, "reviewDecision", "REVIEW_REQUIRED"), "person", "waits for an approval"),
        (lambda pr: setattr(pr, "status", "BLOCKED"), "person", "is held by a rule of the base branch"),
        (lambda pr: pr.dequeue("manual"), "person", "left the merge queue (manual)"),
        (lambda pr: pr.dequeue("merged"), "pending", ""),
    ],
)
def test_only_a_ready_pull_request_is_merged(forge, pr, change, readiness, waits_for):
    change(pr)
    read = forge.read(pr.number)
    assert (read.readiness, read.waits_for, read.remarks) == (readiness, waits_for, ())
    assert forge.merge(pr.number, read.head, None).state == ("merged" if readiness == "ready" else "open")


def test_failed_checks_come_with_the_end_of_their_log(github, forge, pr):
    for n in range(120):
        pr.check(f"shard {n}", "SUCCESS")
    pr.check("unit", "FAILURE", log=LOG)
    pr.check("lint", "TIMED_OUT", summary="Took too long")
    pr.commit_status("coverage", "FAILURE", "Down by 3%")
    read = forge.read(pr.number)
    coverage, unit, lint = (remark.text for remark in read.remarks)
    assert unit.startswith("The CI check CI / unit failed. http")
    assert unit.endswith(
        "log:\nRunning the tests\nFAILED test_total\n##[error]Process completed with exit code 1."
    )
    assert lint.endswith("Took too long")
    assert coverage == "The CI check coverage failed.\nDown by 3%"
    github.calls.clear()
    assert forge.read(pr.number) == read
    assert github.calls == ["ReadPullRequest", "NextPage"]


def test_a_check_that_passed_when_run_again_counts_as_passed(forge, pr):
    pr.check("unit", "FAILURE")
    pr.check("unit", "SUCCESS")
    read = forge.read(pr.number)
    assert (read.readiness, read.remarks) == ("ready", ())


def test_changes_count_only_when_a_writer_requests_them(forge, pr):
    pr.review("stranger", "CHANGES_REQUESTED", "Add my key.", writer=False)
    pr.review("bo", "APPROVED", "Fine.")
    assert (forge.read(pr.number).readiness, forge.read(pr.number).remarks) == ("ready", ())
    pr.review(
        "ada", "CHANGES_REQUESTED", "Nearly.", [("work.txt", 1, "Spelling."), ("old.txt", None, "Drop.")]
    )
    read = forge.read(pr.number)
    assert read.waits_for == "waits for ada to review it again"
    assert [remark.text for remark in read.remarks] == [
        "ada requested changes.\nNearly.\nwork.txt:1: Spelling.\nold.txt: Drop."
    ]


def test_the_method_is_the_one_set_or_the_first_allowed(github, forge, pr):
    github.shop.mergeCommitAllowed = False
    with pytest.raises(Refusal, match="merge method is not allowed"):
        forge.merge(pr.number, pr.headRefOid, "merge")
    merged = forge.merge(pr.number, pr.headRefOid, None)
    assert (merged.state, merged.merge_commit) == ("merged", github.tip())
    assert forge.merge(pr.number, pr.headRefOid, None) == merged
    assert [merge.method for merge in github.merges] == ["squash"]


def test_a_head_that_moves_at_the_last_moment_is_not_merged(github, forge, pr):
    gated = pr.headRefOid
    github.before["MergePullRequest"] = lambda: github.commit("t-1", "late.txt") and None
    after = forge.merge(pr.number, gated, None)
    assert (after.state, after.head) == ("open", github.tip("t-1"))
    assert forge.merge(pr.number, gated, None) == after
    assert github.calls.count("MergePullRequest") == 1


def test_a_pull_request_given_another_base_is_not_merged(github, forge, pr):
    github.git("branch", "release", "main")
    pr.base = "release"
    with pytest.raises(Refusal, match="now targets release"):
        forge.merge(pr.number, pr.headRefOid, None, base="main")
    assert pr.state == "OPEN"


def test_a_merge_queue_is_joined_and_a_failure_in_it_is_a_remark(github, forge, pr):
    github.merge_queue = True
    queued = forge.merge(pr.number, pr.headRefOid, "squash")
    assert (queued.state, queued.readiness) == ("open", "enqueued")
    pr.dequeue("failed_checks")
    dropped = forge.merge(pr.number, pr.headRefOid, None)
    assert dropped.readiness == "person"
    assert "CI failed in the merge queue" in dropped.remarks[0].text
    github.commit("t-1", "mended.txt")
    assert forge.merge(pr.number, pr.headRefOid, None).readiness == "enqueued"
    pr.merge()
    assert forge.read(pr.number).merge_commit == github.tip()


def test_a_gh_that_merges_and_fails_has_merged(github, forge, pr):
    github.after["MergePullRequest"] = (502, {}, {"message": "Server error"})
    assert forge.merge(pr.number, pr.headRefOid, None).state == "merged"


def test_a_gh_that_succeeds_without_merging_has_not(github, forge, pr):
    github.before["MergePullRequest"] = lambda: (200, {}, {"data": {"mergePullRequest": {}}})
    with pytest.raises(Refusal, match="still open"):
        forge.merge(pr.number, pr.headRefOid, None)


def test_a_remote_elsewhere_needs_the_repository_named(github, pr):
    repo = github.repo
    assert PullRequestApi(repo.root, repo.env, "origin", "acme/plans").read(1).url == pr.url
    repo.git("remote", "set-url", "origin", str(github.bare))
    assert PullRequestApi(repo.root, repo.env, "origin", f"{HOST}/acme/shop").read(1).url == pr.url
    with pytest.raises(Refusal, match="origin is not on GitHub"):
        PullRequestApi(repo.root, repo.env, "origin", None).read(1)


def test_only_an_open_pull_request_is_closed(github, forge, pr):
    assert forge.close(forge.find("t-1", "main")).state == forge.close(pr.number).state == "closed"
    assert forge.find("t-1", "main") is None
    again = forge.open("t-1", "main", "Title", "")
    github.pulls[-1].merge()
    assert forge.close(again.number).state == "merged"


@pytest.mark.parametrize(
    ("linear_history", "rules", "method"),
    [
        (True, [], "squash"),
        (False, [{"type": "required_linear_history"}], "squash"),
        (False, [{"type": "pull_request", "parameters": {"allowed_merge_methods": ["rebase"]}}], "rebase"),
        (False, [{"type": "pull_request", "parameters": {}}, {"type": "deletion"}], "merge"),
    ],
)
def test_the_default_method_follows_the_rules_of_the_base(github, forge, pr, linear_history, rules, method):
    github.linear_history, github.rules = linear_history, rules
    assert forge.merge(pr.number, pr.headRefOid, None).state == "merged"
    assert [merge.method for merge in github.merges] == [method]


@pytest.mark.parametrize("closed", [{"checks"}, {"checks", "statuses"}])
def test_a_token_that_cannot_read_check_runs_learns_of_them_from_actions(github, forge, pr, closed):
    github.closed_to_token = closed
    pr.check("unit", None)
    assert forge.read(pr.number).readiness == "pending"
    pr.check("unit", "FAILURE", log=LOG)
    (remark,) = forge.read(pr.number).remarks
    assert "CI / unit failed" in remark.text and "FAILED test_total" in remark.text
    pr.check("unit", "SUCCESS")
    assert forge.merge(pr.number, pr.headRefOid, None).state == "merged"


def test_a_token_that_reads_only_the_sum_of_the_checks_goes_by_that(github, forge, pr):
    github.closed_to_token = {"checks", "actions"}
    for conclusion, readiness in ((None, "pending"), ("FAILURE", "person"), ("SUCCESS", "ready")):
        pr.check("unit", conclusion)
        assert (read := forge.read(pr.number)).readiness == readiness and not read.remarks


def test_a_token_that_reads_no_checks_merges_nothing_but_sees_a_persons_merge(github, forge, pr):
    github.closed_to_token = {"checks", "actions", "statuses"}
    pr.check("unit", "SUCCESS")
    assert "token may not read" in forge.merge(pr.number, pr.headRefOid, None).waits_for
    pr.merge()
    assert forge.read(pr.number).state == "merged"


def add_workflow(github, name, text):
    github.repo.write(f".github/workflows/{name}", text)
    github.repo.commit()
    github.repo.git("push", "-q", "origin", "main")
    github.repo.git("fetch", "-q")


def had_a_status(github):
    github.git("branch", "earlier", "main")
    github.commit("earlier", "earlier.txt")
    (earlier := PullRequest(github.shop, "earlier", "main")).commit_status("circleci", "SUCCESS")
    earlier.merge()


@pytest.mark.parametrize(
    "has_ci",
    [
        lambda github: add_workflow(github, "ci.yml", "on: pull_request\n"),
        lambda github: PullRequest(github.shop, "main", "main").commit_status("jenkins", "SUCCESS"),
        had_a_status,
    ],
)
def test_nothing_is_merged_before_ci_has_reported(github, forge, pr, has_ci, monkeypatch):
    has_ci(github)
    assert forge.merge(pr.number, pr.headRefOid, None).readiness == "pending"
    monkeypatch.setattr(ci, "PATIENCE", 0)
    assert "no report from CI" in forge.merge(pr.number, pr.headRefOid, None).waits_for
    pr.check("unit", "SUCCESS")
    assert forge.merge(pr.number, pr.headRefOid, None).state == "merged"


def test_a_quick_check_does_not_stand_for_the_workflows_that_have_yet_to_begin(github, forge, pr):
    add_workflow(github, "lint.yml", "on: [push]\n")
    add_workflow(github, "test.yaml", "on:\n  pull_request:\n    paths: ['*.txt']\n")
    add_workflow(github, "docs.yml", "on:\n  pull_request:\n    paths: ['docs/**']\n")
    pr.commit_status("licence", "SUCCESS")
    pr.check("ruff", "SUCCESS", workflow="Lint")
    assert forge.read(pr.number).readiness == "pending"
    pr.check("unit", "SUCCESS", workflow="Test")
    assert forge.read(pr.number).readiness == "ready"


def test_a_workflow_that_runs_only_on_the_base_is_not_waited_for(github, forge, pr):
    add_workflow(github, "deploy.yml", "on:\n  push:\n    branches: [main]\n")
    PullRequest(github.shop, "main", "main").check("deploy", "SUCCESS")
    assert forge.read(pr.number).readiness == "ready"


def test_a_quick_workflow_does_not_stand_for_the_other_ci_of_earlier_pull_requests(github, forge, pr):
    add_workflow(github, "lint.yml", "on: pull_request\n")
    had_a_status(github)
    pr.check("ruff", "SUCCESS")
    assert forge.read(pr.number).readiness == "pending"
    pr.commit_status("circleci", "SUCCESS")
    assert forge.read(pr.number).readiness == "ready"


@pytest.mark.parametrize("closed", [set(), {"checks"}])
def test_bots_alone_are_never_taken_for_ci(github, forge, pr, closed, monkeypatch):
    add_workflow(github, "ci.yml", "on: pull_request\n")
    github.closed_to_token = closed
    pr.commit_status("licence", "SUCCESS")
    pr.check("label", "SUCCESS", workflow="Labeler", event="pull_request_target")
    assert forge.read(pr.number).readiness == "pending"
    monkeypatch.setattr(ci, "PATIENCE", 0)
    assert "no report from CI" in forge.read(pr.number).waits_for
    pr.check("unit", "SUCCESS")
    assert forge.read(pr.number).readiness == "ready"


def test_a_workflow_is_waited_for_between_two_jobs(forge, pr):
    pr.check("build", "SUCCESS", suite_status="IN_PROGRESS")
    assert forge.read(pr.number).readiness == "pending"


def test_a_workflow_that_waits_its_turn_is_waited_for_however_long(github, forge, pr, monkeypatch):
    monkeypatch.setattr(ci, "PATIENCE", 0)
    for name in ("lint", "deploy"):
        add_workflow(github, f"{name}.yml", "on: pull_request\n")
    pr.check("ruff", "SUCCESS")
    waiting = {"id": 1, "name": "Deploy", "event": "pull_request", "run_attempt": 1, "html_url": ""}
    call = f"GET /repos/acme/shop/actions/runs?head_sha={pr.headRefOid}&per_page=100"
    github.before[call] = lambda: (200, {}, {"workflow_runs": [{**waiting, "conclusion": None}]})
    assert forge.read(pr.number).readiness == "pending"
    assert forge.read(pr.number).readiness == "ready"  # It has no run, as when it is disabled.


def test_a_limit_on_new_pull_requests_is_a_rate_limit(github, forge, pr):
    pr.merge()
    fault = {"type": "UNPROCESSABLE", "message": "was submitted too quickly"}
    github.before["CreatePullRequest"] = lambda: (200, {}, {"errors": [fault]})
    with pytest.raises(Unavailable) as raised:
        forge.open("t-1", "main", "Title", "")
    assert raised.value.retry_after > 50


def test_a_merge_that_must_wait_for_the_limit_on_writes_says_how_long(forge, pr):
    LIMITS[HOST].writes.spend(70)
    with pytest.raises(Unavailable) as raised:
        forge.merge(pr.number, pr.headRefOid, None)
    assert raised.value.retry_after > 50
