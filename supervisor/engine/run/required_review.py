"""The review that no workflow can leave out: of a fixer's work, or a change that may weaken the checks."""

from .. import events, milestones, prompts
from ..context import Context
from ..state import Run
from . import transitions

MAX_REJECTIONS = 5


def is_due(run: Run) -> bool:
    return (run.kind == "fixer" or bool(run.weakens)) and run.reviewed != run.commit


def is_under_way(cx: Context, run: Run) -> bool:
    return cx.node(run).kind == "ship"


def begin_review(cx: Context, run: Run) -> None:
    why = "it may weaken the checks" if run.weakens else "it is a repair of the checks"
    cx.emit(events.Note(run.id, f"Reviewing it before it ships, as {why}", "\n".join(run.weakens)))
    transitions.end_session(cx, run, run.sessions.get("reviewer"))
    milestones.reach_step(run, milestones.MERGING, 1)
    transitions.open_turn(cx, run, "reviewer", prompts.review_prompt(cx, run))


def end_review(cx: Context, run: Run, feedback: str) -> None:
    """With no feedback, it has passed."""
    run.turn = None
    if not feedback:
        transitions.set_stage(cx, run, "entering")
        return
    transitions.send_back(cx, run, f"The reviewer rejected the change:\n{feedback}")
    if run.count("required reviews") >= MAX_REJECTIONS:
        reason = f"Its review was rejected {MAX_REJECTIONS} times"
        transitions.block(cx, run, "review-rejected", reason, feedback)
