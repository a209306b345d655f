"""A stand-in for GitHub, which the real `gh` reaches on a private socket, with a bare repository."""

import json
import socketserver
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace as Thing
from urllib.parse import parse_qs, unquote, urlsplit

from .github_graphql import Document, Fault, forbidden, page
from .github_issues import Issue
from .github_pulls import CheckRun, Commit, PullRequest

HOST = "github.localhost"  # The one name for which gh speaks plain HTTP.
TOKEN = "not-a-real-token"
HANG_UP = (0, {}, None)


class Repository:
    def __init__(self, github, name):
        self.github, self.nameWithOwner, self.url = github, name, f"http://{HOST}/{name}"
        self.id, self.numbered = github.register(self), []
        self.mergeCommitAllowed = self.squashMergeAllowed = self.rebaseMergeAllowed = True
        self.viewerPermission, self.permissions = "WRITE", {}
        github.repositories[name.lower()] = self

    def rename(self, name):
        self.nameWithOwner, self.github.repositories[name.lower()] = name, self

    def collaborators(self, login, **paging):
        if self.viewerPermission == "READ":
            raise Fault("Must have push access to view repository collaborators.", "FORBIDDEN")
        return page(
            [Thing(permission=self.permissions[login])] if login in self.permissions else [], **paging
        )

    def object(self, expression):
        return Commit(self.github, self.github.tip(expression))

    def enter(self, item):
        self.numbered.append(item)
        return len(self.numbered)

    def add(self, title, **fields):
        return Issue(self, title, **fields)

    def all(self, kind):
        return [item for item in self.numbered if isinstance(item, kind)]

    def _one(self, kind, number):
        for item in self.all(kind):
            if item.number == number:
                return item
        raise Fault(f"Could not resolve to {kind.__name__} with the number of {number}.", "NOT_FOUND")

    def issue(self, number):
        return self._one(Issue, number)

    def pullRequest(self, number):
        return self._one(PullRequest, number)

    def issues(self, states, orderBy, **paging):
        return page([issue for issue in reversed(self.all(Issue)) if issue.state in states], **paging)

    def pullRequests(self, baseRefName, states, headRefName=None, **paging):
        found = (pr for pr in self.all(PullRequest) if pr.base == baseRefName and pr.state in states)
        return page([pr for pr in found if headRefName in (None, pr.branch)], **paging)


class GitHub:
    """Becomes the remote `origin` of a `Repo`, and the only place that its `gh` can reach."""

    def __init__(self, repo):
        self.repo, self.bare = repo, repo.home / "remote.git"
        self.lock = threading.RLock()
        self.repositories, self.things = {}, []
        self.shop = Repository(self, "acme/shop")
        self.merge_queue = self.deletes_branches = self.linear_history = False
        self.rules = []  # Those of the rulesets that apply to main.
        self.rollups = {}  # By commit.
        self.closed_to_token = set()  # Of "checks", "statuses" and "actions", as with a fine-grained token.
        self.points = 0
        self.calls = []  # The name of each GraphQL operation, and the method and path of each other call.
        self.before = {}  # By call: runs once beforehand, and may return a reply to send instead.
        self.after = {}  # By call: a reply that is sent once, in place of the true one.
        self.outage = None  # A reply for every call.
        self.merges = []
        self._server = socketserver.ThreadingUnixStreamServer(str(repo.home / "api"), partial(Handler, self))
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        repo.write("../.config/gh/config.yml", f'version: "1"\nhttp_unix_socket: {repo.home / "api"}\n')
        repo.env |= {"GH_HOST": HOST, "GH_TOKEN": TOKEN, "GH_ENTERPRISE_TOKEN": TOKEN, "DO_NOT_TRACK": "1"}
        repo.git("init", "-qb", "main", "--bare", str(self.bare))
        repo.git("config", f"url.{self.bare}.insteadOf", f"{self.shop.url}.git")
        repo.git("remote", "add", "origin", f"{self.shop.url}.git")

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def publish(self):
        """Pushes main as it is now. From then on, `pushed` lists each ref that a push moves."""
        self.repo.git("push", "-qu", "origin", "main")
        self.repo.write("../remote.git/hooks/update", '#!/bin/sh\necho "$1" >> pushed\n').chmod(0o755)
        return self

    def pushed(self):
        return set(self.repo.read("../remote.git/pushed").replace("refs/heads/", "").split())

    def git(self, *args, cwd=None):
        done = subprocess.run(
            ["git", *args],
            cwd=cwd or self.bare,
            env=self.repo.env,
            text=True,
            capture_output=True,
            check=True,
        )
        return done.stdout.strip()

    def tip(self, branch="main"):
        return self.git("rev-parse", f"refs/heads/{branch}")

    @contextmanager
    def checkout(self, branch):
        folder = self.repo.home / "elsewhere"
        self.git("worktree", "add", "-q", "--detach", str(folder), branch)
        yield partial(self.git, cwd=folder)
        self.git("worktree", "remove", "--force", str(folder))

    def commit(self, branch, name, text="by someone else\n"):
        """Someone else's commit arrives on a branch."""
        with self.lock, self.checkout(branch) as git:
            self.repo.write(f"../elsewhere/{name}", text)
            git("add", name)
            git("commit", "-qm", f"Change {name}")
            git("update-ref", f"refs/heads/{branch}", "HEAD")
            return self.tip(branch)

    @property
    def pulls(self):
        with self.lock:
            return self.shop.all(PullRequest)

    def pull(self, branch):
        """The newest pull request from a branch."""
        return next((pr for pr in reversed(self.pulls) if pr.branch == branch), None)

    def register(self, thing):
        self.things.append(thing)
        return f"N_{1000 + len(self.things)}"

    def by_database_id(self, number):
        return self.things[number - 1001]

    # GraphQL's root fields.

    def repository(self, owner, name):
        if found := self.repositories.get(f"{owner}/{name}".lower()):
            return found
        raise Fault(f"Could not resolve to a Repository with the name '{owner}/{name}'.", "NOT_FOUND")

    def node(self, id):
        return self.by_database_id(int(id.removeprefix("N_")))

    def addSubIssue(self, input):
        parent, child = self.node(input["issueId"]), self.node(input["subIssueId"])
        if child.parent or len(parent.children) >= 100:
            raise Fault("Sub issue may only have one parent, and a parent at most 100 sub-issues")
        child.parent = parent
        parent.children.append(child)
        return Thing(clientMutationId=None)

    def addBlockedBy(self, input):
        issue, blocker = self.node(input["issueId"]), self.node(input["blockingIssueId"])
        if blocker in issue.blockers:
            raise Fault("Target issue has already been taken")
        issue.blockers.append(blocker)
        return Thing(clientMutationId=None)

    def createPullRequest(self, input):
        repository = self.node(input.pop("repositoryId"))
        if len(input["title"]) > 256 or len(input["body"]) > 65536:
            raise Fault("Title or body is too long")
        if not self.git("branch", "--list", input["headRefName"]):
            raise Fault("Head ref must be a branch")
        same = repository.pullRequests(input["baseRefName"], ["OPEN"], input["headRefName"], first=100).nodes
        if any(not pr.isCrossRepository for pr in same):
            raise Fault("A pull request already exists")
        return Thing(pullRequest=PullRequest(repository, **input))

    def updatePullRequest(self, input):
        self.node(input["pullRequestId"]).body = input["body"]
        return Thing(clientMutationId=None)

    def closePullRequest(self, input):
        self.node(input["pullRequestId"]).state = "CLOSED"
        return Thing(clientMutationId=None)

    def mergePullRequest(self, input):
        """Like an administrator's merge, this minds no review and no check."""
        pr, method = self._pinned(input), input["mergeMethod"].lower()
        if self.merge_queue:
            raise Fault("Changes must be made through the merge queue")
        if not getattr(self.shop, "mergeCommitAllowed" if method == "merge" else f"{method}MergeAllowed"):
            raise Fault(f"The {method} method is not allowed on this repository.")
        self.merges.append(Thing(onto=self.tip(pr.base), head=pr.headRefOid, method=method))
        pr.merge(method)
        return Thing(clientMutationId=None)

    def enqueuePullRequest(self, input):
        self._pinned(input).enqueue()
        return Thing(clientMutationId=None)

    def _pinned(self, input):
        pr = self.node(input["pullRequestId"])
        if input.get("expectedHeadOid", pr.headRefOid) != pr.headRefOid:
            raise Fault("Head branch was modified. Review and try the merge again.")
        return pr

    def answer(self, method, path, fields):
        """A status, headers and a body."""
        document = Document(fields["query"]) if path == "/graphql" else None
        call = document.name if document else f"{method} {path}"
        with self.lock:
            self.calls.append(call)
            if reply := self.outage or self.before.pop(call, lambda: None)():
                return reply
            try:
                if document:
                    self.points += document.points
                    body = document.answer(self, fields["variables"])
                elif place := self._moved(path):
                    return (
                        301 if method == "GET" else 307,
                        {"Location": place},
                        {"message": "Moved Permanently"},
                    )
                else:
                    body = self._rest(method, path, fields)
            except (Fault, LookupError) as fault:
                return 403 if getattr(fault, "type", "") == "FORBIDDEN" else 404, {}, {"message": str(fault)}
            return self.after.pop(call, (200, {}, body))

    def _moved(self, path):
        _, kind, owner, name, tail = path.split("/", 4)
        if kind == "repos" and (found := self.repository(owner, name)).nameWithOwner != f"{owner}/{name}":
            return f"http://api.{HOST}/repos/{found.nameWithOwner}/{tail}"
        return None

    def _workflow_runs(self, commit):
        """Each check is a run of its own, with one job."""
        if "actions" in self.closed_to_token:
            raise forbidden()
        checks = self.rollups[commit].checks if commit in self.rollups else ()
        runs = (self._job(check) for check in checks if isinstance(check, CheckRun))
        return [run | {"name": run["workflow_name"], "run_attempt": 1} for run in runs]

    def _job(self, check):
        return {
            "id": check.databaseId,
            "name": check.name,
            "workflow_name": check.checkSuite.workflowRun.workflow.name,
            "event": check.checkSuite.workflowRun.event,
            "conclusion": check.conclusion and check.conclusion.lower(),
            "html_url": check.permalink,
        }

    def _rest(self, method, path, fields):
        url = urlsplit(path)
        match [unquote(part) for part in url.path.split("/")[1:]]:
            case ["repos", _, _, "rules", "branches", "main"]:
                return self.rules
            case ["repos", _, _, "actions", "runs"]:
                return {"workflow_runs": self._workflow_runs(parse_qs(url.query)["head_sha"][0])}
            case ["repos", _, _, "actions", "runs", run, "jobs"]:
                return {"jobs": [self._job(self.by_database_id(int(run)))]}
            case ["repos", owner, name, "issues"] if method == "POST":
                return Issue(self.repository(owner, name), **fields).rest("GET", [], {})
            case ["repos", owner, name, "issues", number, *tail]:
                return self.repository(owner, name).issue(int(number)).rest(method, tail, fields)
            case ["repos", _, _, "actions", "jobs", job, "logs"] if log := self.by_database_id(int(job)).log:
                return log
        raise LookupError(path)


class Handler(BaseHTTPRequestHandler):
    def __init__(self, github, *args):
        self.github = github
        super().__init__(*args)

    def do_GET(self):
        fields = json.loads(self._request_body() or "{}")
        if self.headers["Authorization"] == f"token {TOKEN}":
            status, headers, body = self.github.answer(self.command, self.path, fields)
        else:
            status, headers, body = 401, {}, {"message": "Bad credentials"}
        if not status:
            return
        plain = isinstance(body, str)
        self.send_response_only(status)
        for name, value in {"Content-Type": "text/plain" if plain else "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body if plain else json.dumps(body)).encode())

    do_POST = do_PATCH = do_DELETE = do_GET

    def _request_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body
