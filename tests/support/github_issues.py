"""The issues of the GitHub mock. Names in camel case are GitHub's GraphQL fields."""

from types import SimpleNamespace as Thing

from .github_graphql import page


class User(Thing): ...


class Issue:
    def __init__(
        self, repository, title, body="", parent=None, blockers=(), labels=(), closed=None, type=None
    ):
        self.repository, self.title, self.body, self.parent = repository, title, body, parent
        self.blockers, self.label_names, self.discussion, self.children = list(blockers), list(labels), [], []
        self.state, self.stateReason = ("CLOSED", closed) if closed else ("OPEN", None)
        self.issueType = Thing(name=type) if type else None
        self.hidden = False
        self.author, self.authorAssociation, self.viewerDidAuthor = User(login="tester"), "MEMBER", True
        self.number = repository.enter(self)
        self.id = repository.github.register(self)
        self.url = f"{repository.url}/issues/{self.number}"
        if parent:
            parent.children.append(self)

    def by(self, login, association="NONE"):
        self.author = login and User(login=login)
        self.authorAssociation, self.viewerDidAuthor = association, False
        return self

    @property
    def subIssuesSummary(self):
        return Thing(total=len(self.children))

    def subIssues(self, **paging):
        return page([child for child in self.children if not child.hidden], **paging)

    def blockedBy(self, **paging):
        return page([None if blocker.hidden else blocker for blocker in self.blockers], **paging)

    def labels(self, **paging):
        return page([Thing(name=name) for name in self.label_names], **paging)

    def comments(self, **paging):
        return page(self.discussion, **paging)

    def comment(self, login, body, association="MEMBER", minimized=False):
        author = User(login=login)
        self.discussion.append(
            Thing(author=author, body=body, authorAssociation=association, isMinimized=minimized)
        )

    def rest(self, method, tail, fields):
        """Answers a REST call on this issue, or on what lies below its path."""
        match method, tail:
            case "GET", []:
                pass
            case "PATCH", []:
                if (state := fields["state"].upper()) != self.state:
                    self.state, self.stateReason = state, fields.get("state_reason", "reopened").upper()
            case "POST", ["labels"]:
                self.label_names += [name for name in fields["labels"] if name not in self.label_names]
            case "DELETE", ["labels", name]:
                self.label_names.remove(name)
            case _:
                raise LookupError(tail)
        return {
            "node_id": self.id,
            "url": f"http://api.github.localhost/repos/{self.repository.nameWithOwner}/issues/{self.number}",
            "number": self.number,
            "html_url": self.url,
            "state": self.state.lower(),
            "state_reason": self.stateReason and self.stateReason.lower(),
            "labels": [{"name": name} for name in self.label_names],
        }
