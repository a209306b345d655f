"""`wavedeck comment`."""

import click

from ....supervisor.errors import Refusal
from ....supervisor.service.api.diffs import read_patch
from ...text import one_line
from ..arguments import Completions, json_option, ticket_argument
from ..invocation import Invocation, pass_invocation
from ..ticket_output import show_comments


def _complete_path(ctx: click.Context, param: click.Parameter, typed: str) -> Completions:
    from click.shell_completion import CompletionItem

    try:
        client = Invocation().client
        files = read_patch(client.project, client.change(ctx.params["ticket"])).files()
    except Refusal:
        return []
    paths = () if ctx.params.get("words") else (file.new_path or file.old_path or "" for file in files)
    return [CompletionItem(one_line(path)) for path in paths if path.startswith(typed)]


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@ticket_argument
@click.argument("words", metavar="[PATH:LINE TEXT]", nargs=-1, shell_complete=_complete_path)
@click.option("--edit", type=int, metavar="N", help="Give this comment the TEXT instead.")
@click.option("--delete", type=int, metavar="N", help="Delete this comment.")
@click.option("--clear", is_flag=True, help="Delete all the comments that have not been sent.")
@json_option
@pass_invocation
def comment(
    invocation: Invocation,
    ticket: str,
    words: tuple[str, ...],
    edit: int | None,
    delete: int | None,
    clear: bool,
    as_json: bool,
) -> None:
    """Comment on a line of a ticket's change, or list the comments.

    A range is PATH:3-7, and a removed line is PATH:-3, by its old number. `reject` sends them all.
    """
    alone = (delete is not None) + clear + as_json
    if alone + bool(words or edit is not None) > 1:
        raise click.UsageError("Give one of: PATH:LINE TEXT, --edit N TEXT, --delete N, --clear, --json.")
    if edit is not None:
        invocation.out.text(invocation.operator().edit_comment(ticket, edit, " ".join(words)))
    elif delete is not None or clear:
        invocation.out.text(invocation.operator().delete_comment(ticket, delete))
    elif words:
        invocation.out.text(invocation.operator().comment(ticket, words[0], " ".join(words[1:])))
    elif as_json:
        invocation.out.json(invocation.client.review(ticket))
    else:
        show_comments(invocation.client, invocation.out, ticket)
