"""Does jobs on a scratch repository, with no supervisor."""

import os
from dataclasses import replace

from wavedeck.supervisor.board.ticket import Board, Ticket
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.engine.inputs import Noted
from wavedeck.supervisor.engine.job_base import Checkout, JobSettings
from wavedeck.supervisor.service.jobs.dispatch import run_job
from wavedeck.supervisor.service.jobs.job_context import JobContext, Tickets
from wavedeck.supervisor.service.project.environment import Environment
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.settings import TrackerSettings
from wavedeck.supervisor.system.executor import LocalExecutor
from wavedeck.supervisor.trackers.markdown import MarkdownTracker

TICKET = Checkout.of("T-1")


class JobBench:
    def __init__(self, repo, monkeypatch):
        self.repo, self.told, self.settings = repo, [], JobSettings(base="main", timeout=60)
        for name in [name for name in os.environ if name.startswith(("XDG_", "GIT_"))]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HOME", str(repo.home))
        self.data = repo.home / ".local/share/wavedeck"
        board = Board({"T-1": Ticket("T-1", "Mend the Till.", type="bug")})
        self.tickets = Tickets(MarkdownTracker(repo.root, TrackerSettings()), board, [], False)

    def configure(self, **settings):
        self.settings = replace(self.settings, **settings)

    @property
    def cx(self):
        """A new one each time, as after a restart."""
        project = Project.find(self.repo.root)
        cx = JobContext(project, LocalExecutor(project.tag), None, self.told.append)
        cx.tickets, cx.environment = self.tickets, Environment(self.repo.env)
        cx.secrets.learn(self.repo.env)
        return cx

    @property
    def notes(self):
        return "\n".join(told.text for told in self.told if isinstance(told, Noted))

    def write(self, name, text):
        return self.repo.write(f"{TICKET.folder}/{name}", text)

    def git(self, *args):
        return self.repo.git(*args, cwd=TICKET.folder)

    def hook(self, name, script):
        self.repo.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)

    async def attempt(self, job):
        return await run_job(self.cx, replace(job, settings=self.settings))

    async def do(self, job):
        result = await self.attempt(job)
        assert not isinstance(result, jobs.Failed), result.reason
        return result

    async def prepare(self):
        """Returns where the ticket's folder really is."""
        await self.do(jobs.Prepare(TICKET, None))
        return (self.repo.root / TICKET.folder).resolve()

    async def sh(self, command, visit=""):
        result = await self.do(jobs.RunCommand(TICKET, command, visit=visit))
        assert result.passed, result.tail
        return result.tail

    async def gate(self, check, commit="main"):
        commit = self.repo.git("rev-parse", commit)
        result = await self.do(jobs.Gate(commit, (check,), ".worktrees/.gates/0", 0, False, "check"))
        assert result.passed, result.tail
        return result.tail

    async def hand_in(self, files=None):
        """Writes the files first. None in place of a text deletes the file."""
        if files:
            await self.prepare()
            for name, text in files.items():
                if text is None:
                    (self.repo.root / TICKET.folder / name).unlink()
                else:
                    self.write(name, text)
        return await self.do(jobs.HandIn(TICKET, "T-1: Mend the Till.", None))

    async def build(self, head):
        onto = self.repo.git("rev-parse", "main")
        return await self.do(jobs.Build(TICKET, onto, head, (), "Merge T-1: Mend the Till."))

    async def candidate(self, files):
        """The job that would land these files."""
        head = (await self.hand_in(files)).head
        return jobs.Land(TICKET, self.repo.git("rev-parse", "main"), head, (await self.build(head)).commit)

    async def clean(self):
        return await self.do(jobs.Clean(TICKET, None))
