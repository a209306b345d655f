"""Does jobs in a scratch repository, with no supervisor and no agent."""

from dataclasses import replace

from wavedeck.supervisor.board.ticket import Board, Ticket
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.engine.job_base import Checkout, JobSettings
from wavedeck.supervisor.service.jobs.dispatch import run_job
from wavedeck.supervisor.service.jobs.job_context import JobContext, Tickets
from wavedeck.supervisor.service.project.environment import Environment
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.system.executor import LocalExecutor

CHECKOUT = Checkout.of("T-1")


class JobRig:
    def __init__(self, repo, monkeypatch):
        monkeypatch.setenv("HOME", str(repo.home))
        project = Project.find(repo.root)
        project.make_private_folders()
        self.repo, self.told = repo, []
        self.settings = JobSettings(base="main", timeout=60)
        self.cx = JobContext(project, LocalExecutor(project.tag), None, self.told.append)
        board = Board({"T-1": Ticket("T-1", "Mend the Till.", type="bug")})
        self.cx.tickets, self.cx.environment = Tickets(None, board, [], False), Environment(repo.env)

    async def do(self, job):
        return await run_job(self.cx, replace(job, settings=self.settings))

    async def prepare(self):
        return (await self.do(jobs.Prepare(CHECKOUT, None))).head

    def write(self, name, text):
        return self.repo.write(f"{CHECKOUT.folder}/{name}", text)

    def git(self, *args):
        return self.repo.git(*args, cwd=CHECKOUT.folder)

    def hook(self, name, script):
        self.repo.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)

    async def hand_in(self, files):
        await self.prepare()
        for name, text in files.items():
            if text is None:
                (self.repo.root / CHECKOUT.folder / name).unlink()
            else:
                self.write(name, text)
        return await self.do(jobs.HandIn(CHECKOUT, "T-1: Mend the Till.", None))

    async def build(self, head):
        onto = self.repo.git("rev-parse", "main")
        return await self.do(jobs.Build(CHECKOUT, onto, head, (), "Merge T-1: Mend the Till."))

    async def candidate(self, files):
        """The job that would land these files."""
        head = (await self.hand_in(files)).head
        return jobs.Land(CHECKOUT, self.repo.git("rev-parse", "main"), head, (await self.build(head)).commit)
