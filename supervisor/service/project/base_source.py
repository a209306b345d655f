"""Which branch is the base, and whether the main checkout's files can be taken for its own."""

import json
import re
import tomllib
from contextlib import closing
from dataclasses import dataclass

from ...system.git.command import Git
from .checkout_state import CheckoutState, branch_left, text_if_there
from .paths import Project

CONFIG = ".wavedeck/config.toml"
BASE_LINE = re.compile(r"""^base *= *["']([^"'\n]+)["']""", re.MULTILINE)
PINNED = """SELECT body FROM records WHERE section IN ('shared', 'deck')
AND EXISTS (SELECT 1 FROM records WHERE section IN ('runs', 'queued', 'writes'))"""


@dataclass(frozen=True)
class BaseSource:
    base: str
    checkout: CheckoutState
    commit: str = ""  # The base's, if its files are to be read from there and not from the checkout.

    @property
    def why_not_checkout(self) -> str:
        if self.checkout.operation:
            return f"The checkout is in the middle of a {self.checkout.operation}"
        if self.checkout.branch == self.base:
            return "git holds a lock on the checkout (index.lock or HEAD.lock)"
        return f"The checkout has left {self.base} for {self.checkout.branch or 'a detached HEAD'}"


def find_source(project: Project, pinned: str) -> BaseSource:
    """`pinned` is the base of the work that is under way, which no other branch's settings can change."""
    repo = Git(project.root)
    checkout = CheckoutState.of(repo)
    if pinned and not (checkout.at_rest and checkout.branch == pinned) and (tip := repo.tip(pinned)):
        return BaseSource(pinned, checkout, tip)
    base = _named_here(project, repo, checkout) or _named(text_if_there(project.settings_files[0])) or pinned
    if not base:
        base = _usual(project, repo, checkout.branch)
        if not (checkout.at_rest and checkout.branch == base):
            base = _named(_committed_config(repo, base) or "") or base
    if checkout.at_rest and checkout.branch == base:
        return BaseSource(base, checkout)
    return BaseSource(base, checkout, repo.tip(base) or "")  # Nothing starts while the base is missing.


def stored_base(project: Project) -> str:
    """The base of the work that is under way, for a command that does not load the whole state."""
    if not project.store.exists():
        return ""
    import sqlite3

    try:
        with closing(sqlite3.connect(f"{project.store.as_uri()}?mode=rw", uri=True)) as store:
            return str(next((json.loads(body).get("branch", "") for (body,) in store.execute(PINNED)), ""))
    except (sqlite3.Error, ValueError):
        return ""  # It is damaged, which those who need it will say.


def _named_here(project: Project, repo: Git, checkout: CheckoutState) -> str:
    """Only a branch that the operator is really on has a say, and not one that git is passing through."""
    if checkout.at_rest:
        return _named(text_if_there(project.config))
    if branch := checkout.branch or branch_left(repo):
        if (committed := _committed_config(repo, branch)) is not None:
            return _named(committed)
    elif _committed_config(repo, _usual(project, repo, None)) is not None:
        return ""
    return _named(text_if_there(project.config))


def _committed_config(repo: Git, branch: str) -> str | None:
    content = repo.read(f"refs/heads/{branch}", CONFIG)
    return None if content is None else content.decode(errors="replace")


def _named(settings: str) -> str:
    """A file that is broken elsewhere still says which branch it is for."""
    try:
        base = tomllib.loads(settings.removeprefix("\ufeff")).get("base") if "base" in settings else ""
    except (ValueError, RecursionError):
        base = (found := BASE_LINE.search(settings)) and found[1]
    return base if isinstance(base, str) and "\0" not in base else ""


def _usual(project: Project, repo: Git, branch: str | None) -> str:
    """Asks git only if its files leave a doubt."""
    if branch and not (project.git_dir / "reftable").exists():
        theirs = text_if_there(project.git_dir / "refs/remotes/origin/HEAD")
        if theirs == f"ref: refs/remotes/origin/{branch}" or (not theirs and branch == "main"):
            return branch
        if not theirs and branch == "master" and not (project.git_dir / "refs/heads/main").exists():
            packed = text_if_there(project.git_dir / "packed-refs")
            if " refs/heads/main\n" not in f"{packed}\n":
                return branch
    from ...system.git.base_branch import BaseBranch

    return BaseBranch.find(repo, None).name
