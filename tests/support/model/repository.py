"""A model of the local repository and the gates. A commit is a set of edits, each an author and a number."""

from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.engine.inputs import BaseSeen


class Repository:
    def __init__(self):
        super().__init__()
        self.edits = {"c0": frozenset()}
        self.history = {"c0": frozenset({"c0"})}  # Each commit, and all that it descends from.
        self.base = "c0"
        self.branches = {}
        self.in_the_way = False  # The operator's checkout has changes that a landing would overwrite.
        self.passed = set()  # Each commit, with the checks that it passed.
        self.gated = []  # Each commit, with the time that its gate began.
        self.landed = []  # Each ticket, with its commit.

    # What a subclass may change.

    def gate_time(self, commit):
        return 60

    def passes(self, edits):
        return True

    def weakens(self, edits):
        return ()

    def conflict(self, ours, theirs):
        return False

    def before_shipping(self, job, onto):
        """wavedeck is about to move the base from `onto` to the commit of a Land or a MergePullRequest."""

    # Commits.

    def commit(self, *parents, by=None, squashed=None):
        name = f"c{len(self.edits)}"
        edits = frozenset().union(*(self.edits[source] for source in (*parents, squashed) if source))
        self.edits[name] = edits | {(by, next(self.numbers))} if by else edits
        self.history[name] = frozenset({name}).union(*(self.history[parent] for parent in parents))
        return name

    def contains(self, commit, other):
        return other in self.history[commit]

    def _see_base(self):
        if self.state.shared.base != self.base:
            self.tell(BaseSeen(self.base))

    # Jobs.

    def _do_inspect(self, job):
        self._see_base()
        if job.checkout.ticket in self.branches and not job.resuming:
            return jobs.Obstacle("The branch exists")
        trouble = self._follow_upstream(job)
        return jobs.Obstacle(trouble) if trouble else jobs.Clear()

    def _do_prepare(self, job):
        self._see_base()
        if job.undo and job.checkout.ticket not in self.branches:  # Edits only add up, so it is one more.
            self.branches[job.checkout.ticket] = self.commit(self.base, by=job.checkout.ticket)
        return jobs.Prepared(self.branches.setdefault(job.checkout.ticket, self.base), "The text.")

    def _do_hand_in(self, job):
        head = self.branches[job.checkout.ticket]
        own = self.edits[head].difference(self.edits[self.base], *(self.edits[c] for c in job.stacked))
        return jobs.HandedIn(head, tuple(sorted({who for who, _ in own})), weakens=self.weakens(own))

    def _do_set_aside(self, job):
        self.branches[job.branch] = self.branches.get(job.checkout.ticket, self.base)
        self.branches[job.checkout.ticket] = job.back_to or self.base
        return jobs.WasSetAside(job.back_to or self.base, job.branch)

    def _do_keep_work(self, job):
        return jobs.Clear()

    def _do_update(self, job):
        self._see_base()
        head, wanted = self.branches[job.checkout.ticket], job.commit or self.base
        if self.contains(head, wanted):
            return jobs.Updated(wanted)
        self.branches[job.checkout.ticket] = self.commit(head, wanted)
        ours, theirs = self.edits[head], self.edits[wanted]
        if job.replaces:
            self.edits[self.branches[job.checkout.ticket]] -= self.edits[job.replaces] - theirs
        return jobs.Updated(wanted, ("shared.txt",) if self.conflict(ours - theirs, theirs - ours) else ())

    def _do_build(self, job):
        self._see_base()
        onto, head = self.edits[job.onto], self.edits[job.head]
        if self.contains(job.onto, job.head):
            return jobs.Built("contained", job.onto)
        if self.conflict(head - onto, onto - head):
            return jobs.Built("conflict", conflicts=("shared.txt",))
        if head <= onto:
            return jobs.Built("empty", job.onto)
        if (job.settings.via, job.settings.method) == ("merge", "squash"):
            return jobs.Built("built", self.commit(job.onto, squashed=job.head), job.closes)
        return jobs.Built("built", self.commit(job.onto, job.head), job.closes)

    def _begin_gate(self, job):
        self.gated.append((job.commit, self.now))
        return self.gate_time(job.commit)

    def _do_gate(self, job):
        if passed := not job.checks or self.passes(self.edits[job.commit]):
            self.passed.add((job.commit, job.checks))
        self._see_base()
        return jobs.CommandResult(passed, "" if passed else "test", "" if passed else "1 failed")

    def _do_land(self, job):
        self._see_base()
        if self.base != job.onto:
            return jobs.Landing("landed" if self.contains(self.base, job.commit) else "base-moved")
        if self.branches[job.checkout.ticket] != job.head:
            return jobs.Landing("branch-moved")
        if self.in_the_way:
            return jobs.Obstacle("Your checkout has changes")
        self.before_shipping(job, self.base)
        self.base = job.commit
        self.landed.append((job.checkout.ticket, job.commit))
        self._see_base()
        return jobs.Landing("landed")

    def _do_probe(self, job):
        self._see_base()
        blocked = self.in_the_way and self.base == job.onto
        return jobs.Obstacle("Your checkout has changes") if blocked else jobs.Clear()

    def _do_write_status(self, job):
        return jobs.Clear()

    def _do_clean(self, job):
        for launch in job.launches:
            self._end_launches(launch, launch.number)
        head = self.branches.get(job.checkout.ticket)
        if head and head != job.merged and not self.contains(self.base, head):
            return jobs.Obstacle("it has commits that are not merged")
        self.branches.pop(job.checkout.ticket, None)
        return jobs.Clear()
