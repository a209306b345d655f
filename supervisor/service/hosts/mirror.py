"""A host's repository for one supervisor. It holds what it is sent, and has no files checked out.

Its worktrees are made, confined and removed by the same code as those at home.
"""

import json
import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote

from ...engine.job_base import Checkout
from ...errors import Refusal
from ...folders import WORKTREES
from ...system.files import write_atomically
from ...system.git import salvage, setup_files, worktree_locks
from ...system.git.command import NO_HOOKS, WRITING, Git
from ...system.git.lent_config import SENT_CONFIG
from ...system.git.unfinished_work import snapshot_of, unfinished_ref
from ...system.git.worktree import Worktree
from ...system.guarded_files import folder_below, remove_below, write_below
from ...system.sandbox.seeding import seed
from ...system.trees import delete_tree, files_under, names_in
from ..project.paths import Project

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
    kept_bytes: int | None = None  # Of the files that are in no commit, once its worktree has gone.


class Mirror:
    def __init__(self, root: Path) -> None:
        self.project = Project(root, root / ".git")
        self.repo = Git(root).with_settings(NO_HOOKS)
        self._records = self.project.git_dir / "wavedeck-held"

    def create(self, object_format: str) -> None:
        if not self._records.exists():
            self.project.root.mkdir(parents=True, exist_ok=True)
            self.repo("init", "--quiet", "--template=", f"--object-format={object_format}", "-b", NO_BRANCH)
            if Git(self.project.root).succeeds("config", "core.hooksPath"):  # The host's own are not asked.
                self.repo("config", "core.hooksPath", str(self.project.git_dir / "hooks"))
            self.repo("config", "include.path", SENT_CONFIG)
            self._records.mkdir()
        self.project.make_private_folders()

    def write_git_files(self, files: Mapping[str, bytes]) -> None:
        """A hook that setup has installed here stays, until home's own changes."""
        seed(self.project.git_dir, files, self.project.git_dir / "wavedeck-sent.json", 0o700)

    def write_files(self, files: Mapping[str, tuple[bytes, int]]) -> None:
        """Each with its mode and kind. They stand in for the untracked files of the main checkout."""
        root = self.project.root
        for top in set(names_in(root)) - {".git", WORKTREES}:
            for path in list(files_under(root / top)):
                if str(path.relative_to(root)) not in files:
                    path.unlink()
        for name, (content, mode) in files.items():
            if stat.S_ISLNK(mode):
                remove_below(root, root / name)
                with folder_below(root, Path(name).parent, make=True) as folder:
                    os.symlink(content, Path(name).name, dir_fd=folder)
            else:
                write_below(root, root / name, content, stat.S_IMODE(mode))

    def move_refs(self, moves: Mapping[str, str | None], git: Git | None = None) -> None:
        """`git` may be a submodule's."""
        gone = "".join(f"delete {ref}\n" for ref, to in moves.items() if not to)
        moved = "".join(f"update {ref} {to}\n" for ref, to in moves.items() if to)
        with WRITING:
            for ref in moves:
                if ref.startswith("refs/heads/"):
                    worktree_locks.clear_branch_lock(self.repo, ref.removeprefix("refs/heads/"))
            for lines in filter(None, (gone, moved)):  # Apart, since `a/b` may take the place of `a`.
                (git or self.repo)("update-ref", "--no-deref", "--stdin", input=os.fsencode(lines))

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
            self._take_without_worktree(home)
        elif home.tip and home.tip != home.agreed:
            worktree.drop_stale_locks(branch)
            worktree.sandbox.lend_settings()
            worktree.sync(branch)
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
            worktree.update_submodules()
            worktree.sync(branch)

    def _take_without_worktree(self, home: BranchAtHome) -> None:
        """A removal may have been cut short, and what it left here is then newer than what home has."""
        checkout, moves = home.held.checkout, dict[str, str | None]()
        own, waiting = self.repo.tip(checkout.branch), unfinished_ref(checkout.branch)
        if home.tip and home.tip != home.agreed and not (own and self.repo.contains(own, home.tip)):
            moves[f"refs/heads/{checkout.branch}"] = home.tip
            if own and own != home.agreed and not self.repo.contains(home.tip, own):
                salvage.keep_on_branch(self.repo, checkout.ticket, own)
        self.move_refs(moves | {waiting: self.repo.resolve(waiting) or home.unfinished})

    def work(self, worktree: Worktree, checkout: Checkout, also: str = "") -> WorkOnHost:
        """`also` is a pattern of branches."""
        worktree.sync(checkout.branch)
        branch, waiting = f"refs/heads/{checkout.branch}", unfinished_ref(checkout.branch)
        refs = self.repo.refs(branch, waiting, *[f"refs/heads/{also}"] * bool(also))
        tip, unfinished = refs.pop(branch, None), refs.pop(waiting, None)
        kept = {ref.removeprefix("refs/heads/"): commit for ref, commit in refs.items()}
        return WorkOnHost(tip, unfinished or (tip and snapshot_of(worktree, tip)), kept)

    def remove_worktree(self, worktree: Worktree, checkout: Checkout) -> WorkOnHost:
        """All its work is then in commits, or in the folder of what is kept."""
        if unfinished := self.work(worktree, checkout).unfinished:
            self.move_refs({unfinished_ref(checkout.branch): unfinished})
            if worktree.exists():
                worktree.git("read-tree", unfinished)  # So that its files are not kept a second time.
        if (record := worktree.record()) and record.filled:
            setup_files.keep_submodule_edits(worktree)
            if not worktree.sandbox.private:
                self._keep_side_work(worktree, checkout)
        worktree.remove()
        work = self.work(worktree, checkout, f"{checkout.ticket.lower()}-kept-*")
        sizes = [path.lstat().st_size for path in files_under(worktree.kept_folder())]
        return replace(work, kept_bytes=sum(sizes) if sizes else None)

    def _keep_side_work(self, worktree: Worktree, checkout: Checkout) -> None:
        """The branches and stashes that it made. At home they would have stayed in the repository."""

        def log(ref: str, *starts: str) -> list[str]:
            moves = worktree.git.attempt("log", "-g", "--no-show-signature", "--format=%H %gs", ref, "--")
            pairs = (line.partition(" ")[::2] for line in moves.text.splitlines())
            return [commit for commit, how in pairs if how.startswith(starts)]

        held = {f"refs/heads/{each.checkout.branch}" for each in self.held()}
        made = set(log("HEAD", "commit", "cherry-pick", "revert", "merge", "rebase", "am"))
        tips = [to for ref, to in self.repo.refs("refs/heads").items() if to in made and ref not in held]
        stashes = log("refs/stash", f"On {checkout.branch}:", f"WIP on {checkout.branch}:")
        for tip in [*tips, *stashes][: salvage.MOST_KEPT]:
            salvage.keep_on_branch(self.repo, checkout.ticket, tip)

    def forget(self, checkout: Checkout, *, files_too: bool) -> None:
        """Once home has all that `remove_worktree` gave."""
        if files_too:
            delete_tree(salvage.kept_folder(self.project.git_dir, Path(checkout.folder).name))
        own = (f"refs/heads/{checkout.branch}", f"refs/heads/{checkout.ticket.lower()}-kept-*")
        self.move_refs(dict.fromkeys(self.repo.refs(*own, unfinished_ref(checkout.branch))))
        self._record_of(checkout).unlink(missing_ok=True)

    def tidy(self, base: str) -> None:
        """With nothing held. The base stays, so that the next run need not send the history again."""
        self.write_files({})
        self.move_refs(
            dict.fromkeys(self.repo.refs("refs/heads", "refs/stash").keys() - {f"refs/heads/{base}"})
        )
        self.repo.attempt("-c", "gc.auto=6700", "gc", "--auto", "--quiet")
