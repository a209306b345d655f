"""The actions that open something, or reach beyond the console."""

from functools import partial

from wavedeck.supervisor.errors import Refusal

from ..controller import Controller
from ..draw.fragments import word_for
from ..draw.modal_bodies import activity_body, help_body
from ..draw.spans import span
from ..feed import off_thread
from ..screens.chooser import Chooser, Entry
from ..screens.filter_box import FilterBox
from ..screens.reader import Reader
from ..state.view_state import ViewState
from ..theming import ThemeStyles, load_theme, theme_files
from ..widgets.line_view import LineView


def offer_diff(state: ViewState) -> str:
    return "diff" if state.ticket and (state.ticket["branch"] or state.ticket["commit"]) else ""


def offer_copy(state: ViewState) -> str:
    return offer_diff(state) and "copy"


def copy_reference(console: Controller) -> None:
    ticket = console.state.ticket
    if not (text := ticket and (ticket["pr"] or ticket["branch"] or ticket["commit"])):
        raise Refusal(f"{console.state.selected} has no branch yet.")
    console.app.copy_to_clipboard(text)
    console.say(f"✓ Copied {text}", "success")


async def open_filter(console: Controller) -> None:
    def narrow(query: str | None) -> None:
        console.state.filter(query or "")
        console.redraw()

    await console.ask(FilterBox(console.state, narrow), narrow)


def offer_pause(state: ViewState) -> str:
    if not (snapshot := state.snapshot):
        return ""
    if snapshot.status["paused"] or snapshot.run_state == "down":
        return "resume"
    return "pause" if snapshot.run_state in ("moving", "stalled") else ""


def pause_or_resume(console: Controller) -> None:
    order = console.client.resume if offer_pause(console.state) == "resume" else console.client.pause

    async def switch() -> None:
        console.say(f"✓ {await off_thread(order)}", "success")

    console.later(switch())


async def choose_theme(console: Controller) -> None:
    folder, choices = console.client.project.user_folder, []
    for name in theme_files(folder):
        try:
            about = span(load_theme(name, folder).description, "muted")
        except Refusal:
            about = span("✗ faulty; choose it to see why", "error")
        choices.append(Entry(name, [span(f"{name:<15} ", "bold"), about], []))

    async def apply(name: str) -> None:
        theme = load_theme(name, folder)
        console.app.register_theme(look := theme.for_textual(name))
        console.app.theme, console.state.theme = look.name, ThemeStyles(theme)
        console.main.query(LineView).refresh()
        console.say(f'To keep it, set theme = "{name}" under [console] in your settings.', "muted")

    chooser = Chooser(console.state, "Themes", choices)
    await console.ask(chooser, lambda name: console.later(apply(name)) if name else None)


async def open_palette(console: Controller) -> None:
    state = console.state
    choices = [
        Entry(name, [span(action.help)], [span(state.keys.all(name), "accent")])
        for name, action in state.keys.table.items()
        if word_for(state, name, state.targets)
    ]
    await console.ask(Chooser(state, "Commands", choices), lambda name: console.do(name) if name else None)


async def open_help(console: Controller) -> None:
    await console.ask(Reader(console.state, "Keys", partial(help_body, console.state)))


async def open_activity(console: Controller) -> None:
    await console.ask(Reader(console.state, "Latest first", partial(activity_body, console.state)))
