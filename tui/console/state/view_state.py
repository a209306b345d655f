"""What the console knows and shows: the latest status, and where the operator is in it."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from wavedeck.supervisor.service.api.views import DetailView, EventView, TicketView

from ..theming import ThemeStyles
from .diff_rows import DiffRows
from .keymap import Keymap
from .repositories import Repositories
from .status_index import Listing, StatusIndex

TABS = ("now", "screen", "task", "thread", "checks", "diff")


class Notice(NamedTuple):
    text: str
    style: str
    time: float


class TicketDetails(NamedTuple):
    """What is fetched only for the selected ticket."""

    ticket: str = ""
    detail: DetailView | None = None
    diff: DiffRows | None = None
    trouble: str = ""


def what_it_asks(ticket: TicketView) -> tuple[str, ...]:
    need = ticket["needs"]
    return (ticket["id"], need["kind"], need["detail"]) if need else (ticket["id"],)


@dataclass
class ViewState:
    keys: Keymap
    theme: ThemeStyles
    read_only: bool = False
    now: float = 0
    repositories: Repositories | None = None  # Only under `--all`,
    root: str = ""  # where this is the one that has been entered.
    epic: str | None = None
    snapshot: StatusIndex | None = None
    listing: Listing = field(default_factory=lambda: Listing([], {}))
    welcome: str | None = None  # Why there is nothing to show; None while that is not yet known.
    outage: str = ""
    starting: str = ""  # How far the start of a run has got.
    sought: str = ""  # The need to go to, once the status has come.
    view: str = "board"
    selected: str = ""
    marked: set[str] = field(default_factory=set)
    query: str = ""
    tab: str = "now"
    enlarged: bool = False
    hidden: set[str] = field(default_factory=lambda: {"wall"})  # The views that have no panel.
    details: TicketDetails = field(default_factory=TicketDetails)
    screens: dict[str, str] = field(default_factory=dict)
    notice: Notice | None = None
    activity: deque[EventView] = field(default_factory=lambda: deque(maxlen=500))

    @property
    def needs_outside(self) -> int:
        """How many tickets need a person in the other repositories."""
        return self.repositories.waiting_outside(self.root) if self.repositories else 0

    @property
    def looks_only(self) -> bool:
        """Whether looking must start no supervisor."""
        return self.read_only or bool(self.repositories)

    @property
    def order(self) -> list[str]:
        return self.listing.order[self.view]

    @property
    def index(self) -> int:
        return self.order.index(self.selected) if self.selected else 0

    @property
    def ticket(self) -> TicketView | None:
        return self.snapshot.tickets.get(self.selected) if self.snapshot else None

    @property
    def targets(self) -> list[TicketView]:
        """What an order applies to: the marked tickets, or else the selected one."""
        if self.marked and self.snapshot:
            return [ticket for name, ticket in self.snapshot.tickets.items() if name in self.marked]
        return [self.ticket] if self.ticket else []

    @property
    def own_details(self) -> TicketDetails:
        return self.details if self.details.ticket == self.selected else TicketDetails()

    @property
    def shown_tab(self) -> str:
        """With nothing to decide, Now stands for the tab that has the most to say."""
        ticket = self.ticket
        if self.tab != "now" or not ticket or ticket["needs"]:
            return self.tab
        if ticket["agent"] and ticket["agent"]["pane"] and ticket["phase"] != "ready":
            return "screen"
        return "task" if ticket["phase"] in ("todo", "queued", "backlog", "done", "archived") else "thread"

    @property
    def wants_diff(self) -> bool:
        need = self.ticket["needs"] if self.ticket and self.tab == "now" else None
        return self.tab == "diff" or bool(need and need["kind"] in ("merge", "checkpoint"))

    def open(self, epic: str | None) -> None:
        self.epic, self.snapshot, self.listing = epic, None, Listing([], {})
        self.welcome, self.outage, self.query, self.selected, self.enlarged = None, "", "", "", False
        self.marked.clear()

    def take(self, snapshot: StatusIndex) -> None:
        first, self.snapshot = self.snapshot is None, snapshot
        self.marked = {name for name in self.marked if name in snapshot.tickets}
        self.filter(self.query)
        if first:
            self._select_liveliest()
        if self.sought:
            self.go_to_need(self.sought)
            self.sought = ""

    def filter(self, query: str) -> None:
        """The selection follows its ticket; if that has left the view, it goes to what took its place."""
        index, self.query = self.index, query
        if self.snapshot:
            self.listing = self.snapshot.matching(query)
        if self.selected not in self.order:
            self.go_to(index)

    def show(self, view: str) -> None:
        self.view, self.enlarged, self.tab = view, False, "now"
        if self.selected not in self.order:
            self.go_to(0)

    def select(self, name: str) -> None:
        if name != self.selected:
            self.selected = name
            self.enlarged &= bool(name)

    def go_to(self, index: int) -> None:
        self.select(self.order[max(0, min(index, len(self.order) - 1))] if self.order else "")

    def go_to_need(self, name: str = "") -> bool:
        """To the next, unless one is named."""
        waiting = self.snapshot.everything.order["inbox"] if self.snapshot else []
        if name and name not in waiting:
            return False
        if waiting and (name or not self.listing.order["inbox"]):
            self.filter("")
        if not (needy := self.listing.order["inbox"]):
            return False
        name = name or needy[(needy.index(self.selected) + 1) % len(needy) if self.selected in needy else 0]
        if name not in self.order:
            self.view = "inbox"
        self.select(name)
        self.open_tab("now")
        return True

    def open_tab(self, tab: str) -> None:
        self.tab = tab
        self.hidden.discard(self.view)

    def _select_liveliest(self) -> None:
        columns = self.listing.columns
        lively = columns["needs"] or columns["working"] or columns["landing"]
        if lively and lively[0] in self.order:
            self.select(lively[0])
