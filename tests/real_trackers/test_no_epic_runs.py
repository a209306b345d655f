"""Whole runs of the tickets that have no epic, with stand-in agents."""

import pytest

from tests.e2e.test_console import console
from tests.support.github_issues import Issue
from tests.support.github_mock import GitHub
from tests.support.waiting import until

from .steps import run_auto, side_by_side, worked_on


def test_on_github_with_an_issue_opened_during_the_run(repo):
    github = GitHub(repo)
    try:
        repo.settings(tail='[ship]\npoll = "300ms"')
        repo.commit()
        github.publish()
        first = github.shop.add("First")
        github.shop.add("Second", blockers=[first])
        github.shop.add("In an epic", parent=github.shop.add("The epic"))
        assert "2 tickets in 2 waves" in repo.wavedeck("status").stdout
        repo.hold("GH-1")
        repo.wavedeck("run", "--detach", "--yes", "--auto")
        github.shop.add("Late")
        until(lambda: "wavedeck queue GH-5" in repo.wavedeck("status").stdout)
        repo.wavedeck("queue", "GH-5")
        until(lambda: "GH-5" in worked_on(repo))
        repo.release("GH-1")
        run_auto(repo, expect=None)
        assert [issue.number for issue in github.shop.all(Issue) if issue.state == "CLOSED"] == [1, 2, 5]
        assert worked_on(repo) == ["GH-1", "GH-2", "GH-5"]
    finally:
        repo.close()
        github.close()


def test_from_the_console_with_a_ticket_added_during_the_run(repo):
    repo.ticket("T-1", epic=None)
    repo.ticket("T-2", ["T-1"], epic=None)
    repo.settings()
    repo.commit()
    repo.hold("T-1")
    with console(repo) as terminal:
        terminal.shows("Part T-1", "Part T-2", "start these tickets")
        terminal.press("S")
        terminal.shows("Start all the tickets that have no epic?")
        terminal.press("a")
        until(repo.steps)
        repo.ticket("T-3", ["T-2"], epic=None)
        repo.commit()
        terminal.shows("Part T-3")
        repo.release("T-1")
        until(lambda: "status: done" in repo.read("tickets/T-3.md"))
    assert repo.landed() == {"T-1", "T-2", "T-3"}
    run_auto(repo)


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
def test_a_renamed_file_is_done_in_its_merge_and_parked_by_a_revert(repo, method):
    for name in ("T-1", "T-2"):
        repo.ticket(name, epic=None, extra=f"id: {name}")
    repo.settings(tail=f'[ship]\nmethod = "{method}"')
    repo.commit()
    notes = "cd tickets; mv {0}.md {0}-part.md; echo Noted. >> {0}-part.md"
    side_by_side(repo, {name: notes.format(name) for name in ("T-1", "T-2")})
    run_auto(repo)
    assert all("status: done" in repo.read(f"tickets/{name}-part.md") for name in ("T-1", "T-2"))
    repo.wavedeck("revert", "T-1", "--yes")
    until(lambda: "status: backlog" in repo.read("tickets/T-1.md"))
    assert repo.landed() == {"T-2"} and repo.git("status", "--porcelain") == ""
