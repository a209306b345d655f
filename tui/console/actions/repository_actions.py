"""Going from one repository to another, under `--all`."""

from pathlib import Path

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.queries.offline import open_client

from ..controller import Controller
from ..screens.overview import Overview
from ..state.repositories import Destination
from ..state.status_index import StatusIndex
from ..state.view_state import ViewState


def offer_overview(state: ViewState) -> str:
    return "all repositories" if state.repositories else ""


async def open_overview(console: Controller) -> None:
    if not console.state.repositories:
        raise Refusal("This console shows one repository. `wavedeck --all` shows them all.")

    async def chosen(place: Destination | None) -> None:
        try:
            if place:
                enter_repository(console, place)
        except Refusal as refusal:
            console.say(f"✗ {refusal}", "error")

    await console.ask(Overview(console.state), chosen)


def enter_repository(console: Controller, place: Destination) -> None:
    """The status that the overview had is shown at once, so that the next key finds its ticket."""
    state = console.state
    assert state.repositories
    if place.root != state.root:
        console.change_repository(open_client(Project.find(Path(place.root))))
        state.root = place.root
        if (view := state.repositories.views.get(place.root)) and view["status"]:
            state.take(StatusIndex(view["status"]))
        if console.away_since:
            console.say(f"{state.keys.first('summary')} tells what happened while you were away.", "muted")
    if place.ticket and not state.go_to_need(place.ticket):
        console.say(f"{place.ticket} no longer needs you.", "attention")
    console.redraw()
