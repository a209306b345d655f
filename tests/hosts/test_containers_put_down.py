"""`down` removes a ticket's container, which holds the only copy of its latest work, and its hooks' tools."""

import pytest

from tests.hosts.far_hosts import WAIT
from tests.hosts.far_repositories import hook
from tests.hosts.test_work_on_hosts import SOME_WORK

pytestmark = pytest.mark.slow


def at_work(fleet):
    image = fleet.containers()
    fleet.epic({"T-1": []})
    image.write("do-T-1", f'if [ $turn = 1 ]; then {SOME_WORK}; touch "$HOME/began"; {WAIT("never")}; fi')
    fleet.repo.detach("--auto")
    fleet.until(lambda: (home := fleet.container("T-1")) and (home / "began").exists())


def lands_whole(fleet):
    fleet.repo.detach("--auto")
    fleet.await_phase("T-1", "merged")
    assert fleet.files() >= {"committed", "loose"}


def test_work_that_cannot_come_home_yet_stays_in_its_container(fleet):
    at_work(fleet)
    (repo := fleet.repo).git("worktree", "add", "../mine", "t-1")
    repo.git("commit", "--allow-empty", "-m", "Mine", cwd="../mine")
    assert "is checked out in" in repo.wavedeck("down", expect=1).stderr
    repo.git("switch", "--detach", cwd="../mine")
    lands_whole(fleet)


def test_a_container_that_runs_and_cannot_be_entered_is_not_removed(fleet):
    at_work(fleet)
    (home := fleet.container("T-1")).joinpath("cut").touch()
    fleet.kill_supervisor()
    assert "box: No route to host" in fleet.repo.wavedeck("down", expect=1).stderr
    (home / "cut").unlink()
    fleet.repo.wavedeck("down")
    assert not fleet.container("T-1")
    lands_whole(fleet)


def test_a_waiting_tickets_folder_is_made_again_for_a_shell_and_for_its_hooks(fleet):
    repo, _ = fleet.repo, fleet.containers()
    fleet.epic({"T-1": []}, gates='setup = ["touch made"]')
    hook(repo, ".git/hooks/commit-msg", "test -e made")
    repo.detach()
    fleet.await_need("T-1", "merge")
    repo.wavedeck("down")
    repo.detach()
    repo.wavedeck("shell", "T-1", "--", "test", "-e", "T-1.out")
    repo.wavedeck("down")
    repo.git("commit", "--allow-empty", "--no-verify", "-m", "Meanwhile")
    repo.detach("--auto")
    fleet.await_phase("T-1", "merged")
