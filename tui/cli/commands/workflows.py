"""Commands that check, copy and run workflow graphs."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ....supervisor.errors import Refusal
from ...text import count
from ..arguments import complete_workflow, pairs_option
from ..invocation import Invocation, pass_invocation
from ..run_start import run_options, say_how_confined, try_then_follow

if TYPE_CHECKING:
    from ....supervisor.workflow.graph import Graph


def _find_graph(invocation: Invocation, file: str) -> tuple[Path, "Graph"]:
    """A bare word that is no file is the name of one of the repository's workflows, or of a built-in one."""
    from ....supervisor.workflow.loading import find_workflow, load_graph

    path = Path(file)
    if not path.is_file() and path.name == file and not path.suffix:
        path = find_workflow(file, invocation.config.workflows)
    return path, load_graph(path)


def _check_inputs(invocation: Invocation, graph: "Graph", inputs: dict[str, str]) -> None:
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

    _, graph = _find_graph(invocation, file)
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
@click.argument("file", type=click.Path(), shell_complete=complete_workflow)
@pairs_option("--input", "inputs", "An input of the graph.")
@run_options
@pass_invocation
def workflow(
    invocation: Invocation,
    /,
    file: str,
    inputs: dict[str, str],
    yes: bool,
    auto: bool,
    budget: str | None,
    **how: bool,
) -> None:
    """Run a workflow graph, given by path or by name."""
    client = invocation.operator()
    path, graph = _find_graph(invocation, file)
    _check_inputs(invocation, graph, inputs)
    sandbox = client.preview_workflow(str(path.resolve()))
    say_how_confined(invocation, sandbox, auto=auto)
    if not yes:
        invocation.err.line((graph.name, "bold"), "  ", graph.description)
        invocation.confirm(f"Run its {count(len(graph.nodes), 'node')}{' in auto mode' if auto else ''}?")
    start = partial(client.workflow, str(path.resolve()), inputs, auto=auto, budget=budget)
    try_then_follow(invocation, sandbox, start, **how)
