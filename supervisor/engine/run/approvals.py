"""Approve nodes and checkpoints: decided by a person, or in auto mode by the reviewer."""

from typing import Literal

from .. import events, milestones, prompts
from ..context import Context
from ..needs import Need
from ..state import Run
from . import transitions

MAX_CHECKPOINT_REJECTIONS = 5
MAX_CHECKPOINTS = 50


def _milestone_name(run: Run) -> str | None:
    if run.checkpoint:
        return milestones.CHECKPOINT
    return milestones.PLAN if "plan" in run.working_outputs else None


def _reach(run: Run, step: int) -> None:
    if name := _milestone_name(run):
        milestones.reach_step(run, name, step % len(milestones.STEPS[name]))


def ask_for_approval(cx: Context, run: Run) -> None:
    if cx.is_auto(run) and (run.checkpoint or cx.node(run).auto):
        _reach(run, -2)
        transitions.open_turn(cx, run, "reviewer", prompts.decision_prompt(cx, run))
    elif not run.need:
        _reach(run, -1)
        run.need = _ask_operator(cx, run)


def _ask_operator(cx: Context, run: Run) -> Need:
    if run.checkpoint:
        return transitions.raise_need(cx, run.id, "checkpoint", "Checkpoint", run.checkpoint, quotes=True)
    if plan := run.working_outputs.get("plan"):
        return transitions.raise_need(cx, run.id, "plan", "Its plan waits for approval", str(plan))
    question = prompts.rendered(cx, run)
    reason = "" if question else run.progress.node
    return transitions.raise_need(cx, run.id, "approval", reason, question, quotes=True)


def is_pending(cx: Context, run: Run) -> bool:
    """Whether a reviewer's verdict is such a decision, and not the outputs of a node of its own."""
    return bool(run.checkpoint) or cx.node(run).kind == "approve"


def decide(cx: Context, run: Run, passed: bool, why: str, by: Literal["operator", "reviewer"]) -> None:
    _reach(run, -1)
    transitions.end_session(cx, run, run.sessions.get("reviewer"))
    outcome = f"{'approved' if passed else 'sent back'} by the {by}"
    cx.emit(events.Decided(run.id, outcome.capitalize(), why, quotes=True, passed=passed, by=by))
    if name := _milestone_name(run):
        milestones.end_milestone(cx, run, name, outcome)
    must_be_heard = by == "operator" and not passed
    if not run.checkpoint:
        if must_be_heard:
            cx.add_note(run, why)
        feedback = "" if passed else why or "It was rejected, with no reason given."
        transitions.finish_step(cx, run, {"outcome": "pass" if passed else "reject", "feedback": feedback})
        return

    summary, run.checkpoint = run.checkpoint, ""
    run.turn, run.paused_turn = run.paused_turn, None
    verdict = "was approved. Continue." if passed else f"was sent back. What must change:\n{why}"
    said = f"Your checkpoint ({summary}) {verdict}"
    if must_be_heard:
        cx.add_note(run, said)
    transitions.follow_up(cx, run, prompts.GO_ON if must_be_heard else said, lasting=not must_be_heard)
    if not passed and run.count("checkpoint rejections") >= MAX_CHECKPOINT_REJECTIONS:
        reason = f"Its checkpoints were rejected {MAX_CHECKPOINT_REJECTIONS} times"
        transitions.block(cx, run, "too-many-checkpoints", reason, why)
    elif run.count("checkpoints") >= MAX_CHECKPOINTS:
        reason = f"It has stopped at {MAX_CHECKPOINTS} checkpoints without finishing"
        transitions.block(cx, run, "too-many-checkpoints", reason)
