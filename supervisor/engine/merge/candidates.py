"""Builds candidates, shares out the gates, and acts on how each has fared."""

from dataclasses import replace

from ...folders import GATES
from ...settings import NO_CHECK
from .. import events, prompts
from ..context import Context
from ..job_base import JobSettings
from ..jobs import Build, Built, Gate, Update
from ..run import finish, transitions
from ..run.steps import leads_to_ship
from ..state import Candidate, Run
from . import base_repair, blame, gate_hosts

MAX_LOST = 20
PURPOSES = {"alone": "rerun", "base": "base"}


def ensure(cx: Context, run: Run, onto: str) -> Candidate:
    """The run's candidate on top of a commit: the present one, one that has passed before, or a new one."""
    wanted = (onto, run.commit, finish.closed_by(cx, run), cx.world.checks)
    for candidate in (run.candidate, *run.passed):
        if candidate and (candidate.onto, candidate.head, candidate.closes, candidate.checks) == wanted:
            if candidate is not run.candidate:
                transitions.drop_candidate(cx, run)
            run.candidate = candidate
            return candidate
    before = _of_present_work(cx, run)
    transitions.drop_candidate(cx, run)
    run.candidate = Candidate(*wanted, last_landing=cx.shared.gated)
    run.candidate.footing = "landed" if onto == cx.shared.base else ""
    if before and (before.stage == "base-fault" or before.second_look):
        run.candidate.second_look = before.last_landing == cx.shared.gated
    elif before and before.stage == "suspect" and before.footing and onto == cx.shared.base:
        run.candidate.failure, run.candidate.inherited = before.failure, True
        run.candidate.round = "alone"
    landed = finish.landed_beneath(cx, run)
    # In the queue, its blockers are ahead of it, and so in `onto`.
    shipped = tuple(
        {**landed, **dict.fromkeys(run.stacked.values() if run.id in cx.shared.merge_queue else ())}
    )
    build = Build(
        run.checkout,
        onto,
        run.commit,
        run.candidate.closes,
        f"Merge {run.subject}",
        shipped,
        landed,
        run.undo,
        # A list's part may only ask for a check. An idle agent has been sent back once by now.
        status_only="empty" in run.tally and prompts.has_only_ticks(cx, run),
    )
    run.candidate.job = cx.start(run.id, build)
    return run.candidate


def _of_present_work(cx: Context, run: Run) -> Candidate | None:
    it = run.candidate
    return it if it and (it.head, it.checks) == (run.commit, cx.world.checks) else None


def is_seen_through(cx: Context, run: Run) -> bool:
    """Whether its candidate stays when the base moves. On a busy base, no failure would ever be confirmed."""
    it = _of_present_work(cx, run)
    if not (it and (it.stage == "gating" or it.failure)):
        return False
    # The move may have mended the base. That is tried once, and again only after something has landed.
    return it.stage != "base-fault" or (it.second_look and it.last_landing == cx.shared.gated)


def on_base(cx: Context, run: Run) -> Candidate:
    """The run's candidate on the base, or on where the base was when its gate began."""
    if run.candidate and run.candidate.footing == "landed" and is_seen_through(cx, run):
        return run.candidate
    return ensure(cx, run, cx.shared.base)


def run_check_step(cx: Context, run: Run) -> None:
    """A check node. It gates the candidate itself, which can then land with no second gate."""
    candidate = run.candidate
    waits = candidate and candidate.stage in ("waiting", "suspect", "base-fault")
    if not candidate or candidate.checks != cx.world.checks or (waits and candidate.onto != cx.shared.base):
        candidate = on_base(cx, run)
    if candidate.stage == "passed":
        transitions.finish_step(cx, run, {"outcome": "pass", "feedback": ""})
    else:
        handle_failure(cx, run, candidate)


def handle_failure(cx: Context, run: Run, candidate: Candidate) -> None:
    """Acts on a candidate that was built on landed code, and has not passed."""
    match candidate.stage:
        case "suspect":
            blame.try_again(run, candidate)
        case "failed":
            assert candidate.failure
            _return_to_agent(cx, run, "fail", prompts.describe_failure(candidate.failure))
        case "base-fault":
            assert candidate.failure
            base_repair.await_fixer(cx, run, prompts.describe_failure(candidate.failure))
        case "conflict":
            feedback = f"The branch conflicts with {cx.settings.base} in: {', '.join(candidate.conflicts)}"
            _return_to_agent(cx, run, "conflict" if run.stage == "ready" else "fail", feedback)
        case "contained" if run.stage == "ready" and run.files:
            cx.emit(events.Note(run.id, f"The branch was merged into {cx.settings.base} by someone else"))
            finish.on_merged(cx, run, candidate, candidate.onto, candidate.onto)
        case "empty" | "contained":
            cx.emit(events.ReportRead(run.id, "Not accepted: the branch holds no change", status="invalid"))
            told = prompts.ONLY_TICKS if prompts.has_only_ticks(cx, run) else prompts.NO_CHANGE
            transitions.send_back(cx, run, told)
            if run.count("empty") > transitions.MAX_REFUSALS:
                reason = "The agent reports the work as done, but the branch holds no change"
                transitions.block(cx, run, "no-change", reason)


def _return_to_agent(cx: Context, run: Run, outcome: str, feedback: str) -> None:
    run.updates.append(Update(run.checkout))  # So that the agent can see the failure for itself.
    transitions.finish_step(cx, run, {"outcome": outcome, "feedback": feedback})


def on_built(cx: Context, run: Run, candidate: Candidate, built: Built) -> None:
    candidate.commit, candidate.closed, candidate.conflicts = built.commit, built.closed, built.conflicts
    must_ship = run.stage == "ready" or (run.working_node and leads_to_ship(cx.graph(run), run.progress.node))
    if built.outcome == "built":
        candidate.stage = "waiting"
    elif built.authored and not run.files and run.commit != run.shipped_head:
        fault = f"Its commit {run.commit[:7]} was put on {cx.settings.base} unchecked, and not by wavedeck."
        advice = f"Look at it, then undo that or type `wavedeck set-status {run.id} done`"
        transitions.block(cx, run, "unchecked-commit", f"{fault} {advice}")
    elif built.outcome == "conflict" or must_ship:
        candidate.stage = built.outcome
    else:
        candidate.stage = "waiting"


def on_commit_lost(cx: Context, run: Run) -> None:
    """`git gc` has pruned a candidate, and so probably every other."""
    cx.emit(events.Note(run.id, "git has pruned its candidate; building it again"))
    if run.count("lost candidates") > MAX_LOST:
        transitions.block(cx, run, "job-failed", "Its commits keep disappearing from the repository")
    for other in cx.state.runs.values():
        if other is run or not other.job:
            transitions.drop_candidate(cx, other)
            other.passed = []
    if run.obstructed:
        transitions.set_stage(cx, run, "ready")


def start_gates(cx: Context) -> None:
    """Starts the gates that may run. One that must run alone waits for the others, and bars new ones."""
    candidates = [(run, run.candidate) for run in cx.state.runs.values() if run.candidate]
    running = [candidate for _, candidate in candidates if candidate.stage == "gating"]
    waiting = [(run, candidate) for run, candidate in candidates if candidate.stage == "waiting"]
    place = {name: index for index, name in enumerate(cx.shared.merge_queue)}
    waiting.sort(key=lambda pair: (pair[1].round == "first", place.get(pair[0].id, len(place))))
    most = cx.world.max_agents + cx.settings.ship.depth if cx.settings.gates.parallel else 1
    for run, candidate in waiting:
        if candidate.checks is None:
            transitions.block(cx, run, "no-check", NO_CHECK)
            continue
        alone = candidate.round != "first"
        if len(running) >= (1 if alone else most) or any(other.round != "first" for other in running):
            return
        if (host := gate_hosts.host_for_gate(cx, run, candidate, running)) is None:
            continue
        candidate.stage, candidate.host = "gating", host
        candidate.slot = min(set(range(len(running) + 1)) - {other.slot for other in running})
        running.append(candidate)
        if len(running) > 1:
            for other in running:
                other.crowded = True
        commit = candidate.onto if candidate.round == "base" else candidate.commit
        purpose = PURPOSES.get(candidate.round, "ship" if run.stage == "ready" else "check")
        gate = Gate(commit, candidate.checks, f"{GATES}/{candidate.slot}", candidate.slot, alone, purpose)
        candidate.job = cx.start(run.id, replace(gate, settings=JobSettings(host=host)))
