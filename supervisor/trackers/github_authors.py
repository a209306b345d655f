"""Which issues were written by someone who may not write to the repository."""

import json
import time
from collections.abc import Mapping

from ..errors import Refusal
from ..system.github.gh import Gh, Json, Repository, Unavailable

AUTHOR = "author { login } authorAssociation viewerDidAuthor"
INSIDERS = frozenset({"OWNER", "MEMBER", "COLLABORATOR"})
MAY_WRITE = frozenset({"WRITE", "MAINTAIN", "ADMIN"})
REMEMBERED_FOR = 600
AT_ONCE = 100
DELETED = "a deleted account"
PERMISSIONS = """query Permissions($owner: String!, $name: String!) {{
  repository(owner: $owner, name: $name) {{ {} }} }}"""


class Writers:
    """An author's association does not tell: a member may only read, or show as a stranger."""

    def __init__(self, gh: Gh, home: Repository) -> None:
        self._gh, self._home = gh, home
        self._may_write: dict[str, bool | None] = {}  # None if GitHub will not say.
        self._asked_at = 0.0

    def outsiders(self, issues: Mapping[str, Json], home: str) -> dict[str, str]:
        """The author of each such issue, by the issue's key. `home` is the repository's present name."""
        authors = {
            name: issue["author"]["login"] if issue["author"] else DELETED
            for name, issue in issues.items()
            if not issue["viewerDidAuthor"]
        }
        if time.monotonic() > self._asked_at + REMEMBERED_FOR:
            self._may_write, self._asked_at = {}, time.monotonic()
        known = self._may_write
        new = sorted(set(authors.values()) - known.keys() - {DELETED})
        for start in range(0, len(new), AT_ONCE):
            known |= self._ask(new[start : start + AT_ONCE])

        def is_writer(issue: Json, login: str) -> bool:
            if (answer := known.get(login, False)) is not None:
                return answer
            return issue["repository"]["nameWithOwner"] == home and issue["authorAssociation"] in INSIDERS

        return {name: login for name, login in authors.items() if not is_writer(issues[name], login)}

    def _ask(self, logins: list[str]) -> dict[str, bool | None]:
        fields = " ".join(
            f"u{n}: collaborators(login: {json.dumps(login)}, first: 1) {{ edges {{ permission }} }}"
            for n, login in enumerate(logins)
        )
        try:
            data = self._gh.graphql(PERMISSIONS.format(fields), owner=self._home.owner, name=self._home.name)
        except Unavailable:
            raise
        except Refusal:
            return dict.fromkeys(logins)  # Only those who may write themselves are told.
        found = [(data["repository"] or {}).get(f"u{n}") or {"edges": []} for n in range(len(logins))]
        return {
            login: any(edge["permission"] in MAY_WRITE for edge in each["edges"])
            for login, each in zip(logins, found, strict=True)
        }
