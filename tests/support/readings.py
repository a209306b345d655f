"""A reloader on a scratch repository, with a state that the test makes up."""

import os

from wavedeck.supervisor.engine.queued import Queued
from wavedeck.supervisor.engine.state import Merge, State
from wavedeck.supervisor.service.daemon.reloader import Reloader
from wavedeck.supervisor.service.project.environment import Environment
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.project.secrets import Secrets


class Readings:
    def __init__(self, repo, monkeypatch):
        monkeypatch.setenv("HOME", str(repo.home))
        monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
        self.repo, self.project, self.state = repo, Project.find(repo.root), State()
        self.project.state.mkdir()
        self.restart()

    def restart(self):
        self.reloader = Reloader(
            self.project, Environment(os.environ), lambda: self.state, lambda: None, Secrets()
        )
        self.reloader._watch = lambda snapshot: None

    def watch(self):
        del self.reloader._watch

    def begin_work(self, base="main"):
        self.state.shared.branch, self.state.queued["T-1"] = base, Queued("E-1")

    async def world(self, *, asked=False):
        return (await self.reloader.refresh(environment=self.reloader.environment if asked else None)).world

    def land(self, ticket, files, *, squash=False):
        """Merges a ticket's files and its status as a run would, and records the merge."""
        repo = self.repo
        repo.git("switch", "-qc", "work")
        for name, text in files.items():
            repo.write(name, text)
        repo.ticket(ticket, status="done")
        repo.commit(f"Do {ticket}")
        head = repo.start
        repo.git("switch", "-q", "main")
        repo.git("merge", "-q", "--ff-only" if squash else "--no-ff", "--no-edit", "work")
        repo.git("branch", "-qd", "work")
        commit = repo.git("rev-parse", "HEAD")
        self.state.merges[commit] = Merge(ticket, commit, head, tuple(files), (ticket,))
        return commit

    async def reverted(self):
        commits = (await self.world()).reverted
        return {self.state.merges[commit].run for commit in commits}
