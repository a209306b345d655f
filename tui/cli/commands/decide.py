"""The operator's verbs."""

from typing import get_args

import click

from ....supervisor.codes import Status, Verb
from ..arguments import ticket_argument, token_option
from ..flagged_orders import drop as drop
from ..flagged_orders import hand_in as hand_in
from ..flagged_orders import queue as queue
from ..flagged_orders import retry as retry
from ..invocation import Invocation, pass_invocation


def _verb(verb: Verb, help: str, text: str | None = None) -> click.Command:
    """`text` names the words that follow the id, if the verb takes any."""

    @pass_invocation
    def act(invocation: Invocation, ticket: str, token: str | None, words: tuple[str, ...] = ()) -> None:
        invocation.out.text(invocation.operator().act(verb, ticket, " ".join(words), token))

    if text:
        act = click.argument("words", metavar=text, nargs=-1, required=text[0] != "[")(act)
    # Words for an agent may well start with a dash.
    settings = {"ignore_unknown_options": True, "help_option_names": ["--help"]} if text else {}
    command = click.command(verb, help=help, context_settings=settings)
    return command(ticket_argument(token_option(act)))


@click.command()
@ticket_argument
@token_option
@click.option("--always", is_flag=True, help="Also allow such commands from now on, in this repository.")
@pass_invocation
def approve(invocation: Invocation, ticket: str, token: str | None, always: bool) -> None:
    """Approve a ticket's plan, checkpoint or dialog."""
    client = invocation.operator()
    reply = client.approve_always(ticket, token) if always else client.act("approve", ticket, "", token)
    invocation.out.text(reply)


reject = _verb(
    "reject", "Send a ticket back with a reason and your comments, or deny its dialog.", "[REASON]"
)
answer = _verb("answer", "Answer a ticket's question.", "TEXT")
merge = _verb("merge", "Let a ticket that passed its checks ship.")
restart = _verb("restart", "Relaunch a ticket's agent, in the same conversation.")
stop = _verb("stop", "Stop a ticket's agent, and keep its work.")
send = _verb("send", "Send a message to a ticket's agent.", "TEXT")


@click.command()
@ticket_argument
@click.argument("status", metavar="STATUS", type=click.Choice(get_args(Status), case_sensitive=False))
@pass_invocation
def set_status(invocation: Invocation, ticket: str, status: Status) -> None:
    """Write a ticket's status to the tracker.

    STATUS is backlog, todo, doing, review, done or archived.
    """
    invocation.out.text(invocation.operator().set_status(ticket, status))
