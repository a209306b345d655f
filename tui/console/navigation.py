"""The actions that change only what is shown."""

from .view_state import TABS, VIEWS, ViewState

FAR = 10**9


def move(deck: ViewState, name: str, argument: str = "") -> str | None:
    """Returns why the action does not apply, empty if it was done, or None if it is not one of these."""
    layout = deck.layout
    page = layout.rows - 1 if deck.enlarged else layout.page
    line = 1 if deck.enlarged else layout.across
    steps = {"down": line, "up": -line, "page_down": page, "page_up": -page, "first": -FAR, "last": FAR}
    if name in VIEWS:
        deck.show(name)
    elif name in steps and deck.enlarged:
        deck.scroll_to(layout.top + steps[name])
    elif name in steps:
        deck.go_to(deck.index + steps[name])
    elif name in ("left", "right"):
        _sideways(deck, 1 if name == "right" else -1)
    elif name == "next":
        return "" if deck.go_to_need() else "Nothing needs you."
    elif name == "select":
        if argument not in deck.order:
            return f"{argument} is not in this view."
        deck.select(argument)
    elif name == "back":
        _back(deck)
    elif name in ABOUT_A_TICKET:
        if not deck.ticket:
            return "No ticket is selected."
        _about_the_ticket(deck, name, argument)
    else:
        return None
    return ""


ABOUT_A_TICKET = (
    "mark", "mark_all", "diff", "thread", "tab", "next_tab", "previous_tab",
    "scroll_down", "scroll_up", "enlarge", "hide",
)  # fmt: skip


def _about_the_ticket(deck: ViewState, name: str, argument: str) -> None:
    match name:
        case "mark":
            deck.marked ^= {deck.selected}
        case "mark_all":
            deck.marked = set() if deck.marked.issuperset(deck.order) else deck.marked.union(deck.order)
        case "diff" | "thread" if deck.enlarged and deck.tab == name:
            _back(deck)
        case "diff" | "thread":
            deck.tab, deck.scroll, deck.enlarged = name, None, True
        case "tab":
            deck.open_tab(argument)
        case "next_tab" | "previous_tab":
            deck.open_tab(TABS[(TABS.index(deck.tab) + (1 if name == "next_tab" else -1)) % len(TABS)])
        case "scroll_down" | "scroll_up":
            half = max(1, deck.layout.rows // 2)
            deck.scroll_to(deck.layout.top + (half if name == "scroll_down" else -half))
        case "enlarge":
            deck.enlarged = not deck.enlarged
        case "hide":
            deck.hidden ^= {deck.view}
            deck.enlarged = False


def _sideways(deck: ViewState, step: int) -> None:
    layout = deck.layout
    if not deck.enlarged:
        deck.go_across(step)
    elif rows := [row for row in layout.files if (row - layout.top) * step > 0]:
        deck.scroll_to(min(rows) if step > 0 else max(rows))


def _back(deck: ViewState) -> None:
    if deck.enlarged:
        deck.enlarged, deck.tab, deck.scroll = False, "now", None
    elif deck.marked:
        deck.marked.clear()
    elif deck.query:
        deck.filter("")
    else:
        deck.tab, deck.scroll = "now", None
