"""A round of review: the change, what is new in it since the last look, and the comments."""

from collections.abc import Mapping

from ...engine.state import LineComment, Run
from ...system.git import commits
from ...system.git.command import Git
from ..api.looks import looks_at
from ..api.views import ChangeView, CommentView, ReviewView, SinceView
from ..storage.snapshot import Snapshot
from .ticket_change import change_to_ship


def review_view(snapshot: Snapshot, now: ChangeView | None, run: Run | None, to_ship: bool) -> ReviewView:
    assert run  # Or asking for its change was refused.
    change = (change_to_ship(snapshot, run) if to_ship else None) or now
    return {
        "ticket": run.id,
        "change": change,
        "since": _since(snapshot, run, change) if change else None,
        "comments": _views(run.comments),
        "sent": _views(run.rejection.comments if run.rejection else {}),
        "has_later_work": change != now,
    }


def looks_this_round(snapshot: Snapshot, run: Run) -> list[tuple[float, str]]:
    """Less those whose commits git has since thrown away."""
    began = run.rejection.time if run.rejection else run.started
    looks = looks_at(snapshot.config.project, run.id)
    return [(at, commit) for at, commit in looks if at > began and _tree(snapshot.repo, commit)]


def _since(snapshot: Snapshot, run: Run, change: ChangeView) -> SinceView | None:
    """A look at what is there now does not count, or looking twice would hide what is new."""
    repo, now = snapshot.repo, _tree(snapshot.repo, change["new"])
    looks = looks_this_round(snapshot, run)
    marks = [(at, commit, False) for at, commit in looks if _tree(repo, commit) != now]
    if run.rejection and run.rejection.commit and _tree(repo, run.rejection.commit):
        marks.append((run.rejection.time, run.rejection.commit, True))
    if not (marks or looks):
        return None
    at, commit, rejected = marks[0] if marks else (*looks[0], False)
    # What was seen, carried onto today's start. Where that conflicts, the diff shows how it was resolved.
    tree, conflicts = commits.merge_trees(repo, commit, change["old"])
    return SinceView(
        old=tree, new=change["new"], seen=commit, time=at, rejected=rejected, conflicts=conflicts
    )


def _tree(repo: Git, commit: str) -> str:
    return repo.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", f"{commit}^{{tree}}").text


def _views(comments: Mapping[int, LineComment]) -> list[CommentView]:
    return [
        CommentView(
            number=number,
            place=it.place,
            path=it.path,
            first=it.first,
            last=it.last,
            removed=it.removed,
            commit=it.commit,
            lines=it.lines,
            text=it.text,
        )
        for number, it in list(comments.items())
    ]
