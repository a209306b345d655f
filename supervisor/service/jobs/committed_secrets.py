"""Finds the operator's secrets in a ticket's commits."""

import os
from collections.abc import Mapping, Sequence

from ...system.git.command import Git, readable
from ...system.git.commits import fork_points

MOST_NAMED = 500  # With more files than these, the whole tree is searched.


def added_secrets(
    git: Git, secrets: Mapping[str, str], commits: Sequence[str], files: Sequence[str], beneath: Sequence[str]
) -> list[str]:
    """Each as "FILE holds LABEL". What the commits beneath them hold is public already."""
    found = _search(git, secrets, commits, files if len(files) <= MOST_NAMED else ()) if files else []
    if not found:
        return []
    inherited = [*beneath, *fork_points(git, commits[0], list(beneath))]
    public = {value for _, value in _search(git, {value: "" for _, value in found}, inherited, ())}
    return sorted(
        {f"{readable(name)} holds {secrets[value]}" for name, value in found if value not in public}
    )


def _search(
    git: Git, secrets: Mapping[str, str], commits: Sequence[str], files: Sequence[str]
) -> list[tuple[str, str]]:
    if not (secrets and commits):
        return []
    only = [f":(literal){name}" for name in files]
    plain = ("--no-color", "--no-line-number", "--no-column", "--no-heading", "--no-recurse-submodules")
    # The values go by stdin, since anyone may read a command line.
    asked = os.fsencode("\n".join(secrets))
    out = git.attempt("grep", *plain, "-zaoFf", "-", *commits, "--", *only, input=asked).out
    rows = (os.fsdecode(row).partition("\0") for row in out.split(b"\n"))
    return [(place.partition(":")[2], value) for place, _, value in rows if value in secrets]
