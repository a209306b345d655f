"""The arguments and options that commands share, and their completion in a shell."""

import os
from collections.abc import Callable
from contextlib import suppress

import click

from ...supervisor.codes import NO_EPIC
from ...supervisor.errors import Refusal
from ...supervisor.service.api.views import ENDED, StatusView
from ..text import one_line
from .invocation import Invocation

Callback = Callable[..., None]
Completions = list["click.shell_completion.CompletionItem"]


def complete_ticket(ctx: click.Context, param: click.Parameter, typed: str) -> Completions:
    from click.shell_completion import CompletionItem

    try:
        invocation = Invocation()
        titles = {t.id: t.title for t in invocation.config.tracker.read().tickets.values()}
        titles |= {t["id"]: t["title"] for t in invocation.client.status()["tickets"]}
    except Refusal:
        return []
    names = (name for name in titles if name.lower().startswith(typed.lower()))
    return [CompletionItem(one_line(name), help=one_line(titles[name])) for name in names]


def complete_agent(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    try:
        return [
            name for name, it in Invocation().config.profiles.items() if it.command and name.startswith(typed)
        ]
    except Refusal:
        return []


def pairs_option(flag: str, name: str, help: str) -> Callable[[Callback], Callback]:
    def to_dict(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
        if any("=" not in pair for pair in pairs):
            raise click.BadParameter("write NAME=VALUE.")
        return dict(pair.split("=", 1) for pair in pairs)

    return click.option(flag, name, metavar="NAME=VALUE", multiple=True, callback=to_dict, help=help)


def complete_workflow(ctx: click.Context, param: click.Parameter, typed: str) -> Completions:
    """Names, or else the shell's own choice of files."""
    from click.shell_completion import CompletionItem

    from ...supervisor.workflow.loading import BUILTIN, known_workflows

    folder = BUILTIN
    with suppress(Refusal):
        folder = Invocation().project.workflows
    named = [CompletionItem(name) for name in sorted(known_workflows(folder)) if name.startswith(typed)]
    return named or [CompletionItem(typed, type="file")]


def _targets(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    """Commas part ids too, since that is how a run of several tickets is named."""
    targets = tuple(name for words in given for name in words.split(",") if name)
    if given and not targets and not ctx.resilient_parsing:  # An unset variable must not start everything.
        raise _nothing_named(ctx.obj)
    if not ctx.resilient_parsing:
        targets = tuple(_from_root(ctx.obj, name) for name in targets)
    return targets or (NO_EPIC,)


def _from_root(invocation: Invocation, name: str) -> str:
    """The board knows a file by its path from the root. A bare word stays an id, whatever lies here."""
    is_path = "/" in name or name in (".", "..") or name.endswith((".md", ".json"))
    if not (is_path and os.path.exists(name)):
        return name
    inside = os.path.join(invocation.project.root, "")
    path = os.path.abspath(name)
    return path.removeprefix(inside) if path.startswith(inside) else name


def _ticket(ctx: click.Context, param: click.Parameter, given: str | None) -> str | None:
    """As in `reject ID: why`."""
    return given and given.removesuffix(":")


def _nothing_named(invocation: Invocation) -> click.UsageError:
    message = f"Name an epic, or some tickets. {_open_epics(invocation)}".rstrip()
    return click.UsageError(message, click.get_current_context())


def require_work(invocation: Invocation, status: StatusView) -> None:
    """With no epic named and no ticket that lacks one, an epic was meant, if there is any."""
    is_idle = not status["run"] or status["run"]["state"] in ENDED
    if status["epic"] == NO_EPIC and status["complete"] and is_idle and not status["backlog"]:
        with suppress(Refusal):
            board = invocation.config.tracker.read()
            if board.tickets and not any(ticket.is_open for ticket in board.tickets.values()):
                return
        if not status["run"] or _open_epics(invocation):
            raise _nothing_named(invocation)


def _open_epics(invocation: Invocation) -> str:
    from ...supervisor.board.plan import open_epics

    try:
        return one_line(open_epics(invocation.config.tracker.read()))
    except Refusal:
        return ""


ticket_argument = click.argument("ticket", metavar="ID", callback=_ticket, shell_complete=complete_ticket)
targets_argument = click.argument(
    "targets", metavar="[EPIC|ID...]", nargs=-1, callback=_targets, shell_complete=complete_ticket
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Go ahead without asking.")
token_option = click.option(
    "--token", help="Refuse unless this is still the ticket's `token` in status --json."
)
