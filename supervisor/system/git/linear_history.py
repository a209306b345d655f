"""Squashes, replays and undoes changes in git's object store alone."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .command import Git, readable
from .commits import commit_tree, merge_trees

FIELDS = "%H%x01%an%x01%ae%x01%ad%x01%(trailers:key=Co-authored-by,valueonly,unfold)%x01%B"


class OwnCommit(NamedTuple):
    commit: str
    name: str
    email: str
    date: str
    helpers: str  # A line for each co-author.
    message: str

    @property
    def author(self) -> str:
        return readable(f"{self.name} <{self.email}>")

    @property
    def identity(self) -> tuple[str, str, str]:
        """What a rebase keeps."""
        return self.email, self.date, self.message.partition("\n")[0]


def own_commits(git: Git, head: str, beneath: Iterable[str]) -> list[OwnCommit]:
    """The oldest first, without merges."""
    options = ("-z", "--reverse", "--topo-order", "--no-merges", "--no-show-signature", "--date=raw")
    log = git.run("log", *options, "--encoding=UTF-8", f"--format={FIELDS}", head, "--not", *beneath, "--")
    return [OwnCommit(*entry.split("\x01", 5)) for entry in log.fields]


def credit(git: Git, own: Sequence[OwnCommit]) -> tuple[Git, list[str]]:
    """For a squash: git as the one who made most of the commits, and a trailer for each of the others."""
    if not own:
        return git, []
    counts = Counter(each.author for each in own)
    # What wavedeck commits for an agent is in the operator's name, who is the committer anyway.
    operator = readable(git.attempt("var", "GIT_AUTHOR_IDENT").text.rsplit(" ", 2)[0])
    main = max(own, key=lambda each: (each.author != operator, counts[each.author]))
    others = dict.fromkeys([*counts, *(readable(one) for each in own for one in each.helpers.splitlines())])
    trailers = [f"Co-authored-by: {one}" for one in others if one not in ("", main.author, operator)]
    return git.as_author(main.name, main.email), trailers


def apply_change(git: Git, onto: str, old: str, new: str) -> tuple[str, list[str]]:
    """The tree of `onto` with the change from `old` to `new`, and the files that conflict."""
    root = commit_tree(git, f"{old}^{{tree}}", (), "Before", lasting=False)
    sides = (commit_tree(git, f"{side}^{{tree}}", [root], "After", lasting=False) for side in (onto, new))
    return merge_trees(git, *sides)


def replay(git: Git, own: Sequence[OwnCommit], onto: str, tree: str, final: str) -> str | None:
    """A rebase whose last commit has the tree `final`. None unless the commits by themselves give `tree`."""
    steps, at = [], git("rev-parse", f"{onto}^{{tree}}")
    for each in own:
        if not git.resolve(f"{each.commit}^"):
            return None
        after, conflicts = apply_change(git, at, f"{each.commit}^", each.commit)
        if conflicts:
            return None
        if after != at:
            steps.append((each, at := after))
    if not steps or at != tree:
        return None
    for each, after in [*steps[:-1], (steps[-1][0], final)]:
        message = os.fsencode(each.message).decode(errors="replace").strip()
        onto = commit_tree(git.as_author(each.name, each.email, each.date), after, [onto], message)
    return onto


def landed_on(git: Git, commit: str, head: str, start: str = "") -> str:
    """Where the base was before it took `head`, as `commit`.

    `start` is where the base was when `head` was built on it, if that is known.
    """
    if head and git.resolve(f"{head}^{{commit}}") and not git.resolve(f"{commit}^2"):
        originals = {each.identity for each in own_commits(git, head, [start or commit])}
        for each in reversed(own_commits(git, f"{commit}^", [start or head])):
            if each.identity not in originals or each.commit != git.resolve(f"{commit}^"):
                break
            commit = each.commit
    return git("rev-parse", f"{commit}^")
