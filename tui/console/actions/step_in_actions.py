"""The orders that need more than a yes: outputs, an agent, or what becomes of other tickets."""

import re
from functools import partial

from wavedeck.supervisor.codes import Dependants

from ..controller import Controller
from ..draw.modal_bodies import order_body
from ..draw.spans import Line, wrap
from ..feed import off_thread
from ..screens.composer import Composer
from ..screens.question import Question
from .order_actions import Orders, addressees, dispatch, draft_key, orders_for
from .starting import agent_chooser

FATES: dict[str, tuple[Dependants, str]] = {
    "p": ("park", "park its dependants"),
    "s": ("keep", "let its dependants start"),
    "d": ("drop", "drop its dependants too"),
}


async def confirm_hand_in(console: Controller) -> None:
    if not (orders := await orders_for(console, "hand_in")):
        return
    state, key, who = console.state, draft_key(orders), addressees(orders)

    def send(outputs: dict[str, str]) -> None:
        dispatch(console, orders, lambda client, _, it: client.hand_in(it["id"], outputs, it["token"]))

    def typed(text: str | None) -> None:
        if text:
            console.drafts[key] = text
            stray, *parts = re.split(r"^([\w-]+)=", text, flags=re.MULTILINE)
            if stray:
                console.say("✗ Nothing was handed in. Begin each output with NAME=, as in plan=…", "error")
            else:
                send(dict(zip(parts[::2], map(str.strip, parts[1::2]), strict=True)))

    async def answered(answer: str | None) -> None:
        if answer == "o":
            example = "NAME=VALUE, each at the start of a line, as in plan=Add the column first"
            await console.ask(
                Composer(state, f"Outputs of {who}", console.drafts.get(key, ""), example), typed
            )
        elif answer:
            send({})

    body = partial(order_body, orders, len(state.targets) - len(orders))
    await console.ask(Question(state, f"Hand in {who}?", body, {"y": "yes", "o": "with outputs"}), answered)


async def change_author(console: Controller) -> None:
    if not (orders := await orders_for(console, "reassign")):
        return

    def send(agent: str, model: str | None) -> None:
        if model == agent == "":
            console.say("Nothing was done, as no agent or model was named.", "attention")
        elif model is not None:
            console.drafts[draft_key(orders)] = model
            dispatch(
                console,
                orders,
                lambda client, _, it: client.retry(
                    it["id"], False, agent or None, model or None, it["token"]
                ),
            )

    async def chosen(agent: str | None) -> None:
        if agent is not None:
            heading = f"Model for {addressees(orders)}" + f", with {agent}" * bool(agent)
            hint = "A model's name" + ", or nothing for its usual one" * bool(agent)
            draft = console.drafts.get(draft_key(orders), "")
            await console.ask(Composer(console.state, heading, draft, hint), partial(send, agent))

    async def choose_agent() -> None:
        heading, authors = f"Give {addressees(orders)} to", {ticket["author"] for _, ticket in orders}
        current = authors.pop() if len(authors) == 1 else ""
        chooser = await agent_chooser(console, heading, "The same agent, with another model", current)
        await console.ask(chooser, chosen)

    console.prepare(choose_agent())


async def drop_tickets(console: Controller) -> None:
    if orders := await orders_for(console, "drop"):
        console.prepare(_confirm_drop(console, orders, "park"))


async def _confirm_drop(console: Controller, orders: Orders, fate: Dependants) -> None:
    """Another fate for the dependants is shown in its turn, before anything is done."""
    client, snapshot = console.client, console.state.snapshot
    effects = [await off_thread(client.drop, it["id"], fate, it["token"], True) for _, it in orders]

    def body(width: int) -> list[Line]:
        return [*order_body(orders, 0, width), [], *wrap("\n".join(effects), width)]

    def answered(answer: str | None) -> None:
        if answer == "y":
            dispatch(console, orders, lambda client, _, it: client.drop(it["id"], fate, it["token"]))
        elif answer:
            console.prepare(_confirm_drop(console, orders, FATES[answer][0]))

    answers = {"y": "yes"}
    if snapshot and any(it["id"] in snapshot.dependants for _, it in orders):
        answers |= {key: words for key, (other, words) in FATES.items() if other != fate}
    await console.ask(Question(console.state, f"Drop {addressees(orders)}?", body, answers), answered)
