"""Usage limits: which agent is at one, until when, and who stands in. Their times are the wall clock's."""

from .. import events
from ..context import Context
from ..queued import Queued
from ..state import Run, Session, Turn

LIMIT_WAIT = 5 * 60  # When the screen does not say how long a usage limit lasts.
PROBE_AFTER = 3600  # A top-up or a new plan ends a limit early, and only a request can show it.
CLOCK_CHECK = 60  # No timer runs while the machine sleeps.
WORKS_AFTER = 60  # Some programs look busy for most of a minute while they are being refused.


def is_spent(cx: Context, agent: str) -> bool:
    return cx.wall < cx.shared.limits.get(agent, 0)


def is_limited(cx: Context, agent: str) -> bool:
    """Whether the agent's limit lasts, and it is too soon to try it again."""
    if not is_spent(cx, agent):
        return False
    left = min(cx.shared.limits[agent], cx.shared.limits_met.get(agent, 0) + PROBE_AFTER) - cx.wall
    return not cx.reached(cx.now + min(left, CLOCK_CHECK))


def waits_for_provider(waiting: Run | Queued) -> bool:
    return waiting.hold is not None and waiting.hold.code in ("usage-limit", "outage")


def note_limit(cx: Context, agent: str, retry_in: float | None) -> None:
    known = is_limited(cx, agent)
    if retry_in or not known:
        end = cx.wall + (retry_in or LIMIT_WAIT)
        cx.shared.limits[agent] = max(end, cx.shared.limits[agent]) if known else end
        cx.shared.limits_met[agent] = cx.wall


def lift_limit(cx: Context, agent: str, why: str) -> None:
    if is_spent(cx, agent):
        cx.emit(events.Note(None, f"No longer waiting for the usage limit of {agent}: {why}"))
        del cx.shared.limits[agent]


def note_work(cx: Context, session: Session, *, reported: bool = False) -> None:
    """Work that began before the limit was met proves nothing: it may all be one long command."""
    if not is_spent(cx, session.agent) or session.woke <= cx.shared.limits_met.get(session.agent, 0):
        return
    busy = session.state == "working" and not session.status.background
    if reported or (busy and cx.reached(session.since + WORKS_AFTER)):
        lift_limit(cx, session.agent, "it is working again")


def describe_limit(cx: Context, agent: str) -> str:
    end = cx.shared.limits[agent]
    is_near = end - cx.shared.limits_met.get(agent, 0) < 12 * 3600
    until = cx.world.local_time(end).strftime("%H:%M" if is_near else "%b %d, %H:%M")
    return f"the usage limit of {agent}, until {until}"


def new_author(cx: Context, named: str | None) -> str:
    """Who would be given a new ticket now. A ticket that names its agent gets no other."""
    use = cx.settings.agent.use
    # A new ticket is no way to probe a limit, since it would then have to wait for its end.
    return named or (is_spent(cx, use) and _fallback(cx)) or use


def agent_for(cx: Context, run: Run, turn: Turn) -> str:
    """The turn's own agent, or the one that stands in for it."""
    if not is_spent(cx, turn.agent):
        return turn.agent
    if turn.role == "reviewer":
        return (is_limited(cx, turn.agent) and _fallback(cx)) or turn.agent
    is_new = turn.role not in run.sessions and not run.files
    return (is_new and not (run.agent or cx.node(run).agent) and _fallback(cx)) or turn.agent


def _fallback(cx: Context) -> str | None:
    fallback = cx.settings.agent.fallback
    return None if fallback and is_spent(cx, fallback) else fallback
