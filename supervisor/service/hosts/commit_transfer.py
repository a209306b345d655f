"""Sends commits to a worker, and takes a ticket's commits from it. It can move no other branch."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any

from ...engine.job_base import Checkout
from ...errors import Refusal
from ...system.git import large_files, packs, salvage, worktree_locks
from ...system.git.changes import existing_commits
from ...system.git.command import WRITING, Git, GitError
from ...system.git.private_git import COMMIT
from ...system.git.unfinished_work import agreed_ref, unfinished_ref
from ...system.threads import blocking
from ..project.paths import Project
from . import host_store, kept_files
from .file_channel import FileChannel
from .mirror import BranchAtHome, HeldFolder, WorkOnHost
from .store_sender import SHARED_REFS, StoreSender, in_batches


class CommitTransfer:
    """For one link."""

    def __init__(
        self, project: Project, call: Callable[..., Awaitable[Any]], tell: Callable[[str], None]
    ) -> None:
        self._project, self._repo = project, Git(project.root).without_hooks()
        self._channel = FileChannel(project.state, call)
        self._store = StoreSender(self._channel, tell, project.git_dir / kept_files.FETCHED_SUBMODULES)
        self._sending = asyncio.Lock()

    async def send(
        self, base: str, commits: list[str], held: HeldFolder | None, also: str
    ) -> BranchAtHome | None:
        """Afterwards the host has the base, the commits and the branches that fit the pattern `also`."""
        branch = held.checkout.branch if held else ""
        own = [f"refs/heads/{branch}", agreed_ref(branch), unfinished_ref(branch)] if held else []
        shared = [f"refs/heads/{base}", *SHARED_REFS, *[f"refs/heads/{also}"] * bool(also)]
        repo, project = self._repo, self._project
        async with self._sending:  # So that the base never moves back.
            refs = await blocking(repo.refs, *own, *shared)
            at_home = [refs.pop(name, None) for name in own]
            tip = refs.get(f"refs/heads/{base}", "")
            used = list(filter(None, (tip, *commits, *at_home)))
            await self._store.send(repo, project.git_dir, refs, used)
            if new := self._store.lacks_parts_of(used):
                # A merge there reads the commit where two branches part.
                forks = ("rev-list", "--boundary", "--ignore-missing", *new, "--not", tip)
                listed = (await blocking(repo.attempt, *forks)).text.split()
                new += [line[1:] for line in listed if line.startswith("-")]
                await self._store.complete(repo, project.git_dir, project.root, new, tip)
        return BranchAtHome(held, *at_home) if held else None

    async def fetch(self, work: WorkOnHost, had: Iterable[str | None]) -> None:
        """Afterwards this repository has the work's commits."""
        named = list(filter(None, [work.tip, work.unfinished, *work.kept.values()]))
        if not all(map(COMMIT.fullmatch, named)) or len(work.kept) > 2 * salvage.MOST_KEPT:
            raise Refusal("The host named its commits in a way that makes no sense.")
        known = [
            *filter(None, had),
            *(to for ref, to in self._store.refs.items() if ref.startswith("refs/heads/")),
        ]
        if not (wanted := [commit for commit in named if commit not in known]):
            return
        async with self._channel.fetched(host_store.give_pack, wanted, known) as file:
            with file.open("rb") as pack:
                await blocking(packs.read_pack, self._repo, pack, trusted=False)
        if len(await blocking(existing_commits, self._repo, wanted)) < len(set(wanted)):
            raise Refusal("The host did not send the commits that it named.")
        self._store.note_there(wanted)
        if await blocking(large_files.uses_lfs, self._repo, wanted):
            await self._fetch_large_files(wanted, known)

    async def _fetch_large_files(self, wanted: list[str], known: list[str]) -> None:
        """Before any branch has their commits."""
        known = await blocking(packs.present_objects, self._repo, known)
        sizes = await blocking(large_files.pointers_in, self._repo, wanted, known)
        folder = await blocking(large_files.large_file_folder, self._repo, self._project.git_dir)
        sizes = {
            it: size for it, size in sizes.items() if not large_files.large_file_path(folder, it).exists()
        }
        for batch in in_batches(sizes):
            async with self._channel.fetched(host_store.give_large_files, batch) as file:
                await blocking(host_store.unpack_large_files, file, folder, sizes)

    async def fetch_kept(self, checkout: Checkout, size: int) -> str | None:
        """Returns what they are and where they now lie, unless there is no room for them."""
        if size > self._channel.room:
            return None
        name = Path(checkout.folder).name
        async with self._channel.fetched(kept_files.give_kept, name) as file:
            folder, names = await blocking(kept_files.unpack_kept, self._project, file, name)
        return f"{folder}: {salvage.some_of(names)}"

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
