"""A model of the remote and its pull requests, and of what people do to them."""

from dataclasses import dataclass, field

from wavedeck.supervisor.board.pull_request import PullRequest, Remark
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.engine.inputs import UpstreamSeen

UNREACHABLE = "Cannot reach origin"


@dataclass
class Request:
    number: int
    ticket: str
    head: str
    state: str = "open"
    merge_commit: str | None = None
    objections: list[Remark] = field(default_factory=list)  # They stand until the reviewer approves.


class Forge:
    def __init__(self):
        super().__init__()
        self.upstream = "c0"
        self.remote_branches = {}
        self.requests = {}
        self.reachable = True
        self.strict = False  # The repository merges only branches that are up to date.
        self.merged_by_hand = set()
        self._merged_onto = {}
        self._ci = {}  # Each commit, with when its CI ends and whether it passes.

    # What a subclass may change.

    def ci(self, commit):
        """How long it takes, and whether it passes."""
        return 30, True

    def before_pushing(self, job, replaced):
        pass

    # What people do.

    def open_request(self, ticket):
        return next((r for r in self.requests.values() if (r.ticket, r.state) == (ticket, "open")), None)

    def push_by_hand(self, request):
        self._push(request.ticket, self.commit(request.head, by="person"))

    def request_changes(self, request):
        request.objections.append(Remark(f"review {next(self.numbers)}", "Change it."))

    def merge_by_hand(self, request, method="merge"):
        if not self._conflicts(request):
            self.merged_by_hand.add(request.ticket)
            self._merge(request, method)

    # The remote itself.

    def _push(self, ticket, commit):
        self.remote_branches[ticket] = commit
        if request := self.open_request(ticket):
            request.head = commit
        if commit not in self._ci:
            takes, passes = self.ci(commit)
            self._ci[commit] = self.now + takes, passes

    def _merge(self, request, method):
        onto = self.upstream
        if method == "squash":
            self.upstream = self.commit(self.upstream, squashed=request.head)
        else:
            self.upstream = self.commit(self.upstream, request.head)
        request.state, request.merge_commit = "merged", self.upstream
        self._merged_onto[self.upstream] = onto
        self.landed.append((request.ticket, self.upstream))

    def _conflicts(self, request):
        ours, theirs = self.edits[request.head], self.edits[self.upstream]
        return self.conflict(ours - theirs, theirs - ours)

    def _read(self, request):
        known = (request.number, f"pull/{request.number}", request.state, request.head, request.merge_commit)
        if request.state != "open":
            return PullRequest(*known)
        ends, passes = self._ci[request.head]
        failed = [Remark(f"ci {request.head}", "CI failed.")] if self.now >= ends and not passes else []
        remarks = (*failed, *request.objections)
        if self._conflicts(request):
            return PullRequest(*known, "conflicting", remarks)
        if self.now < ends:
            return PullRequest(*known, "pending", remarks)
        if remarks:
            return PullRequest(*known, "person", remarks, "has a failed check or lacks an approval")
        behind = self.strict and not self.contains(request.head, self.upstream)
        return PullRequest(*known, "behind" if behind else "ready")

    def _follow_upstream(self, job):
        if job.settings.via != "pr":
            return ""
        if self.reachable:
            self.base = self.upstream
            self._see_base()
        trouble = "" if self.reachable else UNREACHABLE
        self.tell(UpstreamSeen(trouble))
        return trouble

    # Jobs.

    def _do_sync(self, job):
        self._follow_upstream(job)
        return jobs.Clear()

    def _do_pull(self, job):
        trouble = self._follow_upstream(job)
        if not self.contains(self.base, job.commit):
            return jobs.Obstacle(trouble)
        return jobs.Pulled(self._merged_onto[job.commit])

    def _do_publish(self, job):
        ticket = job.checkout.ticket
        if self.branches[ticket] != job.head:
            return jobs.Landing("branch-moved")
        if trouble := self._follow_upstream(job):
            return jobs.Obstacle(trouble)
        if (known := self.requests.get(job.number)) and (
            known.state != "open" or known.head not in job.replaces
        ):
            return self._read(known)
        if tip := self.remote_branches.get(ticket):
            if tip not in job.replaces:
                return jobs.Failed("origin already has that branch, with other commits.", bool(job.number))
            self.before_pushing(job, tip)
        self._push(ticket, job.commit)
        request = self.open_request(ticket) or Request(len(self.requests) + 1, ticket, job.commit)
        self.requests[request.number] = request
        return PullRequest(request.number, f"pull/{request.number}", "open", request.head)

    def _do_read_pr(self, job):
        if not self.reachable:
            return jobs.Failed(UNREACHABLE, transient=True)
        read = self._read(self.requests[job.number])
        if read.readiness in ("behind", "conflicting"):
            self._follow_upstream(job)
        return read

    def _do_close_pr(self, job):
        if not self.reachable:
            return jobs.Failed(UNREACHABLE, transient=True)
        if not (request := self.requests.get(job.number) or self.open_request(job.checkout.ticket)):
            return jobs.Clear()
        if request.state == "open":
            request.state = "closed"
        return self._read(request)

    def _do_merge_pr(self, job):
        if trouble := self._follow_upstream(job):
            return jobs.Obstacle(trouble)
        request = self.requests[job.number]
        read = self._read(request)
        if self.base != job.onto:
            return jobs.Landing("base-moved") if read.state == "open" else read
        if (read.state, read.head, read.readiness) == ("open", job.commit, "ready"):
            self.before_shipping(job, self.upstream)
            self._merge(request, job.settings.method)
        return self._read(request)
