"""Work that is in no commit yet, as a snapshot: to show it, or to carry it to another machine."""

from ..guarded_files import write_below
from . import commits, salvage, setup_files
from .worktree import Worktree


def unfinished_ref(branch: str) -> str:
    """In a repository that has no worktree for the branch: the latest snapshot from where it has one."""
    return f"refs/wavedeck/unfinished/{branch}"


def agreed_ref(branch: str) -> str:
    """Where a branch was when this repository and the host of its worktree last had it alike."""
    return f"refs/wavedeck/agreed/{branch}"


def snapshot_of(worktree: Worktree, head: str) -> str | None:
    """A commit of the files as they stand, on top of `head`, if they hold any work."""
    if not ((record := worktree.record()) and record.filled and setup_files.unsaved_work(worktree)):
        return None
    git = worktree.git
    parents, tree = filter(None, [head, git.resolve("MERGE_HEAD")]), setup_files.tree_of_work(worktree)
    return worktree.export(commits.commit_tree(git, tree, parents, "Unfinished work", lasting=False))


def restore_unfinished(worktree: Worktree, branch: str) -> None:
    """Into a worktree that has just been made. The files come back uncommitted, as they were."""
    repo, git, ref = worktree.repo, worktree.git, unfinished_ref(branch)
    if not (snapshot := repo.resolve(ref)):
        return
    head, *merging = repo("rev-parse", f"{snapshot}^@").split() or [""]
    if head == repo.tip(branch):
        git("read-tree", "--reset", "-u", snapshot)
        if merging:
            write_below(git.own_folder(), git.own_folder() / "MERGE_HEAD", f"{merging[0]}\n".encode())
        else:
            git("reset", "--quiet")
    else:
        kept = salvage.keep_on_branch(repo, worktree.folder.name, snapshot)
        worktree.tell(f"The branch has moved on from its unfinished work, which is kept as the branch {kept}")
    repo("update-ref", "-d", ref)
