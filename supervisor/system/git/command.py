"""Runs git. Calls block, never prompt, and read every path as a path."""

import copy
import os
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ...errors import Refusal, last_lines
from ..programs import Outcome, Stdin, run_program
from ..shortage import is_full, tells_of_shortage
from ..trees import delete_tree, is_at

if TYPE_CHECKING:
    from ..executor import Executor

TIMEOUT = 30 * 60  # A commit runs the repository's hooks, which may be a whole test suite.
QUIET_ENV = {
    "GIT_OPTIONAL_LOCKS": "0",  # Agents commit while we look.
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_EDITOR": "true",
    "LANGUAGE": "en",  # Some of its messages are read.
}
# Held while changing what all of a repository's worktrees share: their list, the branches and the config.
WRITING = threading.RLock()
LOCKED = ".lock': File exists"
TRANSIENT_FAULTS = (
    *(LOCKED, "Unable to write", "unable to write"),
    *("not a git repository", "cannot change to", "Unable to read current"),  # The worktree has just gone.
)
OWN_WORDS_FOR_SHORTAGE = ("Out of diskspace", "Out of memory")
RUN_HOOKS = ("commit", "hook", "push", "checkout")  # A hook can fail these, in any words.
REF_HOOK_REFUSED = "aborted by"  # The reference-transaction hook can fail any command.
OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
NO_HOOKS = f"core.hooksPath={os.devnull}"
DIED = 128  # git's status for a fault of its own.


class GitError(Refusal):
    locked = shortage = False

    def __init__(self, message: str, said: str = "") -> None:
        super().__init__(message)
        self.said = said

    @classmethod
    def held(cls, lock: Path) -> "GitError":
        error = cls(f"{lock} is held. If no git is at work in the repository, remove it.")
        error.locked = error.transient = True
        return error


def readable(name: str) -> str:
    """A file's name, made fit to store and show even if it is not UTF-8."""
    return os.fsencode(name).decode(errors="replace")


def literally(paths: list[str]) -> bytes:
    """Input for `--pathspec-from-file=- --pathspec-file-nul`."""
    return os.fsencode("".join(f":(literal){path}\0" for path in paths))


PATHS_ON_STDIN = ("--pathspec-from-file=-", "--pathspec-file-nul")


class Git:
    def __init__(self, folder: Path, executor: "Executor | None" = None, **env: str) -> None:
        """git in a worktree reads what an agent wrote, and so has an executor."""
        self.executor = executor
        self._options: tuple[str, ...] = ("-c", "submodule.recurse=false")
        self._place(folder, env)

    def _place(self, folder: Path, env: dict[str, str]) -> None:
        self.folder = folder
        # The ceiling keeps a command meant for a damaged worktree from reaching the checkout around it.
        self._env = {**QUIET_ENV, "GIT_CEILING_DIRECTORIES": str(folder.parent), **env}

    def at(self, folder: Path | None = None, **env: str) -> Self:
        """For another folder or index, under the same confinement."""
        (other := copy.copy(self))._place(folder or self.folder, env)
        return other

    def in_store(self, store: Path, **env: str) -> Self:
        """For a git folder by itself, whose worktree may be gone or not to be trusted."""
        return self.at(store, GIT_DIR=str(store), GIT_WORK_TREE=str(store), **env)

    def as_author(self, name: str, email: str, date: str = "") -> Self:
        """`date` is in git's raw form. git refuses to write an empty name, though it reads one."""
        when = {"GIT_AUTHOR_DATE": f"@{date}"} if date else {}
        return self.at(None, GIT_AUTHOR_NAME=name or email, GIT_AUTHOR_EMAIL=email, **when)

    def without_hooks(self) -> Self:
        if NO_HOOKS in self._options:
            return self
        # Newer gits also take hooks from their settings.
        named = self.attempt("config", "-z", "--name-only", "--get-regexp", r"^hook\..*\.command$").fields
        return self.with_settings(NO_HOOKS, *(f"{key.removesuffix('command')}enabled=false" for key in named))

    def with_settings(self, *settings: str) -> Self:
        (other := copy.copy(self))._options += tuple(word for each in settings for word in ("-c", each))
        return other

    def execute(self, argv: list[str], input: Stdin, timeout: float, *, online: bool = False) -> Outcome:
        env = {**os.environ, **self._env}
        if self.executor:
            return self.executor.run(argv, self.folder, env=env, input=input, timeout=timeout)
        return run_program(argv, env=env, input=input, timeout=timeout)

    def attempt(self, *args: str, input: Stdin = b"", timeout: float = TIMEOUT) -> Outcome:
        return self.execute(["git", "-C", str(self.folder), *self._options, *args], input, timeout)

    def run(self, *args: str, input: Stdin = b"", timeout: float = TIMEOUT) -> Outcome:
        outcome = self.attempt(*args, input=input, timeout=timeout)
        if outcome.status:
            raise self.failure(args[0], outcome)
        return outcome

    def failure(self, command: str, outcome: Outcome) -> GitError:
        said = last_lines(outcome.said or readable(outcome.text), 4000)
        full = is_full(self.folder)  # git often leaves out why it could not write.
        with suppress(OSError):
            full = full or is_full(self.own_folder())
        error = GitError(f"git {command} failed: {said}" + " (the disk is full)" * full, said)
        hooked = command in RUN_HOOKS or REF_HOOK_REFUSED in said
        says_so = tells_of_shortage(said) or any(words in said for words in OWN_WORDS_FOR_SHORTAGE)
        error.shortage, error.locked = full or (says_so and not hooked), LOCKED in said
        passing = says_so or any(fault in said for fault in TRANSIENT_FAULTS)
        killed = outcome.status < 0 and not outcome.exceeded
        error.transient = full or killed or (passing and (not hooked or outcome.status == DIED))
        return error

    def __call__(self, *args: str, input: bytes = b"") -> str:
        return self.run(*args, input=input).text

    def durably(self, *args: str) -> None:
        """By default git does not wait for the index and the branch to reach the disk."""
        if (outcome := self.attempt("-c", "core.fsync=added,reference", *args)).status:
            raise self.failure(args[0], outcome)

    def succeeds(self, *args: str) -> bool:
        return self.attempt(*args).status == 0

    def resolve(self, name: str) -> str | None:
        return self.attempt("rev-parse", "--quiet", "--verify", "--end-of-options", name).text or None

    def tip(self, branch: str) -> str | None:
        return self.resolve(f"refs/heads/{branch}")

    def refs(self, *patterns: str) -> dict[str, str]:
        listed = self.attempt("for-each-ref", "--format=%(refname) %(objectname)", *patterns).text
        return dict(line.partition(" ")[::2] for line in listed.splitlines())

    def current_branch(self) -> str | None:
        return self.attempt("symbolic-ref", "--quiet", "HEAD").text.removeprefix("refs/heads/") or None

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.succeeds("merge-base", "--is-ancestor", ancestor, commit)

    def is_whole(self, commit: str) -> bool:
        """`git gc` may prune a part of a commit that is being made. A partial clone lacks parts rightly."""
        return self.succeeds(
            "rev-list", "--objects", "--no-walk", "--quiet", "--missing=allow-promisor", commit
        )

    def changed(self, old: str, new: str) -> list[str]:
        return self.run("diff-tree", "-r", "-z", "--name-only", old, new).fields

    def uncommitted(self, *paths: str, ignored: bool = False) -> dict[str, str]:
        """Each changed or untracked file, with its two status letters."""
        options = ["-uall", "--no-renames", "--ignore-submodules=none", *["--ignored=matching"] * ignored]
        listed = self.run("status", "--porcelain", "-z", *options, "--", *(f":(literal){p}" for p in paths))
        return {entry[3:]: entry[:2] for entry in listed.fields}

    def stage(self, files: list[str]) -> None:
        gone = {name for name in files if not is_at(self.folder, name)}
        for names, *how in ((gone, "--force-remove"), (set(files) - gone, "--add", "--remove", "--replace")):
            if names:
                self("update-index", *how, "-z", "--stdin", input=os.fsencode("\0".join(sorted(names))))

    def submodules_among(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not name.endswith("/") and (self.folder / name / ".git").exists()]

    def read(self, tree: str, path: str) -> bytes | None:
        found = self.attempt("cat-file", "blob", f"{tree}:{path}")
        return None if found.status else found.out

    def own_folder(self) -> Path:
        """Where git keeps this checkout's HEAD and index."""
        marker = self.folder / ".git"
        if marker.is_dir():
            return marker
        return self.folder / os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()

    def scratch_root(self) -> Path:
        return self.own_folder().resolve()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder for files that git is to read or write."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch_root()))
        try:
            yield folder
        finally:
            delete_tree(folder)

    def hook_path(self, name: str) -> Path:
        return self.folder / self("rev-parse", "--git-path", f"hooks/{name}")

    def has_hook(self, name: str) -> bool:
        return os.access(self.hook_path(name), os.X_OK)

    def common_folder(self) -> Path:
        """Where git keeps what all the checkouts share."""
        own = self.own_folder()
        return (
            own / (own / "commondir").read_text().strip() if (own / "commondir").exists() else own
        ).resolve()

    def unfinished_operation(self) -> str | None:
        own = self.own_folder()
        return next((name for marker, name in OPERATIONS.items() if (own / marker).exists()), None)

    def worktrees(self) -> dict[Path, str | None]:
        """Every checkout that git knows of, with its branch."""
        found: dict[Path, str | None] = {}
        for field in self.run("worktree", "list", "--porcelain", "-z").fields:
            key, _, value = field.partition(" ")
            if key == "worktree":
                found[folder := Path(value)] = None
            elif key == "branch":
                found[folder] = value.removeprefix("refs/heads/")
        # In a submodule git names the git folder, and not the main checkout.
        return {self.folder if path == self.own_folder().resolve() else path: b for path, b in found.items()}
