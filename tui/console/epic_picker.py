"""Choosing an epic, and starting one once its waves have been shown."""

from functools import partial

from wavedeck.supervisor.errors import Refusal

from .base_app import BaseApp
from .draw.modal_bodies import epic_standing, start_body
from .draw.spans import span
from .feed import off_thread
from .modals import Chooser, Entry, Question

EVERY_RUN = ""


async def choose(app: BaseApp, at_start: bool = False) -> None:
    state = app.state
    try:
        epics = await off_thread(app.client.epics)
    except Refusal as refusal:
        if state.snapshot:
            raise
        epics, state.welcome = [], str(refusal)
    running = [epic["id"] for epic in epics if epic["running"]]
    if at_start and len(running) == 1:
        app.open_epic(running[0])
        return
    supervised = await off_thread(app.client.is_running)
    if not epics and supervised and not state.snapshot:
        app.open_epic(None)
        return
    if not epics:
        state.welcome = state.welcome or "This repository has no unfinished epic."
        app.say("" if at_start else "There is no unfinished epic.", "attention")
        return
    choices = [
        Entry(e["id"], [span(e["id"], "bold"), span(f"  {e['title']}")], epic_standing(e)) for e in epics
    ]
    if running:
        choices.append(Entry(EVERY_RUN, [span("All runs", "bold"), span("  together", "muted")], []))
    if not state.snapshot:
        state.welcome = f"Press {state.keys.first('epics')} to choose an epic."

    def chosen(epic: str | None) -> None:
        if epic is not None:
            app.open_epic(epic or None)
            if epic and epic not in running and not state.read_only:
                app.later(offer_start(app, epic))

    await app.ask(Chooser(app.theme_styles, "Epics", choices), chosen)


async def offer_start(app: BaseApp, epic: str | None) -> None:
    if epic is None:
        raise Refusal(f"Choose an epic first, with {app.state.keys.first('epics')}.")
    preview = await off_thread(app.client.preview, [epic])
    status = preview["status"]
    if status["complete"]:
        raise Refusal(f"{epic} is complete.")
    title, answers = f"Start {epic}  {status['title']}?", {"y": "start", "a": "start in auto mode"}
    if status["errors"]:
        title, answers = f"{epic} cannot start until its plan is corrected", {}

    async def start(auto: bool) -> None:
        app.say(f"… starting {epic}", "muted")
        name = await off_thread(
            partial(app.client.run, [epic], auto=auto, commit=bool(preview["uncommitted"]))
        )
        if name != app.state.epic:
            app.open_epic(name)
        app.say(f"✓ Started {name}.", "success")

    question = Question(app.theme_styles, title, partial(start_body, preview), answers)
    await app.ask(question, lambda answer: app.later(start(answer == "a")) if answer else None)
