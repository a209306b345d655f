"""Reads the base's history for merges that were taken back, and for those that were brought back."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from ...engine.state import Merge
from ...system.git.base_branch import BaseBranch
from ...system.git.changes import Lines, TreeChange, change_between, changes_of, existing_commits, files_at
from ...system.git.undoing import Edits, carried_out, shares_lines

NAMED = re.compile(r"This reverts commit ([0-9a-f]{7,64})")
# Beyond these, the older ones are judged by messages and whole files, and not line by line.
STEPS_READ, MERGES_READ, SPANS_READ = 100, 500, 20
OUT_OF_ORDER = 64  # Runs do not end in quite the order in which they land.


class HistoryReview:
    """One look at the base's history, which brings `undone` up to date."""

    def __init__(
        self,
        base: BaseBranch,
        tip: str,
        merges: dict[str, Merge],
        coming: Sequence[tuple[str, str]],
        on_board: Callable[[str], bool],
        changes: dict[str, TreeChange],
        undone: dict[str, str],
    ) -> None:
        self._base, self._git, self._tip = base, base.repo, tip
        self._merges, self._coming, self._on_board = merges, coming, on_board
        self._changes, self._undone = changes, undone
        self._order = {commit: place for place, commit in enumerate(merges)}
        self._lines, self._spans_left = Lines(base.repo), SPANS_READ

    def since(self, seen: str, fresh: list[str]) -> list[str]:
        """Returns the merges that it could not judge: those of the `fresh` that are older than `seen`."""
        if not self._git.resolve(f"{seen}^{{commit}}"):
            return list(self._merges)
        steps = changes_of(self._git, "--first-parent", f"{seen}..{self._tip}")
        judged = self._merges.keys() - fresh
        if not steps or steps[0].old != seen:
            self._jump(seen, judged)
            return fresh
        self._walk(steps, judged | ({seen} & set(fresh)), set(fresh))
        passed = {seen, *(step.new for step in steps)}
        return [commit for commit in fresh if commit not in passed]

    def from_the_start(self, fresh: list[str]) -> None:
        there = existing_commits(self._git, fresh)
        if not (first := [commit for commit in fresh if commit in there][:OUT_OF_ORDER]):
            return
        oldest = self._git.attempt("merge-base", "--octopus", *first).text or first[0]
        steps = changes_of(self._git, "--first-parent", f"{oldest}..{self._tip}")
        start = steps[0].old if steps else self._tip
        aside = there - {start, *(step.new for step in steps)}
        self._walk(steps, there & {start}, there)
        if aside:
            self._look_for(aside)

    def _look_for(self, merges: set[str]) -> None:
        """For merges that were dropped, rewritten or merged in from the side, before any was seen."""
        tips = self._git.attempt("rev-list", "--walk-reflogs", f"refs/heads/{self._base.name}", "--").text
        asked = "\n".join([*merges, *(f"^{tip}" for tip in (self._tip, *tips.split()))])
        merges -= set(self._git("rev-list", "--stdin", input=asked.encode()).split())  # Another base's.
        files = files_at(self._git, self._tip)
        self._load(merges)
        doubted = [commit for commit in self._sorted(merges) if self._may_be_gone(commit, files)]
        for commit in doubted:
            edits = self._changes[commit].edits
            is_gone = all(files.get(path, "") == edit.old for path, edit in edits.items())
            if commit not in self._undone and (is_gone or commit in doubted[-SPANS_READ:]):
                self._jump(commit, {c for c in doubted if self._order[c] <= self._order[commit]})

    def _jump(self, old: str, merges: set[str]) -> None:
        """The base was rewritten, so what counts is how it differs from what it was."""
        self._walk([jump := change_between(self._git, old, self._tip)], merges, set())
        if lost := merges.intersection(self._git("rev-list", f"{self._tip}..{old}").split()):
            touched = {path for step in changes_of(self._git, f"{old}..{self._tip}") for path in step.edits}
            self._load(lost)
            for commit in lost:
                edits, head = self._changes[commit].edits, self._merges[commit].head
                # `git pull --rebase` drops a merge, and may leave the commits beneath it as they are.
                survives = jump.edits.keys().isdisjoint(edits) or (
                    head and self._git.contains(self._tip, head)
                )
                if touched.isdisjoint(edits) and not survives:
                    self._undone[commit] = self._tip

    def _walk(self, steps: list[TreeChange], merges: set[str], later: set[str]) -> None:
        """`later` are merges to be judged too, from where they are among the steps."""
        foreign = [step for step in steps if not self._is_ours(step)]
        touched = {path for step in (steps if self._undone else foreign) for path in step.edits}
        concerned = [
            merge.commit
            for merge in self._merges.values()
            if touched and (not merge.files or not touched.isdisjoint(merge.files))
        ]
        ordered = {merge.undone_by: commit for commit, merge in self._merges.items() if merge.undone_by}
        named = any(NAMED.search(step.message) or step.new in ordered for step in foreign)
        if not (merges or later) or not (concerned or named):
            return
        self._load(concerned)
        by_path: dict[str, list[str]] = {}
        for commit in concerned:
            for path in self._changes[commit].edits:
                by_path.setdefault(path, []).append(commit)
        files, merges = files_at(self._git, self._tip), set(merges)
        for step in reversed(steps):
            files.update((path, edit.old) for path, edit in step.edits.items())
        recent = {step.new for step in foreign[-STEPS_READ:]}
        for step in steps:
            files.update((path, edit.new) for path, edit in step.edits.items())
            if not self._is_ours(step) or self._undone:
                near = {commit for path in step.edits for commit in by_path.get(path, ())} & merges
                self._judge(step, near, merges, files, closely=step.new in recent)
            if step.new in ordered:  # An agent may have mended it beyond recognition.
                self._undone[ordered[step.new]] = step.new
            merges |= later & {step.new}

    def _judge(
        self, step: TreeChange, near: set[str], merges: set[str], files: dict[str, str], *, closely: bool
    ) -> None:
        whole, step = step, self._of_work(step)
        if not step.edits:
            return
        undone = [commit for commit in self._sorted(near, reverse=True) if commit in self._undone]
        back = self._met({commit: self._changes[commit].edits for commit in undone}, step, files, closely)
        gone = []
        if not self._is_ours(step):
            for name in self._named(step, look_inside=closely or bool(near)):
                back += [commit for commit, by in self._undone.items() if by.startswith(name)]
                gone += [commit for commit in merges if commit.startswith(name)]
            kept = [c for c in self._sorted(near) if c not in undone and self._may_be_gone(c, files)]
            aims = {c: {path: e.flipped() for path, e in self._changes[c].edits.items()} for c in kept}
            met = [c for c in self._met(aims, step, files, closely) if not self._is_a_tickets_doing(c, step)]
            # A commit that is mostly about other files is a tidying, unless it changes the board too.
            theirs = step.edits.keys() & {path for commit in met for path in aims[commit]}
            if any(not edit.old for path, edit in step.edits.items() if path not in theirs):
                # The work may live on in the new files, in other words.
                gone += [commit for commit in met if self._reopens(commit, whole)]
            elif not step.message or step.edits != whole.edits or 2 * len(theirs) >= len(step.edits):
                gone += met
        for commit in back:
            self._undone.pop(commit, None)
        self._undone.update(dict.fromkeys(gone, step.new))

    def _met(
        self, aims: Mapping[str, Edits], step: TreeChange, files: dict[str, str], closely: bool
    ) -> list[str]:
        whole = [c for c, edits in aims.items() if any(files.get(p, "") == e.new for p, e in edits.items())]
        if not (read := [*self._sorted(aims)[-MERGES_READ:], *whole] if closely else whole):
            return []
        self._lines.load([step, *(self._changes[commit] for commit in read)])
        met = carried_out(aims, step, files, self._lines)
        for commit in self._sorted(set(read) - set(met), reverse=True) if closely else ():
            # Earlier commits may have done the rest of it.
            if not met and self._spans_left and shares_lines(aims[commit], step, self._lines):
                self._spans_left -= 1
                if not self._git.resolve(f"{(since := self._undone.get(commit, commit))}^{{commit}}"):
                    continue
                span = self._of_work(change_between(self._git, since, step.new))
                self._lines.load([span])
                met += carried_out({commit: aims[commit]}, span, files, self._lines)
        return met

    def _reopens(self, commit: str, step: TreeChange) -> bool:
        """Whether a step takes back some of what a merge did to the board."""
        if not (paths := set(filter(self._on_board, step.edits))):
            return False
        (merge,) = changes_of(self._git, "--no-walk", commit)
        self._lines.load([merge, step])
        aim = {path: edit.flipped() for path, edit in merge.edits.items() if path in paths}
        return shares_lines(aim, step, self._lines)

    def _named(self, step: TreeChange, *, look_inside: bool) -> list[str]:
        """The commits that a step's messages say are reverted, and whose reverts are not."""
        if not (step.is_merge and look_inside):
            return NAMED.findall(step.message)
        log = ("log", "-z", "--topo-order", "--no-show-signature", "--format=%H %B", "--grep=This reverts")
        names: list[str] = []
        for entry in self._git.run(*log, f"{step.old}..{step.new}", "--").fields:
            if not entry.startswith(tuple(names)):
                names += NAMED.findall(entry)
        return names

    def _is_ours(self, step: TreeChange) -> bool:
        """A jump has no message, and may be a reset to a merge."""
        return bool(step.message) and (step.new in self._merges or (step.old, step.new) in self._coming)

    def _is_a_tickets_doing(self, commit: str, step: TreeChange) -> bool:
        """A ticket may land as other commits than the one that it is known by, or before it is known."""
        later = [c for c in self._changes if self._order.get(c, -1) > self._order[commit]]
        there = existing_commits(self._git, (name for pair in self._coming for name in pair))
        coming = (change_between(self._git, *pair) for pair in self._coming if there.issuperset(pair))
        theirs = {
            e for change in (*map(self._changes.__getitem__, later), *coming) for e in change.edits.items()
        }
        return all(
            (path, step.edits[path]) in theirs for path in step.edits.keys() & self._changes[commit].edits
        )

    def _may_be_gone(self, commit: str, files: dict[str, str]) -> bool:
        edits = self._changes[commit].edits
        return bool(edits) and all(files.get(path, "") != edit.new for path, edit in edits.items())

    def _load(self, commits: Iterable[str]) -> None:
        if not (missing := set(commits) - self._changes.keys()):
            return
        there = existing_commits(self._git, [*missing, *(self._merges[c].head or c for c in missing)])
        asked = "\n".join(missing & there).encode()
        for change in changes_of(self._git, "--no-walk", "--stdin", input=asked) if asked else ():
            merge, whole = self._merges[change.new], change
            if merge.onto not in ("", change.old, change.new):  # A rebase.
                whole = change_between(self._git, merge.onto, merge.commit)
            elif not change.is_merge and merge.head in there and set(merge.files) - change.edits.keys():
                # A pull request that was rebased is known by the last of its commits.
                start = self._git.attempt("merge-base", merge.commit, merge.head).text
                whole = change_between(self._git, start, merge.head) if start else change
            self._changes[change.new] = replace(self._of_work(whole), message="")
        for commit in missing - self._changes.keys():
            self._changes[commit] = TreeChange(commit, commit, {})

    def _of_work(self, change: TreeChange) -> TreeChange:
        return replace(change, edits={p: edit for p, edit in change.edits.items() if not self._on_board(p)})

    def _sorted(self, commits: Iterable[str], *, reverse: bool = False) -> list[str]:
        return sorted(commits, key=self._order.__getitem__, reverse=reverse)
