"""Signs commits that were made in a sandbox, where the user's keys are not."""

import os
import re

from .command import Git
from .commits import signs_commits


def sign_branch(repo: Git, branch: str, beneath: list[str]) -> bool:
    """If the repository signs its commits. Returns whether the branch has moved."""
    if not signs_commits(repo):
        return False
    ref, signed = f"refs/heads/{branch}", dict[str, str]()
    tip = repo("rev-parse", ref)
    # What has been pushed, or is another's, must stay as it is.
    for line in repo(
        "rev-list", "--reverse", "--topo-order", "--parents", tip, "--not", "--remotes", *beneath
    ).splitlines():
        commit, *parents = line.split()
        head, _, message = repo.run("cat-file", "commit", commit).out.partition(b"\n\n")
        fields = dict(row.partition(" ")[::2] for row in os.fsdecode(head).split("\n"))
        if signed.keys().isdisjoint(parents) and any(name.startswith("gpgsig") for name in fields):
            continue
        author = repo.as_author(*re.split(" ?<|> ", fields["author"], maxsplit=2))
        options = (option for parent in parents for option in ("-p", signed.get(parent, parent)))
        signed[commit] = author("commit-tree", "-S", fields["tree"], *options, input=message)
    if tip in signed:
        repo("update-ref", "-m", "commit (signed)", ref, signed[tip], tip)
    return tip in signed
