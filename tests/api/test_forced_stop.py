"""`wavedeck down` when no supervisor answers."""

import sqlite3
import subprocess
from contextlib import closing

import psutil
import pytest

from tests.support.repo import BIN
from tests.support.waiting import until
from wavedeck.supervisor.service.project.paths import Project

# It leaves a tool behind, which is neither its child nor in its session.
AGENT = """(python -c 'import os, signal
os.setsid(); print(os.getpid(), flush=True); signal.pause()' &) >> ~/pids
echo $$ $PPID >> ~/pids; while [ ! -e ~/go ]; do sleep 0.05; done"""
GATE = "echo $$ >> ~/gate; while [ ! -e ~/go ]; do sleep 0.05; done"


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Busy:
    """T-1's agent is at work, and T-2 is being checked."""

    def __init__(self, repo):
        repo.epic({"T-1": [], "T-2": []}, gate=GATE).script("T-1", AGENT)
        repo.detach("--auto")
        until(lambda: len(repo.read("../pids").split()) == 3 and repo.read("../gate"))
        self.project = Project.find(repo.root)
        self.supervisor = psutil.Process(repo.status()["supervisor"]["pid"])
        self.keeper = self.supervisor.parent()
        pids = (repo.read("../pids") + repo.read("../gate")).split()
        self.processes = [self.keeper, self.supervisor, *(psutil.Process(int(pid)) for pid in pids)]
        self.tmux = next(process for process in self.processes if process.name().startswith("tmux"))

    def crash(self):
        self.keeper.kill()
        self.supervisor.kill()
        until(lambda: is_gone(self.supervisor))

    def left(self):
        return [process for process in self.processes if not is_gone(process)]


@pytest.fixture
def busy(repo):
    busy = Busy(repo)
    yield busy
    for process in busy.left():
        process.kill()


@pytest.mark.slow
def test_a_frozen_supervisor_is_killed_and_only_the_operator_brings_the_agents_back(repo, busy):
    follow = [BIN / "wavedeck", "events", "--follow"]
    with subprocess.Popen(follow, cwd=repo.root, env=repo.env, text=True, stdout=-1, stderr=-1) as watcher:
        try:
            repo.wavedeck("pause")
            assert any("Paused" in line for line in watcher.stdout)
            repo.wavedeck("resume")  # The first may have been history. This one shows that it watches.
            assert any("Resumed" in line for line in watcher.stdout)
            busy.supervisor.suspend()
            said = repo.wavedeck("down").stdout
            assert "does not answer" in said and "Killed the supervisor. Ended 1 agent and the tmux" in said
            assert not busy.left() and not busy.project.tmux_socket.exists()
            assert "`wavedeck resume`" in watcher.communicate(timeout=30)[1]
        finally:
            watcher.kill()
    assert repo.wavedeck("down").stdout == "Nothing is running.\n" and repo.status()["supervisor"] is None
    assert "Kept" in repo.wavedeck("clean").stdout and repo.status()["run"]["state"] == "down"
    assert repo.events("down") and len(repo.steps()) == 2
    repo.write("../go", "")
    repo.script("T-1", "")
    repo.wavedeck("resume")
    repo.run("--auto")
    assert repo.landed() == {"T-1", "T-2"}


@pytest.mark.parametrize("fault", ["damaged", "newer"])
@pytest.mark.slow
def test_a_store_that_cannot_be_read_is_left_alone_and_so_is_a_stranger(repo, busy, fault):
    busy.crash()
    if fault == "newer":
        with closing(sqlite3.connect(busy.project.store)) as store:
            store.executescript("PRAGMA user_version = 99; PRAGMA wal_checkpoint(TRUNCATE)")
    else:
        busy.project.store.with_name("store.sqlite-wal").unlink(missing_ok=True)
        busy.project.store.write_bytes(b"rubbish" * 1000)
    before = busy.project.store.read_bytes()
    with subprocess.Popen(["cat"], stdin=-1) as stranger:
        busy.project.lock.write_text(str(stranger.pid))
        said = repo.wavedeck("down").stdout
        assert stranger.poll() is None
    assert fault in said and "Ended 1 agent" in said and "Killed" not in said
    assert not busy.left() and busy.project.store.read_bytes() == before


@pytest.mark.slow
def test_a_frozen_tmux_server_is_killed_too(repo, busy):
    busy.crash()
    busy.project.store.write_bytes(b"rubbish" * 1000)
    for journal in busy.project.state.glob("store.sqlite-*"):
        journal.unlink()
    busy.tmux.suspend()
    assert "Killed the tmux server" in repo.wavedeck("down").stdout and is_gone(busy.tmux)


@pytest.mark.slow
def test_stop_ends_the_agent_of_a_frozen_supervisor_which_then_records_it(repo, busy):
    (agent,) = [
        each for each in busy.processes if each.parent() in busy.processes and "tmux" in each.parent().name()
    ]
    busy.supervisor.suspend()
    assert "Ended the agent of T-1" in repo.wavedeck("stop", "T-1").stdout
    assert is_gone(agent)
    busy.supervisor.resume()
    until(lambda: repo.phases()["T-1"] == "blocked")
    assert [event["code"] for event in repo.events("blocked")] == ["stopped"]


@pytest.mark.slow
def test_down_in_a_copy_of_the_repository_leaves_the_original_at_work(repo, busy):
    copy = repo.root.with_name("copy")
    subprocess.run(["cp", "-a", repo.root, copy], check=False)  # Files may come and go meanwhile.
    subprocess.run([BIN / "wavedeck", "down"], cwd=copy, env=repo.env, check=True)
    assert busy.left() == busy.processes
