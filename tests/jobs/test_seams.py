"""Jobs, done with no supervisor and no settings file, by an executor that marks all that it starts."""

import pytest

from tests.support.waiting import eventually
from wavedeck.supervisor.agents.profile import load_profiles
from wavedeck.supervisor.board.ticket import Board
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.engine.agent_jobs import Launch, LaunchId, Message
from wavedeck.supervisor.engine.job_base import Checkout, JobSettings
from wavedeck.supervisor.service.jobs.dispatch import run_job
from wavedeck.supervisor.service.jobs.job_context import JobContext, Tickets
from wavedeck.supervisor.service.project.environment import Environment
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.runners.terminal.runner import TerminalRunner
from wavedeck.supervisor.settings import Settings, TrackerSettings
from wavedeck.supervisor.system.executor import LocalExecutor
from wavedeck.supervisor.trackers.markdown import MarkdownTracker

CHECKOUT = Checkout.of("T-1")


def say(what):
    return f'echo "{what} $WRAPPED" >> "$HOME/said"'


SETTINGS = JobSettings(base="main", setup=(say("setup"),), timeout=60)


class Marking(LocalExecutor):
    def command(self, argv, folder, env):
        return ["env", f"WRAPPED={folder.name}", *argv], dict(env)

    def run(self, argv, folder, *, env, **options):
        return super().run(argv, folder, env={**env, "WRAPPED": folder.name}, **options)

    def shell(self, folder, env, timeout):
        return super().shell(folder, {**env, "WRAPPED": folder.name}, timeout)


@pytest.fixture
async def cx(repo, monkeypatch):
    monkeypatch.setenv("HOME", str(repo.home))
    project = Project.find(repo.root)
    project.make_private_folders()
    executor = Marking(project.tag)
    runner = TerminalRunner(project, executor, lambda told: None)
    agent = {"mine": {"command": ["sh", "-c", say("agent")], "interactive": False}}
    runner.configure(Settings(), load_profiles(agent, repo.home), repo.env)
    cx = JobContext(project, executor, runner, lambda told: None)
    cx.tickets, cx.environment = (
        Tickets(MarkdownTracker(repo.root, TrackerSettings()), Board(), [], False),
        Environment(repo.env),
    )
    yield cx
    await runner.close(kill=True)


async def test_all_that_runs_in_a_work_folder_goes_through_the_executor(cx, repo):
    repo.write(".git/hooks/pre-commit", f"#!/bin/sh\n{say('hook')}\n").chmod(0o755)
    launch = LaunchId(1, "T-1", "ticket", "mine", CHECKOUT.folder)
    await run_job(cx, Launch(launch, CHECKOUT, "work", Message("Work."), settings=SETTINGS))
    await eventually(lambda: "agent" in repo.read("../said"))
    await run_job(cx, jobs.RunCommand(CHECKOUT, f"touch new; {say('command')}", settings=SETTINGS))
    handed = await run_job(cx, jobs.HandIn(CHECKOUT, "Add new", None, settings=SETTINGS))
    gate = jobs.Gate(
        handed.head, (say("check"),), ".worktrees/.gates/0", 0, False, "check", settings=SETTINGS
    )
    assert (await run_job(cx, gate)).passed and handed.files == ("new",)
    ran = ["setup T-1", "agent T-1", "command T-1", "hook T-1", "setup 0", "check 0"]
    assert repo.read("../said").splitlines() == ran


async def test_a_gate_runs_its_own_checks_whatever_the_settings_now_say(cx, repo):
    repo.settings(gate="true")
    gate = jobs.Gate(repo.start, ("false",), ".worktrees/.gates/0", 0, False, "check", settings=SETTINGS)
    result = await run_job(cx, gate)
    assert (result.passed, result.command) == (False, "false")
