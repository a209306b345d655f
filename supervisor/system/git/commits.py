"""Makes merges and commits in git's object store alone, touching no checkout and no branch."""

import os
from collections.abc import Callable, Iterable, Mapping

from .command import Git

DIFF_OPTIONS = ("--no-ext-diff", "--no-textconv", "--no-color", "--find-renames")


def merge_trees(git: Git, ours: str, theirs: str) -> tuple[str, list[str]]:
    """The merged tree, and the files in it that conflict."""
    merged = git.attempt("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
    if merged.status not in (0, 1) or not merged.fields:
        raise git.failure("merge-tree", merged)
    tree, *conflicts = merged.fields
    return tree, conflicts or (["(a renamed folder)"] if merged.status else [])


def signs_commits(git: Git) -> bool:
    return git.attempt("config", "--type=bool", "commit.gpgsign").text == "true"


def commit_tree(git: Git, tree: str, parents: Iterable[str], message: str, *, lasting: bool = True) -> str:
    """A lasting commit is signed if the repository signs its commits."""
    signs = lasting and signs_commits(git)
    options = [option for parent in parents for option in ("-p", parent)] + ["-S"] * signs
    return git("commit-tree", tree, *options, input=f"{message}\n".replace("\0", "").encode())


def with_files(git: Git, tree: str, files: Mapping[str, bytes]) -> str:
    """The tree with new contents for some of its files."""
    for path, content in files.items():
        blob = git("hash-object", "-w", "--no-filters", "--stdin", input=content)
        tree = _graft(git, tree, path.split("/"), blob)
    return tree


def _graft(git: Git, tree: str, path: list[str], blob: str) -> str:
    listed = (entry.split("\t", 1) for entry in git.run("ls-tree", "-z", tree).fields)
    entries = {name: facts for facts, name in listed}
    mode, kind, old = entries.get(path[0], "100644 blob -").split()
    entries[path[0]] = f"{mode} {kind} {_graft(git, old, path[1:], blob) if path[1:] else blob}"
    listing = "".join(f"{facts}\t{name}\0" for name, facts in entries.items())
    return git("mktree", "-z", "--missing", input=os.fsencode(listing))


def fork_points(git: Git, head: str, beneath: Iterable[str]) -> list[str]:
    """The newest commits that a branch shares with what it is built on."""
    shared = git("merge-base", "--all", head, *beneath).split()
    return git("merge-base", "--independent", *shared).split() if shared[1:] else shared


def own_start(git: Git, head: str, beneath: Iterable[str]) -> str:
    """A commit against which a branch shows only its own change."""
    start, *others = fork_points(git, head, beneath)
    for other in others:
        start = commit_tree(git, merge_trees(git, start, other)[0], (start, other), "Start", lasting=False)
    return start


def patch_between(git: Git, old: str, new: str, limit: int) -> str:
    patch = git.run("diff-tree", "-r", "-p", *DIFF_OPTIONS, old, new).out
    cut = f"\n[Cut here. The rest: git diff {old[:12]} {new[:12]}]\n" if len(patch) > limit else ""
    return (patch[:limit].rpartition(b"\n")[0] if cut else patch).decode(errors="replace") + cut


def superseding(git: Git, new: str, old: str, word: Callable[[str], str] = str) -> str:
    """A commit whose merge brings in `new` and takes out whatever `old` had that `new` lacks."""
    if git.contains(new, old):
        return new
    return commit_tree(git, f"{new}^{{tree}}", (new, old), word(f"Replace {old[:7]} with {new[:7]}"))


def sharing(
    git: Git, base: str, head: str, shipped: Mapping[str, str], word: Callable[[str], str] = str
) -> str:
    """`base`, made to share with a branch the commits of it that were squashed or rebased into it.

    Each comes with the base's commit for it. Once the branch has that, they share enough.
    """
    for commit, landed in shipped.items():
        if not (landed and git.contains(head, landed)):
            base = superseding(git, base, commit, word)
    return base


def has_taken_in(git: Git, new: str, old: str | None) -> bool:
    """Whether HEAD has merged `new` in place of `old`, which may have been built on it."""
    if not git.contains("HEAD", new):
        return False
    if not old or git.contains(new, old):
        return True
    return f" {new} {old}\n" in git("rev-list", "--merges", "--parents", f"{old}..HEAD") + "\n"
