"""Starting a run and following it: a task, a revert, and the part that they share with an epic."""

import asyncio
from collections.abc import Callable
from functools import partial

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api.views import SandboxView, TicketView
from wavedeck.supervisor.service.project.config import Config

from ..controller import Controller
from ..draw.modal_bodies import revert_body, task_body
from ..draw.spans import span, wrap
from ..feed import off_thread
from ..screens.chooser import Chooser, Entry
from ..screens.composer import Composer
from ..screens.question import Question
from ..screens.reader import Reader
from ..state.view_state import ViewState

START_ANSWERS = {"y": "start", "a": "start in auto mode"}
TRIAL_READ_EVERY = 0.3
TASK_DRAFT = ("do", "")


async def start_and_follow(
    console: Controller, what: str, sandbox: SandboxView, start: Callable[[], str]
) -> None:
    """A trial of the gates may take minutes. Its notes come from the log, as there may be no watch yet."""
    client, state = console.client, console.state
    state.starting = f"Starting {what}…"
    console.redraw()
    try:
        after = (await off_thread(client.status))["seq"] if sandbox["tries_gates"] else None
        started = asyncio.ensure_future(off_thread(start))
        while after is not None and not (await asyncio.wait([started], timeout=TRIAL_READ_EVERY))[0]:
            for event in await off_thread(client.events, after):
                after = event["seq"]
                if event["type"] == "note" and not event["ticket"]:
                    state.starting = f"Starting {what}. {event['text']}"
                    console.redraw()
        name = await started
    except Refusal as refusal:
        if "\n" in (whole := str(refusal)):
            await console.ask(Reader(state, f"Could not start {what}", partial(wrap, whole)))
        raise
    finally:
        state.starting = ""
    if name != state.epic and client is console.client:
        if state.view == "inbox":  # It would select another run's need, in place of what has just begun.
            state.view = "board"
        console.open_epic(name)
    console.say(f"✓ Started {name}.", "success")


async def agent_chooser(console: Controller, heading: str, usual: str, current: str = "") -> Chooser:
    """Ends with an agent's name, or with "" for the usual one."""

    def installed() -> list[str]:
        config = Config(console.client.project)
        return [name for name in config.profiles if name == current or config.is_installed(name)]

    return _name_chooser(console.state, heading, usual, await off_thread(installed), current)


def _name_chooser(state: ViewState, heading: str, usual: str, names: list[str], current: str = "") -> Chooser:
    entries = [
        Entry(name, [span(name, "bold")], [span("current", "accent")] * (name == current))
        for name in sorted(names)
    ]
    return Chooser(state, heading, [Entry("", [span(usual)], []), *entries])


async def write_task(console: Controller) -> None:
    def typed(text: str | None) -> None:
        if text:
            console.drafts[TASK_DRAFT] = text
            console.prepare(_confirm_task(console, text))

    draft, hint = console.drafts.get(TASK_DRAFT, ""), "What is to be done? The first line is its title"
    await console.ask(Composer(console.state, "A task with no ticket", draft, hint), typed)


async def _confirm_task(console: Controller, text: str, agent: str = "", template: str = "") -> None:
    client, state, drafts = console.client, console.state, console.drafts
    preview = await off_thread(client.preview_task, text, agent or None, template or None)

    def again(agent: str | None, template: str | None) -> None:
        if agent is not None and template is not None:
            console.prepare(_confirm_task(console, text, agent, template))

    async def change(answer: str) -> None:
        if answer == "g":
            chooser = await agent_chooser(console, "Its agent", "The usual agent")
            await console.ask(chooser, lambda name: again(name, template))
        else:
            from wavedeck.supervisor.workflow.loading import known_workflows

            found = known_workflows(client.project.workflows)
            await console.ask(
                _name_chooser(state, "Its workflow", "The usual one", [*found]), partial(again, agent)
            )

    async def start(auto: bool) -> None:
        do = partial(client.do, text, auto, agent or None, template or None)
        await start_and_follow(console, "the task", preview["sandbox"], do)
        if drafts.get(TASK_DRAFT) == text:
            del drafts[TASK_DRAFT]

    def answered(answer: str | None) -> None:
        if answer in START_ANSWERS:
            console.later(start(answer == "a"))
        elif answer:
            console.prepare(change(answer))

    answers = START_ANSWERS | {"g": "agent", "w": "workflow"}
    question = Question(state, "Start this task?", partial(task_body, preview), answers)
    await console.ask(question, answered)


def offer_revert(state: ViewState) -> str:
    return "revert" if state.ticket and "revert" in state.ticket["can"] else ""


def revert_merge(console: Controller) -> None:
    client, ticket = console.client, console.state.ticket

    async def confirm(ticket: TicketView) -> None:
        preview = await off_thread(client.preview_revert, ticket["id"], ticket["token"])
        name, start = preview["id"], partial(client.revert, preview["id"], preview["token"])
        title = f"Revert {name}{' all the same' * bool(preview['merged_dependants'])}?"
        go = partial(start_and_follow, console, f"the revert of {name}", preview["sandbox"], start)
        await console.confirm(title, partial(revert_body, preview), lambda: console.later(go()))

    assert ticket
    console.prepare(confirm(ticket))  # Where it does not apply, the preview says why.
