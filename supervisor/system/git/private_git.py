"""A confined worktree's own git folder. It borrows the repository's objects, and only commits come out.

In the sandbox it lies in the place of the worktree's entry. A person outside sees the entry itself, and so
never the agent's configuration; `sync` keeps the branch the same in both.
"""

import fcntl
import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from ..files import write_atomically
from ..guarded_files import open_below, write_below
from ..sandbox.seeding import seed
from ..sandbox.spec import Mount
from ..trees import delete_tree, files_under, move_tree, names_in
from . import commits, large_files, packs, salvage
from .command import Git, GitError
from .lent_config import LentConfig, Setting, config_text

FOLDER, SCRATCH, LENT_REFS, SEEDED = (
    "wavedeck-git",
    "wavedeck-scratch",
    "wavedeck-refs.json",
    "wavedeck-seeded.json",
)
LENT_CONFIG, ALTERNATES = "lent.config", "objects/info/alternates"
LFS_STORAGE = "wavedeck-lfs-storage"  # In the entry: the user's `lfs.storage`, so that mounting runs no git.
PINNED = "refs/remotes/checkout/"
LENT_FILES = ("info/exclude", "info/attributes", "shallow", "git-crypt")
COMMIT = re.compile("[0-9a-f]{40,64}")
UNDER_WAY = ("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply")


class PrivateGit:
    def __init__(self, repo: Git, entry: Path, base: str) -> None:
        self._repo, self._entry, self._base = repo, entry, base
        self._common = repo.common_folder()
        self.folder, self.scratch = entry / FOLDER, entry / SCRATCH

    @cached_property
    def outer(self) -> Git:
        """The entry's own view. Not of the worktree, where git could come upon a filter of the ticket's."""
        return self._repo.without_hooks().in_store(self._entry)

    def exists(self) -> bool:
        return self.folder.is_dir()

    def outside(self, path: Path) -> Path:
        """Where a path of the sandbox really is."""
        covered = path.is_relative_to(self._entry) and not path.is_relative_to(self._entry / "modules")
        return self.folder / path.relative_to(self._entry) if covered else path

    def mounts(self, worktree: Path) -> tuple[Mount, ...]:
        stores = [self._common, *salvage.submodule_stores(self._repo.own_folder())]
        borrowed = (path for store in stores for path in (*_object_folders(store), store / "lfs/objects"))
        return (
            *(Mount("read", path) for path in borrowed),
            *self._moved_large_files(),
            Mount("write", self._entry, self.folder),
            Mount("write", self._entry / "modules"),
            Mount("read", worktree / ".git"),
        )

    def _moved_large_files(self) -> list[Mount]:
        """git LFS looks for borrowed files only beside the objects."""
        if not (note := self._entry / LFS_STORAGE).exists():
            return []
        storage = self._common / os.fsdecode(note.read_bytes())
        return [Mount("read", self._common / "lfs/objects", storage / "objects")]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """A command with no supervisor may be showing the diff."""
        folder = os.open(self._entry, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)

    def create(self) -> None:
        """As the entry is now, with any merge that is under way there."""
        with self._locked():
            if self.exists():
                return
            branch, config = self.outer.current_branch(), LentConfig.of(self._repo)
            head = f"ref: refs/heads/{branch}" if branch else self.outer("rev-parse", "HEAD")
            draft, refs = self.folder.with_suffix(".draft"), self._lendable(branch)
            delete_tree(draft)
            for name, content in _borrowing(
                self._common, head, refs, [("include.path", LENT_CONFIG), *config.format]
            ).items():
                write_below(self._entry, draft / name, content)
            for name in names_in(self._entry):
                if name == "index" or name.startswith("sharedindex."):
                    shutil.copy2(self._entry / name, draft / name)
                elif name in UNDER_WAY:
                    move_tree(self._entry / name, draft / name)
            (self._entry / SEEDED).unlink(missing_ok=True)
            self._note_lent(refs)
            self._lend(draft, config)
            draft.rename(self.folder)

    def lend(self, config: LentConfig) -> None:
        """The user may have changed a setting or a hook."""
        with self._locked():
            self._lend(self.folder, config)

    def _lend(self, folder: Path, config: LentConfig) -> None:
        # What these name outside the commit is not there in the sandbox, so it is lent as the repository's.
        hooks = config.path("core.hookspath")
        settings = [each for each in config.local if each[0] != "core.hookspath"]
        hook_folder = self._common / "hooks"
        if hooks and lies_among_files(self._repo.folder, hooks):
            settings.append(("core.hookspath", str(hooks)))
        elif hooks:
            hook_folder = self._repo.folder / hooks
            settings.append(("core.hookspath", str(self._entry / "hooks")))
        files = {LENT_CONFIG: config_text(settings), ALTERNATES: _alternates(self._common)}
        files |= hook_files(hook_folder)
        for name in LENT_FILES:
            for path in filter(Path.is_file, files_under(source := (self._common / name).resolve())):
                files[str(name / path.relative_to(source))] = path.read_bytes()
        users = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
        for key, default, name in (
            ("core.excludesfile", "ignore", "info/exclude"),
            ("core.attributesfile", "attributes", "info/attributes"),
        ):
            if (path := self._repo.folder / (config.path(key) or users / default)).is_file():
                files[name] = path.read_bytes() + b"\n" + files.get(name, b"")
        seed(folder, files, self._entry / SEEDED, 0o700)
        lend_submodules(self._repo, self._entry)
        if config.lfs_storage:
            write_atomically(self._entry / LFS_STORAGE, os.fsencode(config.lfs_storage))
        else:
            (self._entry / LFS_STORAGE).unlink(missing_ok=True)

    def _lendable(self, branch: str | None) -> dict[str, str]:
        """Other tickets' branches are left out."""
        heads = (f"refs/heads/{name}" for name in (self._base, branch) if name)
        return self._repo.refs(*heads, "refs/remotes", "refs/tags")

    def _lent(self) -> dict[str, str]:
        try:
            return dict(json.loads((self._entry / LENT_REFS).read_bytes()))
        except (FileNotFoundError, ValueError):
            return {}

    def _note_lent(self, refs: Mapping[str, str]) -> None:
        write_atomically(self._entry / LENT_REFS, json.dumps(refs).encode())

    def sync(self, git: Git, branch: str) -> None:
        """Brings out the agent's commits, and takes in a person's, with the base's new place."""
        with self._locked():
            ref, lent, wanted = f"refs/heads/{branch}", self._lent(), self._lendable(branch)
            inner, outer = git.resolve(f"{ref}^{{commit}}"), wanted.get(ref)
            if inner and inner != outer and not (outer and inner == lent.get(ref)):
                self.export(git, inner)
                tip = inner if outer in (None, lent.get(ref)) else self._joined(inner, str(outer), branch)
                why = git.attempt("log", "-1", "--walk-reflogs", "--format=%gs", ref, "--").text[:200]
                if self.outer.current_branch() == branch:
                    self.outer("read-tree", "--reset", tip)
                self.outer("update-ref", "-m", why or "wavedeck", ref, tip, outer or "")
                wanted[ref] = tip
                if tip == inner:  # At once, or it could later pass for a person's commit.
                    self._note_lent(lent := {**lent, ref: tip})
            moves = [f"update {n} {to}\n" for n, to in wanted.items() if n != ref and lent.get(n) != to]
            if takes_in := ref in wanted and wanted[ref] != inner:  # Unless the agent has committed since.
                moves.append(f"update {ref} {wanted[ref]} {inner or ''}".rstrip() + "\n")
            gone = [f"delete {name}\n" for name in lent.keys() - wanted.keys() - {ref}]
            git = git.without_hooks() if moves or gone else git  # One may refuse to let the base move.
            if gone:
                git.attempt("update-ref", "--no-deref", "--stdin", input=os.fsencode("".join(gone)))
            if takes_in and git.current_branch() == branch:
                git("read-tree", "--reset", wanted[ref])
            if moves:
                git(
                    "update-ref", "-m", "wavedeck", "--no-deref", "--stdin", input=os.fsencode("".join(moves))
                )
            if wanted != lent:
                self._note_lent(wanted)

    def _joined(self, inner: str, outer: str, branch: str) -> str:
        """Both have committed. They shared the files, so the next commit puts right what this one lacks."""
        if self._repo.contains(inner, outer):
            return inner
        if self._repo.contains(outer, inner):
            return outer
        tree, conflicts = commits.merge_trees(self._repo, inner, outer)
        tree = f"{inner}^{{tree}}" if conflicts else tree
        return commits.commit_tree(
            self._repo, tree, (inner, outer), f"Merge the commits made by hand on {branch}"
        )

    def export(self, git: Git, commit: str) -> None:
        """Copies what the repository lacks of a commit into it. Each object is checked on the way."""
        if not COMMIT.fullmatch(commit):  # Outside, an option in its place would be obeyed.
            raise GitError(f"git in the sandbox gave {commit[:80]!r}, which is no commit's id")
        known = [f"^{each}" for name, each in self._lent().items() if name.startswith("refs/heads/")]
        with git.scratch() as scratch:
            for wanted in ([commit, *known], [commit]):  # What was lent may since have been pruned.
                if not (made := packs.try_packing(git, wanted, scratch / "pack", "--revs", "--local")).status:
                    break
            if made.status or not (pack := open_below(scratch.parent, scratch / "pack")):
                raise git.failure("pack-objects", made)
            with pack:
                self._repo.run("unpack-objects", "-q", "--strict", input=pack)
        self._export_large_files()

    def _export_large_files(self) -> None:
        if not (paths := list(files_under(self.folder / "lfs/objects"))):
            return
        folder = large_files.large_file_folder(self._repo, self._common)
        for path in paths:
            digest = path.name
            is_new = (
                large_files.DIGEST.fullmatch(digest)
                and not large_files.large_file_path(folder, digest).exists()
            )
            if is_new and (file := open_below(self.folder, path)):
                with file:
                    large_files.store_large_file(folder, digest, file, self._entry / "wavedeck-large-file")

    def keep_side_work(self, git: Git, ticket: str) -> list[str]:
        """Gives a branch to each stash, and to what was committed on another branch or on none."""
        stashes = git.attempt("log", "--walk-reflogs", "--format=%H", "refs/stash", "--").text.split()
        own = git.refs("refs/heads").items() - self._lent().items()
        listed = git.attempt("worktree", "list", "--porcelain", "-z").fields
        heads = (field[5:] for field in listed if field.startswith("HEAD ") and field[5:].strip("0"))
        tips = [*(commit for _, commit in own), *stashes, *salvage.detached_tips(git), *heads]
        lent = set(self._lent().values())
        tips = [t for t in dict.fromkeys(tips) if t not in lent and COMMIT.fullmatch(t)][: salvage.MOST_KEPT]
        for tip in tips:
            self.export(git, tip)
        return salvage.keep_unreachable(self._repo, ticket, tips)

    def save_index(self) -> None:
        """Only just after a checkout, when nothing of the commit's has yet run."""
        shutil.copy2(self.folder / "index", self._entry / "index", follow_symlinks=False)

    def hand_back(self) -> None:
        """To the entry, with any merge that is under way."""
        for name in ("index", *UNDER_WAY):
            if (self.folder / name).exists() and not (self.folder / name).is_symlink():
                (self.folder / name).replace(self._entry / name)
        self.delete()

    def delete(self) -> None:
        delete_tree(trash := self.folder.with_suffix(".removed"))
        self.folder.rename(trash)  # At a stroke, so that half of one is never used.
        delete_tree(trash)


def hook_files(folder: Path) -> dict[str, bytes]:
    """The hooks and the scripts that they read, by their names in a git folder."""
    found = filter(Path.is_file, files_under(folder := folder.resolve()))
    return {
        f"hooks/{path.relative_to(folder)}": path.read_bytes()
        for path in found
        if (os.access(path, os.X_OK) or path.suffix == ".sh") and path.suffix != ".sample"
    }


def lend_submodules(repo: Git, entry: Path) -> None:
    """Cloning one may take the user's keys, so each of the worktree's borrows from the checkout's own."""
    (modules := entry / "modules").mkdir(exist_ok=True)
    theirs = repo.own_folder()
    for store in salvage.submodule_stores(theirs):
        git = repo.in_store(store)
        own = entry / store.relative_to(theirs)
        if not (head := git.resolve("HEAD")):
            continue
        refs = git.refs("refs/remotes", "refs/tags") | {f"{PINNED}HEAD": head}
        if (own / ALTERNATES).exists() and (own / "HEAD").exists():
            # The repository may have moved. And git fetches any commit that no ref leads to.
            pins = {name: os.fsencode(f"{to}\n") for name, to in refs.items() if name.startswith(PINNED)}
            files = {ALTERNATES: _alternates(store), **pins}
        elif not (own / "HEAD").exists():
            config = LentConfig.of(git)
            files = _borrowing(store, head, refs, config.format + config.local)
        else:
            continue
        for name, content in files.items():
            write_below(modules, own / name, content)


def _borrowing(source: Path, head: str, refs: Mapping[str, str], config: list[Setting]) -> dict[str, bytes]:
    """The files of a git folder with the objects of another. With git, it would take six commands."""
    core = [("core.repositoryformatversion", "1"), ("core.bare", "false"), ("core.logallrefupdates", "true")]
    core += [("gc.auto", "0"), ("maintenance.auto", "false")]  # In the background, they would be cut short.
    return {
        **dict.fromkeys(("refs/heads/.keep", "hooks/.keep"), b""),
        **({"shallow": (source / "shallow").read_bytes()} if (source / "shallow").exists() else {}),
        ALTERNATES: _alternates(source),
        "packed-refs": os.fsencode("".join(f"{refs[name]} {name}\n" for name in refs)),
        "config": config_text([*config, *core]),
        "HEAD": os.fsencode(f"{head}\n"),  # Last, since it is what makes a git folder.
    }


def _alternates(source: Path) -> bytes:
    return os.fsencode(f"{source.resolve()}/objects\n")


def _object_folders(store: Path) -> list[Path]:
    """A clone made with --reference borrows from others in turn."""
    folders = [store.resolve() / "objects"]
    for folder in folders:
        if (listing := folder / "info/alternates").exists():
            lines = (line for line in os.fsdecode(listing.read_bytes()).splitlines() if line[:1] not in "#")
            folders += {Path(os.path.normpath(folder / line)) for line in lines}.difference(folders)
    return folders


def lies_among_files(root: Path, hooks: Path) -> bool:
    """Whether a `core.hooksPath` names a folder that each worktree has for itself."""
    stays = (root / hooks).resolve().is_relative_to(root.resolve())
    return not hooks.is_absolute() and stays and hooks.parts[:1] not in ((".git",), ("..",))
