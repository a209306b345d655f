"""Makes the commit that a revert's branch starts at."""

from collections.abc import Callable
from dataclasses import replace

from ...engine.job_base import Checkout
from ...engine.jobs import Undo
from ...errors import Refusal
from ...system.git import commits
from ...system.git.changes import change_between
from ...system.git.command import Git
from ...system.git.linear_history import apply_change, landed_on
from .commit_messages import worded_for, work_message
from .job_context import JobContext


def undone_tree(
    repo: Git, undo: Undo, tip: str, on_board: Callable[[str], bool]
) -> tuple[str, str, list[str]]:
    """The parent and the tree of a commit that undoes the merge, and the files where it conflicts with `tip`.

    One that conflicts follows the merge itself, so that merging the base into it shows the conflict.
    """
    if not repo.resolve(f"{undo.commit}^{{commit}}"):
        raise Refusal(f"The merge {undo.commit[:7]} is no longer in the repository. Use `git revert`.")
    onto = undo.onto or landed_on(repo, undo.commit, undo.head)
    if undo.head and repo.contains(onto, undo.head):  # Earlier versions did not record that.
        raise Refusal("It was merged by hand, so wavedeck cannot tell its commits. Use `git revert`.")
    # The status is set as the revert lands. Until then the board stays as it is, and so cannot conflict.
    edits = change_between(repo, onto, undo.commit).edits
    board = {
        path: repo.read(undo.commit, path) or b"" for path in edits if on_board(path) and all(edits[path])
    }
    before = commits.with_files(repo, repo("rev-parse", f"{onto}^{{tree}}"), board)
    tree, conflicts = apply_change(repo, tip, undo.commit, before)
    if conflicts and not repo.contains(tip, undo.commit):
        raise Refusal(
            f"The base was rewritten since {undo.commit[:7]}, and its revert conflicts. Use `git revert`."
        )
    return (undo.commit, before, conflicts) if conflicts else (tip, tree, [])


def undoing_commit(cx: JobContext, checkout: Checkout, undo: Undo, tip: str) -> str:
    parent, tree, _ = undone_tree(cx.repo, undo, tip, cx.tickets.is_board_file)
    message = replace(work_message(cx, checkout, undo.subject, type="revert"), body=undo.body)
    return commits.commit_tree(cx.repo, tree, [parent], worded_for(cx, checkout, tip, message))
