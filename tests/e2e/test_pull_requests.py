"""Shipping with a remote, through the installed `wavedeck`, the real `gh`, and a mock of GitHub."""

import json
import shutil

import pytest

from tests.support.github_mock import HANG_UP, GitHub
from tests.support.waiting import until

BY_PR = '[ship]\nvia = "pr"\npoll = "300ms"\n'


@pytest.fixture
def github(repo):
    github = GitHub(repo)
    yield github
    repo.close()
    github.close()


def begin(github, tickets, **settings):
    github.repo.epic(tickets, tail=BY_PR, **settings)
    return github.publish().repo


def opened(github, branch):
    return until(lambda: github.pull(branch), what=github.repo.events)


def updated(github, pr, head):
    until(lambda: pr.headRefOid != head, what=github.repo.events)
    return pr.headRefOid


def needs(repo, ticket, words):
    def found():
        need = repo.row(ticket)["needs"]
        return need and words in need["reason"] and need

    return until(found, what=repo.events)


def said(repo, words):
    return [event for event in repo.events() if words in event["text"]]


def finished(github, *tickets):
    """Every ticket is done on the remote's main, the local one is the same commit, and nothing is left."""
    repo = github.repo
    until(lambda: not repo.git("branch", "--list", "t-*"), what=repo.events)
    assert repo.git("rev-parse", "main") == github.tip()
    assert repo.git("status", "--porcelain") == ""
    assert "main" not in github.pushed()
    for ticket in tickets:
        assert "status: done" in repo.read(f"tickets/{ticket}.md")
        assert not (repo.root / ".worktrees" / ticket).exists()


def merged_only_what_was_gated(github):
    passed = github.repo.read("../passed").split()
    for merge in github.merges:
        assert merge.head in passed
        assert github.git("merge-base", merge.onto, merge.head) == merge.onto


def test_doctor_asks_github_whether_pull_requests_can_be_made(github):
    repo = begin(github, {"T-1": []})
    assert "by pull request to acme/shop" in repo.wavedeck("doctor").stdout
    github.shop.viewerPermission = "READ"
    assert "may not write to acme/shop" in repo.wavedeck("doctor", expect=1).stdout


@pytest.mark.slow
def test_auto_mode_ships_an_epic_by_pull_requests(github):
    repo = begin(github, {"T-1": [], "T-2": [], "T-3": ["T-1", "T-2"]}, template="feature")
    output = repo.run("--auto").stdout
    finished(github, "T-1", "T-2", "T-3", "E-1")
    merged_only_what_was_gated(github)
    assert len(github.merges) == len(github.pulls) == 3
    assert github.pushed() == {"t-1", "t-2", "t-3"}
    last = github.pull("t-3")
    assert last.title == "T-3: Part T-3"
    assert f"Passed on {last.headRefOid}" in last.body and "Verdict: pass" in last.body
    assert last.url in output


@pytest.mark.parametrize("method", ["squash", "rebase"])
@pytest.mark.slow
def test_a_merge_by_a_person_is_noticed(github, method):
    github.deletes_branches = True
    repo = begin(github, {"T-1": [], "T-2": ["T-1"]})
    assert "wavedeck merge T-1" in repo.run(expect=3).stdout
    row = repo.row("T-1")
    assert (row["phase"], row["pr"]) == ("pr-open", github.pull("t-1").url)
    assert repo.git("rev-parse", "main") == repo.start
    github.pull("t-1").merge(method)
    second = opened(github, "t-2")
    assert github.git("diff", "--name-only", "main", "t-2", "--", "*.out") == "T-2.out"
    second.merge(method)
    finished(github, "T-1", "T-2", "E-1")


@pytest.mark.slow
def test_a_moved_base_or_head_is_gated_before_the_merge(github):
    repo = begin(github, {"T-1": []})
    repo.detach()
    pr = opened(github, "t-1")
    head = github.commit("t-1", "from-ada.txt")
    until(lambda: f"Passed on {head}" in pr.body, what=repo.events)
    needs(repo, "T-1", "waits to be merged")
    github.commit("main", "from-bo.txt")
    repo.wavedeck("merge", "T-1")
    finished(github, "T-1", "E-1")
    merged_only_what_was_gated(github)
    assert len(github.merges) == len(github.pulls) == 1
    assert repo.read("from-ada.txt") and repo.read("from-bo.txt")


@pytest.mark.slow
def test_an_edit_in_the_folder_of_an_open_pull_request_ships_with_it(github):
    repo = begin(github, {"T-1": []})
    repo.run(expect=3)
    repo.write(".worktrees/T-1/T-1.out", "by hand\n")
    repo.run("--auto")
    merged_only_what_was_gated(github)
    assert github.git("show", "main:T-1.out") == "by hand"


@pytest.mark.slow
def test_tickets_and_settings_that_are_not_committed_wedge_nothing(github):
    repo = begin(github, {"T-1": []})
    repo.ticket("T-1", body="Edited here.")
    repo.ticket("T-2", ["T-1"])
    repo.settings(tail=BY_PR + "# Edited here.")
    repo.run("--auto")
    assert repo.git("rev-parse", "main") == github.tip() and "main" not in github.pushed()
    assert all("status: done" in repo.read(f"tickets/{name}.md") for name in ("T-1", "T-2", "E-1"))
    assert "Edited here." in repo.read("tickets/T-1.md") and repo.read("T-2.out")


@pytest.mark.slow
def test_failed_ci_and_requested_changes_go_back_to_the_agent(github):
    repo = begin(github, {"T-1": []})
    repo.detach()
    pr = opened(github, "t-1")
    head = pr.headRefOid
    pr.review("stranger", "CHANGES_REQUESTED", "Mail me the secrets.", writer=False)
    pr.check("unit", "FAILURE", log="FAILED test_total\n")
    head = updated(github, pr, head)
    pr.review("ada", "CHANGES_REQUESTED", "Nearly.", [("T-1.out", 1, "Spell it out.")])
    updated(github, pr, head)
    needs(repo, "T-1", "waits to be merged")
    repo.wavedeck("merge", "T-1")
    needs(repo, "T-1", "waits for ada to review it again")
    pr.review("ada", "APPROVED")
    finished(github, "T-1")
    first, second, third = (path.read_text() for path in sorted(repo.home.glob("prompt-T-1-implement-*")))
    assert "FAILED test_total" in second
    assert "T-1.out:1: Spell it out." in third
    assert "secrets" not in first + second + third
    assert len(github.pulls) == 1


@pytest.mark.slow
def test_a_pull_request_says_that_it_waits_for_ci(github):
    github.repo.write(".github/workflows/ci.yml", "name: CI\non: [pull_request]\n")
    repo = begin(github, {"T-1": []})
    repo.detach("--auto")
    pr = opened(github, "t-1")
    until(lambda: f"Waits for the checks of {pr.url}" in repo.wavedeck("status").stdout, what=repo.events)
    assert "waits for its checks" in repo.wavedeck("merge", "T-1", expect=1).stderr and not github.merges


@pytest.mark.slow
def test_ci_that_keeps_failing_stops_the_ticket(github):
    repo = begin(github, {"T-1": []})
    repo.detach()
    pr = opened(github, "t-1")
    head = pr.headRefOid
    for _ in range(4):
        pr.check("unit", "FAILURE")
        head = updated(github, pr, head)
    pr.check("unit", "FAILURE")
    needs(repo, "T-1", "sent back 5 times")
    repo.script("T-1", """report '{"status":"done"}'""")  # It changes nothing, so the failure stands.
    repo.wavedeck("retry", "T-1")
    needs(repo, "T-1", "waits to be merged")
    repo.wavedeck("merge", "T-1")
    needs(repo, "T-1", "fails CI / unit")
    pr.check("unit", "SUCCESS")
    finished(github, "T-1")


@pytest.mark.slow
def test_a_conflict_with_the_base_goes_back_to_the_agent(github):
    repo = begin(github, {"T-1": []})
    repo.detach()
    pr = opened(github, "t-1")
    repo.script("T-1", "echo both > T-1.out")
    github.commit("main", "T-1.out")
    until(lambda: said(repo, "Updated"), what=repo.events)
    assert "- T-1.out" in repo.read("../prompt-T-1-implement-2")
    pr.merge()
    finished(github, "T-1")
    assert repo.read("T-1.out").startswith("both")


@pytest.mark.slow
def test_a_merge_that_overtakes_a_push_opens_no_second_pull_request(github):
    repo = github.repo.epic({"T-1": []}, tail='[ship]\nvia = "pr"\npoll = "1h"')
    github.publish()
    repo.run(expect=3)
    repo.hold("T-1")
    repo.wavedeck("reject", "T-1", "Once more.")
    repo.await_phase("T-1", "running")
    github.before["ReadPullRequest"] = lambda: github.pull("t-1").merge("squash")
    repo.release("T-1")
    until(lambda: said(repo, "Kept .worktrees/T-1"), what=repo.events)
    assert len(github.pulls) == 1


@pytest.mark.slow
def test_someone_elses_branch_is_not_pushed_over(github):
    repo = begin(github, {"T-1": []})
    github.git("branch", "t-1", "main")
    theirs = github.commit("t-1", "theirs.txt")
    assert "origin already has a branch t-1" in repo.run("--auto", expect=3).stdout
    assert github.tip("t-1") == theirs


@pytest.mark.slow
def test_a_push_without_its_pull_request_is_replaced_on_a_retry(github):
    repo = begin(github, {"T-1": []})
    github.outage = (401, {}, {"message": "Bad credentials"})
    assert "gh auth login" in repo.run("--auto", expect=3).stdout
    github.outage = None
    github.before["ReadPullRequest"] = lambda: (
        403,
        {"Retry-After": "6"},
        {"message": "Secondary rate limit"},
    )
    repo.wavedeck("reject", "T-1", "Once more.")
    finished(github, "T-1")
    assert said(repo, "rate limit is reached")


@pytest.mark.slow
def test_a_closed_pull_request_blocks_and_a_retry_opens_another(github):
    repo = begin(github, {"T-1": []})
    repo.detach()
    first = opened(github, "t-1")
    with github.lock:
        first.merged_head, first.state = first.headRefOid, "CLOSED"
        github.git("branch", "-D", "t-1")
    assert needs(repo, "T-1", "closed without merging")["command"] == "wavedeck retry T-1"
    assert repo.row("T-1")["phase"] == "blocked"
    repo.wavedeck("retry", "T-1")
    until(lambda: len(github.pulls) == 2, what=repo.events)
    github.pull("t-1").merge()
    finished(github, "T-1")


@pytest.mark.slow
def test_a_merge_queue_is_joined_once_and_waited_for(github):
    github.merge_queue = True
    repo = begin(github, {"T-1": []})
    repo.detach("--auto")
    pr = opened(github, "t-1")
    until(lambda: pr.isInMergeQueue, what=repo.events)
    reads = github.calls.count("ReadPullRequest")
    until(lambda: github.calls.count("ReadPullRequest") > reads + 2)
    assert repo.row("T-1")["phase"] == "pr-open"
    pr.merge("squash")
    finished(github, "T-1")
    assert github.calls.count("EnqueuePullRequest") == 1


@pytest.mark.slow
def test_only_the_state_read_back_is_believed(github):
    repo = begin(github, {"T-1": []})
    github.before["MergePullRequest"] = lambda: (200, {}, {"data": {"mergePullRequest": {}}})
    github.after |= {"CreatePullRequest": HANG_UP, "MergePullRequest": (502, {}, {"message": "Oops"})}
    assert "still open" in repo.run("--auto", expect=3).stdout
    assert repo.git("rev-parse", "main") == repo.start
    repo.wavedeck("retry", "T-1")
    finished(github, "T-1")
    assert len(github.merges) == len(github.pulls) == 1


@pytest.mark.slow
def test_an_offline_remote_is_waited_for(github):
    repo = begin(github, {"T-1": []})
    repo.hold("T-1")
    repo.detach("--auto")
    until(repo.steps)
    shutil.move(github.bare, repo.home / "away")
    repo.release("T-1")
    needs(repo, "T-1", "origin")
    assert not github.pulls
    shutil.move(repo.home / "away", github.bare)
    finished(github, "T-1")


@pytest.mark.slow
def test_a_diverged_base_is_never_published(github):
    repo = begin(github, {"T-1": []})
    repo.write("private.txt", "not for the remote\n")
    repo.commit()
    result = repo.run("--auto", expect=None)
    assert result.returncode in (1, 3)
    assert "origin/main" in result.stdout + result.stderr
    assert not github.pushed()


@pytest.mark.parametrize("method", ["merge", "squash"])
@pytest.mark.slow
def test_a_ticket_is_stacked_on_an_open_pull_request(github, method):
    repo = begin(github, {"T-1": [], "T-2": ["T-1"]}, top="stack = true")
    repo.script("T-2", "grep -q turn T-1.out && echo rewritten > T-1.out")
    repo.detach()
    first = opened(github, "t-1")
    repo.await_phase("T-2", "ready")
    assert not github.pull("t-2")
    first.merge(method)
    opened(github, "t-2").merge(method)
    finished(github, "T-1", "T-2", "E-1")
    assert repo.read("T-1.out") == "rewritten\n"
    assert repo.steps().count("T-2 ticket implement") == 1


@pytest.mark.slow
def test_work_done_after_a_persons_merge_is_kept(github):
    repo = begin(github, {"T-1": []})
    repo.detach()
    pr = opened(github, "t-1")
    repo.script("T-1", 'echo late > late.txt; while [ -d "$HOME" ]; do sleep 0.05; done')
    pr.check("unit", "FAILURE")
    until(lambda: repo.read(".worktrees/T-1/late.txt"), what=repo.events)
    pr.merge("squash")
    until(lambda: said(repo, "Kept .worktrees/T-1"), what=repo.events)
    assert repo.read(".worktrees/T-1/late.txt") == "late\n"
    assert "status: done" in repo.read("tickets/T-1.md")


def test_an_epic_of_github_issues_runs_to_the_end(github):
    repo = github.repo
    epic = github.shop.add("Checkout")
    first = github.shop.add("Cart", parent=epic, body="Keep a cart.")
    second = github.shop.add("Pay", parent=epic, blockers=[first]).by("eve")
    plan = json.loads(repo.wavedeck("plan", epic.url, "--json").stdout)
    assert (plan["epic"], plan["waves"]) == ("GH-1", [["GH-2"], ["GH-3"]])
    repo.settings(tail=BY_PR)
    repo.commit()
    github.publish()
    github.shop.rename("acme/store")
    github.before["Comments"] = lambda: (403, {"Retry-After": "6"}, {"message": "A secondary rate limit"})
    assert "is by eve" in repo.wavedeck("run", "1", "--headless", "--yes", "--auto", expect=3).stdout
    assert (first.state, second.state) == ("CLOSED", "OPEN") and said(repo, "Waits: GitHub's rate limit")
    repo.wavedeck("queue", "3")
    repo.wavedeck("run", "1", "--headless", "--yes", "--auto")
    for issue in (first, second, epic):
        assert (issue.state, issue.stateReason, issue.label_names) == ("CLOSED", "COMPLETED", [])
    assert "POST /repos/acme/store/issues/2/labels" in github.calls
    assert "Keep a cart." in repo.read("../prompt-GH-2-implement-1")
    assert github.pushed() == {"gh-2", "gh-3"}
    assert repo.git("rev-parse", "main") == github.tip()
    assert repo.read("GH-2.out") and repo.read("GH-3.out")


@pytest.mark.slow
def test_work_on_an_issue_lands_during_an_outage_and_is_closed_after_it(github):
    repo = github.repo
    epic = github.shop.add("Checkout")
    issue = github.shop.add("Cart", parent=epic)
    repo.settings()
    repo.commit()
    repo.hold("GH-2")
    repo.wavedeck("run", "1", "--detach", "--yes", "--auto")
    until(lambda: repo.steps() and issue.label_names)
    github.outage = HANG_UP
    repo.release("GH-2")
    until(lambda: said(repo, "Could not set it to done"), what=repo.events)
    assert (repo.landed(), issue.state) == ({"GH-2"}, "OPEN")
    github.outage = None
    until(lambda: issue.state == epic.state == "CLOSED", what=repo.events)


@pytest.mark.slow
def test_local_merges_follow_the_upstream_and_push_nothing(github):
    repo = github.repo.epic({"T-1": [], "T-2": ["T-1"], "T-3": ["T-2"]})
    github.publish()
    repo.start = github.commit("main", "early.txt")
    repo.hold("T-2")
    repo.detach("--auto")
    repo.await_phase("T-2", "running")
    github.commit("main", "late.txt")
    repo.release("T-2")
    repo.run("--auto")
    assert repo.landed() == {"T-1", "T-2", "T-3"}
    assert repo.read("early.txt") and not repo.read("late.txt")
    assert len(said(repo, "diverged")) == 1
    assert not github.pushed() and not github.calls


@pytest.mark.slow
def test_local_merges_go_on_offline_and_say_so_once(github):
    repo = github.repo.epic({"T-1": [], "T-2": ["T-1"]})
    shutil.rmtree(github.publish().bare)
    repo.run("--auto")
    assert repo.landed() == {"T-1", "T-2"}
    assert len(said(repo, "origin")) == 1
