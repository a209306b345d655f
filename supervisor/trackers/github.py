"""GitHub Issues: sub-issues make an epic, and "blocked by" orders it."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from ..board.ticket import CLOSED, Board, Problem, Status, Ticket
from ..errors import Refusal
from ..settings import TrackerSettings
from ..system.github.gh import MORE, OWNER_AND_NAME, Gh, Json, Repository, Unavailable, github_remotes
from .common.protocol import NewTicket, Tracker
from .github_issues import OWN_LABELS, IssueAddress, IssueReader, Labels

NUMBER = r"(?P<number>[1-9]\d{0,8})"
NAMES = [
    re.compile(pattern, re.ASCII | re.IGNORECASE)
    for pattern in (
        rf"(?:#|GH-)?{NUMBER}",
        rf"{OWNER_AND_NAME}#{NUMBER}",
        rf"(?P<owner>\w[\w-]*)\+(?P<name>[\w+-]+)-{NUMBER}",
        rf"https?://(?:www\.)?(?P<host>[^/]+)/{OWNER_AND_NAME}/issues/{NUMBER}(?:[/?#].*)?",
    )
]
PREFERRED_REMOTES = ("upstream", "github", "origin")  # The order in which gh itself chooses.
REASONS = {"done": "completed", "archived": "not_planned"}
INSIDERS = frozenset({"OWNER", "MEMBER", "COLLABORATOR"})
COMMENT = "body isMinimized authorAssociation author { login }"
COMMENTS = f"""query Comments($owner: String!, $name: String!, $number: Int!) {{
  repository(owner: $owner, name: $name) {{ issue(number: $number) {{
    id comments(first: 100) {{ {MORE} nodes {{ {COMMENT} }} }} }} }} }}"""


class GitHubTracker(Tracker):
    kind = "github"

    def __init__(self, root: Path, settings: TrackerSettings, env: Mapping[str, str]) -> None:
        self._root, self._settings, self._env = root, settings, env
        self._labels = Labels(settings.statuses)
        self._discussions: dict[str, list[str]] = {}

    @cached_property
    def _home(self) -> Repository:
        if self._settings.repo:
            return Repository.named(self._settings.repo, self._env)
        remotes = github_remotes(self._root, self._env)
        for name in (*PREFERRED_REMOTES, *remotes):
            if name in remotes:
                return remotes[name]
        raise Refusal(
            'No remote is on GitHub. Set repo = "OWNER/NAME" under [tracker] in .wavedeck/config.toml.'
        )

    @cached_property
    def _gh(self) -> Gh:
        return Gh(self._root, self._env, self._home.host)

    def read(self, wanted: Collection[str] = ()) -> Board:
        reader = IssueReader(self._gh, self._home, self._labels)
        if not wanted:
            return reader.recent()
        board = reader.named({name: place for name in wanted if (place := self._place(name))})
        hint = f"Give the number or the URL of an issue in {self._home}."
        unknown = (
            Problem(
                f"{name} is no issue that you may see on {self._home.host}. {hint}", name, epic_known=True
            )
            for name in sorted(wanted)
            if not board.find(name)
        )
        return Board(board.tickets, (*board.problems, *unknown))

    def text(self, ticket: Ticket) -> str:
        try:
            self._discussions[ticket.id] = list(self._comments(self._known(ticket.id)))
        except Unavailable:
            if ticket.id not in self._discussions:  # Work under way can be handed in during an outage.
                raise
        parts = [f"# {ticket.title}", ticket.source, ticket.body, *self._discussions[ticket.id]]
        return "\n\n".join(part.strip() for part in parts if part.strip()) + "\n"

    def _comments(self, place: IssueAddress) -> Iterator[str]:
        """Anyone can comment on a public issue, so only the repository's own people reach an agent."""
        found = self._gh.graphql(COMMENTS, owner=place.owner, name=place.name, number=place.number)
        if issue := (found["repository"] or {}).get("issue"):
            for comment in self._gh.every(issue["comments"], issue, "Issue", "comments", COMMENT):
                is_insider = comment["author"] and comment["authorAssociation"] in INSIDERS
                if is_insider and not comment["isMinimized"]:
                    yield f"## Comment by {comment['author']['login']}\n\n{comment['body']}"

    def set_status(self, ticket: Ticket, status: Status) -> list[str]:
        path = self._known(ticket.id).path
        issue = self._gh.rest("GET", path)
        labels = [label["name"] for label in issue["labels"]]
        if status in CLOSED:
            self._close(path, issue, status)
        elif issue["state"] == "closed":
            if status in ("doing", "review"):
                return []  # A late mirror of progress must not undo what a person has closed.
            self._gh.rest("PATCH", path, state="open")
        for label in self._labels.conflicting(labels, status):
            self._gh.rest("DELETE", f"{path}/labels/{quote(label, safe='')}")
            labels.remove(label)
        if status in OWN_LABELS and self._labels.status(labels) != status:
            self._gh.rest("POST", f"{path}/labels", labels=[OWN_LABELS[status]])
        return []

    def _close(self, path: str, issue: Json, status: Status) -> None:
        if issue["state"] == "closed":
            if self._labels.closed_as(issue["state_reason"]) == status:
                return
            self._gh.rest("PATCH", path, state="open")  # A reason is ignored unless the state changes.
        self._gh.rest("PATCH", path, state="closed", state_reason=REASONS[status])

    def create(self, new: NewTicket) -> tuple[str, list[str]]:
        epic = self._known(new.epic) if new.epic else None
        blockers = [self._gh.rest("GET", self._known(name).path)["id"] for name in new.blocked_by]
        labels = [new.type] if new.type else []
        issue = self._gh.rest(
            "POST", f"repos/{self._home}/issues", title=new.title, body=new.body, labels=labels
        )
        place = IssueAddress(self._home.owner, self._home.name, issue["number"])
        try:
            # Blockers first, so that a running epic never sees the ticket without them.
            for blocker in blockers:
                self._gh.rest("POST", f"{place.path}/dependencies/blocked_by", issue_id=blocker)
            if epic:
                self._gh.rest("POST", f"{epic.path}/sub_issues", sub_issue_id=issue["id"])
        except Refusal as refusal:
            raise Refusal(f"Created {issue['html_url']}, but could not link it: {refusal}") from None
        return place.id_in(str(self._home)), []

    def _place(self, name: str) -> IssueAddress | None:
        """Where an id, a number or a URL points, if it is an issue on this repository's host."""
        for pattern in NAMES:
            if match := pattern.fullmatch(name.strip()):
                parts = {"host": self._home.host, "owner": self._home.owner, "name": self._home.name}
                parts |= match.groupdict()
                if parts["host"].lower() == self._home.host:
                    return IssueAddress(parts["owner"], parts["name"].replace("+", "."), int(parts["number"]))
        return None

    def _known(self, name: str) -> IssueAddress:
        if place := self._place(name):
            return place
        raise Refusal(f"{name} is not a GitHub issue. Give its number or its URL.")
