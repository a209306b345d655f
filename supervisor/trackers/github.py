"""GitHub Issues: sub-issues make an epic, and "blocked by" orders it."""

import re
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from ..board.ticket import CLOSED, NO_EPIC, Board, Problem, Status, Ticket
from ..errors import Refusal
from ..settings import TrackerSettings
from ..system.github.gh import MORE, OWNER_AND_NAME, Gh, Json, Repository, Unavailable, github_remotes
from .common.protocol import NewTicket, Tracker
from .github_authors import INSIDERS, Writers
from .github_issues import OWN_LABELS, PARTLY_READ, IssueAddress, IssueReader, Labels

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
OUTAGE_PAUSE = 15
COMMENT = "body isMinimized authorAssociation author { login }"
COMMENTS = f"""query Comments($owner: String!, $name: String!, $number: Int!) {{
  repository(owner: $owner, name: $name) {{ issue(number: $number) {{
    id comments(first: 100) {{ {MORE} nodes {{ {COMMENT} }} }} }} }} }}"""

LINKS = "id url number title body viewerDidAuthor parent { id } blockedBy(first: 100) { nodes { id } }"
NEWEST = f"""query Newest($owner: String!, $name: String!) {{ repository(owner: $owner, name: $name) {{
  issues(first: 30, states: OPEN, orderBy: {{field: CREATED_AT, direction: DESC}}) {{
    nodes {{ {LINKS} }} }} }} }}"""
# Enterprise Server has no REST routes for these.
ADD_BLOCKER = """mutation AddBlocker($input: AddBlockedByInput!) {
  addBlockedBy(input: $input) { clientMutationId } }"""
ADD_CHILD = (
    "mutation AddSubIssue($input: AddSubIssueInput!) { addSubIssue(input: $input) { clientMutationId } }"
)


def _words(ticket: Ticket | NewTicket) -> tuple[str, ...]:
    return (*ticket.title.split(), *ticket.body.split())


class GitHubTracker(Tracker):
    kind = "github"
    most_children = 100

    def __init__(self, root: Path, settings: TrackerSettings, env: Mapping[str, str]) -> None:
        self._root, self._settings, self._env = root, settings, env
        # An issue is linked to its epic only after it is made, and must not start as a loose one meanwhile.
        self._made_for_epics: set[tuple[str, ...]] = set()
        self._labels = Labels(settings.statuses)
        self._discussions: dict[str, list[str]] = {}
        self._node_ids: dict[str, str] = {}
        self._last_reading: tuple[frozenset[str], Board] | None = None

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

    @cached_property
    def _writers(self) -> Writers:
        return Writers(self._gh, self._home)

    def read(self, wanted: Collection[str] = ()) -> Board:
        """A large board is read less often than it is asked for, unless wavedeck has changed it."""
        last, names = self._last_reading, frozenset(wanted)
        if not (last and last[0] == names and self._gh.limits.board_points.free_at() > time.time()):
            last = self._last_reading = names, self._read(wanted)
        return last[1]

    def _read(self, wanted: Collection[str]) -> Board:
        reader = IssueReader(self._gh, self._home, self._labels, self._writers)
        if not wanted:
            return reader.recent()
        places = {name: place for name in wanted if (place := self._address(name))}
        board = reader.named(places, loose_too=NO_EPIC in wanted)
        hint = f"Give the number or the URL of an issue in {self._home}."
        unknown = (
            Problem(
                f"{name} is no issue that you may see on {self._home.host}. {hint}", name, epic_known=True
            )
            for name in sorted(wanted)
            if name != NO_EPIC and not board.find(name)
        )
        unlinked = (ticket for ticket in board.loose.values() if _words(ticket) in self._made_for_epics)
        tickets = {**board.tickets, **{ticket.id: replace(ticket, unlisted=True) for ticket in unlinked}}
        return Board(tickets, (*board.problems, *unknown, *([] if NO_EPIC in wanted else [PARTLY_READ])))

    def text(self, ticket: Ticket) -> str:
        try:
            self._discussions[ticket.id] = list(self._comments(self._address_or_refuse(ticket.id)))
        except Unavailable as fault:
            if ticket.id not in self._discussions:  # Work under way can be handed in during an outage.
                raise Unavailable(str(fault), fault.retry_after or OUTAGE_PAUSE) from None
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
        try:
            self._write_status(self._gh.rest("GET", self._address_or_refuse(ticket.id).path), status)
        finally:
            self._last_reading = None
        return []

    def _write_status(self, issue: Json, status: Status) -> None:
        path = "repos/" + issue["url"].partition("/repos/")[2]  # Where it is now, if it has been moved.
        labels = [label["name"] for label in issue["labels"]]
        if status in CLOSED:
            self._close(path, issue, status)
        elif issue["state"] == "closed":
            if status in ("doing", "review"):
                return  # A late mirror of progress must not undo what a person has closed.
            self._set_state(path, "open")
        for label in self._labels.conflicting(labels, status):
            self._gh.rest("DELETE", f"{path}/labels/{quote(label, safe='')}")
            labels.remove(label)
        if status in OWN_LABELS and self._labels.status(labels) != status:
            self._gh.rest("POST", f"{path}/labels", labels=[OWN_LABELS[status]])

    def _close(self, path: str, issue: Json, status: Status) -> None:
        if issue["state"] == "closed":
            if self._labels.closed_as(issue["state_reason"]) == status:
                return
            self._set_state(path, "open")  # A reason is ignored unless the state changes.
        self._set_state(path, "closed", state_reason=REASONS[status])

    def _set_state(self, path: str, state: str, **more: str) -> None:
        if (issue := self._gh.rest("PATCH", path, state=state, **more))["state"] != state:
            raise Refusal(f"GitHub took the change, but {issue['html_url']} is still {issue['state']}.")

    def create(self, new: NewTicket) -> tuple[str, list[str]]:
        self._last_reading = None
        epic, blockers = new.epic and self._node_id(new.epic), list(map(self._node_id, new.blocked_by))
        if epic:
            self._made_for_epics.add(_words(new))
        issue = self._begun(new) or self._new_issue(new)
        linked = [blocker["id"] for blocker in issue["blockedBy"]["nodes"] if blocker]
        try:
            # Blockers first, so that a running epic never sees the ticket without them.
            for blocker in dict.fromkeys(each for each in blockers if each not in linked):
                self._gh.graphql(ADD_BLOCKER, input={"issueId": issue["id"], "blockingIssueId": blocker})
            if epic and not issue["parent"]:
                self._gh.graphql(ADD_CHILD, input={"issueId": epic, "subIssueId": issue["id"]})
        except Unavailable:
            raise
        except Refusal as refusal:
            raise Refusal(f"Created {issue['url']}, but could not link it: {refusal}") from None
        self._node_ids[name := f"GH-{issue['number']}"] = issue["id"]
        return name, []

    def _new_issue(self, new: NewTicket) -> Json:
        fields = {"title": new.title, "body": new.body, "labels": [new.type] if new.type else []}
        issue = self._gh.rest("POST", f"repos/{self._home}/issues", **fields)
        unlinked: Json = {"parent": None, "blockedBy": {"nodes": []}}
        return {"id": issue["node_id"], "url": issue["html_url"], "number": issue["number"], **unlinked}

    def _begun(self, new: NewTicket) -> Json | None:
        """The issue of an earlier try, whose answer may have been lost."""
        if new.made_earlier is None:
            return None
        found = self._gh.graphql(NEWEST, owner=self._home.owner, name=self._home.name)["repository"]
        for issue in found["issues"]["nodes"] if found else ():
            same = (issue["title"].split(), issue["body"].split()) == (new.title.split(), new.body.split())
            if same and issue["viewerDidAuthor"] and f"GH-{issue['number']}" not in new.made_earlier:
                return dict(issue)
        return None

    def _node_id(self, name: str) -> str:
        if name not in self._node_ids:
            self._node_ids[name] = self._gh.rest("GET", self._address_or_refuse(name).path)["node_id"]
        return self._node_ids[name]

    def _address(self, name: str) -> IssueAddress | None:
        """Where an id, a number or a URL points, if it is an issue on this repository's host."""
        for pattern in NAMES:
            if match := pattern.fullmatch(name.strip()):
                parts = {"host": self._home.host, "owner": self._home.owner, "name": self._home.name}
                parts |= match.groupdict()
                if parts["host"].lower() == self._home.host:
                    return IssueAddress(parts["owner"], parts["name"].replace("+", "."), int(parts["number"]))
        return None

    def _address_or_refuse(self, name: str) -> IssueAddress:
        if place := self._address(name):
            return place
        raise Refusal(f"{name} is not a GitHub issue. Give its number or its URL.")
