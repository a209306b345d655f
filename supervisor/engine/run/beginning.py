"""What the runs of tickets, tasks and reverts begin with."""

from ...workflow.advance import begin
from ...workflow.graph import Graph, Progress
from ..context import Context
from ..state import Run


def begin_work(graph: Graph, name: str, epic: str = "") -> Progress:
    known = {"ticket": name, "epic": epic}
    return begin(graph, {each: known[each] for each in graph.inputs if each in known})


def succeed_past_run(cx: Context, run: Run) -> Run | None:
    """Takes the place of an earlier run of the same name, and returns that."""
    if past := cx.state.past.pop(run.id, None):
        run.remote_heads = past.remote_heads  # The branch of its last pull request may still be there.
        run.usage = run.budget_start = past.usage
    return past
