"""A status, indexed for drawing. It is built off the interface's thread, as there may be 10,000 tickets."""

from collections import Counter
from collections.abc import Container, Sequence
from functools import cached_property
from typing import Literal, get_args

from wavedeck.supervisor.service.api.views import FINISHED, Phase, StatusView, TicketView, has_screen

Column = Literal["todo", "working", "needs", "landing", "done"]
COLUMN_OF: dict[Phase, Column] = {
    "backlog": "todo", "todo": "todo", "queued": "todo",
    "running": "working", "fix": "working",
    "waiting": "needs", "blocked": "needs",
    "ready": "landing", "pr-open": "landing",
    **dict.fromkeys(FINISHED, "done"),
}  # fmt: skip


class StatusIndex:
    def __init__(self, status: StatusView, of_every_run: Sequence[TicketView] = ()) -> None:
        self.status, self.run_state = status, status["run"]["state"] if status["run"] else None
        self.tickets = {ticket["id"]: ticket for ticket in status["tickets"]}
        # What needs a person in the other epics. Only the inbox lists these.
        self.elsewhere = {t["id"]: t for t in of_every_run if t["needs"] and t["id"] not in self.tickets}
        self.tickets |= self.elsewhere
        self.longest_id = max(map(len, self.tickets), default=0)
        self.confined = status["run"]["confined"] if status["run"] else None
        self.held = {entry["id"]: entry["blockers"] for entry in status["held"]}
        self.places = {name: place for place, name in enumerate(status["merge_queue"], 1)}
        self.dependants: dict[str, list[str]] = {}
        for ticket in status["tickets"]:
            for blocker in ticket["blocked_by"]:
                self.dependants.setdefault(blocker, []).append(ticket["id"])
        self.everything = Listing(list(self.tickets.values()), self.places, self.elsewhere)
        self.waiting = len(self.everything.order["inbox"])
        self.counts = Counter({name: len(cards) for name, cards in self.everything.columns.items()})
        self.parked = sum(
            self.tickets[name]["phase"] == "backlog" for name in self.everything.columns["todo"]
        )
        clocks = (ticket["needs"] or ticket["agent"] for ticket in self.tickets.values())
        started = status["run"]["started"] if status["run"] else 0
        self.newest = max([started, *(clock["since"] for clock in clocks if clock)])

    def is_finished(self, name: str) -> bool:
        return name in self.tickets and COLUMN_OF[self.tickets[name]["phase"]] == "done"

    def matching(self, query: str) -> "Listing":
        """The tickets that have every word of the query, and none that it marks with `!`."""
        words = [word for word in query.casefold().split() if word != "!"]
        if not words:
            return self.everything
        found = self._searchable
        for word in words:
            unwanted, sought = word[0] == "!", word.removeprefix("!")
            found = [pair for pair in found if (sought in pair[0]) != unwanted]
        return Listing([ticket for _, ticket in found], self.places, self.elsewhere)

    @cached_property
    def _searchable(self) -> list[tuple[str, TicketView]]:
        return [(_search_text(ticket), ticket) for ticket in self.tickets.values()]


class Listing:
    """The ids of some tickets, in the order of each view."""

    def __init__(
        self, found: list[TicketView], places: dict[str, int], elsewhere: Container[str] = ()
    ) -> None:
        tickets = [ticket for ticket in found if ticket["id"] not in elsewhere]
        needy = [ticket["id"] for ticket in sorted((t for t in found if t["needs"]), key=urgency)]
        self.columns: dict[Column, list[str]] = {name: [] for name in get_args(Column)}
        self.columns["needs"] = [name for name in needy if name not in elsewhere]
        for ticket in tickets:
            if not ticket["needs"]:
                self.columns[COLUMN_OF[ticket["phase"]]].append(ticket["id"])
        self.columns["landing"].sort(key=lambda name: places.get(name, len(places) + 1))
        self.order = {
            "board": [name for cards in self.columns.values() for name in cards],
            "waves": [ticket["id"] for ticket in tickets],
            "inbox": needy,
            "wall": [ticket["id"] for ticket in tickets if has_screen(ticket)],
        }


def urgency(ticket: TicketView) -> tuple[int, float]:
    need = ticket["needs"]
    return (-need["holds_up"], need["since"]) if need else (1, 0)


def _search_text(ticket: TicketView) -> str:
    need, agent = ticket["needs"], ticket["agent"]
    words = [ticket["id"], ticket["title"], ticket["phase"], ticket["template"], ticket["step"] or ""]
    if ticket["phase"] == "backlog":
        words.append("parked")
    if need:
        words += ["needs", need["kind"]]
    if agent:
        words += [agent["name"], agent["state"], agent["kind"] or ""]
    if ticket["host"]:
        words.append(f"@{ticket['host']}")
    if ticket["flaky"]:
        words.append("flaky")
    return " ".join(words).casefold()
