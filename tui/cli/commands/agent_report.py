"""`wavedeck report`, by which an agent ends its step."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import click

from ....supervisor.errors import Refusal
from ....supervisor.system.files import write_atomically
from ..arguments import pairs_option
from ..invocation import Invocation, pass_invocation


@click.command()
@click.argument("words", metavar="done|ask|blocked|checkpoint [TEXT]", nargs=-1)
@pairs_option("--output", "outputs", "An output of the step.")
@click.option("--undone", default="", metavar="TEXT", help="What you left undone.")
@pass_invocation
def report(invocation: Invocation, words: tuple[str, ...], outputs: dict[str, str], undone: str) -> None:
    """For agents: end the step with a report.

    TEXT is the summary, question or reason. A whole report in JSON may be given instead, as the one
    argument or on stdin.
    """
    from ....supervisor.agents.report import MAX_REPORT_BYTES, REQUIRED_TEXT, parse_report

    target = os.environ.get("WAVEDECK_REPORT")
    if not target:
        raise Refusal("`report` is for an agent in a ticket's pane, where WAVEDECK_REPORT is set.")
    if words in ((), ("-",)):
        if sys.stdin.isatty():
            raise click.UsageError("Give a status: done, ask, blocked or checkpoint.")
        text = sys.stdin.read(MAX_REPORT_BYTES + 1)
    elif words[0].lstrip().startswith("{"):
        text = " ".join(words)
    else:
        given: dict[str, Any] = {"status": words[0], "outputs": outputs, "undone": undone}
        text = json.dumps({**given, REQUIRED_TEXT.get(words[0], "summary"): " ".join(words[1:])})
    try:
        checked = parse_report(text)
    except Refusal as refusal:
        raise Refusal(f"Nothing was reported: {refusal}. See `wavedeck report --help`.") from None
    write_atomically(Path(target), checked.written.encode())
    invocation.out.text(f"Reported {checked.status}.")
