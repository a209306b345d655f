"""The actions that change only what is shown."""

from .view_state import TABS, VIEWS, ViewState

FAR = 10**9


def move(state: ViewState, name: str, argument: str = "") -> str | None:
    """Returns why the action does not apply, empty if it was done, or None if it is not one of these."""
    layout = state.layout
    page = layout.rows - 1 if state.enlarged else layout.page
    line = 1 if state.enlarged else layout.across
    steps = {"down": line, "up": -line, "page_down": page, "page_up": -page, "first": -FAR, "last": FAR}
    if name in VIEWS:
        state.show(name)
    elif name in steps and state.enlarged:
        state.scroll_to(layout.top + steps[name])
    elif name in steps:
        state.go_to(state.index + steps[name])
    elif name in ("left", "right"):
        _sideways(state, 1 if name == "right" else -1)
    elif name == "next":
        return "" if state.go_to_need() else "Nothing needs you."
    elif name == "select":
        if argument not in state.order:
            return f"{argument} is not in this view."
        state.select(argument)
    elif name == "back":
        _back(state)
    elif name in ABOUT_A_TICKET:
        if not state.ticket:
            return "No ticket is selected."
        _about_the_ticket(state, name, argument)
    else:
        return None
    return ""


ABOUT_A_TICKET = (
    "mark", "mark_all", "diff", "thread", "tab", "next_tab", "previous_tab",
    "scroll_down", "scroll_up", "enlarge", "hide",
)  # fmt: skip


def _about_the_ticket(state: ViewState, name: str, argument: str) -> None:
    match name:
        case "mark":
            state.marked ^= {state.selected}
        case "mark_all":
            state.marked = set() if state.marked.issuperset(state.order) else state.marked.union(state.order)
        case "diff" | "thread" if state.enlarged and state.tab == name:
            _back(state)
        case "diff" | "thread":
            state.tab, state.scroll, state.enlarged = name, None, True
        case "tab":
            state.open_tab(argument)
        case "next_tab" | "previous_tab":
            state.open_tab(TABS[(TABS.index(state.tab) + (1 if name == "next_tab" else -1)) % len(TABS)])
        case "scroll_down" | "scroll_up":
            half = max(1, state.layout.rows // 2)
            state.scroll_to(state.layout.top + (half if name == "scroll_down" else -half))
        case "enlarge":
            state.enlarged = not state.enlarged
        case "hide":
            state.hidden ^= {state.view}
            state.enlarged = False


def _sideways(state: ViewState, step: int) -> None:
    layout = state.layout
    if not state.enlarged:
        state.go_across(step)
    elif rows := [row for row in layout.files if (row - layout.top) * step > 0]:
        state.scroll_to(min(rows) if step > 0 else max(rows))


def _back(state: ViewState) -> None:
    if state.enlarged:
        state.enlarged, state.tab, state.scroll = False, "now", None
    elif state.marked:
        state.marked.clear()
    elif state.query:
        state.filter("")
    else:
        state.tab, state.scroll = "now", None
