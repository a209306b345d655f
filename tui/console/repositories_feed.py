"""Follows all the user's repositories. It asks over and over, as a watch would keep each supervisor up."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from textual.message import Message

from wavedeck.supervisor.service.api.notice_text import notice_of
from wavedeck.supervisor.service.api.views import RepositoryView
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.queries.all_repositories import list_repositories
from wavedeck.supervisor.service.queries.offline import answer_offline

from .feed import Post

ASKED_EVERY = 1.5


@dataclass
class RepositoriesArrived(Message):
    views: list[RepositoryView]
    notices: list[tuple[str, str]]  # Each with its repository's root.


class RepositoriesFeed(threading.Thread):
    def __init__(self, views: list[RepositoryView], post: Post) -> None:
        super().__init__(daemon=True)
        self.stopped, self._post = threading.Event(), post
        self._seen = {view["root"]: view["status"]["seq"] for view in views if view["status"]}

    def run(self) -> None:
        while not self.stopped.wait(ASKED_EVERY):
            views = list_repositories()
            notices = [(view["root"], text) for view in views for text in self._notices(view)]
            self._post(RepositoriesArrived(views, notices))

    def _notices(self, view: RepositoryView) -> list[str]:
        root, status = view["root"], view["status"]
        if status and status["seq"] > self._seen.setdefault(root, status["seq"]):
            with suppress(Exception):  # Whatever is wrong with one, the others are followed.
                project = Project.find(Path(root))
                events = answer_offline(project, "events", {"after": self._seen[root]})
                self._seen[root] = events[-1]["seq"] if events else status["seq"]
                return [text for event in events if (text := notice_of(project, event))]
        return []
