"""Shortages, and systems that hide environments or cannot hold a socket."""

import asyncio
import errno
import os
import shutil
import socket
import subprocess

import psutil
import pytest

from tests.api.test_forced_stop import is_gone
from tests.support.faults import supervisor_of
from tests.support.repo import BIN
from tests.support.waiting import eventually, until
from wavedeck.supervisor.engine.agent_jobs import Launch, LaunchId, Message
from wavedeck.supervisor.engine.job_base import Checkout, JobSettings
from wavedeck.supervisor.engine.jobs import Gate
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api import client, reconnect
from wavedeck.supervisor.service.jobs import dispatch
from wavedeck.supervisor.service.jobs.job_context import JobContext
from wavedeck.supervisor.service.project.environment import Environment
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.system.executor import LocalExecutor
from wavedeck.supervisor.system.shell_ledger import ShellLedger
from wavedeck.supervisor.system.tmux.syntax import TmuxError


@pytest.fixture
async def cx(repo, monkeypatch):
    monkeypatch.setenv("HOME", str(repo.home))
    project = Project.find(repo.root)
    cx = JobContext(project, LocalExecutor(project.tag), None, lambda told: None)
    cx.environment = Environment(repo.env)
    return cx


def reworded(error):
    refusal = Refusal("Cannot write the prompt.")
    refusal.__context__ = error
    return refusal


@pytest.mark.parametrize(
    ("error", "shortage"),
    [
        (OSError(errno.EMFILE, "Too many"), True),
        (reworded(OSError(errno.ENOSPC, "No space")), True),
        (TmuxError("tmux: create window failed: fork failed: Device not configured"), True),
        (RuntimeError("can't start new thread"), True),
        (MemoryError(), True),
        (reworded(OSError(errno.EACCES, "Denied")), False),
        (TmuxError("tmux: no such pane"), False),
    ],
)
async def test_only_a_shortage_is_waited_out(cx, monkeypatch, error, shortage):
    async def fail(cx, job):
        raise error

    monkeypatch.setitem(dispatch.JOB_FUNCTIONS, "launch", fail)
    launch = Launch(LaunchId(1, "T-1", "ticket", "any", "x"), Checkout.of("T-1"), "work", Message(""))
    assert (await dispatch.run_job(cx, launch)).shortage == shortage


async def test_a_gate_says_that_its_commit_has_been_pruned(cx, repo):
    settings = JobSettings(base="main", timeout=60)
    gate = Gate("1" * 40, ("true",), ".worktrees/.gates/0", 0, False, "check", settings=settings)
    assert (await dispatch.run_job(cx, gate)).commit_lost


def test_the_supervisor_raises_its_limit_on_files_for_itself_alone(repo):
    repo.epic({"T-1": []}, gate="ulimit -Sn >> ~/limits").script("T-1", "ulimit -Sn >> ~/limits")
    low = ["sh", "-c", 'ulimit -Sn 200; exec "$@"', "sh", BIN / "wavedeck", "run", "E-1", "--detach", "--yes"]
    subprocess.run(low, cwd=repo.root, env=repo.env, check=True, capture_output=True)
    until(lambda: len(repo.read("../limits").split()) >= 2)
    assert set(repo.read("../limits").split()) == {"200"}
    if hasattr(psutil, "RLIMIT_NOFILE"):
        assert supervisor_of(repo).rlimit(psutil.RLIMIT_NOFILE)[0] > 200


@pytest.mark.parametrize(
    "command", ["echo $$ > pid; exec env -i sleep 600", "env -i sleep 600 & echo $! > pid"]
)
async def test_an_orphaned_gate_with_no_environment_is_ended_and_a_stranger_is_not(scratch, command):
    with subprocess.Popen(["cat"], stdin=-1, cwd=scratch, start_new_session=True) as stranger:
        ShellLedger(scratch, str(scratch)).add(stranger.pid, scratch)
        (entry,) = scratch.glob("shell-*")
        entry.rename(
            entry.with_name(entry.name.rpartition("-")[0] + "-1000.0")
        )  # An earlier owner of the pid.
        async with LocalExecutor(str(scratch), scratch).shell(scratch, os.environ, 600) as shell:
            running = asyncio.create_task(shell.first_failure([command]))
            await eventually(lambda: (scratch / "pid").exists() and (scratch / "pid").read_text())
            gate = psutil.Process(int((scratch / "pid").read_text()))
            await eventually(lambda: gate.cmdline() == ["sleep", "600"] and list(scratch.glob("shell-*"))[1:])
            if "&" in command:
                await running
            await LocalExecutor(str(scratch), scratch).end_orphans()
            assert is_gone(gate) and stranger.poll() is None
            await running


def test_sockets_move_out_of_a_folder_that_cannot_hold_one(repo, monkeypatch):
    def refuse(self, address):
        raise OSError(errno.EOPNOTSUPP, "Operation not supported")

    monkeypatch.setattr(socket.socket, "bind", refuse)
    (project := Project.find(repo.root)).make_private_folders()
    assert project.state not in project.socket.parents
    repo.wavedeck("pause", expect=None)
    assert project.socket.is_socket()
    repo.wavedeck("down")
    shutil.rmtree(project.socket.parent)


def test_an_older_console_waits_longer_and_longer_and_evicts_nobody(repo, monkeypatch):
    repo.epic({"T-1": []}).run(expect=3)
    running, pauses = supervisor_of(repo), []
    monkeypatch.setattr(client, "VERSION", "0.0.1")
    watch = reconnect.ReconnectingWatch(client.Client(Project.find(repo.root), None), None)

    def lost(error):
        assert isinstance(error, client.NewerSupervisor)
        pauses.append(watch.backoff())
        if len(pauses) == 6:
            watch.close()
        return 0

    assert not list(watch.until_closed(lost))
    assert pauses == [0.5, 1, 2, 4, 5, 5] and repo.status()["supervisor"] == {"pid": running.pid}
