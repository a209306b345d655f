"""The actions that open something, or reach beyond the console."""

from collections.abc import Awaitable, Callable
from functools import partial

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api.views import TicketView

from .attach import attach_to_pane
from .base_app import BaseApp
from .draw.fragments import word_for
from .draw.modal_bodies import activity_body, help_body
from .draw.spans import span
from .epic_picker import choose, offer_start
from .feed import off_thread
from .modals import Chooser, Entry, LineInput, Prompt, Reader
from .theming import load_theme, theme_files


def _selected(app: BaseApp) -> TicketView:
    if not (ticket := app.state.ticket):
        raise Refusal("No ticket is selected.")
    return ticket


async def _attach(app: BaseApp) -> None:
    ticket = _selected(app)
    if not word_for(app.state, "attach", [ticket]):
        raise Refusal(f"{ticket['id']} has no agent running, so there is no pane to attach to.")
    app.later(attach_to_pane(app, ticket["id"]))


async def _detach(app: BaseApp) -> None:
    raise Refusal(f"You are in the console, not in a pane. {app.state.keys.first('quit')} quits.")


async def _copy(app: BaseApp) -> None:
    ticket = _selected(app)
    if not (text := ticket["pr"] or ticket["branch"] or ticket["commit"]):
        raise Refusal(f"{ticket['id']} has no branch yet.")
    app.copy_to_clipboard(text)
    app.say(f"✓ Copied {text}", "success")


async def _filter(app: BaseApp) -> None:
    state = app.state

    def narrow(query: str | None) -> None:
        state.filter(query or "")
        prompt.retitle(f"Filter: {len(state.order):,} found")
        app.redraw()

    field = LineInput(state.query, "Words of an id, title, phase or step; !word leaves out")
    prompt = Prompt(app.theme_styles, "Filter", "keep", field, narrow)
    await app.ask(prompt, narrow)


async def _pause(app: BaseApp) -> None:
    order = app.client.resume if word_for(app.state, "pause", []) == "resume" else app.client.pause

    async def switch() -> None:
        app.say(f"✓ {await off_thread(order)}", "success")

    app.later(switch())


async def _epics(app: BaseApp) -> None:
    app.later(choose(app))


async def _start(app: BaseApp) -> None:
    app.later(offer_start(app, app.state.epic))


async def _theme(app: BaseApp) -> None:
    folder, choices = app.client.project.user_folder, []
    for name in theme_files(folder):
        try:
            about = span(load_theme(name, folder).description, "muted")
        except Refusal:
            about = span("✗ faulty; choose it to see why", "error")
        choices.append(Entry(name, [span(f"{name:<15} ", "bold"), about], []))

    async def apply_theme(name: str) -> None:
        app.apply_theme(name)
        app.say(f'To keep it, set theme = "{name}" under [console] in your settings.', "muted")

    await app.ask(
        Chooser(app.theme_styles, "Themes", choices),
        lambda name: app.later(apply_theme(name)) if name else None,
    )


async def _help(app: BaseApp) -> None:
    await app.ask(Reader(app.theme_styles, "Keys", partial(help_body, app.state)))


async def _activity(app: BaseApp) -> None:
    await app.ask(Reader(app.theme_styles, "Latest first", partial(activity_body, app.state)))


async def _quit(app: BaseApp) -> None:
    app.exit()


COMMANDS: dict[str, Callable[[BaseApp], Awaitable[None]]] = {
    "attach": _attach,
    "detach": _detach,
    "copy": _copy,
    "filter": _filter,
    "pause": _pause,
    "epics": _epics,
    "start": _start,
    "theme": _theme,
    "help": _help,
    "activity": _activity,
    "quit": _quit,
}
