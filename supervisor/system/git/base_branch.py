"""The base branch: where it is checked out, and how it moves without touching the operator's edits."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from ...errors import Refusal
from .command import Git, GitError, readable
from .commits import merge_trees, own_start

FILES_NAMED = 8


@dataclass(frozen=True)
class Upstream:
    remote: str
    branch: str  # Its name on the remote.
    ref: str  # The local ref that tracks it.

    def __str__(self) -> str:
        return f"{self.remote}/{self.branch}"


@dataclass(frozen=True)
class BaseBranch:
    repo: Git
    name: str

    @classmethod
    def find(cls, repo: Git, name: str | None) -> "BaseBranch":
        return cls(repo, name or _default_name(repo))

    @cached_property
    def upstream(self) -> Upstream | None:
        fields = "%(refname)%00%(upstream:remotename)%00%(upstream:remoteref)%00%(upstream)"
        for line in self.repo("for-each-ref", f"--format={fields}", f"refs/heads/{self.name}").splitlines():
            ref, remote, theirs, tracking = line.split("\0")
            if ref == f"refs/heads/{self.name}" and remote not in ("", "."):
                return Upstream(remote, theirs.removeprefix("refs/heads/"), tracking)
        return None

    def tip(self) -> str:
        if tip := self.repo.tip(self.name):
            return tip
        raise GitError(
            f"The base branch {self.name} does not exist. Create it, or set `base` in .wavedeck/config.toml."
        )

    def required_upstream(self) -> Upstream:
        if self.upstream is None:
            raise Refusal(
                f"{self.name} has no upstream to open pull requests against. Push it with `git push -u`."
            )
        return self.upstream

    def fork_point(self, head: str) -> str:
        """The newest commit that a branch took from the base, even if the base has been rebased since."""
        return self.repo.attempt("merge-base", "--fork-point", f"refs/heads/{self.name}", head).text

    def own_start(self, head: str, stacked: Iterable[str]) -> str:
        return own_start(self.repo, head, filter(None, [self.tip(), self.fork_point(head), *stacked]))

    def dropped_from(self, head: str, tip: str) -> str | None:
        """A commit that a branch took from the base, and whose change the base has since been rid of."""
        fork = self.fork_point(head)
        if not fork or self.repo.contains(tip, fork):
            return None
        tree, conflicts = merge_trees(self.repo, tip, fork)
        return fork if conflicts or self.repo.changed(tip, tree) else None

    def checkout(self) -> Git | None:
        holding = (path for path, branch in self.repo.worktrees().items() if branch == self.name)
        return next((Git(path) for path in holding if path.exists()), None)

    def unsafe(self) -> str | None:
        """A rebase detaches HEAD, so every checkout that might be on the base is asked."""
        for git in (self.repo, self.checkout()):
            if git and (operation := git.unfinished_operation()):
                return f"{git.folder} is in the middle of a {operation}. Finish or abort it."
        return None

    def obstacle(self, old: str, new: str) -> str | None:
        """Why moving the base would disturb the operator; None if it would not."""
        if unsafe := self.unsafe():
            return unsafe
        git = self.checkout()
        if git is None:
            return None
        fields = git.run("diff-tree", "-r", "-z", "--name-status", old, new).fields
        incoming = dict(zip(fields[1::2], fields[::2], strict=True))
        folders = {str(parent) for name in incoming for parent in PurePosixPath(name).parents}
        clashing = {
            name
            for name in git.uncommitted()
            if name in incoming
            or name in folders
            or any(str(up) in incoming for up in PurePosixPath(name).parents)
        }
        # An ignored file is in no status, and may be the only copy.
        clashing |= {name for name, how in incoming.items() if how == "A" and (git.folder / name).is_file()}
        if clashing:
            clashing &= _unlike(git, new).difference(git.submodules_among(clashing))
        if not clashing:
            return None
        more = f" and {len(clashing) - FILES_NAMED} more" if len(clashing) > FILES_NAMED else ""
        named = ", ".join(map(readable, sorted(clashing)[:FILES_NAMED]))
        return f"Your uncommitted changes to {named}{more} are in the way. Commit, stash or move them."

    def advance(self, old: str, new: str) -> None:
        """Fails, changing nothing, unless the base can still be fast-forwarded."""
        if git := self.checkout():
            options = ("--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash")
            following = _submodules_that_follow(git, old, new)
            try:
                git("merge", *options, "--no-verify-signatures", new)
            except GitError:
                # git moves the files before the branch, and leaves them moved if the branch is locked.
                if not git.contains("HEAD", new):
                    git.attempt("read-tree", "-m", "-u", new, old)
                raise
            if following:
                git.attempt("submodule", "--quiet", "update", "--recursive", "--", *following, timeout=60)
        else:
            self.repo("update-ref", "-m", "wavedeck", f"refs/heads/{self.name}", new, old)


def _submodules_that_follow(git: Git, old: str, new: str) -> list[str]:
    """Those that the move changes, and that the operator has not."""
    moving = git.submodules_among(git.changed(old, new)) if (git.folder / ".gitmodules").exists() else []
    return [f":(literal){name}" for name in moving if not git.uncommitted(name)]


def _unlike(git: Git, commit: str) -> set[str]:
    """The files that are not already just as the commit has them, in both the index and the checkout."""
    staged = git.run("diff-index", "--cached", "-z", "--name-only", commit).fields
    return {*staged, *(name for name, status in git.uncommitted().items() if status[1] != " ")}


def _default_name(repo: Git) -> str:
    theirs = repo.attempt("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD").text
    usual = (theirs.removeprefix("refs/remotes/origin/"), "main", "master")
    return next((name for name in usual if name and repo.tip(name)), None) or repo.current_branch() or "main"
