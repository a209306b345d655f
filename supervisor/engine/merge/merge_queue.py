"""The merge queue: candidates are gated side by side, each on the one ahead, and land one at a time."""

from dataclasses import replace

from ...board.plan import natural_key
from .. import events
from ..context import Context
from ..jobs import Land, Landing, Obstacle, Probe, Result
from ..run import finish, transitions
from ..scheduling import stacking
from ..state import Candidate, Run
from . import blame, candidates

PROBE_EVERY = 2.0


def may_ship(cx: Context, run: Run) -> bool:
    return not run.comments and (run.allowed == run.commit or (cx.is_auto(run) and not run.guarded))


def ask_to_merge(cx: Context, run: Run) -> bool:
    """Returns whether the run may ship, and asks the operator if not."""
    if may_ship(cx, run):
        if run.need and run.need.kind == "merge":
            run.need = None
        return True
    reason = f"Pull request {run.pr} waits to be merged" if run.published else "Ready to merge"
    if run.guarded:
        reason += f", but it changes {', '.join(run.guarded)}, which a person must look at"
    elif run.comments:
        reason += ", but for your comments, which `reject` sends"
    elif run.messaged == run.commit:
        is_busy = any(it.outbox or it.state == "working" for it in run.sessions.values())
        reason += (
            ", but its agent is at work on your message"
            if is_busy
            else ", as it was before your message. Any later work is checked first, or at `hand-in`"
        )
    if not run.need:
        account = "\n\n".join(filter(None, (run.summary, run.undone and f"Left undone: {run.undone}")))
        run.need = transitions.raise_need(cx, run.id, "merge", reason, account)
    elif run.need.kind == "merge" and run.need.lead != reason:  # The same need, so its token holds.
        run.need = replace(run.need, lead=events.headline(reason))
    return False


def ready_runs(cx: Context) -> list[Run]:
    ready = (run for run in cx.runs_up() if run.stage == "ready" and run.prepared)
    return sorted((run for run in ready if not run.blocked), key=lambda run: natural_key(run.id))


def must_follow(cx: Context, run: Run) -> list[str]:
    """The unlanded tickets that have to land before this one."""
    earlier = stacking.unlanded(cx, run)
    if cx.settings.schedule == "waves":
        key = natural_key(run.id)
        earlier += [other.id for other in _wave_of(cx, run) if natural_key(other.id) < key]
    return earlier


def _wave_of(cx: Context, run: Run) -> list[Run]:
    """The runs of the same wave that have neither landed nor stopped."""
    waves = cx.state.scopes[run.scope].waves
    return [
        other
        for other in cx.state.runs.values()
        if other.scope == run.scope
        and other.kind == run.kind == "ticket"
        and waves.get(other.id) == waves.get(run.id)
        and not (other.blocked or other.obstructed or other.merge_commit or other.stage == "closing")
        and run.id not in other.stacked
        and (other is run or not other.waits_for_host)
    ]


def wave_is_unfinished(cx: Context, run: Run) -> bool:
    if cx.settings.schedule != "waves" or run.kind != "ticket":
        return False
    waves = cx.state.scopes[run.scope].waves
    starting = cx.state.queued.group(("startable", run.scope))
    return any(other.stage != "ready" for other in _wave_of(cx, run)) or any(
        waves.get(name) == waves.get(run.id) for name in starting
    )


def drive_queue(cx: Context) -> None:
    queue = cx.shared.merge_queue
    for run in ready_runs(cx):
        if run.job or not stacking.keep_up(cx, run) or run.id in queue:
            continue
        if run.obstructed:
            run.job = cx.start(run.id, Probe(run.obstructed.onto, run.obstructed.commit), after=PROBE_EVERY)
        elif ask_to_merge(cx, run):
            if earlier := [name for name in must_follow(cx, run) if name not in queue]:
                transitions.hold(cx, run, "ship-order", f"Ships after {', '.join(earlier)}")
            elif wave_is_unfinished(cx, run):
                transitions.hold(cx, run, "wave-unfinished", "Ships when its wave is finished")
            else:
                run.hold = None
                queue.append(run.id)
                cx.changed = True
    _line_up(cx)
    if queue:
        _advance_head(cx, cx.state.runs[queue[0]])


def _line_up(cx: Context) -> None:
    """Each candidate sits on the nearest healthy one ahead of it, or is built again."""
    tip: str | None = cx.shared.base
    ahead: set[str] = set()
    healthy: set[str] = set()
    finishing: set[str] = set()  # Outdated commits whose first gates go on.
    for run in [cx.state.runs[name] for name in cx.shared.merge_queue]:
        earlier = set(must_follow(cx, run))
        if run.candidate and cx.is_landing(run):
            tip = run.candidate.commit
            healthy.add(run.id)
        elif not earlier <= ahead:
            transitions.withdraw(cx, run)
            continue
        elif old := _outdated(cx, run, tip, ahead, finishing):
            if old.stage == "gating" and old.round == "first":
                tip = None
                finishing.add(old.commit)
        elif tip is None or len(ahead) >= cx.settings.ship.depth or not earlier <= healthy:
            transitions.drop_candidate(cx, run)
        else:
            candidate = candidates.ensure(cx, run, tip)
            if candidate.stage == "building":
                tip = None
            elif candidate.stage == "passed" or (
                candidate.stage in ("waiting", "gating") and candidate.round == "first"
            ):
                tip = candidate.commit
                healthy.add(run.id)
        ahead.add(run.id)


def _outdated(
    cx: Context, run: Run, tip: str | None, ahead: set[str], finishing: set[str]
) -> Candidate | None:
    """The run's candidate, if the base has moved under it and it can still show a fault of the run's own."""
    if not (it := run.candidate):
        return None
    if it.onto in (cx.shared.base, cx.shared.gated):
        it.footing = "landed"
    elif not it.footing and any(
        it.onto == other.commit for name in ahead for other in cx.state.runs[name].passed
    ):
        it.footing = "passed"
    # Nobody is blamed for failing on work that never landed, so at the head it is built again.
    is_due = not ahead and it.stage == "suspect" and it.footing == "passed"
    is_sound = it.footing or it.onto in finishing
    return it if it.onto != tip and is_sound and not is_due and candidates.is_seen_through(cx, run) else None


def _advance_head(cx: Context, run: Run) -> None:
    candidate = run.candidate
    if candidate is None or run.job:
        return
    if candidate.stage != "passed":
        candidates.handle_failure(cx, run, candidate)
    elif transitions.hear_out(cx, run):
        run.job = cx.start(run.id, Land(run.checkout, candidate.onto, candidate.head, candidate.commit))


def on_landing(cx: Context, run: Run, result: Landing | Obstacle) -> None:
    candidate = run.candidate
    assert candidate is not None
    if isinstance(result, Obstacle):
        transitions.withdraw(cx, run)
        run.obstructed = candidate
        run.need = transitions.raise_need(cx, run.id, "checkout-in-the-way", result.reason)
    elif result.outcome == "landed":
        cx.shared.gated = candidate.commit
        blame.note_good_base(cx, candidate.commit, candidate.checks)
        finish.on_merged(cx, run, candidate, candidate.commit, candidate.onto)
    elif result.outcome == "branch-moved":
        transitions.recheck_edits(cx, run)
    else:
        cx.emit(events.Note(run.id, f"{cx.settings.base} moved; building the candidate again"))


def on_probed(cx: Context, run: Run, result: Result) -> None:
    if not isinstance(result, Obstacle):
        transitions.set_stage(cx, run, "ready")
