"""The fixer: one agent that repairs a base on which the checks fail, for every ticket that meets it."""

from ...board.ticket import Ticket
from ...errors import Refusal
from ...workflow.advance import begin
from .. import events
from ..context import Context
from ..run import branches, transitions
from ..state import Run

MAX_ROUNDS = 2


def _active_fixer(cx: Context) -> Run | None:
    fixers = (run for run in cx.state.runs.values() if run.kind == "fixer")
    return next((run for run in fixers if run.stage != "closing"), None)


def await_fixer(cx: Context, run: Run, fault: str) -> None:
    # After `down` or a reboot the environment may be another shell's, which no change to the code mends.
    if run.confined and (unset := ", ".join(cx.world.unset_variables)):
        reason = (
            f"The checks fail on {cx.settings.base} too, and sandbox.env names what is not set: {unset}. "
            "Set it, use `wavedeck down` and `wavedeck resume`, and retry; or take it out of sandbox.env"
        )
        transitions.block(cx, run, "base-broken", reason, fault)
        return
    if run.count("fixer rounds") > MAX_ROUNDS:
        reason = f"The checks still fail on {cx.settings.base} itself, after {MAX_ROUNDS} fixer rounds"
        transitions.block(cx, run, "base-broken", reason, fault)
        return
    try:
        fixer = _active_fixer(cx) or _start_fixer(cx, run, fault)
    except Refusal as broken_template:
        transitions.block(cx, run, "bad-workflow", str(broken_template), fault)
        return
    if cx.is_down(fixer.scope) and not cx.is_down(run.scope):
        fixer.scope = run.scope
    run.fault_is_old = bool(run.candidate and run.candidate.onto != cx.shared.base)
    transitions.set_stage(cx, run, "fix")
    run.fixer = fixer.id
    reason = f"The checks fail on {cx.settings.base} too; waits for {fixer.id}"
    transitions.hold(cx, run, "base-repair", reason)


def _start_fixer(cx: Context, run: Run, fault: str) -> Run:
    graph = cx.world.template("fixer")
    name = f"fixer-{cx.shared.base[:7]}"
    if name in cx.state.past or name in cx.state.runs:
        name += f"-{cx.number()}"
    title = f"Repair the checks on {cx.settings.base}"
    progress = begin(graph, {"fault": fault})
    branch = branches.new_checkout(cx, Ticket(name, title, type="fix")).branch
    fixer = Run(name, title, run.scope, "fixer", "fixer", cx.keep(graph), progress, cx.now, branch=branch)
    cx.state.runs[name] = fixer
    cx.emit(events.Accepted(name, f"{title}, for {run.id}", fault))
    return fixer


def follow_fixer(cx: Context, run: Run) -> None:
    fixer = cx.state.runs.get(run.fixer or "")
    found_nothing = fixer and fixer.need and fixer.need.code in ("no-change", "agent-blocked")
    if fixer is None or fixer.stage == "closing" or (found_nothing and run.fault_is_old):
        run.fixer = None
        transitions.set_stage(cx, run, "entering")
    elif fixer.leaving and not fixer.leaving.keep_as:  # Checking again would only start another.
        transitions.stop_awaiting_fixer(run)
        reason = f"The checks fail on {cx.settings.base} itself, and {fixer.id} was dropped"
        transitions.block(cx, run, "base-broken", reason)
    elif fixer.need and fixer.blocked and not fixer.at_budget:
        if not run.blocked:
            reason = f"The checks fail on {cx.settings.base} itself, and {fixer.id} could not repair them"
            transitions.block(cx, run, "base-broken", reason, fixer.need.detail)
    elif run.blocked:
        transitions.set_stage(cx, run, "fix")


def retire_fixer(cx: Context) -> None:
    """Ends a blocked fixer that no ticket waits for any more. Its work is kept."""
    fixer = _active_fixer(cx)
    if fixer and fixer.blocked and not any(run.fixer == fixer.id for run in cx.state.runs.values()):
        transitions.set_stage(cx, fixer, "closing")
