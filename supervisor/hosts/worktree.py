"""A linked worktree of wavedeck's making, and the files in it that are no part of anyone's work."""

import hashlib
import itertools
import json
import shutil
import tempfile
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..errors import Refusal
from . import processes
from .git import PATHS_ON_STDIN, WRITING, Git, literally

EXCHANGE = ".wavedeck-agent"
IGNORED = ("/.worktrees/", f"/{EXCHANGE}/")


@dataclass
class Record:
    """Kept in the worktree's own git folder. Without it, a worktree is never removed."""

    filled: bool = False
    set_up: bool = False
    before_setup: list[str] | None = None  # While setup runs: the changes that are not its doing.
    made: list[str] = field(default_factory=list)  # Untracked files that were copied, or that setup made.
    altered: dict[str, str] = field(default_factory=dict)  # Tracked files that setup changed, by digest.


class Worktree:
    def __init__(self, repo: Git, folder: str) -> None:
        self.repo = repo
        self.folder = repo.folder / folder
        self.git = Git(self.folder)

    def exists(self) -> bool:
        return (self.folder / ".git").is_file() and (self.git.own_folder() / "HEAD").exists()

    def record(self) -> Record | None:
        path = self.git.own_folder() / "wavedeck.json" if self.exists() else None
        return Record(**json.loads(path.read_bytes())) if path and path.exists() else None

    def keep(self, record: Record) -> Record:
        draft = self.git.own_folder() / "wavedeck.draft"
        draft.write_text(json.dumps(asdict(record)))
        draft.replace(draft.with_suffix(".json"))
        return record

    def ensure_on_branch(self, branch: str, start: str) -> Record:
        """Makes whatever is missing. The branch begins at `start` only if it does not exist."""
        if not self.exists():
            if self.repo.tip(branch):
                self._add(branch)
            else:
                self._add(start, "--no-track", "-b", branch)
        record = self.record() or Record()
        if not record.filled:
            self.drop_stale_lock()
            self.git("checkout", "--quiet", "--force")
            self.update_submodules()
            record = self.keep(Record(filled=True))
        return record

    def reset_to(self, commit: str) -> Record:
        """For a scratch checkout: leaves exactly the commit's files."""
        if not self.exists():
            self._add(commit, "--detach")
        record = self.keep(Record(filled=True))
        self.drop_stale_lock()
        self.git("checkout", "--quiet", "--force", "--detach", commit)
        self.git("clean", "--quiet", "-ffdx")
        if self.update_submodules("--force"):
            self.git("submodule", "--quiet", "foreach", "--recursive", "git clean -qffdx")
        return record

    def drop_stale_lock(self) -> None:
        """An agent or a gate that is ended in the middle of a git command leaves the index locked."""
        lock = self.git.own_folder() / "index.lock"
        if lock.exists() and not processes.git_runs_in(self.folder):
            lock.unlink(missing_ok=True)

    def update_submodules(self, *options: str) -> bool:
        if has_some := (self.folder / ".gitmodules").exists():
            with WRITING:  # `--init` writes to the shared config.
                self.git("submodule", "--quiet", "update", "--init", "--recursive", *options)
        return has_some

    def _add(self, start: str, *options: str) -> None:
        with WRITING:
            self._ignore_our_folders()
            self._clear_the_way()
            self._forget()
            self.repo("worktree", "add", "--quiet", "--no-checkout", *options, str(self.folder), start)

    def _ignore_our_folders(self) -> None:
        exclude = self.repo.folder / self.repo("rev-parse", "--git-path", "info/exclude")
        present = exclude.read_bytes().splitlines() if exclude.exists() else []
        if missing := [line for line in IGNORED if line.encode() not in present]:
            exclude.parent.mkdir(exist_ok=True)
            with exclude.open("a") as file:
                file.write("\n" + "\n".join(missing) + "\n")

    def _clear_the_way(self) -> None:
        """What remains of a damaged worktree may hold work, so it is moved aside."""
        shutil.rmtree(self.folder / EXCHANGE, ignore_errors=True)
        if self.folder.exists() and any(self.folder.iterdir()):
            names = (self.folder.with_name(f"{self.folder.name}.remains-{n}") for n in itertools.count(1))
            self.folder.rename(next(name for name in names if not name.exists()))

    def _forget(self) -> None:
        """Drops git's note of this one worktree, if its folder has gone."""
        if self.folder.resolve() in self.repo.worktrees():
            if self.folder.exists():
                self.folder.rmdir()
            self.repo("worktree", "remove", "--force", "--force", str(self.folder))

    def remove(self) -> None:
        with WRITING:
            if self.record():
                self.repo("worktree", "remove", "--force", str(self.folder))
            elif self.folder.exists():
                raise Refusal(f"{self.folder} is not a worktree that wavedeck made")
            else:
                self._forget()
            for parent in self.folder.parents:
                if parent == self.repo.folder or not parent.exists() or any(parent.iterdir()):
                    break
                parent.rmdir()

    def copy_in(self, patterns: Iterable[str]) -> None:
        """Copies files from the main checkout, but never over what the commit itself holds."""
        for source in (found for pattern in patterns for found in self.repo.folder.glob(pattern)):
            name = source.relative_to(self.repo.folder)
            if name.parts[0] in (".git", ".worktrees"):
                continue
            for file in filter(Path.is_file, source.rglob("*") if source.is_dir() else [source]):
                target = self.folder / file.relative_to(self.repo.folder)
                inside = target.resolve().is_relative_to(self.folder.resolve())
                if inside and not target.exists():
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(file, target)

    def begin_setup(self) -> None:
        """Notes what is already changed, unless a setup that was cut short has done so."""
        record = self.record() or Record(filled=True)
        if record.before_setup is None:
            record.before_setup = self.unsaved_work()
            self.keep(record)

    def note_setup(self, *, succeeded: bool) -> None:
        record = self.record() or Record(filled=True)
        if record.before_setup is not None:
            known = {*record.before_setup, *record.made}
            fresh = {name: status for name, status in self.git.uncommitted().items() if name not in known}
            record.made += [name for name, status in fresh.items() if status == "??"]
            record.altered |= {name: self._digest(name) for name, status in fresh.items() if status != "??"}
        record.set_up, record.before_setup = succeeded, None
        self.keep(record)

    def _digest(self, name: str) -> str:
        path = self.folder / name
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""

    def not_work(self) -> set[str]:
        record = self.record() or Record()
        return {*record.made, *(name for name, was in record.altered.items() if self._digest(name) == was)}

    def unsaved_work(self) -> list[str]:
        ours = self.not_work()
        return [name for name in self.git.uncommitted() if name not in ours]

    def snapshot(self) -> str:
        """The tree of the work as it stands, made without touching the agent's index."""
        with tempfile.TemporaryDirectory(dir=self.git.own_folder()) as scratch:
            git = Git(self.folder, GIT_INDEX_FILE=f"{scratch}/index")
            git("read-tree", "HEAD")
            git.stage(self.unsaved_work())
            return git("write-tree")

    def give_way_to(self, incoming: Collection[str]) -> None:
        """Undoes what setup did to files that a merge is about to bring."""
        record = self.record()
        if record is None or not (clashing := self.not_work().intersection(incoming)):
            return
        for name in clashing.intersection(record.made):
            (self.folder / name).unlink(missing_ok=True)
        if tracked := list(clashing.intersection(record.altered)):
            self.git("checkout", "--quiet", *PATHS_ON_STDIN, "HEAD", input=literally(tracked))
        record.made = [name for name in record.made if name not in clashing]
        record.altered = {name: was for name, was in record.altered.items() if name not in clashing}
        self.keep(record)
