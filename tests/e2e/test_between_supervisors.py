"""What holds while no supervisor answers, or no job looks at the base."""

import os
import signal

import pytest

from tests.support.waiting import until
from wavedeck.supervisor.service.api.autostart import await_exit, supervisor_lock
from wavedeck.supervisor.service.project.paths import Project


@pytest.mark.slow
def test_a_run_is_not_called_stopped_while_its_supervisor_starts(repo):
    repo.epic({"T-1": []})
    repo.script("T-1", "sleep 600")
    repo.detach()
    project = Project.find(repo.root)
    os.kill(repo.status()["supervisor"]["pid"], signal.SIGTERM)
    await_exit(project)
    assert repo.status()["run"]["state"] == "down"
    with supervisor_lock(project):
        assert repo.status()["run"]["state"] == "moving"


def test_what_a_branch_took_from_the_base_by_itself_does_not_return_after_a_purge(repo):
    repo.epic({"T-1": []})
    repo.script("T-1", "sleep 600")
    repo.detach()
    until(lambda: repo.events("launch"))
    repo.write("oops.txt", "a secret")
    repo.commit()
    mistake = repo.git("rev-parse", "main")
    until(lambda: any(mistake in tips.read_text() for tips in repo.root.glob(".git/wavedeck/tips-*")))
    repo.git("merge", "main", cwd=".worktrees/T-1")
    repo.git("reset", "--hard", "HEAD~")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.write(".worktrees/T-1/work.txt", "work")
    repo.wavedeck("hand-in", "T-1")
    repo.await_phase("T-1", "blocked")
    assert f"would bring back {mistake[:7]}" in repo.row("T-1")["needs"]["reason"]
