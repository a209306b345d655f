"""What the console knows and shows: the latest status, and where the operator is in it."""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from textual.geometry import Region

from wavedeck.supervisor.service.api.views import DetailView, EventView, TicketView

from .actions import Keymap
from .diff_rows import DiffRows
from .status_index import Listing, StatusIndex

VIEWS = ("board", "waves", "inbox", "wall")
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


@dataclass
class Layout:
    """What the last frame found out, for the keys, the mouse and the fetcher."""

    panel: Region = field(default_factory=Region)
    page: int = 1  # Tickets to a page.
    across: int = 1  # Tiles to a row of the wall.
    screens: list[str] = field(default_factory=list)
    wants_diff: bool = False
    shows_need: bool = False  # The thing to decide is in view: of a dialog, its last line too.
    top: int = 0  # The first row in the panel.
    rows: int = 1
    overflow: int = 0
    files: list[int] = field(default_factory=list)  # The rows at which a diff's files begin.


@dataclass
class ViewState:
    keys: Keymap
    read_only: bool = False
    now: float = 0
    epic: str | None = None
    snapshot: StatusIndex | None = None
    listing: Listing = field(default_factory=lambda: Listing([], {}))
    welcome: str | None = None  # Why there is nothing to show; None while that is not yet known.
    outage: str = ""
    view: str = "board"
    selected: str = ""
    marked: set[str] = field(default_factory=set)
    query: str = ""
    tab: str = "now"
    enlarged: bool = False
    hidden: set[str] = field(default_factory=lambda: {"wall"})  # The views that have no panel.
    scroll: int | None = None  # None: wherever the tab opens.
    tops: Counter[str] = field(default_factory=Counter)  # How far each list is scrolled.
    details: TicketDetails = field(default_factory=TicketDetails)
    screens: dict[str, str] = field(default_factory=dict)
    notice: Notice | None = None
    activity: deque[EventView] = field(default_factory=lambda: deque(maxlen=500))
    layout: Layout = field(default_factory=Layout)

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

    def filter(self, query: str) -> None:
        """The selection follows its ticket; if that has left the view, it goes to what took its place."""
        index, self.query = self.index, query
        if self.snapshot:
            self.listing = self.snapshot.matching(query)
        if self.selected not in self.order:
            self.go_to(index)

    def show(self, view: str) -> None:
        self.view, self.enlarged, self.tab, self.scroll = view, False, "now", None
        if self.selected not in self.order:
            self.go_to(0)

    def select(self, name: str) -> None:
        if name != self.selected:
            self.selected, self.scroll = name, None
            self.enlarged &= bool(name)

    def go_to(self, index: int) -> None:
        self.select(self.order[max(0, min(index, len(self.order) - 1))] if self.order else "")

    def go_across(self, step: int) -> None:
        if self.view == "wall":
            self.go_to(self.index + step)
        elif self.view == "board" and self.selected:
            columns = [(name, cards) for name, cards in self.listing.columns.items() if cards]
            row, at = self.index, 0
            while row >= len(columns[at][1]):
                row, at = row - len(columns[at][1]), at + 1
            if 0 <= at + step < len(columns):
                name, cards = columns[at + step]
                row += self.tops[name] - self.tops[columns[at][0]]
                self.select(cards[max(0, min(row, len(cards) - 1))]["id"])

    def go_to_need(self) -> bool:
        if self.snapshot and not self.listing.order["inbox"] and self.snapshot.everything.order["inbox"]:
            self.filter("")
        if not (needy := self.listing.order["inbox"]):
            return False
        name = needy[(needy.index(self.selected) + 1) % len(needy) if self.selected in needy else 0]
        if name not in self.order:
            self.view = "inbox"
        self.select(name)
        self.open_tab("now")
        return True

    def open_tab(self, tab: str) -> None:
        self.tab, self.scroll = tab, None
        self.hidden.discard(self.view)

    def scroll_to(self, row: int) -> None:
        self.scroll = max(0, min(row, self.layout.overflow))
        self.layout.top = self.scroll

    def _select_liveliest(self) -> None:
        columns = self.listing.columns
        lively = columns["needs"] or columns["working"] or columns["landing"]
        if lively and lively[0]["id"] in self.order:
            self.select(lively[0]["id"])
