"""Choosing an epic, and starting one once its waves have been shown."""

from functools import partial

from wavedeck.supervisor.codes import NO_EPIC
from wavedeck.supervisor.errors import Refusal

from ..controller import Controller
from ..draw.modal_bodies import epic_standing, start_body
from ..draw.spans import gap, span
from ..feed import off_thread
from ..screens.chooser import Chooser, Entry
from ..screens.question import Question
from ..state.view_state import ViewState
from .starting import START_ANSWERS, start_and_follow

EVERY_RUN = ""
WIDEST_ID = 32  # Task lists are named after their folders, which are long.


async def choose_epic(console: Controller, at_start: bool = False) -> None:
    state = console.state
    try:
        epics = await off_thread(console.client.epics)
    except Refusal as refusal:
        if state.snapshot:
            raise
        epics, state.welcome = [], str(refusal)
    running = [epic["id"] for epic in epics if epic["running"]]
    if at_start and (len(running) == 1 or [epic["id"] for epic in epics] == [NO_EPIC]):
        console.open_epic(running[0] if running else NO_EPIC)
        return
    supervised = await off_thread(console.client.is_running)
    if not epics and supervised and not state.snapshot:
        console.open_epic(None)
        return
    if not epics:
        state.welcome = state.welcome or "This repository has no open ticket."
        console.say("" if at_start else "There is no open ticket.", "attention")
        return
    names = {epic["id"]: span(epic["id"], "bold") for epic in epics}
    widest = min(max(name.width for name in names.values()), WIDEST_ID)
    choices = [
        Entry(e["id"], [name, gap(max(widest - name.width, 0) + 2), span(e["title"])], epic_standing(e))
        for e, name in zip(epics, names.values(), strict=True)
    ]
    if running:
        choices.append(Entry(EVERY_RUN, [span("All runs", "bold"), span("  together", "muted")], []))
    if not state.snapshot:
        state.welcome = f"Press {state.keys.first('epics')} to choose an epic."

    def chosen(epic: str | None) -> None:
        if epic is not None:
            console.open_epic(epic or None)
            if epic and epic not in running and not state.read_only:
                console.prepare(_preview_start(console, epic))

    await console.ask(Chooser(console.state, "Epics", choices), chosen)


async def _preview_start(console: Controller, epic: str | None) -> None:
    if epic is None:
        raise Refusal(f"Choose an epic first, with {console.state.keys.first('epics')}.")
    client = console.client
    preview = await off_thread(client.preview, [epic])
    status = preview["status"]
    if status["complete"]:
        raise Refusal("Every open ticket is parked." if status["backlog"] else f"{epic} is complete.")
    what = "all the tickets that have no epic" if epic == NO_EPIC else f"{epic}  {status['title']}"
    title, answers = f"Start {what}?", START_ANSWERS
    if status["errors"]:
        title, answers = f"{epic} cannot start until its plan is corrected", {}

    async def start(auto: bool) -> None:
        run = partial(client.run, [epic], auto=auto, commit=bool(preview["uncommitted"]))
        await start_and_follow(console, epic, preview["sandbox"], run)

    question = Question(console.state, title, partial(start_body, preview), answers)
    await console.ask(question, lambda answer: console.later(start(answer == "a")) if answer else None)


def start_epic(console: Controller) -> None:
    console.prepare(_preview_start(console, console.state.epic))


def offer_to_start(state: ViewState) -> str:
    snapshot = state.snapshot
    stopped = (
        snapshot and not snapshot.status["complete"] and snapshot.run_state in (None, "down", "finished")
    )
    offer = "start these tickets" if state.epic == NO_EPIC else "start the epic"
    return offer if state.epic and stopped else ""
