"""Sends commits to a worker, and takes a ticket's commits from it. It can move no other branch."""

import asyncio
import base64
import os
import re
import tempfile
from collections.abc import Awaitable, Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from ...engine.job_base import Checkout
from ...errors import Refusal
from ...system.git import packs, salvage, worktree_locks
from ...system.git.changes import existing_commits
from ...system.git.command import WRITING, Git, GitError
from ...system.git.private_git import COMMIT
from ...system.git.unfinished_work import unfinished_ref
from ...system.threads import blocking
from ..project.paths import Project
from .mirror import BranchAtHome, HeldFolder, WorkOnHost
from .worker import PIECE, Worker

REMEMBERED = 256
LARGEST_PACK = 4 << 30


def agreed_ref(branch: str) -> str:
    return f"refs/wavedeck/agreed/{branch}"


class CommitTransfer:
    """For one link."""

    def __init__(self, project: Project, call: Callable[..., Awaitable[Any]], there: Iterable[str]) -> None:
        self._repo, self._scratch, self._call = Git(project.root).without_hooks(), project.state, call
        self._there = dict.fromkeys(filter(COMMIT.fullmatch, there))
        self._refs: dict[str, str] = {}
        self._sending, self._fetching = asyncio.Lock(), asyncio.Lock()

    async def send(
        self, base: str, commits: list[str], held: HeldFolder | None, also: str
    ) -> BranchAtHome | None:
        """Afterwards the host has the base, the commits and the branches that fit the pattern `also`."""
        branch = held.checkout.branch if held else ""
        own = [f"refs/heads/{branch}", agreed_ref(branch), unfinished_ref(branch)] if held else []
        # Checks ask for tags, as `git describe` does, and compare with the remote's base.
        shared = [
            f"refs/heads/{base}",
            f"refs/remotes/*/{base}",
            "refs/tags",
            *[f"refs/heads/{also}"] * bool(also),
        ]
        async with self._sending:  # So that the base never moves back.
            refs = await blocking(self._repo.refs, *own, *shared)
            at_home = [refs.pop(name, None) for name in own]
            moves = dict(refs.items() - self._refs.items())
            wanted = [
                each for each in (*moves.values(), *commits, *at_home) if each and each not in self._there
            ]
            if wanted or moves:
                await self._send_pack(wanted, moves)
        return BranchAtHome(held, *at_home) if held else None

    async def _send_pack(self, wanted: list[str], moves: dict[str, str]) -> None:
        with tempfile.NamedTemporaryFile(dir=self._scratch) as pack:
            if wanted := await blocking(packs.present_objects, self._repo, wanted):
                known = [*islice(reversed(self._there), REMEMBERED), *self._refs.values()]
                await blocking(packs.write_pack, self._repo, wanted, known, Path(pack.name))
            offset = 0
            while len(piece := pack.read(PIECE)) == PIECE:
                await self._call(Worker.take_commits, offset, piece, None)
                offset += PIECE
            await self._call(Worker.take_commits, offset, piece, moves)
        self._refs |= moves
        self._note_there(wanted)

    def _note_there(self, commits: list[str]) -> None:
        self._there = dict.fromkeys([*list(self._there)[-REMEMBERED:], *commits])

    async def fetch(self, work: WorkOnHost, known: Iterable[str | None]) -> None:
        """Afterwards this repository has the work's commits."""
        named = list(filter(None, [work.tip, work.unfinished, *work.kept.values()]))
        if not all(map(COMMIT.fullmatch, named)) or len(work.kept) > 2 * salvage.MOST_KEPT:
            raise Refusal("The host named its commits in a way that makes no sense.")
        known = [
            *filter(None, known),
            *(to for ref, to in self._refs.items() if ref.startswith("refs/heads/")),
        ]
        if not (wanted := [commit for commit in named if commit not in known]):
            return
        async with self._fetching:
            with tempfile.TemporaryFile(dir=self._scratch) as pack:
                while not pack.tell() % PIECE:
                    text = await self._call(Worker.give_commits, wanted, known, pack.tell())
                    if not pack.write(_decoded(text)):
                        break
                    if pack.tell() > LARGEST_PACK:
                        raise Refusal(f"Its commits are over the limit of {LARGEST_PACK >> 30} GiB.")
                await blocking(packs.read_pack, self._repo, pack, trusted=False)
        if len(await blocking(existing_commits, self._repo, wanted)) < len(set(wanted)):
            raise Refusal("The host did not send the commits that it named.")
        self._note_there(wanted)

    def take(self, home: BranchAtHome, work: WorkOnHost, aside: str = "") -> None:
        """Moves the branch to where the host has it. Work that was set `aside` may add a branch so named."""
        repo, allowed = self._repo, re.compile(rf"{re.escape(aside)}(-\d+)?")
        with WRITING:
            for name in filter(allowed.fullmatch, work.kept) if aside else ():
                making = ("update-ref", "-m", "wavedeck", f"refs/heads/{name}", commit := work.kept[name], "")
                if repo.tip(name) != commit and not repo.succeeds(*making):
                    salvage.keep_on_branch(repo, home.held.checkout.ticket, commit)
            self._move_branch(home, work.tip or home.tip, work.unfinished)

    def _move_branch(self, home: BranchAtHome, tip: str | None, unfinished: str | None) -> None:
        branch, lines = home.held.checkout.branch, []
        if tip != home.tip:
            if folder := next((path for path, on in self._repo.worktrees().items() if on == branch), None):
                raise Refusal(
                    f"{branch} has new commits on its host, but is checked out in {folder}. "
                    "Switch that to another branch, and retry."
                )
            worktree_locks.clear_branch_lock(self._repo, branch)
            lines.append(f"update refs/heads/{branch} {tip} {home.tip or '0' * len(str(tip))}")
        for ref, old, new in (
            (agreed_ref(branch), home.agreed, tip),
            (unfinished_ref(branch), home.unfinished, unfinished),
        ):
            if new != old:
                lines.append(f"update {ref} {new}" if new else f"delete {ref}")
        try:
            if lines:
                self._repo(
                    "update-ref", "-m", "wavedeck", "--stdin", input=os.fsencode("\n".join([*lines, ""]))
                )
        except GitError as error:
            error.transient |= self._repo.tip(branch) != home.tip  # A person has just committed.
            raise


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise Refusal("The host sent its commits in a way that makes no sense.") from None


def keep_on_branches(repo: Git, checkout: Checkout, commits: Iterable[str | None]) -> list[str]:
    """Those that no branch has."""
    ticket = re.sub(r"[^\w-]+", "-", checkout.ticket).strip("-") or "work"
    with WRITING:
        return salvage.keep_unreachable(repo.without_hooks(), ticket, list(filter(None, commits)))


def forget_branch(repo: Git, checkout: Checkout) -> list[str]:
    """Once no host has it. Returns the branch that keeps its unfinished work, if it had any."""
    refs = (unfinished_ref(checkout.branch), agreed_ref(checkout.branch))
    kept = keep_on_branches(repo, checkout, [repo.resolve(refs[0])])
    repo.without_hooks()("update-ref", "--stdin", input=os.fsencode("".join(f"delete {r}\n" for r in refs)))
    return kept
