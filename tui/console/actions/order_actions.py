"""Orders to the supervisor: what is asked first, and what is said afterwards."""

from collections.abc import Callable
from functools import partial

from wavedeck.supervisor.codes import Verb
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api.client import Client
from wavedeck.supervisor.service.api.views import TicketView

from ...text import count
from ..controller import Controller, Drafts
from ..draw.fragments import clearing_actions, word_for
from ..draw.modal_bodies import CONSEQUENCES, order_body
from ..feed import off_thread
from ..screens.composer import Composer
from ..screens.reader import RefusalBox
from ..state.keymap import Action

Orders = list[tuple[Verb, TicketView]]
Call = Callable[[Client, Verb, TicketView], str]
ALWAYS = ", and allow such commands from now on"
PROMPTS: dict[Verb, tuple[str, str]] = {
    "reject": ("Reject {}", "Why? The agent reads this"),
    "answer": ("Answer {}", "Your answer"),
    "send": ("Message {}", "The agent gets this when it is at rest"),
}


async def orders_for(console: Controller, name: str) -> Orders:
    """The tickets are taken as they are now. Their tokens keep the order from applying to anything newer."""
    targets, action = console.state.targets, console.state.keys.table[name]
    if not targets:
        raise Refusal("No ticket is selected.")
    verbs = ((next((verb for verb in action.verbs if verb in t["can"]), None), t) for t in targets)
    orders: Orders = [(verb, ticket) for verb, ticket in verbs if verb]
    if not orders:
        # It stands before the next key is read, though the supervisor has yet to give the reason.
        box = RefusalBox(console.state, "Not now", f"That does not apply to {targets[0]['id']}.")
        if action.takes_text:
            await console.ask(box)
        console.later(_explain(console, action, targets[0], box))
    return orders


def addressees(orders: Orders) -> str:
    return orders[0][1]["id"] if len(orders) == 1 else count(len(orders), "ticket")


def draft_key(orders: Orders) -> tuple[str, str]:
    """An answer that came too late is offered again as a message."""
    verb, ticket = orders[0]
    return "answer" if verb == "send" else verb, ticket["id"]


def dispatch(console: Controller, orders: Orders, call: Call, tells_each: bool = False) -> None:
    """The client and the drafts are taken now, as the next key may lead to another repository."""
    console.state.marked.clear()
    console.expect_change([ticket for _, ticket in orders])
    console.later(_send(console, orders, partial(call, console.client), console.drafts, tells_each))


async def give(name: str, console: Controller) -> None:
    state, targets = console.state, console.state.targets
    if not (orders := await orders_for(console, name)):
        return
    verb = orders[0][0]
    always, who = name == "always", addressees(orders)

    def send(text: str = "") -> None:
        def call(client: Client, verb: Verb, ticket: TicketView) -> str:
            if always:
                return client.approve_always(ticket["id"], ticket["token"])
            if verb == "start-over":
                return client.retry(ticket["id"], fresh=True, token=ticket["token"])
            return client.act(verb, ticket["id"], text, ticket["token"])

        dispatch(console, orders, call, tells_each=always)

    if verb in PROMPTS:
        title, placeholder = PROMPTS[verb]
        if len(orders) > 1:
            who += f": {', '.join(ticket['id'] for _, ticket in orders[:20])}"
        secret = any(ticket["agent"] and ticket["agent"]["kind"] == "login" for _, ticket in orders)
        draft = console.drafts.get(key := draft_key(orders), "")

        def typed(text: str | None) -> None:
            console.drafts[key] = text if text and not secret else ""
            if text:
                send(text)
            elif text is not None:
                console.say("Nothing was sent, as there was no text.", "attention")

        await console.ask(Composer(state, title.format(who), draft, placeholder, secret), typed)
    elif (
        always or state.marked or verb in CONSEQUENCES or (verb == "approve" and not console.has_shown_need())
    ):
        await ask_first(console, orders, send, len(targets) - len(orders), ALWAYS * always)
    else:
        send()


async def ask_first(
    console: Controller, orders: Orders, send: Callable[[], None], left_out: int = 0, more: str = ""
) -> None:
    names = " or ".join(dict.fromkeys(verb for verb, _ in orders)).capitalize().replace("-", " ")
    heading, body = f"{names} {addressees(orders)}{more}?", partial(order_body, orders, left_out)
    await console.confirm(heading, body, send)


async def why_refused(client: Client, verb: Verb, name: str) -> str:
    return await off_thread(client.why_not, verb, name) or f"{name} has just changed."


async def _explain(console: Controller, action: Action, ticket: TicketView, box: RefusalBox) -> None:
    verb = action.verbs[-1] if ticket["phase"] != "blocked" else action.verbs[0]
    box.reason = why = await why_refused(console.client, verb, ticket["id"])
    if need := ticket["needs"]:
        words = (
            (n, word_for(console.state, n, [ticket]))
            for n in clearing_actions(console.state, ticket)
            if console.state.keys.table[n].verbs
        )
        keys = (f" Press {console.state.keys.first(name)} to {word}." for name, word in words if word)
        why += next(keys, f" It waits for: {need['command']}")
    console.say(why, "attention")


async def _send(
    console: Controller,
    orders: Orders,
    call: Callable[[Verb, TicketView], str],
    drafts: Drafts,
    tells_each: bool,
) -> None:
    replies, refusals = [], []
    for verb, ticket in orders:
        console.say(f"… {verb} {ticket['id']}", "muted")
        try:
            replies.append(await off_thread(call, verb, ticket))
            console.record("decision", replies[-1])
        except Refusal as refusal:
            refusals.append(str(refusal))
            console.record("refusal", refusals[-1])
    if refusals:
        done = f" The order reached {count(len(replies), 'other ticket')}." if replies else ""
        console.say(f"✗ {' '.join(refusals[:3])}{done}", "error")
    else:
        drafts.pop(draft_key(orders), None)
        said = (
            " ".join(replies)
            if tells_each or len(replies) == 1
            else f"Done for {count(len(replies), 'ticket')}."
        )
        console.say(f"✓ {said}", "success")
