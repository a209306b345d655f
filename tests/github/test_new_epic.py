import threading
from types import SimpleNamespace

import pytest

from tests.cli.test_new import draft, drafting_agent
from tests.support.github_issues import Issue
from tests.support.github_mock import HANG_UP, HOST
from wavedeck.supervisor.engine.job_base import BaseJob
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.jobs.create_epic import create_epic
from wavedeck.supervisor.system.git.command import Git
from wavedeck.supervisor.system.github.quotas import LIMITS, Quota

from .test_tracker import tracker

CHAIN = draft(("a", []), ("b", ["a"]), ("c", ["a", "b"]))
WHOLE = [("Search", None, []), ("Do a", 1, []), ("Do b", 1, [2]), ("Do c", 1, [2, 3])]


def create(github, text=CHAIN, most_children=100):
    """As a new supervisor would, which remembers nothing."""
    (issues := tracker(github)).most_children = most_children
    cx = SimpleNamespace(
        tickets=SimpleNamespace(tracker=issues),
        project=SimpleNamespace(state=github.repo.home),
        tracker_lock=threading.Lock(),
        repo=Git(github.repo.root),
    )
    return create_epic(cx, BaseJob(), "key", text)


def made(github):
    return [
        (issue.title, issue.parent and issue.parent.number, [each.number for each in issue.blockers])
        for issue in github.shop.all(Issue)
    ]


@pytest.mark.parametrize("call", ["POST /repos/acme/shop/issues", "AddSubIssue", "AddBlocker"])
@pytest.mark.parametrize("is_done", [False, True])
@pytest.mark.slow
def test_a_call_that_fails_or_loses_its_answer_makes_nothing_twice(github, call, is_done):
    (github.after if is_done else github.before)[call] = HANG_UP if is_done else lambda: HANG_UP
    with pytest.raises(Refusal, match="of the 4 tickets are created"):
        create(github)
    assert create(github)["epic"] == "GH-1" and made(github) == WHOLE


def test_asking_again_after_an_answer_that_nobody_heard_makes_nothing_twice(github):
    assert create(github)["epic"] == create(github)["epic"] == "GH-1" and made(github) == WHOLE


def test_another_issue_of_the_same_title_is_not_taken_for_the_epic(github):
    github.shop.add("Search", body="It is slow.")
    github.before["POST /repos/acme/shop/issues"] = lambda: HANG_UP
    with pytest.raises(Refusal, match="0 of the 4"):
        create(github)
    assert create(github)["epic"] == "GH-2"


def test_it_stops_short_of_the_limit_on_writes(github):
    rounds = []
    while not (rounds and rounds[-1]["epic"]):
        LIMITS[HOST].writes = Quota(((60, 3),))
        rounds.append(create(github))
    assert [each["made"] for each in rounds] == [2, 3, 3, 4] and 50 < rounds[0]["wait"] <= 60
    assert made(github) == WHOLE


@pytest.mark.slow
def test_more_tickets_than_a_parent_takes_go_into_inner_epics(github):
    create(github, most_children=2)
    assert made(github)[1:] == [
        *(("Search, part 1", 1, []), ("Do a", 2, []), ("Do b", 2, [3])),
        *(("Search, part 2", 1, []), ("Do c", 5, [3, 4])),
    ]
    github.repo.settings()
    github.repo.commit()
    said = github.repo.wavedeck("run", "1", "--headless", "--yes", "--auto").stdout
    assert not [issue.number for issue in github.shop.all(Issue) if issue.state == "OPEN"], said


@pytest.mark.slow
def test_the_same_request_goes_on_without_a_new_draft(github):
    drafting_agent(repo := github.repo, CHAIN)
    github.after["AddBlocker"] = HANG_UP
    assert "2 of the 4" in repo.wavedeck("new", "Add search", "--yes", expect=1).stderr
    assert "Created GH-1" in repo.wavedeck("new", "Add  search").stdout
    assert made(github) == WHOLE and len(repo.steps()) == 1
    assert "No epic was left half made" in repo.wavedeck("new", "--resume", expect=1).stderr
