"""Commands that start a run with no ticket of its own."""

import re
import sys
from functools import partial

import click

from ....supervisor.errors import Refusal
from ..arguments import complete_agent, complete_workflow, ticket_argument, token_option, yes_option
from ..invocation import Invocation, pass_invocation
from ..run_start import run_options, say_how_confined, try_then_follow, warn_of_gates
from ..ticket_output import show_revert


class _TaskCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A text may start with a dash, as a list does. No option's name holds a space."""
        # It keeps its place among the words, behind a character that no argument can hold.
        rest = super().parse_args(ctx, [f"\0{it}" if re.match(r"-[^=\s]*\s", it) else it for it in args])
        ctx.params["words"] = tuple(it.removeprefix("\0") for it in ctx.params.get("words") or ())
        return rest


def _say_if_down(invocation: Invocation) -> None:
    if (run := invocation.client.status()["run"]) and run["state"] == "down":
        invocation.err.text("The other runs stay down; `wavedeck resume` carries on with them.", "dim")


@click.command(cls=_TaskCommand)
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--agent", metavar="NAME", shell_complete=complete_agent, help="The agent that does it.")
@click.option("--template", metavar="NAME", shell_complete=complete_workflow, help="Its workflow.")
@run_options
@pass_invocation
def do(
    invocation: Invocation,
    /,
    words: tuple[str, ...],
    agent: str | None,
    template: str | None,
    yes: bool,
    auto: bool,
    budget: str | None,
    **how: bool,
) -> None:
    """Land one task that has no ticket.

    A TEXT of - is read from stdin. Given again, an unfinished task carries on.
    """
    client, piped = invocation.operator(), words == ("-",)
    if piped and not (yes or sys.stdin.isatty()):
        raise Refusal("The task comes from stdin, so nobody could answer a question there. Pass --yes.")
    text = sys.stdin.read() if piped else " ".join(words)
    preview = client.preview_task(text, agent, template)
    invocation.err.line((preview["title"], "bold"))
    invocation.err.text(
        f"{preview['agent']}, by the workflow {preview['template']}: {preview['description']}", "dim"
    )
    warn_of_gates(invocation)
    say_how_confined(invocation, preview["sandbox"], auto=auto)
    _say_if_down(invocation)
    if not yes:
        invocation.confirm(f"Start it{' in auto mode, merging whatever passes' if auto else ''}?")
    start = partial(client.do, text, auto, agent, template, budget=budget)
    try_then_follow(invocation, preview["sandbox"], start, **how)


@click.command()
@ticket_argument
@token_option
@yes_option
@click.option("--headless", is_flag=True, hidden=True, expose_value=False)  # It always is.
@click.option("--json", "as_json", is_flag=True, help="Print each event as one line of JSON.")
@click.option("--detach", is_flag=True, help="Return at once; the revert goes on.")
@pass_invocation
def revert(invocation: Invocation, /, ticket: str, token: str | None, yes: bool, **how: bool) -> None:
    """Take a merged ticket out through the gates, and park it."""
    client = invocation.operator()
    preview = client.preview_revert(ticket, token)
    show_revert(invocation.err, preview)
    _say_if_down(invocation)
    if not yes:
        invocation.confirm(
            f"Revert {preview['id']}{' all the same' if preview['merged_dependants'] else ''}?"
        )
    start = partial(client.revert, preview["id"], preview["token"])
    try_then_follow(invocation, preview["sandbox"], start, headless=True, **how)
