"""Commands for those who write workflows and agent profiles, and for agents themselves."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...supervisor.errors import Refusal
from .session import Session, pass_session

if TYPE_CHECKING:
    from ...supervisor.workflow.graph import Graph


def find_graph(file: str) -> tuple[Path, "Graph"]:
    from ...supervisor.service.project import Project
    from ...supervisor.workflow.loading import find_workflow, load_graph

    path = Path(file) if Path(file).is_file() else find_workflow(file, Project.find().workflows)
    return path, load_graph(path)


@click.command()
@click.argument("words", metavar="done|ask|blocked|checkpoint [TEXT]", nargs=-1)
@click.option("--output", "-o", "outputs", metavar="NAME=VALUE", multiple=True, help="An output of the step.")
@pass_session
def report(session: Session, words: tuple[str, ...], outputs: tuple[str, ...]) -> None:
    """For agents: end the step with a report.

    TEXT is the summary, question or reason. A whole report in JSON may be given instead, as the one
    argument or on stdin.
    """
    from ...supervisor.agents.report import MAX_REPORT_BYTES, REQUIRED_TEXT, parse_report

    target = os.environ.get("WAVEDECK_REPORT")
    if not target:
        raise Refusal("`report` is for an agent in a ticket's pane, where WAVEDECK_REPORT is set.")
    if words in ((), ("-",)):
        if sys.stdin.isatty():
            raise click.UsageError("Give a status: done, ask, blocked or checkpoint.")
        text = sys.stdin.read(MAX_REPORT_BYTES + 1)
    elif words[0].lstrip().startswith("{"):
        text = " ".join(words)
    elif any("=" not in pair for pair in outputs):
        raise click.UsageError("Write each output as NAME=VALUE.")
    else:
        given: dict[str, Any] = {"status": words[0], "outputs": dict(pair.split("=", 1) for pair in outputs)}
        text = json.dumps({**given, REQUIRED_TEXT.get(words[0], "summary"): " ".join(words[1:])})
    try:
        checked = parse_report(text)
    except Refusal as refusal:
        raise Refusal(f"Nothing was reported: {refusal}. See `wavedeck report --help`.") from None
    draft = Path(f"{target}.{os.getpid()}")  # Renamed into place, so that half a report is never read.
    draft.write_text(checked.model_dump_json(exclude_defaults=True), encoding="utf-8")
    draft.replace(target)
    session.out.text(f"Reported {checked.status}.")
