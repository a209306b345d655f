"""A runner on a scratch repository, with a stand-in for the engine."""

import asyncio
import itertools
import subprocess
import textwrap
import tomllib
from unittest import mock

from tests.support import fake_agent
from tests.support.waiting import eventually
from wavedeck.supervisor.agents.profile import load_profiles
from wavedeck.supervisor.engine.agent_jobs import (
    AgentSeen,
    Answer,
    Deliver,
    Launch,
    LaunchId,
    Message,
    Reported,
    Watched,
)
from wavedeck.supervisor.engine.job_base import Checkout
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.runners.acp.acp_runner import AcpRunner
from wavedeck.supervisor.settings import Settings
from wavedeck.supervisor.system.executor import LocalExecutor
from wavedeck.supervisor.system.tmux import panes


class Rig:
    FAKE = fake_agent.SETTINGS

    def __init__(self, repo):
        self.repo, self.home, self.env = repo, repo.home, dict(repo.env)
        self.project = Project.find(repo.root)
        self.project.make_private_folders()
        self.executor = LocalExecutor(self.project.tag)
        self.told, self.watched, self.numbers = [], {}, itertools.count(1)
        self.runner = AcpRunner(self.project, self.executor, self.told.append)
        self.configure()

    def configure(self, agent=FAKE, settings=""):
        self.settings = Settings.validate(tomllib.loads(f"{settings}\n[agents.fake]\n{agent}"))
        self.profiles = load_profiles(self.settings.agents, self.home)
        self.runner.configure(self.settings, self.profiles, self.env)

    def shell_agent(self, script, interactive=True, settings=""):
        path = self.repo.write("../shell-agent", "#!/bin/sh\n" + textwrap.dedent(script))
        path.chmod(0o755)
        self.configure(f'command = ["{path}"]\ninteractive = {str(interactive).lower()}', settings)

    def script(self, ticket="T-1", **scripts):
        for name, text in scripts.items():
            self.repo.write(f"../{name}-{ticket}", textwrap.dedent(text))

    def signal(self, name):
        (self.home / name).touch()

    def job(self, ticket="T-1", text="Do the work.", **more):
        folder = f".worktrees/{ticket}"
        if not (self.repo.root / folder).exists():
            self.repo.git("worktree", "add", "-q", "--detach", folder)
        launch = LaunchId(next(self.numbers), ticket, "ticket", "fake", folder)
        return Launch(launch, Checkout.of(ticket), "work", Message(text, opens_step=True), **more)

    async def start(self, job=None, **scripts):
        job = job or self.job()
        self.script(job.launch.ticket, **scripts)
        self.launched = await self.runner.launch(job)
        self.follow(job.launch)
        return job.launch

    def follow(self, launch, report_due=True):
        self.watched[launch.ticket] = Watched(launch, report_due)
        self.runner.follow(list(self.watched.values()))

    async def crash(self, follow=True):
        """Puts a new runner in the place of this one."""
        await self.runner.close(kill=False)
        self.told = []
        self.runner = AcpRunner(self.project, self.executor, self.told.append)
        self.runner.configure(self.settings, self.profiles, self.env)
        if follow:
            self.runner.follow(list(self.watched.values()))

    def sights(self, launch):
        return [
            told.status for told in self.told if isinstance(told, AgentSeen) and told.launch == launch.number
        ]

    def states(self, launch):
        return [state for state, _ in itertools.groupby(seen.state for seen in self.sights(launch))]

    def reports(self):
        return [told.text for told in self.told if isinstance(told, Reported)]

    async def seen(self, launch, state, holds=lambda seen: True):
        def latest():
            return next((s for s in self.sights(launch)[-1:] if s.state == state and holds(s)), None)

        return await eventually(latest, what=lambda: f"{state} in {self.told}")

    async def ticks(self, count=2):
        """Lets the sampler go round, for tests of what must not happen. Each round lists the panes."""
        with mock.patch.object(panes, "list_panes", wraps=panes.list_panes) as listed:
            await eventually(lambda: listed.call_count > count + 1)

    async def shows(self, launch, text):
        async with asyncio.timeout(60):
            while text not in (await self.runner.screen(launch, False)):
                await asyncio.sleep(0.02)

    def deliver(self, launch, text, number=100, **more):
        return self.runner.deliver(Deliver(launch, number, Message(text, **more)))

    def answer(self, launch, seen, choice, text=""):
        return self.runner.answer(Answer(launch, seen.dialog.fingerprint, choice, text))

    def log(self, kind, ticket="T-1"):
        return fake_agent.logged(self.home, ticket, kind)

    def exchange(self, launch):
        return self.repo.root / launch.folder / ".wavedeck-agent"

    def tmux(self, *arguments, socket=None, check=True):
        command = ["tmux", "-u", "-S", socket or self.project.tmux_socket, "-f", "/dev/null", *arguments]
        return subprocess.run(
            command, env=self.env, text=True, capture_output=True, check=check
        ).stdout.strip()
