"""Reads GitHub issues into a board, with one request for each level of sub-issues."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from ..board.priorities import rank_of
from ..board.ticket import CLOSED, NO_EPIC, Board, Problem, Status, Ticket
from ..errors import Refusal
from ..system.github.gh import MORE, Gh, Json, Repository
from .common.statuses import MEANINGS, plain_status
from .github_authors import AUTHOR, Writers

OWN_LABELS: dict[Status, str] = {
    "backlog": "wavedeck:backlog",
    "doing": "wavedeck:doing",
    "review": "wavedeck:review",
}
TYPES = {"enhancement": "feature", "documentation": "docs"} | {
    name: name for name in ("bug", "feature", "chore", "docs", "task", "spike", "epic")
}
PRIORITY_LABEL = re.compile(
    r"\W*(?:(?:priority|prio|p(?=-))\W+(\w+)|(\w+)\W+prio(?:rity)?$|(p\d)\b|(urgent|critical)$)",
    re.IGNORECASE,
)
# Batches stay far below GitHub's limit of 500,000 nodes a query.
ISSUES_AT_ONCE = 100
ISSUES_A_POINT = 50  # GitHub charges by the size of the pages asked for, whatever they hold.
PARENTS_AT_ONCE = 20
PARTLY_READ = Problem("Only some of the open issues have been read.", None, NO_EPIC, True, warns_others=False)

PLACE = "number repository { nameWithOwner }"
BRIEF = f"id url title state stateReason {PLACE} {AUTHOR}"
FULL = f"""{BRIEF} body issueType {{ name }} parent {{ {PLACE} }} subIssuesSummary {{ total }}
  labels(first: 100) {{ nodes {{ name }} }} blockedBy(first: 50) {{ {MORE} nodes {{ {BRIEF} }} }}"""
ROOTS = """query {operation}($owner: String!, $name: String!) {{
  home: repository(owner: $owner, name: $name) {{ nameWithOwner {in_home} }} {beside} }}
  fragment Full on Issue {{ {full} }}"""
OPEN = """issues(first: 100, after: {after}, states: OPEN, orderBy: {{field: {order}}}) {{
  {more} nodes {{ ...Full }} }}"""
CHILDREN = """p{n}: node(id: {id}) {{ ... on Issue {{
  id subIssues(first: {size}) {{ {more} nodes {{ ...Full }} }} }} }}"""


class IssueAddress(NamedTuple):
    owner: str
    name: str
    number: int

    @classmethod
    def of(cls, issue: Json) -> "IssueAddress":
        owner, name = issue["repository"]["nameWithOwner"].split("/")
        return cls(owner, name, issue["number"])

    @property
    def path(self) -> str:
        return f"repos/{self.owner}/{self.name}/issues/{self.number}"

    def id_in(self, home: str) -> str:
        """Fit to name a branch and a folder. No name on GitHub holds a plus, so it stands in for a dot."""
        if f"{self.owner}/{self.name}" == home:
            return f"GH-{self.number}"
        return f"{self.owner}+{self.name.replace('.', '+')}-{self.number}"


class Labels:
    """What labels say of an issue. GitHub itself knows only open and closed."""

    def __init__(self, configured: Mapping[str, Status]) -> None:
        # Of the common words only those that park count: a label such as `testing` is as often a topic.
        self._statuses: dict[str, Status] = {
            word: "backlog" for word in MEANINGS if MEANINGS[word] == "backlog"
        }
        self._statuses |= {plain_status(label): status for status, label in OWN_LABELS.items()}
        self._statuses |= {plain_status(label): status for label, status in configured.items()}

    def status(self, labels: Iterable[str]) -> Status:
        said = {self._statuses.get(plain_status(label)) for label in labels}
        order: tuple[Status, ...] = ("done", "archived", "backlog", "review", "doing")
        return next((status for status in order if status in said), "todo")

    def conflicting(self, labels: Iterable[str], status: Status) -> list[str]:
        """The labels to remove. People's own go only when a person asks for a status that they contradict."""
        is_asked = status in ("todo", "backlog")
        removable = self._statuses if is_asked else set(map(plain_status, OWN_LABELS.values()))
        return [name for name in labels if plain_status(name) in removable and self.status([name]) != status]

    @staticmethod
    def closed_as(reason: str | None) -> Status:
        return "archived" if (reason or "").lower() in ("not_planned", "duplicate") else "done"

    @staticmethod
    def type(labels: Iterable[str]) -> str:
        words = (re.sub(r"^(type|kind)\W+", "", label.casefold()) for label in labels)
        return next((TYPES[word] for word in words if word in TYPES), "")

    @staticmethod
    def priority(labels: Iterable[str]) -> int | None:
        """A bare `low` or `2` may be about anything."""
        matches = filter(None, map(PRIORITY_LABEL.match, labels))
        ranks = (rank_of(match[match.lastindex or 0]) for match in matches)
        return min((rank for rank in ranks if rank is not None), default=None)


class IssueReader:
    """Makes one board."""

    def __init__(self, gh: Gh, home: Repository, labels: Labels, writers: Writers) -> None:
        self._gh, self._home, self._labels, self._writers = gh, home, labels, writers
        self._issues: dict[str, Json] = {}
        self._home_name = str(home)
        self._tickets: dict[str, Ticket] = {}
        self._outside: dict[str, Ticket] = {}
        self._problems: list[Problem] = []

    def recent(self) -> Board:
        """The open issues that changed last, and their descendants."""
        page = self._open_page("UPDATED_AT, direction: DESC")
        if page["pageInfo"]["hasNextPage"]:
            self._problems.append(PARTLY_READ)
        return self._with_descendants(page["nodes"])

    def _open_page(self, order: str, after: str | None = None) -> Json:
        field = OPEN.format(after=json.dumps(after), order=order, more=MORE)
        page: Json = self._query(ISSUES_AT_ONCE, in_home=field)["home"]["issues"]
        return page

    def _without_parent(self) -> list[Json]:
        """All the open ones. In the order of their making, which no edit upsets between two pages."""
        issues, after = [], None
        while True:
            page = self._open_page("CREATED_AT, direction: ASC", after)
            issues += [issue for issue in page["nodes"] if issue and not issue["parent"]]
            if not page["pageInfo"]["hasNextPage"]:
                return issues
            after = page["pageInfo"]["endCursor"]

    def named(self, places: Mapping[str, IssueAddress], *, loose_too: bool = False) -> Board:
        distinct = list(dict.fromkeys(places.values()))
        found: dict[IssueAddress, Json] = {}
        for start in range(0, len(distinct), ISSUES_AT_ONCE):
            batch = {f"i{n}": place for n, place in enumerate(distinct[start : start + ISSUES_AT_ONCE])}
            fields = (
                f'{key}: repository(owner: "{owner}", name: "{name}") '
                f"{{ issue(number: {number}) {{ ...Full }} }}"
                for key, (owner, name, number) in batch.items()
            )
            data = self._query(len(batch), beside=" ".join(fields))
            found |= {
                place: issue for key, place in batch.items() if (issue := (data[key] or {}).get("issue"))
            }
        board = self._with_descendants([*found.values(), *(self._without_parent() if loose_too else ())])
        tickets = dict(board.tickets)
        for name, place in places.items():
            if place in found:
                ticket = tickets[self._id(found[place])]
                tickets[ticket.id] = replace(ticket, aliases=(*ticket.aliases, name.strip()))
        return Board(tickets, board.problems)

    def _query(self, issues: int, in_home: str = "", beside: str = "", operation: str = "Issues") -> Json:
        self._gh.limits.board_points.spend(1 + issues // ISSUES_A_POINT)
        query = ROOTS.format(operation=operation, in_home=in_home, beside=beside, full=FULL)
        data = self._gh.graphql(query, owner=self._home.owner, name=self._home.name)
        if data["home"] is None:
            raise Refusal(
                f"{self._home.host} has no repository {self._home} that you may see. "
                "Check `gh auth status`, or set repo under [tracker] in .wavedeck/config.toml."
            )
        self._home_name = data["home"]["nameWithOwner"]  # A remote may hold an old name, or another case.
        return data

    def _with_descendants(self, level: list[Json]) -> Board:
        while level:
            parents = [issue for issue in level if self._add(issue) and issue["subIssuesSummary"]["total"]]
            level = []
            for start in range(0, len(parents), PARENTS_AT_ONCE):
                level += self._children(parents[start : start + PARENTS_AT_ONCE])
        tickets = self._outside | self._tickets
        for name, login in self._writers.outsiders(self._issues, self._home_name).items():
            tickets[name] = replace(tickets[name], outsider=login)
        return Board(tickets, tuple(self._problems))

    def _children(self, parents: list[Json]) -> list[Json]:
        children = []
        sizes = [min(parent["subIssuesSummary"]["total"], ISSUES_AT_ONCE) for parent in parents]
        fields = (
            CHILDREN.format(n=n, id=json.dumps(parent["id"]), size=sizes[n], more=MORE)
            for n, parent in enumerate(parents)
        )
        data = self._query(sum(sizes), beside=" ".join(fields), operation="SubIssues")
        for n, parent in enumerate(parents):
            node = data[f"p{n}"]
            listed = list(self._gh.every(node["subIssues"], node, "Issue", "subIssues", FULL)) if node else []
            visible = [child for child in listed if child]
            if None in listed:
                self._hidden(parent, "sub-issues", self._id(parent))
            elif (total := parent["subIssuesSummary"]["total"]) > len(visible):
                # Only a warning, as GitHub's count can also be stale.
                message = f"{parent['url']} counts {total} sub-issues, but shows you {len(visible)}."
                self._problems.append(Problem(message, epic_known=True))
            children += visible
        return children

    def _add(self, issue: Json) -> bool:
        """Returns whether the issue is new."""
        name = self._id(issue)
        if name in self._tickets:
            return False
        brief = self._brief(issue)
        epic = self._id(issue["parent"]) if issue["parent"] else None
        listed = list(self._gh.every(issue["blockedBy"], issue, "Issue", "blockedBy", BRIEF))
        if None in listed and brief.is_open:
            self._hidden(issue, "blockers", epic)
        blockers = {ticket.id: ticket for ticket in map(self._brief, filter(None, listed))}
        self._outside |= blockers
        labels = [label["name"] for label in issue["labels"]["nodes"]]
        self._tickets[name] = replace(
            brief,
            status=brief.status if brief.status in CLOSED else self._labels.status(labels),
            type=issue["issueType"]["name"].lower() if issue["issueType"] else self._labels.type(labels),
            priority=self._labels.priority(labels),
            epic=epic,
            unlisted=issue["repository"]["nameWithOwner"] != self._home_name,
            blocked_by=tuple(blockers),
            body=issue["body"].replace("\r\n", "\n"),
        )
        return True

    def _brief(self, issue: Json) -> Ticket:
        name, number = self._id(issue), issue["number"]
        self._issues[name] = issue
        aliases = [f"{issue['repository']['nameWithOwner']}#{number}"]
        if name == f"GH-{number}":
            aliases += [f"#{number}", str(number)]
        status = self._labels.closed_as(issue["stateReason"]) if issue["state"] == "CLOSED" else "todo"
        return Ticket(
            name, issue["title"], status, source=issue["url"], aliases=tuple(aliases), unlisted=True
        )

    def _hidden(self, issue: Json, what: str, epic: str | None) -> None:
        message = f"{issue['url']} has {what} that you may not see. Give gh's account access to them."
        self._problems.append(Problem(message, self._id(issue), epic, epic_known=True))

    def _id(self, issue: Json) -> str:
        return IssueAddress.of(issue).id_in(self._home_name)
