"""The actions that change only what is shown."""

from wavedeck.supervisor.errors import Refusal

from ..controller import Controller
from ..state.view_state import TABS, ViewState
from .repository_actions import enter_repository

FAR = 10**9


def move_rows(rows: int, console: Controller) -> None:
    state, main = console.state, console.main
    if state.enlarged:
        main.panel.pager.scroll_by(rows)
    else:
        state.go_to(state.index + rows * main.view.across)


def move_pages(pages: int, console: Controller) -> None:
    view, pager = console.main.view, console.main.panel.pager
    move_rows(pages * (pager.room - 1 if console.state.enlarged else view.page // view.across), console)


def move_sideways(step: int, console: Controller) -> None:
    if console.state.enlarged:
        console.main.panel.pager.turn_file(step)
    else:
        console.state.go_to(console.main.view.sideways(step))


def scroll_panel(step: int, console: Controller) -> None:
    pager = console.main.panel.pager
    pager.scroll_by(step * max(1, pager.room // 2))


def show_view(view: str, console: Controller) -> None:
    console.state.show(view)


def offer_next(state: ViewState) -> str:
    waiting = state.snapshot.everything.order["inbox"] if state.snapshot else []
    return "next need" if state.needs_outside or (waiting and waiting != [state.selected]) else ""


def next_need(console: Controller) -> None:
    state, needy = console.state, console.state.listing.order["inbox"]
    is_last = needy[-1] == state.selected if needy else not (state.snapshot and state.snapshot.waiting)
    if is_last and state.repositories and (place := state.repositories.need_after(state.root)):
        enter_repository(console, place)
    elif not state.go_to_need():
        raise Refusal("Nothing needs you.")


def mark_one(console: Controller) -> None:
    console.state.marked ^= {console.state.selected}


def mark_all(console: Controller) -> None:
    state = console.state
    state.marked = set() if state.marked.issuperset(state.order) else state.marked.union(state.order)


def read_tab(tab: str, console: Controller) -> None:
    if console.state.enlarged and console.state.tab == tab:
        go_back(console)
    else:
        console.state.tab, console.state.enlarged = tab, True


def turn_tab(step: int, console: Controller) -> None:
    console.state.open_tab(TABS[(TABS.index(console.state.tab) + step) % len(TABS)])


def enlarge_panel(console: Controller) -> None:
    console.state.enlarged = not console.state.enlarged


def hide_panel(console: Controller) -> None:
    console.state.hidden ^= {console.state.view}
    console.state.enlarged = False


def go_back(console: Controller) -> None:
    state = console.state
    if state.marked and not state.enlarged:
        state.marked.clear()
    elif state.query and not state.enlarged:
        state.filter("")
    else:
        state.enlarged, state.tab = False, "now"
