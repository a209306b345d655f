"""Commands for those who write workflows and agent profiles, and for agents themselves."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from ....supervisor.errors import Refusal
from ...text import count
from ..arguments import complete_workflow, json_option, pairs_option
from ..invocation import Invocation, pass_invocation

if TYPE_CHECKING:
    from ....supervisor.workflow.graph import Graph


def find_graph(invocation: Invocation, file: str) -> tuple[Path, "Graph"]:
    """A bare word that is no file is the name of one of the repository's workflows, or of a built-in one."""
    from ....supervisor.workflow.loading import find_workflow, load_graph

    path = Path(file)
    if not path.is_file() and path.name == file and not path.suffix:
        path = find_workflow(file, invocation.project.workflows)
    return path, load_graph(path)


def check_inputs(invocation: Invocation, graph: "Graph", inputs: dict[str, str]) -> None:
    """Refuses before the operator is asked, and before an agent spends a turn on a misspelt epic."""
    from ....supervisor.service.queries.plan_status import plan_view
    from ....supervisor.workflow.advance import asks_what_remains, begin

    begin(graph, inputs)
    if "epic" in inputs and asks_what_remains(graph):
        view = plan_view(invocation.project, [inputs["epic"]])
        invocation.show_faults(view)
        if view["errors"]:
            raise Refusal("Nothing was started. Correct the tickets, and run again.")


@click.command()
@click.argument("file", type=click.Path(), shell_complete=complete_workflow)
@click.option("--mermaid", is_flag=True, help="Draw the graph as a Mermaid flowchart.")
@pass_invocation
def validate(invocation: Invocation, file: str, mermaid: bool) -> None:
    """Check a workflow graph, and name each fault with its line."""
    from ....supervisor.workflow.mermaid import to_mermaid

    _, graph = find_graph(invocation, file)
    if mermaid:
        invocation.out.text(to_mermaid(graph))
    else:
        size = f"{count(len(graph.nodes), 'node')}, {count(len(graph.edges), 'edge')}"
        inputs = f"; its inputs are {', '.join(graph.inputs)}" if graph.inputs else ""
        invocation.out.line((f"{file} is valid", "green"), f": {size}{inputs}.")


@click.command()
@click.argument("name", required=False, shell_complete=complete_workflow)
@pass_invocation
def template(invocation: Invocation, name: str | None) -> None:
    """List the built-in workflows, or copy one to change it."""
    from ....supervisor.workflow.loading import BUILTIN, copy_builtin, load_graph

    if name is None:
        graphs = map(load_graph, sorted(BUILTIN.glob("*.dot")))
        rows = [((graph.name, "bold"), graph.description) for graph in graphs]
        invocation.out.table(("name", "does"), rows, squeeze=(1,))
        invocation.err.text("`wavedeck template NAME` copies one to .wavedeck/workflows.", "dim")
        return
    invocation.operator()
    for path in copy_builtin(name, invocation.project.workflows):
        invocation.out.text(os.path.relpath(path))
    invocation.err.text("New runs use the copy in place of the built-in one.", "dim")


@click.command()
@click.argument("file", type=click.File(encoding="utf-8-sig", errors="replace"), required=False)
@click.option("--agent", metavar="NAME", default="generic", help="The profile to read the capture with.")
@click.option("--jsonl", is_flag=True, help='Classify each {"agent", "screen"} line of FILE or stdin.')
@json_option
@pass_invocation
def detect(invocation: Invocation, file: TextIO | None, agent: str, jsonl: bool, as_json: bool) -> None:
    """Classify a captured screen, and name the rule that decided."""
    from . import detect as detecting

    if jsonl:
        sys.exit(detecting.classify_lines(invocation, file or sys.stdin, agent))
    if file is None:
        raise click.UsageError("Give a capture's file, or - for stdin.")
    detecting.classify_one(invocation, file.read(detecting.MAX_CAPTURE), agent, as_json)


@click.command()
@click.argument("words", metavar="done|ask|blocked|checkpoint [TEXT]", nargs=-1)
@pairs_option("--output", "outputs", "An output of the step.")
@pass_invocation
def report(invocation: Invocation, words: tuple[str, ...], outputs: dict[str, str]) -> None:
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
        given: dict[str, Any] = {"status": words[0], "outputs": outputs}
        text = json.dumps({**given, REQUIRED_TEXT.get(words[0], "summary"): " ".join(words[1:])})
    try:
        checked = parse_report(text)
    except Refusal as refusal:
        raise Refusal(f"Nothing was reported: {refusal}. See `wavedeck report --help`.") from None
    draft = Path(f"{target}.{os.getpid()}")  # Renamed into place, so that half a report is never read.
    draft.write_text(checked.model_dump_json(exclude_defaults=True), encoding="utf-8")
    draft.replace(target)
    invocation.out.text(f"Reported {checked.status}.")
