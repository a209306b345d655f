"""`stop` and `down` end agents whatever else is wrong, and the order holds afterwards."""

import os
import shutil
import subprocess
import sys

import psutil
import pytest

from tests.api.test_forced_stop import is_gone
from tests.support.faults import failing_disk, processes_of, supervisor_of
from tests.support.waiting import until

# It outlives its terminal, so it must really be ended.
WAIT = 'trap "" HUP; echo $$ >> ~/pids; while [ ! -e ~/go ]; do sleep 0.1; done'


def start(repo, script=WAIT):
    repo.epic({"T-1": []}).script("T-1", script)
    repo.detach("--auto")
    until(lambda: repo.read("../pids"))
    return psutil.Process(int(repo.read("../pids")))


def crash(repo):
    supervisor = supervisor_of(repo)
    supervisor.parent().kill()
    supervisor.kill()
    until(lambda: is_gone(supervisor))


@pytest.mark.slow
def test_behind_a_commit_hook_that_never_ends(repo):
    repo.epic({"T-1": []})
    repo.write(".git/hooks/pre-commit", "#!/bin/sh\ntouch ~/hook; exec sleep 600\n").chmod(0o755)
    # A tool of the agent's lives on after the report.
    repo.script("T-1", "trap '' HUP; sleep 600 & echo $! > ~/pids")
    repo.detach("--auto")
    until((repo.home / "hook").exists)
    tool = psutil.Process(int(repo.read("../pids")))
    repo.wavedeck("stop", "T-1")
    assert is_gone(tool)
    assert "Killed" not in repo.wavedeck("down").stdout
    until(lambda: not processes_of(repo))
    assert not list(repo.root.glob(".git/worktrees/*/*.lock"))


@pytest.mark.slow
def test_orders_that_the_store_cannot_take_hold_until_it_can(repo):
    agent = start(repo)
    with failing_disk(repo):
        assert "The order stands" in repo.wavedeck("stop", "t-1").stdout and is_gone(agent)
        assert "The order stands" in repo.wavedeck("down").stdout
    repo.run(expect=3)
    assert repo.row("T-1")["needs"]["code"] == "stopped" and len(repo.steps()) == 1
    assert not list(repo.root.glob(".git/wavedeck/stop*"))


@pytest.mark.slow
def test_with_settings_that_no_supervisor_has_read(repo):
    agent, settings = start(repo), repo.read(".wavedeck/config.toml")
    crash(repo)
    repo.write(".wavedeck/config.toml", "[[[")
    repo.commit()
    assert "Stopped T-1" in repo.wavedeck("stop", "T-1").stdout and is_gone(agent)
    repo.write(".wavedeck/config.toml", settings)
    repo.commit()
    repo.run(expect=3)
    assert repo.row("T-1")["needs"]["code"] == "stopped" and len(repo.steps()) == 1


def test_a_supervisor_whose_state_is_deleted_ends_its_agents_and_leaves(repo):
    start(repo)
    shutil.rmtree(repo.root / ".git/wavedeck")
    until(lambda: not processes_of(repo))


@pytest.mark.parametrize("command", ["down", "pause"])
@pytest.mark.slow
def test_the_agents_of_a_lost_store_are_found_without_it(repo, command):
    agent, supervisor = start(repo), supervisor_of(repo)
    supervisor.suspend()
    shutil.rmtree(repo.root / ".git/wavedeck")
    repo.wavedeck(command)
    assert is_gone(agent) and is_gone(supervisor)


@pytest.mark.slow
def test_a_damaged_store_is_not_tried_again_and_again_and_stop_still_works(repo):
    agent, supervisor = start(repo), supervisor_of(repo)
    keeper = supervisor.parent()
    supervisor.suspend()
    for file in repo.root.glob(".git/wavedeck/store.sqlite*"):
        file.write_bytes(b"rubbish" * 1000)
    supervisor.kill()
    until(lambda: is_gone(keeper))
    assert "is damaged" in repo.wavedeck("stop", "T-1").stdout and is_gone(agent)


@pytest.mark.slow
def test_deleted_sockets_are_made_again(repo):
    start(repo)
    sockets = [repo.root / ".git/wavedeck" / name for name in ("supervisor", "tmux")]
    for socket in sockets:
        socket.unlink()
    until(lambda: all(map(os.path.exists, sockets)))
    assert repo.status()["supervisor"] and len(repo.steps()) == 1


def on_a_small_disk(home):
    from tests.support.repo import Repo

    repo = Repo(home)
    try:
        agent = start(repo)
        subprocess.run("cat /dev/zero > filler", shell=True, cwd=home, stderr=subprocess.DEVNULL)
        assert "disk is full" in repo.wavedeck("stop", "T-1").stdout and is_gone(agent)
        repo.wavedeck("down")
        subprocess.run("cat /dev/zero >> filler", shell=True, cwd=home, stderr=subprocess.DEVNULL)
        assert "is full" in repo.wavedeck("resume", expect=1).stderr
        assert repo.status()["run"]["state"] == "down"
        (repo.home / "filler").unlink()
        repo.run(expect=3)
        assert repo.row("T-1")["needs"]["code"] == "stopped" and len(repo.steps()) == 1
    finally:
        repo.close()


@pytest.mark.slow
def test_on_a_disk_that_is_really_full(scratch):
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=8m none "$0" && exec "$@"', scratch]
    if not shutil.which("unshare") or subprocess.run([*mount, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    inside = f"from {__name__} import on_a_small_disk; on_a_small_disk({str(scratch)!r})"
    subprocess.run([*mount, sys.executable, "-c", inside], check=True)
