"""The interpreter: begins each node of a run's graph, and carries the run through its stages."""

import re
from collections.abc import Mapping
from dataclasses import replace

from ...digraph import reachable
from ...errors import Refusal
from ...workflow.graph import Graph, Node, Work
from .. import events, milestones, prompts
from ..context import Context
from ..events import headline
from ..jobs import (
    CommandResult,
    HandedIn,
    HandIn,
    Obstacle,
    Prepare,
    Prepared,
    RunCommand,
    SetAside,
    Update,
    Updated,
    WasSetAside,
)
from ..state import Run
from . import approvals, finish, required_review, transitions


def drive_run(cx: Context, run: Run) -> None:
    if run.stage == "closing":
        finish.clean_up(cx, run)
    elif run.blocked or run.job or run.stage == "fix":
        return
    elif not run.prepared:
        beneath = () if run.commit else tuple(run.stacked.values())
        run.job = cx.start(run.id, Prepare(run.checkout, run.ticket, beneath, run.undo))
    elif run.set_aside:
        if not cx.is_dismissing(run):
            run.job = cx.start(run.id, SetAside(run.checkout, run.set_aside, run.loop_start))
    elif run.updates and run.stage in ("entering", "rechecking"):
        update = run.updates[0]
        shipped = update.shipped if update.commit else finish.landed_beneath(cx, run)
        run.updates[0] = replace(update, shipped=shipped)
        run.job = cx.start(run.id, run.updates[0])
    else:
        try:
            _drive_stage(cx, run)
        except Refusal as fault:
            transitions.block(cx, run, "bad-workflow", str(fault))


def _drive_stage(cx: Context, run: Run) -> None:
    match run.stage:
        case "entering":
            _enter(cx, run, cx.node(run))
        case "rechecking":
            run.outputs = dict(run.working_outputs)
            transitions.set_stage(cx, run, "handing-in")
        case "handing-in":
            work = _chosen_work(run)
            message = f"{work.id}: {work.title}" if work else run.subject
            ticket, stacked = work.id if work else run.ticket, tuple(run.stacked.values())
            run.job = cx.start(run.id, HandIn(run.checkout, message, ticket, stacked, ends_turn(run)))
        case "command":
            visit = f"{run.started} {run.commit} {run.commands}"
            command = RunCommand(run.checkout, cx.node(run).command, _command_env(run), visit)
            run.job = cx.start(run.id, command)
        case "deciding":
            approvals.ask_for_approval(cx, run)
        case "ready":
            transitions.hear_out(cx, run, ships=False)


def ends_turn(run: Run) -> bool:
    """Whether an agent has reported work that has yet to be handed in."""
    return run.stage == "handing-in" and bool(run.turn) and not run.by_hand


def _enter(cx: Context, run: Run, node: Node) -> None:
    if node.kind == "terminal":
        if node.outcome == "failed":
            transitions.halt(cx, run, node.label or f"The workflow ended at {node.name}")
        else:
            transitions.set_stage(cx, run, "closing")
        return
    if node.kind == "ship" and not transitions.hear_out(cx, run, ships=False):
        return
    if node.kind == "ship" and required_review.is_due(run):
        required_review.begin_review(cx, run)
        return
    if node.is_author and run.agentless:
        _ask_for_agent(cx, run)
        return
    cx.emit(events.StepEntered(run.id, node.name, step=node.name))
    match node.kind:
        case "agent":
            _begin_turn(cx, run, node)
        case "command":
            run.commands += 1
            transitions.set_stage(cx, run, "command")
        case "approve":
            milestones.reach_review(run)
            transitions.set_stage(cx, run, "deciding")
        case "check":
            if leads_to_ship(cx.graph(run), node.name):
                milestones.reach_step(run, milestones.MERGING, 0)
            transitions.set_stage(cx, run, "checking")
        case "ship":
            milestones.reach_step(run, milestones.MERGING, 2)
            transitions.set_stage(cx, run, "ready")


def _ask_for_agent(cx: Context, run: Run) -> None:
    run.agentless, run.allowed = False, None
    fault = "has a conflict" if run.tally.get("unfinished merges") else "cannot land as it is"
    advice = f"`wavedeck retry {run.id}` has an agent mend it; or use `shell` and `hand-in`, or `drop`"
    feedback = str(run.progress.outputs.get("feedback", ""))
    transitions.block(cx, run, "revert-stuck", f"The revert {fault}. {advice}", feedback, quotes=True)


def _begin_turn(cx: Context, run: Run, node: Node) -> None:
    if node.role == "reviewer":
        transitions.end_session(cx, run, run.sessions.get("reviewer"))
        milestones.reach_review(run)
    else:
        milestones.end_milestone(cx, run, milestones.MERGING, "sent back")
        run.working_node, run.allowed = node.name, None
    chosen = node.agent or (run.agent if node.role == "ticket" else None)
    transitions.open_turn(cx, run, node.role, prompts.step_prompt(cx, run), chosen)


def _command_env(run: Run) -> dict[str, str]:
    values: dict[str, Mapping[str, object]] = {"INPUT": run.progress.inputs, "OUTPUT": run.progress.outputs}
    return {
        f"WAVEDECK_{kind}_{re.sub(r'[^A-Z0-9]', '_', name.upper())}": str(value)
        for kind, named in values.items()
        for name, value in named.items()
    }


def _chosen_work(run: Run) -> Work | None:
    chosen = (value for value in run.outputs.values() if isinstance(value, Work))
    return next(chosen, None) if run.kind == "workflow" else None


def says_nothing(undone: str) -> bool:
    return undone.strip(" .-").lower() in ("", "none", "nothing", "n/a")


def note_summary(run: Run, summary: str) -> None:
    """A later round at a step tells only of what it mended, and resolving a conflict is no new work."""
    if not summary or (run.summary and run.tally.get("unfinished merges")):
        return
    if run.summary_step != run.progress.node:
        run.summary, run.summary_step = "", run.progress.node
    if summary not in run.summary:
        run.summary = headline(" Then: ".join(filter(None, (run.summary, summary))))


def on_prepared(cx: Context, run: Run, prepared: Prepared) -> None:
    run.prepared = True
    if run.undo and not run.commit:
        run.allowed = prepared.head  # To ask for the revert was to let it ship.
    run.commit = run.commit or prepared.head
    if prepared.head != run.commit and run.stage in ("checking", "ready"):
        transitions.recheck(cx, run, "The branch has changed")
    if run.work and run.ticket:
        run.work = replace(run.work, text=prepared.text)


def on_set_aside(cx: Context, run: Run, result: WasSetAside) -> None:
    if result.branch:
        cx.emit(events.Note(run.id, f"The work that was given up is on the branch {result.branch}"))
    if not run.loop_start:
        run.delivered = []  # The release before this one kept no start, so they went with it, and are redone.
    run.set_aside, run.commit, run.files, run.guarded, run.weakens = "", result.head, (), (), ()
    run.updates = [Update(run.checkout, commit) for commit in (*run.stacked.values(), None)]


def on_updated(cx: Context, run: Run, updated: Updated) -> None:
    if not updated.conflicts:
        run.updates.pop(0)
        run.tally.pop("unfinished merges", None)
        return
    # The very same merge is tried again at the hand-in, which shows whether the agent has finished it.
    run.updates[0] = replace(run.updates[0], commit=updated.merging)
    named = ", ".join(updated.conflicts)
    if run.count("unfinished merges") > transitions.MAX_REFUSALS + 1:
        transitions.block(cx, run, "merge-abandoned", f"The agent keeps abandoning the merge in {named}")
        return
    files = "\n".join(f"- {name}" for name in updated.conflicts)
    cx.emit(events.Conflicted(run.id, f"Conflict in {named}", files=updated.conflicts))
    cx.add_note(
        run,
        f"A merge is in progress in your worktree, with conflicts in:\n{files}\n"
        "Edit those files so that the work of both sides is kept and no conflict marker is left. "
        "Do not abort the merge; it is committed when you report.",
    )
    transitions.set_stage(cx, run, "entering")
    try:
        _enter(cx, run, cx.node(run))
    except Refusal as fault:
        transitions.block(cx, run, "bad-workflow", str(fault))


def on_handed_in(cx: Context, run: Run, result: HandedIn | Obstacle) -> None:
    if isinstance(result, Obstacle):
        if run.turn is None and cx.node(run).kind == "agent":
            transitions.send_back(cx, run, result.reason)
        else:
            transitions.refuse_report(cx, run, result.reason)
        return
    if result.head != run.commit:
        count = f"{len(result.files) + result.more_files} file{'' if len(result.files) == 1 else 's'}"
        cx.emit(events.WorkHandedIn(run.id, f"Handed in {result.head[:7]}, {count}", commit=result.head))
        run.agentless = False  # A revert now holds a person's work.
    run.commit, run.files, run.guarded = result.head, result.files, result.guarded
    run.weakens = result.weakens
    if chosen := _chosen_work(run):
        run.work = replace(chosen, text=result.text)
        ticket = cx.board.tickets.get(chosen.id)
        run.ticket_digest = prompts.digest_of(ticket) if ticket else ""
        run.outputs = {name: run.work if value == chosen else value for name, value in run.outputs.items()}
    if run.checkpoint:
        run.paused_turn, run.turn = run.turn, None
        transitions.set_stage(cx, run, "deciding")
        return
    if cx.node(run).kind == "agent":
        run.working_outputs = dict(run.outputs)
        if run.updates:
            transitions.set_stage(cx, run, "rechecking")
            return
    transitions.finish_step(cx, run, run.outputs)


def on_command(cx: Context, run: Run, result: CommandResult) -> None:
    outcome = "pass" if result.passed else "fail"
    cx.emit(events.CommandRan(run.id, f"{run.progress.node}: {outcome}", result.tail, passed=result.passed))
    feedback = result.tail if result.passed else prompts.describe_failure(result)
    run.outputs = {"outcome": outcome, "feedback": feedback}
    transitions.set_stage(cx, run, "handing-in")


def leads_to_ship(graph: Graph, start: str) -> bool:
    """Whether a node can lead to shipping with no more work by the author."""

    def onward(name: str) -> list[str]:
        targets = (graph.nodes[edge.target] for edge in graph.edges if edge.source == name)
        return [node.name for node in targets if node.kind != "agent" or node.role == "reviewer"]

    return any(graph.nodes[name].kind == "ship" for name in reachable(onward(start), onward))
