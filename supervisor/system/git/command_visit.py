"""Lets a workflow's command that was cut short start again from the files that it first met."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ...folders import EXCHANGE
from ..files import write_atomically
from ..trees import changed_at, copy_tree, delete_tree, files_under, is_at, lies_in
from . import caches, hidden_edits, salvage, setup_files
from .command import PATHS_ON_STDIN, literally
from .heartbeat import Heartbeat
from .worktree import Worktree

SMALL = 1 << 20  # An ignored file is saved up to this size.


@dataclass
class StartingPoint:
    visit: str
    head: str
    branch: str | None
    merging: bool
    saved: list[str]  # Uncommitted then. Each has a copy, unless it is among the deleted.
    unsaved: list[str]  # There then, but ignored or setup's, and left as they are.
    deleted: list[str] = field(default_factory=list)


class CommandVisit:
    """What changed while the command ran is taken for its doing, and what changed later for a person's."""

    def __init__(self, worktree: Worktree, visit: str) -> None:
        self._worktree, self._git, self._visit = worktree, worktree.git, visit
        self._folder = worktree.entry / "wavedeck-command"
        self._start, self._files = self._folder / "start.json", self._folder / "files"
        self.beat, self._ended = Heartbeat(worktree, "command"), self._folder / "ended"

    def begin(self) -> None:
        if start := self._earlier_attempt():
            self._undo(start)
        delete_tree(self._folder)
        self._folder.mkdir(exist_ok=True)
        self._save()
        self.beat.start()

    def end(self) -> None:
        """Once all its processes have gone. The rest stays, as its result may never be stored."""
        if self._folder.exists():
            self._ended.touch()

    def _earlier_attempt(self) -> StartingPoint | None:
        try:
            start = StartingPoint(**json.loads(self._start.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None
        return start if start.visit == self._visit else None

    def _changes(self) -> dict[str, str]:
        changes = self._git.uncommitted(ignored=True) | dict.fromkeys(
            hidden_edits.edited_unseen(self._git), " M"
        )
        inside = (name for name in changes if ".." not in name.split("/") and not name.startswith("/"))
        return {name: changes[name] for name in inside if name.split("/")[0] != EXCHANGE}

    def _save(self) -> None:
        git, changes = self._git, self._changes()
        made = set(setup_files.made_among(self._worktree, changes))
        start = StartingPoint(
            self._visit,
            git("rev-parse", "HEAD"),
            git.current_branch(),
            bool(git.unfinished_operation()),
            [],
            [],
        )
        for name, status in changes.items():
            path, is_work = git.folder / name, status != "!!" and name not in made
            if not is_at(git.folder, name):
                start.saved.append(name)
                start.deleted.append(name)
            elif path.is_symlink() or (not path.is_dir() and (is_work or _is_small(path))):
                copy_tree(path, self._files / name, git.folder)
                start.saved.append(name)
            else:
                start.unsaved.append(name)
        write_atomically(self._start, json.dumps(asdict(start)).encode(), durable=True)

    def _last_sign_of_life(self) -> float:
        if self._ended.exists():
            return self._ended.stat().st_mtime
        return self.beat.last_sign_of_life() or self._start.stat().st_mtime

    def _undo(self, start: StartingPoint) -> None:
        git, until = self._git, self._last_sign_of_life()
        head, changes = git("rev-parse", "HEAD"), self._changes()
        suspects = {*changes, *git.changed(start.head, head), *start.saved}.difference(start.unsaved)
        if before := self._before_later_commits(start, head, until):
            suspects.difference_update(git.changed(before, head))
        elif not start.merging and git.current_branch() == start.branch:
            if not git.contains(start.head, head):  # Someone may have committed while it ran.
                branch = salvage.keep_on_branch(
                    self._worktree.repo, git.folder.name, self._worktree.export(head)
                )
                self._worktree.tell(
                    f"Undid the commits made while the command ran. They are kept as the branch {branch}"
                )
            git("reset", "--quiet", start.head)
        names = sorted(name for name in suspects if self._was_changed_by_command(name, start, until))
        undone = [
            name for name in names if changes.get(name) != "!!" or not caches.is_remade(git.folder, name)
        ]
        # Someone may have edited while it ran, so what is undone is kept.
        if present := [git.folder / name for name in undone if is_at(git.folder, name)]:
            salvage.keep_files(git, present, self._worktree.kept_folder() / "interrupted")
        self._restore(names, start)
        if undone:
            kept = (
                f". What they held is kept in {self._worktree.kept_folder()}/interrupted" if present else ""
            )
            files = salvage.some_of(undone)
            self._worktree.tell(
                f"The command was cut short, and starts again. Undid changes to {files}{kept}"
            )

    def _before_later_commits(self, start: StartingPoint, head: str, until: float) -> str | None:
        """What a person's commits since the cut build on, if there are any."""
        log = self._git.own_folder() / "logs/HEAD"  # A commit's own time is in whole seconds.
        since = int(until) + (0 if log.exists() and log.stat().st_mtime > until else 1)
        later = self._git("rev-list", "--first-parent", f"--max-age={since}", head, f"^{start.head}").split()
        return (self._git.resolve(f"{later[-1]}^") or start.head) if later else None

    def _was_changed_by_command(self, name: str, start: StartingPoint, until: float) -> bool:
        path = self._git.folder / name
        if not lies_in(self._git.folder, path):  # It went when a link took the place of its folder.
            links = [str(up) for up in Path(name).parents[:-1] if (self._git.folder / up).is_symlink()]
            went = bool(links) and name not in start.deleted and ".." not in Path(name).parts
            return went and not os.path.isabs(name) and self._was_changed_by_command(links[-1], start, until)
        if (path / ".git").is_file():
            return False
        if name in start.saved:
            copy = None if name in start.deleted else _content(self._files / name)
            if _content(path) == copy or (copy is None and name not in start.deleted):
                return False  # With its copy lost, there is nothing to put in its place.
        elif name.startswith(tuple(other for other in start.unsaved if other.endswith("/"))):
            return False  # It is listed by itself only because the command changed what is ignored.
        older = [*start.unsaved, *start.saved] if name.endswith("/") else start.unsaved
        if any(other.startswith(f"{name.rstrip('/')}/") for other in older):
            return False
        return all(changed_at(file) <= until for file in files_under(path))

    def _restore(self, names: list[str], start: StartingPoint) -> None:
        git = self._git
        for name in names:
            if is_at(git.folder, name):
                delete_tree(git.folder / name, git.folder)
        committed = set(git.run("ls-tree", "-r", "-z", "--name-only", start.head).fields)
        if tracked := [name for name in names if name in committed and name not in start.saved]:
            git(
                "checkout",
                "--quiet",
                "--ignore-skip-worktree-bits",
                *PATHS_ON_STDIN,
                start.head,
                input=literally(tracked),
            )
        for name in set(names).intersection(start.saved).difference(start.deleted):
            if lies_in(git.folder, git.folder / name):
                copy_tree(self._files / name, git.folder / name, git.folder)


def _is_small(path: Path) -> bool:
    return path.is_file() and path.stat().st_size <= SMALL


def _content(path: Path) -> tuple[int, bytes] | str | None:
    if path.is_symlink():
        return os.readlink(path)
    return (path.stat().st_mode, path.read_bytes()) if path.is_file() else None
