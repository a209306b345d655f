"""The engine's one entry: state, an input and the time give events, jobs and a time to wake."""

from dataclasses import replace

from . import orders, results, status
from .agent import recovery, reports, sessions
from .agent_jobs import AgentSeen, Reported, Watched
from .context import Context
from .inputs import (
    BaseSeen,
    Cleared,
    Finished,
    Input,
    Order,
    RunEpic,
    RunWorkflow,
    Switch,
    UpstreamSeen,
    WorldChanged,
)
from .merge import base_repair, candidates, merge_queue, pull_requests
from .run import steps
from .scheduling import admission, scopes
from .state import State
from .world import World


def step(state: State, world: World, told: Input, now: float) -> Context:
    """Changes the state in place. An order that does not apply is a `Refusal`, and changes nothing."""
    cx = Context(state, world, now)
    state.deck.branch = world.settings.base or state.deck.branch
    _take(cx, told)
    while cx.stirred and not state.deck.down:
        cx.stirred = False
        _apply_rules(cx)
    for run in state.runs.values():
        status.record_time(cx, run)
    return cx


def watched(state: State) -> list[Watched]:
    launched = (session for run in state.runs.values() for session in run.sessions.values() if session.pane)
    return [Watched(session.seat, session.report_due) for session in launched if session.seat]


def _take(cx: Context, told: Input) -> None:
    match told:
        case RunEpic():
            scopes.run_epic(cx, told)
        case RunWorkflow():
            scopes.run_workflow(cx, told)
        case Order():
            orders.apply_order(cx, told)
        case Switch():
            orders.apply_switch(cx, told)
            cx.resurvey = True
        case Finished():
            results.on_finished(cx, told)
        case AgentSeen() | Reported():
            _from_agent(cx, told)
        case BaseSeen():
            cx.deck.base = told.tip
        case UpstreamSeen() if told.trouble != cx.deck.upstream_trouble:
            cx.deck.upstream_trouble = told.trouble
            cx.emit(None, "note", told.trouble or f"{cx.settings.base} follows its upstream again")
        case Cleared():
            cx.state.past[told.ticket] = replace(cx.state.past[told.ticket], kept="")
            cx.emit(told.ticket, "note", "Removed its worktree and branch")
        case WorldChanged():
            scopes.note_reopened(cx, fresh=told.fresh)
            cx.resurvey = True


def _from_agent(cx: Context, told: AgentSeen | Reported) -> None:
    for run in cx.state.runs.values():
        for session in run.sessions.values():
            if session.seat and session.seat.launch == told.launch:
                if isinstance(told, Reported):
                    reports.on_reported(cx, run, session, told.text)
                else:
                    sessions.on_seen(cx, run, session, told)
                return


def _apply_rules(cx: Context) -> None:
    """Goes once through every rule. Rules look at the state, not at what changed, so none can be missed."""
    for run in list(cx.state.runs.values()):
        steps.drive_run(cx, run)
        for session in list(run.sessions.values()):
            recovery.supervise(cx, run, session)
    base_repair.retire_fixer(cx)
    if cx.resurvey:
        cx.resurvey = False
        scopes.sync_with_board(cx)
        cx.stirred |= cx.resurvey
    if cx.stirred:
        return  # Places and gates are shared out only among runs that have come to rest.
    sessions.give_turns(cx)
    admission.admit(cx)
    if cx.settings.ship.via == "pr":
        pull_requests.drive_pull_requests(cx)
    else:
        merge_queue.drive_queue(cx)
    candidates.start_gates(cx)
