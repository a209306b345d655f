"""A status, indexed for drawing. It is built off the interface's thread, as there may be 10,000 tickets."""

from collections import Counter
from functools import cached_property
from typing import Literal, get_args

from wavedeck.supervisor.service.api.views import Phase, StatusView, TicketView

from ....supervisor.service.api.views import FINISHED

Column = Literal["todo", "working", "needs", "landing", "done"]
COLUMN_OF: dict[Phase, Column] = {
    "backlog": "todo", "todo": "todo", "queued": "todo",
    "running": "working", "fix": "working",
    "waiting": "needs", "blocked": "needs",
    "ready": "landing", "pr-open": "landing",
    **dict.fromkeys(FINISHED, "done"),
}  # fmt: skip


class StatusIndex:
    def __init__(self, status: StatusView) -> None:
        self.status = status
        self.tickets = {ticket["id"]: ticket for ticket in status["tickets"]}
        self.held = {entry["id"]: entry["blockers"] for entry in status["held"]}
        self.places = {name: place for place, name in enumerate(status["merge_queue"], 1)}
        self.dependants: dict[str, list[str]] = {}
        for ticket in status["tickets"]:
            for blocker in ticket["blocked_by"]:
                self.dependants.setdefault(blocker, []).append(ticket["id"])
        self.everything = Listing(status["tickets"], self.places)
        self.counts = Counter({name: len(cards) for name, cards in self.everything.columns.items()})
        self.parked = sum(ticket["phase"] == "backlog" for ticket in self.everything.columns["todo"])
        clocks = (ticket["needs"] or ticket["agent"] for ticket in status["tickets"])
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
        return Listing([ticket for _, ticket in found], self.places)

    @cached_property
    def _searchable(self) -> list[tuple[str, TicketView]]:
        return [(_search_text(ticket), ticket) for ticket in self.status["tickets"]]


class Listing:
    """The ids of some tickets, in the order of each view."""

    def __init__(self, tickets: list[TicketView], places: dict[str, int]) -> None:
        self.columns: dict[Column, list[TicketView]] = {name: [] for name in get_args(Column)}
        for ticket in tickets:
            self.columns["needs" if ticket["needs"] else COLUMN_OF[ticket["phase"]]].append(ticket)
        self.columns["needs"].sort(key=_urgency)
        self.columns["landing"].sort(key=lambda ticket: places.get(ticket["id"], len(places) + 1))
        self.order = {
            "board": [ticket["id"] for cards in self.columns.values() for ticket in cards],
            "waves": [ticket["id"] for ticket in tickets],
            "inbox": [ticket["id"] for ticket in self.columns["needs"] if ticket["needs"]],
            "wall": [ticket["id"] for ticket in tickets if ticket["agent"] and ticket["agent"]["pane"]],
        }


def _urgency(ticket: TicketView) -> tuple[int, float]:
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
    if ticket["flaky"]:
        words.append("flaky")
    return " ".join(words).casefold()
