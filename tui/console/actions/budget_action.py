"""Setting the budget of the run that is shown."""

from wavedeck.supervisor.errors import Refusal

from ...cost_text import spent_figure
from ..controller import Controller
from ..feed import off_thread
from ..screens.composer import Composer
from ..state.view_state import ViewState

HINT = 'In all: dollars, such as 200, or "20M tokens", or none'


def offer_budget(state: ViewState) -> str:
    run = state.snapshot and state.snapshot.status["run"]
    return "budget" if run and not run["ended"] else ""


async def ask_for_budget(console: Controller) -> None:
    """A ticket that a budget holds stands for its run, which may be another epic's."""
    state, client, ticket = console.state, console.client, console.state.ticket
    snapshot = state.snapshot
    if not (snapshot and (run := snapshot.status["run"]) and offer_budget(state)):
        raise Refusal("No run is under way.")
    is_held = ticket and ticket["needs"] and ticket["needs"]["code"] == "run-budget"
    epic = snapshot.status["epic"]
    if is_held and state.selected in snapshot.elsewhere:
        epic = None
    if not (name := epic or state.selected):
        raise Refusal("Several runs are shown. Select a ticket of one.")
    heading = f"The budget of {name}" if epic else f"The budget of the run of {name}"
    if epic and (spent := spent_figure(run["usage"], run["budget"])):
        heading += f" · {spent}"

    async def send(text: str) -> None:
        console.say(f"✓ {await off_thread(client.set_budget, name, text)}", "success")

    composer = Composer(state, heading, "", HINT)
    await console.ask(composer, lambda text: console.later(send(text.strip("\"'"))) if text else None)
