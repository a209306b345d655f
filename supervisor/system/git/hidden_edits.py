"""Edits that `git status` does not show, as their files are marked skip-worktree or assume-unchanged."""

import os

from .command import Git


def _marked(git: Git, *options: str) -> list[str]:
    """Their index entries."""
    entries = git.attempt("ls-files", "-v", "--stage", "-z", *options).fields
    return [entry[2:] for entry in entries if entry[0] == "S" or entry[0].islower()]


def hides_any(git: Git) -> bool:
    return bool(_marked(git, "--recurse-submodules"))


def edited_unseen(git: Git) -> list[str]:
    """A missing file is no edit: a sparse checkout leaves files out in this way."""
    present = [entry for entry in _marked(git) if os.path.lexists(git.folder / entry.partition("\t")[2])]
    if not present:
        return []
    with git.scratch() as scratch:
        unmarked = git.at(GIT_INDEX_FILE=f"{scratch}/index").with_settings("core.ignoreStat=false")
        entries = os.fsencode("".join(f"{entry}\0" for entry in present))
        unmarked("update-index", "-z", "--index-info", input=entries)
        return unmarked.run("ls-files", "--modified", "-z").fields
