"""The actions that open something, or reach beyond the console."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api.views import TicketView

from .actions import ACTIONS
from .attach import attach
from .draw.fragments import word_for
from .draw.sheets import activity_sheet, help_sheet
from .epic_picker import choose, offer_start
from .feed import off_thread
from .modals import Chooser, Entry, Prompt, Reader, Typing
from .spans import span
from .theming import load_theme, theme_files

if TYPE_CHECKING:
    from .app import Console


def _selected(app: "Console") -> TicketView:
    if not (ticket := app.deck.ticket):
        raise Refusal("No ticket is selected.")
    return ticket


async def _attach(app: "Console") -> None:
    ticket = _selected(app)
    if not word_for(app.deck, "attach", [ticket]):
        raise Refusal(f"{ticket['id']} has no agent running, so there is no pane to attach to.")
    app.later(attach(app, ticket["id"]))


async def _detach(app: "Console") -> None:
    raise Refusal(f"You are in the console, not in a pane. {app.deck.keys.first('quit')} quits.")


async def _copy(app: "Console") -> None:
    ticket = _selected(app)
    if not (text := ticket["pr"] or ticket["branch"] or ticket["commit"]):
        raise Refusal(f"{ticket['id']} has no branch yet.")
    app.copy_to_clipboard(text)
    app.say(f"✓ Copied {text}", "success")


async def _filter(app: "Console") -> None:
    deck = app.deck

    def narrow(query: str | None) -> None:
        deck.filter(query or "")
        prompt.retitle(f"Filter: {len(deck.order):,} found")
        app.redraw()

    field = Typing(deck.query, "Words of an id, title, phase or step; !word leaves out")
    prompt = Prompt(app.inks, "Filter", "keep", field, narrow)
    await app.ask(prompt, narrow)


async def _pause(app: "Console") -> None:
    order = app.client.resume if word_for(app.deck, "pause", []) == "resume" else app.client.pause

    async def switch() -> None:
        app.say(f"✓ {await off_thread(order)}", "success")

    app.later(switch())


async def _epics(app: "Console") -> None:
    app.later(choose(app))


async def _start(app: "Console") -> None:
    app.later(offer_start(app, app.deck.epic))


async def _theme(app: "Console") -> None:
    folder, choices = app.client.project.user_folder, []
    for name in theme_files(folder):
        try:
            about = span(load_theme(name, folder).description, "muted")
        except Refusal:
            about = span("✗ faulty; choose it to see why", "error")
        choices.append(Entry(name, [span(f"{name:<15} ", "bold"), about], []))

    async def wear(name: str) -> None:
        app.wear(name)
        app.say(f'To keep it, set theme = "{name}" under [console] in your settings.', "muted")

    await app.ask(Chooser(app.inks, "Themes", choices), lambda name: app.later(wear(name)) if name else None)


async def _palette(app: "Console") -> None:
    deck = app.deck
    choices = [
        Entry(name, [span(action.help)], [span(deck.keys.all(name), "accent")])
        for name, action in ACTIONS.items()
        if name not in ("palette", "detach") and word_for(deck, name, deck.targets)
    ]
    await app.ask(Chooser(app.inks, "Commands", choices), lambda name: app.do(name) if name else None)


async def _help(app: "Console") -> None:
    await app.ask(Reader(app.inks, "Keys", partial(help_sheet, app.deck)))


async def _activity(app: "Console") -> None:
    await app.ask(Reader(app.inks, "Latest first", partial(activity_sheet, app.deck)))


async def _quit(app: "Console") -> None:
    app.exit()


COMMANDS: dict[str, Callable[["Console"], Awaitable[None]]] = {
    "attach": _attach,
    "detach": _detach,
    "copy": _copy,
    "filter": _filter,
    "pause": _pause,
    "epics": _epics,
    "start": _start,
    "theme": _theme,
    "palette": _palette,
    "help": _help,
    "activity": _activity,
    "quit": _quit,
}
