"""How things stand: a run's phase, where its time goes, and whether anything can move without a person."""

from typing import Literal

from ..board.plan import Plan
from . import capacity
from .agent import permissions, provider_limits, sessions
from .agent_jobs import Dismiss
from .context import Context
from .merge import gate_hosts, pull_requests
from .scheduling import placement
from .state import Run, RunOutline, Session, Spending

RunPhase = Literal[
    "running", "fix", "waiting", "blocked", "ready", "pr-open", "merged", "no-ship", "archived"
]


def phase(run: Run) -> RunPhase:
    if run.given_up and run.kind != "ticket":
        return "archived"
    if run.stage == "closing":
        return "blocked" if run.failure else "merged" if run.merge_commit else "no-ship"
    if run.blocked:
        return "blocked"
    if run.stage == "ready":
        return "pr-open" if run.published and run.published.candidate.head == run.commit else "ready"
    if run.needs:
        return "waiting"
    return "fix" if run.stage == "fix" else "running"


def main_session(run: Run) -> Session | None:
    """The agent that a person would want to look at."""
    asking = (session for session in run.sessions.values() if session.need)
    has_turn = run.sessions.get(run.turn.role) if run.turn else None
    return next(asking, has_turn or next(iter(run.sessions.values()), None))


def _worked(cx: Context, outline: RunOutline) -> float:
    run = None if outline.ended else cx.state.runs.get(outline.id)
    ongoing = cx.now - run.spending_since if run and run.spending in ("agents", "gates") else 0
    return outline.agents + outline.gates + ongoing


def estimate_remaining(cx: Context, runs: list[RunOutline], plan: Plan) -> float | None:
    """The longer of the longest chain and the work shared out, if each ticket takes what they have so far."""
    samples = [_worked(cx, run) for run in runs if run.is_merged_ticket]
    if not samples:
        return None
    usual = sum(samples) / len(samples)
    done = {run.id: min(_worked(cx, run), usual * 0.9) for run in runs if not run.ended}
    left = [name for name in plan.wave_of if name not in cx.state.closed]
    agents = 1 if cx.settings.schedule == "serial" else cx.world.max_agents
    longest = max((plan.chain.get(name, 1) * usual - done.get(name, 0) for name in left), default=0)
    return round(max(longest, sum(usual - done.get(name, 0) for name in left) / agents))


def record_time(cx: Context, run: Run) -> None:
    spending: Spending | None = None
    if cx.is_down(run.scope):
        pass
    elif run.needs:
        spending = "person"
    elif run.waits_for_host:
        pass
    elif run.stage == "turn" and sessions.at_work(run):
        spending = None if provider_limits.waits_for_provider(run) else "agents"
    elif run.candidate or run.stage == "command":
        spending = "gates"
    if spending != run.spending:
        if run.spending:
            run.spent[run.spending] = run.spent.get(run.spending, 0) + cx.now - run.spending_since
        run.spending, run.spending_since = spending, cx.now


def _moves_by_itself(cx: Context, run: Run) -> bool:
    awake = (s for s in run.sessions.values() if not (run.blocked or s.is_waking))
    if any(s.job or permissions.will_be_denied(cx, run, s) for s in awake):
        return True
    if run.published and run.published.request.state == "merged" and not run.published.trouble:
        return True
    if run.at_budget:  # Until its agents have been ended.
        ending = (it for it in cx.state.jobs.values() if isinstance(it.job, Dismiss) and not it.attempts)
        return any(it.ticket == run.id for it in ending)
    if run.need or run.stage == "fix":
        return False
    if run.stage == "ready":
        return bool(
            run.job or run.candidate or run.id in cx.shared.merge_queue or pull_requests.is_current(run)
        )
    if run.turn and sessions.wants_place(run):
        return provider_limits.is_limited(cx, provider_limits.agent_for(cx, run, run.turn))
    return not run.needs or run.needs.code == "still"  # That ends in a restart at the latest.


def _is_peer(cx: Context, scope: str, other: str) -> bool:
    """Work that was left down sets nothing free that is up."""
    return scope not in cx.shared.left_down or other in cx.shared.left_down


def is_moving(cx: Context, scope: str) -> bool:
    """Whether the scope will get further with no person's help."""
    state, members = cx.state, cx.state.scopes[scope].waves
    moving = [
        run.id for run in state.runs.values() if _is_peer(cx, run.scope, scope) and _moves_by_itself(cx, run)
    ]
    if any(state.runs[name].scope == scope for name in moving):
        return True  # The usual case.
    inspected = state.queued.group("inspected")
    moving += [name for name in inspected if _is_peer(cx, state.queued[name].scope, scope)]
    runs = {name: run for name, run in state.runs.items() if run.scope == scope or name in members}
    if any(name in runs for name in moving) or any(
        state.jobs[w.job].attempts < 3 for w in state.writes.values()
    ):
        return True
    # What waits for its turn, a blocker or the fixer may be set free by the work of another scope.
    if not (moving or state.queued.group("limited") or _queue_lacks_host(cx)):
        return False
    others = (state.queued.group(("waits", other)) for other in state.scopes)
    return (
        any(not run.needs for run in runs.values())
        or bool(state.queued.group(("waits", scope)))
        or any(
            state.queued[name].scope == scope or name in members for name in moving if name in state.queued
        )
        or not all(map(members.keys().isdisjoint, others))
    )


def _queue_lacks_host(cx: Context) -> bool:
    if cx.shared.paused or not capacity.why_no_host(cx):
        return False
    return any(cx.state.queued.group(("startable", scope)) for scope in cx.state.scopes)


def why_host_is_awaited(cx: Context, scope: str) -> str | None:
    """Empty unless only a host can get the scope further. None until every host has been tried."""
    if any(capacity.trouble_of(cx, host) is None for host, limit in cx.world.host_limits.items() if limit):
        return None
    moving = [run for run in cx.runs_up() if _moves_by_itself(cx, run)]
    waits = {run.id: wait_for_host(cx, run) for run in moving}
    if not all(waits.values()):
        return ""
    if any(run.waits_for_host and set(placement.destinations(cx, run)) - set(run.troubles) for run in moving):
        return ""  # It will move.
    own = [waits[run.id] for run in moving if run.scope == scope]
    if not own and cx.state.queued.group(("startable", scope)):
        return "" if cx.shared.paused else capacity.why_no_host(cx)
    return next(iter(own), "")


def wait_for_host(cx: Context, run: Run) -> str:
    """Why the run, or its gate, waits for a host; empty if neither does."""
    if run.hold and run.waits_for_host:
        return run.hold.reason
    if run.candidate and capacity.uses_hosts(cx):
        return gate_hosts.why_gate_waits(cx, run, run.candidate)
    return ""
