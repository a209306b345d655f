"""Which events call for a person: a need, and a run that ends or can no longer move. Never their own act."""

from . import capacity, events, status
from .context import Context
from .inputs import Commented, Input, Order, RunRevert, Switch

JUST_NOW = 300.0  # Long enough for the checks that follow a `merge`.
CLEANING = 10.0  # And for the cleaning that follows a `drop`.
STILL_NOTICES = 3  # For one ticket. A program with no spinner goes still at every slow answer.
OWN_DOING = ("stopped", "reverted")
LEFT_BY_DROP = ("stack-abandoned", "base-broken")


def mark_notices(cx: Context, told: Input) -> None:
    if isinstance(told, Order | RunRevert):
        cx.shared.last_order = told.verb if isinstance(told, Order) else "revert", cx.now
        cx.shared.last_ordered = told.ticket
    verb, ordered = cx.shared.last_order
    merged = cx.shared.last_ordered if verb == "merge" and cx.now - ordered < JUST_NOW else None
    is_dropping = verb == "drop" and cx.now - ordered < CLEANING
    own_doing = (*OWN_DOING, *(LEFT_BY_DROP if is_dropping else ()))
    needs = [event for event in cx.events if isinstance(event, events.NeedRaised)]
    for need in needs:
        need.notice = need.code not in own_doing and not isinstance(told, Commented)
    is_watched = cx.shared.alone_since is None and verb in ("merge", "revert")
    is_own = (
        isinstance(told, Order | Switch | Commented)
        or any(not need.notice for need in needs)
        or (is_watched and cx.now - ordered < JUST_NOW)
        or is_dropping
    )
    for need in needs:
        if need.code == "still" and (run := cx.state.runs.get(need.ticket or "")):
            need.notice &= run.tally.get("stills", 0) <= STILL_NOTICES
    for event in cx.events:
        if isinstance(event, events.ScopeEnded):
            event.notice = not is_own
    news = [event for event in cx.events if not isinstance(event, events.Held | events.Note)]
    for name, scope in cx.state.scopes.items():
        if scope.ended:
            continue
        ours = [event for event in news if event.ticket in scope.waves or _scope_of(cx, event) == name]
        asks = [event for event in ours if isinstance(event, events.NeedRaised)]
        was_moving, scope.moving = scope.moving, not cx.is_down(name) and status.is_moving(cx, name)
        if ours:
            scope.has_news = not asks
        # Another run's work makes this one look as if it might move, so it may stop many times over.
        if was_moving and not scope.moving and (asks or scope.has_news):
            follows_merge = not asks and merged is not None and (merged == name or merged in scope.waves)
            if not (cx.is_down(name) or cx.shared.paused or is_own or follows_merge):
                _tell_of_stall(cx, name, asks or needs)
            scope.has_news = False
        if capacity.uses_hosts(cx):
            _tell_of_lack(cx, name)


def _tell_of_lack(cx: Context, name: str) -> None:
    scope = cx.state.scopes[name]
    why = status.why_host_is_awaited(cx, name) if scope.moving else ""
    if why and not scope.lacks_host:
        cx.emit(events.HostAwaited(None, f"{name} stands still. {why}", epic=name, notice=True))
    scope.lacks_host = scope.lacks_host if why is None else bool(why)


def _scope_of(cx: Context, event: events.Event) -> str | None:
    return run.scope if (run := cx.state.runs.get(event.ticket or "")) else None


def _tell_of_stall(cx: Context, name: str, needs: list[events.NeedRaised]) -> None:
    if needs:  # One notice says both.
        needs[-1].stalled = True
    else:
        cx.emit(events.ScopeStalled(None, f"{name} can go no further without you", epic=name, notice=True))
