"""The engine's one entry: state, an input and the time give events, jobs and a time to wake."""

from dataclasses import replace

from . import attention, capacity, events, orders, results, status
from .agent import overspending, permissions, recovery, reports, sessions, spending, suspension
from .agent_jobs import AgentSeen, Reported, UsageSeen, Watched
from .context import Context
from .inputs import (
    Attaching,
    BaseSeen,
    CarryOn,
    Cleared,
    Commented,
    CommentEdited,
    Finished,
    HostSeen,
    Input,
    Noted,
    Order,
    RunEpic,
    RunRevert,
    RunTask,
    RunWorkflow,
    SetBudget,
    Switch,
    UpstreamSeen,
    WorldChanged,
)
from .job_base import Placed
from .merge import base_repair, candidates, gate_hosts, merge_queue, pull_requests, reverting
from .run import line_comments, steps
from .scheduling import admission, giving_up, placement, reachability, scopes, staying_down, tasks
from .state import State
from .world import World


def step(state: State, world: World, told: Input, now: float, slept: float = 0) -> Context:
    """Changes the state in place. An order that does not apply is a `Refusal`, and changes nothing."""
    cx = Context(state, world, now, slept)
    state.shared.branch = world.settings.base or state.shared.branch
    was_down = state.shared.down, state.shared.left_down
    running = staying_down.due_jobs(state) if state.shared.left_down else ()
    _take(cx, told)
    if isinstance(told, RunEpic | RunWorkflow | RunTask | CarryOn) and told.budget is not None:
        overspending.set_run_budget(cx, told.name, told.budget)
    permissions.note_operator(cx, told)
    if told == WorldChanged(fresh=True):
        reachability.forget_hosts(cx)
        cx.renew_settings()
    elif not state.shared.down and was_down != (False, state.shared.left_down):
        cx.renew_settings(running)
    while cx.changed and not state.shared.down:
        cx.changed = False
        _apply_rules(cx)
    staying_down.go_down_again(cx)
    for run in state.runs.values():
        status.record_time(cx, run)
    attention.mark_notices(cx, told)
    return cx


def watched(state: State) -> list[Watched]:
    return [
        Watched(session.launch, session.report_due, run.host, run.placement)
        for run in state.runs.values()
        for session in run.sessions.values()
        if session.pane and session.launch
    ]


def placed(state: State) -> list[Placed]:
    return [
        Placed(
            run.checkout,
            run.host,
            run.placement,
            tuple(session.launch.number for session in run.sessions.values() if session.launch),
        )
        for run in state.runs.values()
        if run.host
    ]


def _take(cx: Context, told: Input) -> None:
    match told:
        case RunEpic():
            scopes.run_epic(cx, told)
        case RunWorkflow():
            scopes.run_workflow(cx, told)
        case RunTask():
            tasks.run_task(cx, told)
        case RunRevert():
            reverting.run_revert(cx, told)
        case CarryOn():
            tasks.carry_on(cx, told)
        case Order():
            orders.apply_order(cx, told)
        case Switch():
            orders.apply_switch(cx, told)
            cx.compare_board = True
        case Commented():
            line_comments.add_comment(cx, told)
        case CommentEdited():
            line_comments.change_comment(cx, told)
        case Finished():
            results.on_finished(cx, told)
        case AgentSeen() | Reported():
            _from_agent(cx, told)
        case Attaching():
            if (run := cx.state.runs.get(told.ticket)) and (session := status.main_session(run)):
                suspension.on_attaching(cx, run, session)
        case SetBudget():
            cx.reply = overspending.set_run_budget(cx, told.name, told.budget)
        case UsageSeen():
            spending.on_usage(cx, told)
        case BaseSeen():
            cx.shared.base = told.tip
        case UpstreamSeen() if told.trouble != cx.shared.upstream_trouble:
            cx.shared.upstream_trouble = told.trouble
            cx.emit(events.Note(None, told.trouble or f"{cx.settings.base} follows its upstream again"))
        case HostSeen():
            reachability.on_host_seen(cx, told)
        case Cleared():
            cx.state.past[told.ticket] = replace(cx.state.past[told.ticket], kept="")
            cx.emit(events.Note(told.ticket, "Removed its worktree and branch"))
        case Noted():
            cx.emit(events.Note(told.ticket, told.text, told.detail, host=told.host))
        case WorldChanged():
            scopes.note_reopened(cx, fresh=told.fresh)
            cx.compare_board = True


def _from_agent(cx: Context, told: AgentSeen | Reported) -> None:
    for run in cx.state.runs.values():
        for session in run.sessions.values():
            if session.launch and session.launch.number == told.launch:
                if isinstance(told, Reported):
                    reports.on_reported(cx, run, session, told.text)
                else:
                    sessions.on_seen(cx, run, session, told.status)
                return


def _apply_rules(cx: Context) -> None:
    """Goes once through every rule. A rule looks at the state, and not at what changed it."""
    staying_down.make_way(cx)
    overspending.warn_of_run_budgets(cx)
    reached = spending.reached_budgets(cx)
    if uses_hosts := capacity.uses_hosts(cx):
        reachability.follow_hosts(cx)
        placement.place_runs(cx)
    for run in cx.runs_up():
        if uses_hosts and capacity.is_unplaced(cx, run):
            continue
        if run.leaving and run.stage != "closing":
            giving_up.drive_leaving(cx, run, run.leaving)
        else:
            steps.drive_run(cx, run)
        if run.stage == "fix":
            base_repair.follow_fixer(cx, run)
        elif run.stage == "checking" and not (run.blocked or run.job):
            candidates.run_check_step(cx, run)
        overspending.enforce_budgets(cx, run, reached)
        for session in () if run.cut_off else list(run.sessions.values()):
            recovery.supervise(cx, run, session)
        for session in () if run.cut_off else list(run.sessions.values()):
            suspension.watch_waiting(cx, run, session)
    base_repair.retire_fixer(cx)
    if cx.compare_board:
        cx.compare_board = False
        scopes.sync_with_board(cx)
        cx.changed |= cx.compare_board
    if cx.changed:
        return  # Places and gates are shared out only among runs that have come to rest.
    sessions.give_turns(cx)
    admission.admit(cx)
    if cx.settings.ship.via == "pr":
        pull_requests.drive_pull_requests(cx)
    else:
        merge_queue.drive_queue(cx)
    if uses_hosts:
        gate_hosts.recall_gates(cx)
        reachability.follow_hosts(cx)  # For the jobs that this round asked for.
    candidates.start_gates(cx)
