"""Tickets that start on top of blockers which have passed, but have not landed yet."""

from ..context import Context
from ..jobs import Update
from ..run import transitions
from ..state import Run


def can_build_on(cx: Context, blocker: str) -> bool:
    """Whether the blocker has passed everything, and only waits for a person or a pull request."""
    run = cx.state.runs.get(blocker)
    if not cx.settings.stack or run is None or run.stage != "ready" or run.blocked or is_outdated(cx, run):
        return False
    return run.published is not None or (run.need is not None and run.need.kind == "merge")


def stack(cx: Context, run: Run, blockers: list[str]) -> None:
    for blocker in blockers:
        beneath = cx.state.runs[blocker]
        run.stacked |= {**beneath.stacked, blocker: beneath.commit}
        run.updates.append(Update(run.checkout, beneath.commit))


def _final_commit(cx: Context, blocker: str) -> str | None:
    """The commit that the blocker shipped or offers to ship; None while it is still being worked on."""
    run = cx.latest_run(blocker)
    if run is None or run.shipped_head:
        return run.shipped_head if run and run.merge_commit not in cx.shared.reverted else None
    return run.commit if run.stage == "ready" and not is_outdated(cx, run) else None


def is_outdated(cx: Context, run: Run) -> bool:
    for blocker, commit in run.stacked.items():
        beneath = cx.state.runs.get(blocker) or cx.state.past[blocker]
        if commit != beneath.shipped_head and (beneath.stage != "ready" or beneath.commit != commit):
            return True
        if beneath.merge_commit in cx.shared.reverted:
            return True
    return False


def unlanded(cx: Context, run: Run) -> list[str]:
    return [blocker for blocker in run.stacked if blocker not in cx.state.closed]


def keep_up(cx: Context, run: Run) -> bool:
    """Brings a ready run up to date with its blockers. Returns whether it may go on to ship."""
    if not is_outdated(cx, run):
        return True
    transitions.withdraw(cx, run)
    run.need = None
    final = {blocker: _final_commit(cx, blocker) for blocker in run.stacked}
    unsettled = [blocker for blocker, commit in final.items() if commit is None]
    if abandoned := [blocker for blocker in unsettled if blocker not in cx.state.runs]:
        fate = "was reverted" if cx.state.past[abandoned[0]].merge_commit else "ended without merging"
        transitions.block(cx, run, "stack-abandoned", f"It is built on {abandoned[0]}, which {fate}")
    elif unsettled:
        reason = f"Waits for {', '.join(unsettled)}, on which it is built, to be ready again"
        transitions.hold(cx, run, "stack-not-ready", reason)
    else:
        changed = {name: commit for name, commit in final.items() if commit and commit != run.stacked[name]}
        run.updates += [Update(run.checkout, commit, run.stacked[name]) for name, commit in changed.items()]
        run.stacked |= changed
        transitions.recheck(cx, run, f"{', '.join(changed)} changed beneath it")
    return False
