"""All that there is to know about one ticket: its steps, outputs, gates, thread and change."""

from collections.abc import Mapping

from ...board.plan import refuse_ambiguous
from ...engine.context import Context
from ...engine.job_base import JobSettings
from ...engine.jobs import Gate
from ...engine.state import Run
from ...errors import Refusal
from ...system.executor import LocalExecutor
from ...system.git import commits
from ...system.git.changes import existing_commits
from ...system.git.unfinished_work import snapshot_of, unfinished_ref
from ...system.git.worktree import Worktree
from ...workflow.advance import outline
from ...workflow.graph import Progress
from ..api.views import ChangeView, DetailView, GateView, StepView
from ..project.config import Config
from ..project.sandboxing import confinement_for
from ..storage.event_log import EventLog
from ..storage.snapshot import Snapshot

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
            GateView(time=cx.now, commit=gate.commit, purpose=gate.purpose, passed=None, seconds=0, log=tail)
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


def change_to_ship(snapshot: Snapshot, run: Run | None) -> ChangeView | None:
    """What `merge` would let through, if the run is ready."""
    if not (run and run.stage == "ready" and run.commit):
        return None
    return ChangeView(old=snapshot.base.own_start(run.commit, list(run.stacked.values())), new=run.commit)


def own_change(snapshot: Snapshot, executor: LocalExecutor, name: str, run: Run | None) -> ChangeView | None:
    """This includes what an agent or a person has done in its folder, but not handed in yet."""
    if run is None:
        raise Refusal(f"{name} has not started, so it has no change yet.")
    repo, stacked = snapshot.repo, list(run.stacked.values())
    if run.stage == "closing" and run.merge_commit and run.shipped_head:
        before = run.merged_onto if run.merged_onto not in ("", run.merge_commit) else f"{run.merge_commit}^"
        if len(existing_commits(repo, heads := {run.shipped_head, *stacked})) < len(heads):
            # After a squash or a rebase nothing holds the branch's own commits, and git has pruned them.
            return ChangeView(old=repo("rev-parse", before), new=run.merge_commit)
        start = commits.own_start(repo, run.shipped_head, [before, *stacked])
        return ChangeView(old=start, new=run.shipped_head)
    settings = JobSettings.of(snapshot.world.settings)
    worktree = Worktree(
        repo, run.checkout.folder, confinement_for(snapshot.config.project, executor, settings)
    )
    worktree.sync(run.checkout.branch)
    head = repo.tip(run.checkout.branch) or run.commit
    if not head:
        return None
    if run.stage != "closing":
        head = snapshot_of(worktree, head) or repo.resolve(unfinished_ref(run.checkout.branch)) or head
    return ChangeView(old=snapshot.base.own_start(head, stacked), new=head)
