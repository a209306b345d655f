"""Which tickets must be compared with the board again. After a new reading of it, all must."""

from ...board.plan import Plan, natural_key
from ...board.ticket import Ticket
from ..context import Context
from .changed_tickets import ChangedTickets


class PlanTally:
    """How many tickets of a plan are unfinished, as one scope last counted them."""

    def __init__(self, cx: Context, scope: str, plan: Plan) -> None:
        self.is_new = True
        self.left = 0
        self._plan = plan
        self._counts = dict.fromkeys((ticket.id for ticket in plan.tickets), 0)
        self._epics = self._counts.keys() & cx.board.children.keys()
        self._epics |= self._counts.keys() & cx.state.scopes[scope].inner
        self._changed = ChangedTickets()

    def doubted(self, cx: Context) -> list[Ticket]:
        """An inner epic always is, since it stands for other tickets."""
        changed, self.is_new = self._changed.take(cx), False
        if changed is None:
            return list(self._plan.tickets)
        names = self._counts.keys() & {*changed.entries, *changed.standings, *cx.state.runs, *self._epics}
        return [cx.board.tickets[name] for name in sorted(names, key=natural_key)]

    def note(self, name: str, count: int) -> None:
        self.left += count - self._counts[name]
        self._counts[name] = count


class BoardReview:
    def __init__(self) -> None:
        self._for_closed, self._for_queued = ChangedTickets(), ChangedTickets()
        self._tallies: dict[tuple[str, int], PlanTally] = {}
        self._general: object = None

    def doubted_closed(self, cx: Context) -> list[str]:
        changed = self._for_closed.take(cx)
        return [*(cx.state.closed if changed is None else changed.standings & cx.state.closed.keys())]

    def doubted_queued(self, cx: Context) -> list[str]:
        if (changed := self._for_queued.take(cx)) is None:
            return list(cx.state.queued)
        moved = filter(None, map(cx.board.tickets.get, changed.standings))
        return cx.state.queued.in_order(
            {*changed.entries, *changed.standings, *(e for t in moved for e in t.epics)}
        )

    def begin(self, cx: Context) -> None:
        """Before the plans are gone through."""
        scopes = (item for item in cx.state.scopes.items() if not item[1].ended and item[1].tickets != ())
        facts = [(name, id(it), it.started, it.auto, [*it.withdrawn]) for name, it in scopes]
        general = id(cx.world), facts, cx.shared.left_down
        if general != self._general:
            self._general, self._tallies = general, {}

    def tally(self, cx: Context, scope: str, plan: Plan) -> PlanTally:
        if (key := (scope, id(plan))) not in self._tallies:  # A tally keeps its plan, and so its id.
            self._tallies[key] = PlanTally(cx, scope, plan)
        return self._tallies[key]
