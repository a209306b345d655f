"""Reading what happened: the summary, and a ticket's transcript."""

import asyncio
from contextlib import suppress
from functools import cache, partial

from ..controller import Controller
from ..draw.history_pages import summary_lines, transcript_lines
from ..feed import off_thread
from ..screens.main_screen import LONGEST_PAINT
from ..screens.modal import Modal
from ..screens.reader import LongReader
from ..screens.summary_screen import SummaryScreen
from ..state.view_state import ViewState
from .epic_picker import choose_epic
from .open_actions import offer_diff
from .repository_actions import open_overview


async def greet(console: Controller) -> None:
    """What the console does as it opens."""
    if console.state.repositories:
        await open_overview(console)
        return
    if not console.state.epic:
        await choose_epic(console, at_start=True)
    if console.away_since:
        await show_what_happened(console, unasked=True)


async def show_what_happened(console: Controller, unasked: bool = False) -> None:
    view = await off_thread(console.client.summary, None, console.away_since)
    if unasked and not (view["tickets"] or view["decisions"]):
        return

    def decide(ticket: str | None) -> None:
        if not ticket:
            return
        if isinstance(beneath := console.app.screen, Modal):
            beneath.close(None)  # The list of epics.
        if not console.state.go_to_need(ticket):
            console.open_epic(None)
            console.state.sought = ticket
        console.redraw()

    await console.ask(SummaryScreen(console.state, view, cache(partial(summary_lines, view))), decide)


def offer_transcript(state: ViewState) -> str:
    return offer_diff(state) and "transcript"


def open_transcript(console: Controller) -> None:
    async def read(name: str) -> None:
        if launches := await off_thread(console.client.transcript, name):
            reader = LongReader(console.state, f"Transcript of {name}", partial(transcript_lines, launches))
            await console.ask(reader)
            with suppress(TimeoutError):  # Keys typed ahead are to scroll it.
                await asyncio.wait_for(reader.text.is_wrapped.wait(), LONGEST_PAINT)
        else:
            console.say(f"Nothing is kept of what {name}'s agents said.", "attention")

    console.prepare(read(console.state.selected))
