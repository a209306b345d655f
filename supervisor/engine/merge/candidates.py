"""Builds candidates, shares out the gates, and works out whose fault a failure is."""

from ...workflow.graph import Graph
from .. import prompts
from ..context import Context
from ..jobs import Build, Built, CommandResult, Gate, Update
from ..run import finish, transitions
from ..state import Candidate, Run
from . import base_repair

PASSES_KEPT = 4
PURPOSES = {"alone": "rerun", "base": "base"}


def leads_to_ship(graph: Graph, start: str) -> bool:
    """Whether a node can lead to shipping with no more work by the author."""
    seen, frontier = {start}, [start]
    while frontier:
        name = frontier.pop()
        for node in (graph.nodes[edge.target] for edge in graph.edges if edge.source == name):
            if node.kind == "ship":
                return True
            if node.name not in seen and (node.kind != "agent" or node.role == "reviewer"):
                seen.add(node.name)
                frontier.append(node.name)
    return False


def ensure(cx: Context, run: Run, onto: str) -> Candidate:
    """The run's trial on top of a commit: the present one, one that has passed before, or a new one."""
    checks = tuple(cx.settings.gates.check or ())
    wanted = (onto, run.commit, finish.closed_by(cx, run), checks)
    for trial in (run.trial, *run.passed):
        if trial and (trial.onto, trial.head, trial.closes, trial.checks) == wanted:
            if trial is not run.trial:
                transitions.drop_candidate(cx, run)
            run.trial = trial
            return trial
    transitions.drop_candidate(cx, run)
    run.trial = Candidate(*wanted)
    subject = f"{run.work.id}: {run.work.title}" if run.work else run.title
    shipped = tuple(commit for name, commit in run.stacked.items() if name in cx.state.closed)
    build = Build(run.id, onto, run.commit, run.trial.closes, f"Merge {subject}", shipped)
    run.trial.job = cx.start(run.id, build)
    return run.trial


def run_check_step(cx: Context, run: Run) -> None:
    """A check node. It gates the candidate itself, which can then land with no second gate."""
    trial = run.trial
    if trial is None or (trial.onto != cx.deck.base and trial.stage in ("waiting", "suspect", "base-fault")):
        trial = ensure(cx, run, cx.deck.base)
    if trial.stage == "passed":
        transitions.finish_step(cx, run, {"outcome": "pass", "feedback": ""})
    else:
        handle_failure(cx, run, trial)


def handle_failure(cx: Context, run: Run, trial: Candidate) -> None:
    """Acts on a trial that was built on landed code, and has not passed."""
    match trial.stage:
        case "suspect":
            trial.stage, trial.round = "waiting", "alone"
        case "failed":
            assert trial.failure
            run.updates.append(Update(run.site))  # So that the agent can see the failure for itself.
            transitions.finish_step(cx, run, {"outcome": "fail", "feedback": describe(trial.failure)})
        case "base-fault":
            assert trial.failure
            base_repair.await_fixer(cx, run, describe(trial.failure))
        case "conflict":
            run.updates.append(Update(run.site))
            feedback = f"The branch conflicts with {cx.settings.base} in: {', '.join(trial.conflicts)}"
            transitions.finish_step(
                cx, run, {"outcome": "conflict" if run.stage == "ready" else "fail", "feedback": feedback}
            )
        case "contained" if run.stage == "ready" and run.files:
            cx.emit(run.id, "note", f"The branch was merged into {cx.settings.base} by someone else")
            finish.on_merged(cx, run, trial, trial.onto)
        case "empty" | "contained":
            cx.emit(run.id, "report", "Not accepted: the branch holds no change", status="invalid")
            transitions.send_back(cx, run, prompts.NO_CHANGE)
            if run.count("empty") > transitions.MAX_REFUSALS:
                transitions.block(
                    cx, run, "The agent reports the work as done, but the branch holds no change"
                )


def describe(failure: CommandResult) -> str:
    return f"This command failed:\n{failure.command}\n\nThe end of its output:\n{failure.tail}"


def on_built(cx: Context, run: Run, trial: Candidate, built: Built) -> None:
    trial.commit, trial.closed, trial.conflicts = built.commit, built.closed, built.conflicts
    must_ship = run.stage == "ready" or (run.working_node and leads_to_ship(cx.graph(run), run.progress.node))
    if built.outcome == "built":
        trial.stage = "waiting"
    elif built.authored and not run.files and run.commit != run.shipped_head:
        transitions.block(
            cx,
            run,
            f"Its commit {run.commit[:7]} was put on {cx.settings.base} unchecked, and not by wavedeck. "
            f"Look at it, then undo that or type `wavedeck set-status {run.id} done`",
        )
    elif built.outcome == "conflict" or must_ship:
        trial.stage = built.outcome
    else:
        trial.stage = "waiting"


def start_gates(cx: Context) -> None:
    """Starts the gates that may run. One that must run alone waits for the others, and bars new ones."""
    trials = [(run, run.trial) for run in cx.state.runs.values() if run.trial]
    running = [trial for _, trial in trials if trial.stage == "gating"]
    waiting = [(run, trial) for run, trial in trials if trial.stage == "waiting"]
    place = {name: index for index, name in enumerate(cx.deck.merge_queue)}
    waiting.sort(key=lambda pair: (pair[1].round == "first", place.get(pair[0].id, len(place))))
    most = cx.settings.max_agents + cx.settings.ship.depth if cx.settings.gates.parallel else 1
    for run, trial in waiting:
        alone = trial.round != "first"
        if len(running) >= (1 if alone else most) or any(other.round != "first" for other in running):
            return
        trial.stage, trial.slot = "gating", min(set(range(most)) - {other.slot for other in running})
        running.append(trial)
        if len(running) > 1:
            for other in running:
                other.crowded = True
        commit = trial.onto if trial.round == "base" else trial.commit
        purpose = PURPOSES.get(trial.round, "ship" if run.stage == "ready" else "check")
        trial.job = cx.start(run.id, Gate(commit, trial.slot, alone, purpose))


def on_gated(cx: Context, run: Run, trial: Candidate, gate: Gate, verdict: CommandResult) -> None:
    what = {"base": "Checks on the clean base", "rerun": "Checks, run again alone,"}.get(
        gate.purpose, "Checks"
    )
    text = f"{what} {'passed' if verdict.passed else 'failed'} on {gate.commit[:7]}"
    fields = {"commit": gate.commit, "purpose": gate.purpose, "seconds": round(verdict.seconds, 2)}
    cx.emit(run.id, "gate", text, verdict.tail, passed=verdict.passed, **fields)
    if trial.round == "base":
        same_way = not verdict.passed and trial.failure and verdict.command == trial.failure.command
        trial.stage, trial.failure = ("base-fault", verdict) if same_way else ("failed", trial.failure)
    elif verdict.passed:
        if trial.failure:
            run.flaky = True
            beside = ", perhaps because another gate ran beside it" if trial.crowded else ""
            cx.emit(run.id, "flaky", f"Flaky: {trial.failure.command} failed, then passed{beside}")
        trial.stage, trial.failure = "passed", None
        run.passed = [*run.passed[1 - PASSES_KEPT :], trial]
        run.tally.pop("failures", None)
    elif trial.round == "first":
        trial.stage, trial.failure = "suspect", verdict
    else:
        trial.failure = verdict
        # A base that passed on landing is believed once. After that, the machine itself may have changed.
        trusted = run.count("failures") == 1 and trial.onto == cx.deck.gated
        if run.kind == "fixer" or trusted:
            trial.stage = "failed"
        else:
            trial.stage, trial.round = "waiting", "base"
