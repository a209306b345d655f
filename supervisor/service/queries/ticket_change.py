"""The two commits between which a ticket's own change lies."""

from ...engine.job_base import JobSettings
from ...engine.state import Run
from ...errors import Refusal
from ...system.executor import LocalExecutor
from ...system.git import commits
from ...system.git.changes import existing_commits
from ...system.git.unfinished_work import snapshot_of, unfinished_ref
from ...system.git.worktree import Worktree
from ..api.views import ChangeView
from ..project.sandboxing import confinement_for
from ..storage.snapshot import Snapshot


def change_to_ship(snapshot: Snapshot, run: Run | None) -> ChangeView | None:
    """What `merge` would let through, if the run is ready."""
    if not (run and run.stage == "ready" and run.commit):
        return None
    return ChangeView(old=snapshot.base.own_start(run.commit, list(run.stacked.values())), new=run.commit)


def own_change(snapshot: Snapshot, executor: LocalExecutor, name: str, run: Run | None) -> ChangeView | None:
    """This includes what an agent or a person has done in its folder, but not handed in yet."""
    if run is None:
        raise Refusal(f"{name} has not started, so it has no change yet.")
    repo, stacked = snapshot.repo, list(run.stacked.values())
    if run.stage == "closing" and run.merge_commit and run.shipped_head:
        before = run.merged_onto if run.merged_onto not in ("", run.merge_commit) else f"{run.merge_commit}^"
        if len(existing_commits(repo, heads := {run.shipped_head, *stacked})) < len(heads):
            # After a squash or a rebase nothing holds the branch's own commits, and git has pruned them.
            return ChangeView(old=repo("rev-parse", before), new=run.merge_commit)
        start = commits.own_start(repo, run.shipped_head, [before, *stacked])
        return ChangeView(old=start, new=run.shipped_head)
    settings = JobSettings.of(snapshot.world.settings)
    worktree = Worktree(
        repo, run.checkout.folder, confinement_for(snapshot.config.project, executor, settings)
    )
    worktree.sync(run.checkout.branch)
    head = repo.tip(run.checkout.branch) or run.commit
    if not head:
        return None
    if run.stage != "closing":
        fetched = repo.resolve(unfinished_ref(run.checkout.branch)) if run.placement else None
        head = snapshot_of(worktree, head) or fetched or head
    return ChangeView(old=snapshot.base.own_start(head, stacked), new=head)
