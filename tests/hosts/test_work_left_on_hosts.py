"""A folder goes, or its ticket does, while it has work that is in no commit."""

import shutil

import pytest

from tests.hosts.far_hosts import WAIT, cut_link
from tests.hosts.test_work_on_hosts import ASK, SOME_WORK

pytestmark = pytest.mark.slow

SNAPSHOT = "wavedeck/unfinished/t-1"


def asks(fleet, host, then="true", **settings):
    fleet.epic({"T-1": []}, **settings)
    host.write("do-T-1", f"if [ $turn = 1 ]; then {SOME_WORK}; {ASK}; exit; fi; {then}")
    fleet.repo.detach("--auto")
    fleet.await_need("T-1", "question")
    fleet.until(lambda: SNAPSHOT in fleet.branches())


def also_here(fleet):
    config = ".wavedeck/config.toml"
    fleet.repo.write(config, fleet.repo.read(config).replace("max_agents = 0", "max_agents = 1"))


def test_a_ticket_that_is_dropped_while_its_host_is_lost_has_its_work_on_its_branch(fleet):
    asks(fleet, far := fleet.host("far"), tail='[watch]\nlost_after = "1s"')
    far.cut()
    also_here(fleet)
    fleet.client.drop("T-1")
    fleet.until(lambda: any("its branch:" in each["text"] for each in fleet.events()))
    assert fleet.files("t-1") >= {"committed", "loose"} and set(fleet.branches()) == {"main", "t-1"}


def test_a_deleted_folder_takes_nothing_from_what_was_fetched(fleet):
    asks(fleet, far := fleet.host("far"))
    shutil.rmtree(far.folder("T-1").resolve())
    fleet.repo.wavedeck("diff", "T-1")
    fleet.client.act("answer", "T-1", "Yes.")
    fleet.await_phase("T-1", "merged")
    assert fleet.files() >= {"committed", "loose"}


def test_a_container_that_its_engine_stopped_gives_up_its_work_before_it_goes(fleet):
    late = f'echo 1 > late; touch "$HOME/began"; {WAIT("never")}'
    asks(fleet, fleet.containers(), late, tail='[watch]\nlost_after = "1s"')
    fleet.client.act("answer", "T-1", "Yes.")
    fleet.until(((home := fleet.container("T-1")) / "began").exists)
    (down := fleet.repo.home / "engine-down").touch()
    (home / "stopped").touch()
    cut_link(home)
    also_here(fleet)
    fleet.await_phase("T-1", "merged")
    fleet.until(lambda: not (fleet.repo.root / ".git/wavedeck/supervisor").exists())
    down.unlink()
    fleet.repo.wavedeck("down")
    assert not fleet.container("T-1")
    assert any("late" in fleet.files(name) for name in fleet.branches() if "-kept-" in name)


@pytest.mark.parametrize("was_down", [False, True])
def test_down_tells_once_of_a_host_that_left_the_settings_with_its_agents_at_work(fleet, was_down):
    asks(fleet, fleet.host("far"))
    repo, config = fleet.repo, ".wavedeck/config.toml"
    if was_down:
        repo.wavedeck("down")
    else:
        fleet.kill_supervisor()
    repo.write(config, repo.read(config).partition("[hosts.local]")[0])
    repo.wavedeck("resume")
    repo.wavedeck("answer", "T-1", "Yes.")
    repo.wavedeck("retry", "T-1")
    if not was_down:
        assert "at work on far: it is no longer in the settings" in repo.wavedeck("down", expect=1).stderr
    repo.wavedeck("down")
