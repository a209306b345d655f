"""The deciding commands that take flags. A headless run parses what is typed into it by these too."""

from typing import get_args

import click

from ...supervisor.codes import Dependants, Verb
from .arguments import complete_agent, pairs_option, ticket_argument, token_option, yes_option
from .invocation import Invocation, pass_invocation


@click.command()
@ticket_argument
@token_option
@click.option("--fresh", is_flag=True, help="Start over from the base. The work so far is kept on a branch.")
@click.option("--agent", metavar="NAME", shell_complete=complete_agent, help="Give it to this agent.")
@click.option("--model", metavar="NAME", help="Give its agent this model.")
@pass_invocation
def retry(
    invocation: Invocation, ticket: str, token: str | None, fresh: bool, agent: str | None, model: str | None
) -> None:
    """Resume a blocked ticket, start one over, or change its agent or model."""
    invocation.out.text(invocation.operator().retry(ticket, fresh, agent, model, token))


@click.command()
@ticket_argument
@token_option
@click.option("--next", "first", is_flag=True, help="Start it before all others.")
@pass_invocation
def queue(invocation: Invocation, ticket: str, token: str | None, first: bool) -> None:
    """Let one ticket start."""
    verb: Verb = "queue-next" if first else "queue"
    invocation.out.text(invocation.operator().act(verb, ticket, "", token))


@click.command("hand-in")
@ticket_argument
@token_option
@pairs_option("--output", "outputs", "An output that the step needs, such as plan=TEXT.")
@pass_invocation
def hand_in(invocation: Invocation, ticket: str, token: str | None, outputs: dict[str, str]) -> None:
    """Take a ticket's folder, as it is, as the result of its step."""
    invocation.out.text(invocation.operator().hand_in(ticket, outputs, token))


@click.command()
@ticket_argument
@token_option
@click.option(
    "--dependants",
    type=click.Choice(get_args(Dependants)),
    default="park",
    help="Park those that wait on it (the default), keep them going, or drop them too.",
)
@yes_option
@pass_invocation
def drop(invocation: Invocation, ticket: str, token: str | None, dependants: Dependants, yes: bool) -> None:
    """Give a ticket up, and keep its branch."""
    client = invocation.operator()
    if not yes:
        invocation.err.text(client.drop(ticket, dependants, token, preview=True))
        invocation.confirm(f"Drop {ticket}?")
    invocation.out.text(client.drop(ticket, dependants, token))
