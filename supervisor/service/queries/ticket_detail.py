"""All that there is to know about one ticket: its steps, outputs, gates and thread."""

from collections.abc import Mapping

from ...board.plan import refuse_ambiguous
from ...engine.context import Context
from ...engine.jobs import Gate
from ...engine.state import Run
from ...errors import Refusal
from ...workflow.advance import outline
from ...workflow.graph import Progress
from ..api.views import DetailView, GateView, StepView
from ..project.config import Config
from ..storage.event_log import EventLog

THREAD_LIMIT = 500


def ticket_name(cx: Context, given: str) -> str:
    if run := find_run(cx, given):
        return run.id
    if given in cx.state.queued:
        return given
    if ticket := cx.board.find(given):
        return ticket.id
    for name in (*cx.state.runs, *cx.state.past):
        if name.casefold() == given.casefold():
            return name
    refuse_ambiguous(cx.board, given)
    raise Refusal(f"There is no ticket {given}. `wavedeck status` lists them.")


def find_run(cx: Context, name: str) -> Run | None:
    return cx.state.runs.get(name) or cx.state.past.get(name)


def detail(
    cx: Context, config: Config, name: str, log: EventLog, live_tails: Mapping[int, str]
) -> DetailView:
    """`text` is what the board holds; a tracker may have more to add."""
    run, ticket, thread = find_run(cx, name), cx.board.tickets.get(name), log.latest(name, THREAD_LIMIT)
    gates = [
        GateView(
            time=event["time"],
            commit=event["commit"],
            purpose=event["purpose"],
            passed=event["passed"],
            seconds=event["seconds"],
            log=event.get("detail", ""),
        )
        for event in thread
        if event["type"] == "gate"
    ]
    if run and run.candidate and isinstance(gate := cx.job(run.candidate.job), Gate):
        tail = live_tails.get(gate.slot, "")
        gates.append(
            GateView(time=cx.wall, commit=gate.commit, purpose=gate.purpose, passed=None, seconds=0, log=tail)
        )
    return {
        "text": (run and run.work and run.work.text) or (ticket.whole_text if ticket else ""),
        "steps": _steps(cx, config, name, run),
        "outputs": _outputs(cx, run) if run else {},
        "gates": gates,
        "thread": thread,
    }


def _outputs(cx: Context, run: Run) -> dict[str, str]:
    """Without the outcome of the latest check or approval, which would read as the ticket's own."""
    agents = (node for node in cx.graph(run).nodes.values() if node.kind == "agent")
    is_reported = any("outcome" in node.outputs for node in agents)
    return {key: str(value) for key, value in run.progress.outputs.items() if key != "outcome" or is_reported}


def _steps(cx: Context, config: Config, name: str, run: Run | None) -> list[StepView]:
    if run:
        steps = outline(cx.graph(run), run.progress)
        failed = run.stage == "halted" or bool(run.failure)
        return [
            StepView(name=step, kind=kind, state=state, visits=visits, failed=failed and state == "current")
            for step, kind, state, visits in steps
        ]
    try:
        graph = config.template(cx.world.template_name(cx.board.tickets[name]))
    except (Refusal, KeyError):
        return []  # `run` says what is wrong with the template.
    steps = outline(graph, Progress(node=graph.entry))
    return [
        StepView(name=step, kind=kind, state="ahead", visits=0, failed=False) for step, kind, _, _ in steps
    ]
