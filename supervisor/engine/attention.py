"""Which events call for a person: a need, and a run that ends or can no longer move. Never their own act."""

from . import events, status
from .context import Context
from .inputs import Commented, Input, Order, RunRevert, Switch

JUST_NOW = 300.0  # Long enough for the checks that follow a `merge`.
CLEANING = 10.0  # And for the cleaning that follows a `drop`.
OWN_DOING = ("stopped", "reverted")


def mark_notices(cx: Context, told: Input) -> None:
    needs = [event for event in cx.events if isinstance(event, events.NeedRaised)]
    for need in needs:
        need.notice = need.code not in OWN_DOING and not isinstance(told, Commented)
    if needs or any(not isinstance(event, events.Held | events.Note) for event in cx.events):
        cx.shared.has_news = not needs
    if isinstance(told, Order | RunRevert):
        cx.shared.last_order = told.verb if isinstance(told, Order) else "revert", cx.now
    verb, ordered = cx.shared.last_order
    is_watched = cx.shared.alone_since is None and verb in ("merge", "revert")
    is_own = (
        isinstance(told, Order | Switch | Commented)
        or any(not need.notice for need in needs)
        or (is_watched and cx.now - ordered < JUST_NOW)
        or (verb == "drop" and cx.now - ordered < CLEANING)
    )
    for event in cx.events:
        if isinstance(event, events.ScopeEnded):
            event.notice = not is_own
    for name, scope in cx.state.scopes.items():
        was_moving = scope.moving
        scope.moving = not (scope.ended or cx.shared.down) and status.is_moving(cx, name)
        if was_moving and not (scope.moving or scope.ended or cx.shared.down or cx.shared.paused or is_own):
            if needs:  # One notice says both.
                needs[-1].stalled = True
            elif cx.shared.has_news:  # Or the need has said it all.
                text = f"{name} can go no further without you"
                cx.emit(events.ScopeStalled(None, text, epic=name, notice=True))
