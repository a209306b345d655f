"""A host's repository for one supervisor. It holds what it is sent, and has no files checked out.

Its worktrees are made, confined and removed by the same code as those at home.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from ...engine.job_base import Checkout
from ...errors import Refusal
from ...folders import WORKTREES
from ...system.files import write_atomically
from ...system.git import commits, salvage, worktree_locks
from ...system.git.command import WRITING, Git
from ...system.git.unfinished_work import snapshot_of, unfinished_ref
from ...system.git.worktree import Worktree
from ...system.guarded_files import write_below
from ...system.trees import delete_tree, files_under, names_in
from ..project.paths import Project

SENT_CONFIG = "sent.config"
NO_BRANCH = "wavedeck/none"


@dataclass(frozen=True)
class HeldFolder:
    """A run's work folder, on a host."""

    checkout: Checkout
    placement: int


@dataclass(frozen=True)
class BranchAtHome:
    held: HeldFolder
    tip: str | None
    agreed: str | None  # Where it was when the two sides last had it alike.
    unfinished: str | None


@dataclass(frozen=True)
class WorkOnHost:
    tip: str | None
    unfinished: str | None
    kept: dict[str, str] = field(default_factory=dict)  # Other branches that hold its work.


class Mirror:
    def __init__(self, root: Path) -> None:
        self.project = Project(root, root / ".git")
        self.repo = Git(root)
        self._records = self.project.git_dir / "wavedeck-held"

    def create(self, object_format: str) -> None:
        if not self._records.exists():
            self.project.root.mkdir(parents=True, exist_ok=True)
            self.repo("init", "--quiet", "--template=", f"--object-format={object_format}", "-b", NO_BRANCH)
            self.repo("config", "include.path", SENT_CONFIG)
            self._records.mkdir()
        self.project.make_private_folders()

    def write_git_files(self, files: Mapping[str, bytes]) -> None:
        """An empty one is removed."""
        for name, content in files.items():
            if content:
                write_below(self.project.git_dir, self.project.git_dir / name, content)
            else:
                (self.project.git_dir / name).unlink(missing_ok=True)

    def write_files(self, files: Mapping[str, tuple[bytes, int]]) -> None:
        """Each with its mode. They stand in for the untracked files of the main checkout."""
        root = self.project.root
        for top in set(names_in(root)) - {".git", WORKTREES}:
            for path in list(files_under(root / top)):
                if str(path.relative_to(root)) not in files:
                    path.unlink()
        for name, (content, mode) in files.items():
            write_below(root, root / name, content, mode)

    def move_refs(self, moves: Mapping[str, str | None]) -> None:
        lines = (f"update {ref} {to}\n" if to else f"delete {ref}\n" for ref, to in moves.items())
        if moves:
            with WRITING:
                for ref in moves:
                    if ref.startswith("refs/heads/"):
                        worktree_locks.clear_branch_lock(self.repo, ref.removeprefix("refs/heads/"))
                self.repo("update-ref", "--stdin", input=os.fsencode("".join(lines)))

    def held(self) -> list[HeldFolder]:
        records = (json.loads(file.read_bytes()) for file in self._records.glob("*.json"))
        return [HeldFolder(Checkout(*checkout), placement) for *checkout, placement in records]

    def _record_of(self, checkout: Checkout) -> Path:
        return self._records / f"{quote(checkout.ticket, safe='')}.json"

    def take_branch(self, worktree: Worktree, home: BranchAtHome) -> None:
        """The host's own commits stand, unless the branch has moved at home: by a person, or by signing."""
        checkout, branch = home.held.checkout, home.held.checkout.branch
        ref, record = f"refs/heads/{branch}", self._record_of(checkout)
        if not record.exists():
            self.move_refs({ref: home.tip, unfinished_ref(branch): home.unfinished})
            facts = [checkout.ticket, branch, checkout.folder, home.held.placement]
            write_atomically(record, json.dumps(facts).encode(), durable=True)
        elif not worktree.exists():
            moved = {ref: home.tip} if home.tip and home.tip != home.agreed else {}
            self.move_refs({**moved, unfinished_ref(branch): home.unfinished})
        elif home.tip and home.tip != home.agreed:
            worktree.make_usable(branch)
            if (own := self.repo.tip(branch)) == home.agreed:
                taken = worktree.git.attempt("reset", "--quiet", "--keep", home.tip)
            elif own and self.repo.contains(own, home.tip):
                return
            elif (taken := worktree.git.attempt("merge", "-q", "--no-edit", "--no-verify", home.tip)).status:
                worktree.git.attempt("merge", "--abort")
            if taken.status:
                raise Refusal(
                    f"The commits made by hand on {branch} conflict with the work on its host. Move them to "
                    f"another branch, put {branch} back at {str(home.agreed)[:7]}, and retry.\n{taken.said}"
                )
            worktree.sync(branch)

    def work(self, worktree: Worktree, checkout: Checkout, also: str = "") -> WorkOnHost:
        """`also` is a pattern of branches."""
        worktree.sync(checkout.branch)
        branch, waiting = f"refs/heads/{checkout.branch}", unfinished_ref(checkout.branch)
        refs = self.repo.refs(branch, waiting, *[f"refs/heads/{also}"] * bool(also))
        tip, unfinished = refs.pop(branch, None), refs.pop(waiting, None)
        kept = {ref.removeprefix("refs/heads/"): commit for ref, commit in refs.items()}
        return WorkOnHost(tip, unfinished or (tip and snapshot_of(worktree, tip)), kept)

    def remove_worktree(self, worktree: Worktree, checkout: Checkout, *, lasting: bool) -> WorkOnHost:
        """All its work is then in commits. Unless the host is `lasting`, so is what git ignores."""
        if unfinished := self.work(worktree, checkout).unfinished:
            self.move_refs({unfinished_ref(checkout.branch): unfinished})
            if worktree.exists():
                worktree.git("read-tree", unfinished)  # So that its files are not kept a second time.
        worktree.remove()
        if not lasting and names_in(kept := worktree.kept_folder()):
            with self.repo.scratch() as scratch:
                places = {"GIT_DIR": str(self.project.git_dir), "GIT_INDEX_FILE": f"{scratch}/index"}
                git = self.repo.at(kept, GIT_WORK_TREE=str(kept), **places)
                git.attempt("add", "--force", "--ignore-errors", ".")
                files = commits.commit_tree(git, git("write-tree"), (), "Files in no commit", lasting=False)
            salvage.keep_on_branch(self.repo, checkout.ticket, files)
            delete_tree(kept)
        return self.work(worktree, checkout, f"{checkout.ticket.lower()}-kept-*")

    def forget(self, checkout: Checkout) -> None:
        """Once home has all that `remove_worktree` gave."""
        own = (f"refs/heads/{checkout.branch}", f"refs/heads/{checkout.ticket.lower()}-kept-*")
        self.move_refs(dict.fromkeys(self.repo.refs(*own, unfinished_ref(checkout.branch))))
        self._record_of(checkout).unlink(missing_ok=True)

    def tidy(self, base: str) -> None:
        """With nothing held. The base stays, so that the next run need not send the history again."""
        self.write_files({})
        self.move_refs(dict.fromkeys(self.repo.refs("refs/heads").keys() - {f"refs/heads/{base}"}))
        self.repo.attempt("-c", "gc.auto=6700", "gc", "--auto", "--quiet")
