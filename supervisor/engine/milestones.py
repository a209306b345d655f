"""The short named sequences of a ticket's life. Each ends as one record in its thread."""

from . import events
from .context import Context
from .state import Milestone, Run

PLAN = "Reviewing a plan"
CHECKPOINT = "Passing a checkpoint"
MERGING = "Merging"
UNSTICKING = "Unsticking"

STEPS = {
    PLAN: ("read ticket and plan", "check its scope", "approve or send back"),
    CHECKPOINT: ("check the phase before it", "continue or send back"),
    MERGING: ("test the branch", "review the diff", "merge or send back"),
    UNSTICKING: ("look", "nudge", "restart", "block"),
}
OPTIONAL = {"review the diff", "nudge"}  # Passed over, they must not show as done.


def find(run: Run, name: str) -> Milestone | None:
    return next((milestone for milestone in run.milestones if milestone.name == name), None)


def reach_step(run: Run, name: str, step: int) -> None:
    """Moves a sequence to a step, first starting it ahead of any other if need be."""
    milestone = find(run, name)
    if milestone is None:
        run.milestones.append(milestone := Milestone(name, STEPS[name]))
    if (label := STEPS[name][step]) not in milestone.taken:
        milestone.taken.append(label)
    skipped = OPTIONAL.intersection(STEPS[name][:step]).difference(milestone.taken)
    milestone.steps = tuple(other for other in STEPS[name] if other not in skipped)
    milestone.current = milestone.steps.index(label)


def reach_review(run: Run) -> None:
    """A review belongs to the merge only if the branch has been tested on its way there."""
    if find(run, MERGING):
        reach_step(run, MERGING, 1)


def end_milestone(cx: Context, run: Run, name: str, outcome: str) -> None:
    if milestone := find(run, name):
        run.milestones.remove(milestone)
        if name == MERGING and STEPS[name][-1] not in milestone.taken and outcome != "merged":
            return  # A check or a review has said no, in its own record, before any merge was in prospect.
        steps = milestone.steps[: milestone.current + 1]
        cx.emit(events.MilestoneEnded(run.id, f"{name}: {outcome}", name=name, steps=steps, outcome=outcome))


def end_milestones(cx: Context, run: Run, outcome: str) -> None:
    for milestone in run.milestones[::-1]:
        end_milestone(cx, run, milestone.name, outcome)
