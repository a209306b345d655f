"""Routes each finished job to the part of the engine that asked for it."""

from ..board.pull_request import PullRequest
from . import events, prompts
from .agent import permissions, sessions, suspension
from .agent_jobs import Answer, CheckIdle, Deliver, Delivered, Dismiss, Launch, Launched
from .context import Context
from .events import headline
from .inputs import Finished
from .jobs import (
    Adopted,
    Build,
    Built,
    Clean,
    CommandResult,
    Failed,
    Gate,
    HandedIn,
    HandIn,
    Inspect,
    Job,
    Land,
    Landing,
    MergePullRequest,
    Obstacle,
    Prepare,
    Prepared,
    Probe,
    Publish,
    Pull,
    ReadPullRequest,
    Result,
    StaysHome,
    Sync,
    Updated,
    WasSetAside,
    WriteStatus,
)
from .merge import blame, candidates, merge_queue, pull_requests
from .run import branches, finish, steps, transitions
from .scheduling import admission, giving_up, placement
from .state import Candidate, PendingJob, Published, Run, Session

MAX_ATTEMPTS = 8
LONGEST_SHORTAGE_PAUSE = 10


def on_finished(cx: Context, finished: Finished) -> None:
    number, result = finished.job, finished.result
    pending = cx.state.jobs.pop(number, None)
    if pending is None:
        return
    job, run = pending.job, cx.state.runs.get(pending.ticket or "")
    if run and run.hold and run.hold.code == "shortage" and pending.shortages:
        run.hold = run.hold if isinstance(result, Failed) and result.shortage else None
    if run and run.hold and run.hold.code == "forge" and run.job == number:
        run.hold = run.hold if isinstance(result, Failed) and result.retry_after else None
    if isinstance(job, WriteStatus):
        finish.on_written(cx, job, result, pending.attempts)
    elif isinstance(job, CheckIdle):
        assert run  # The job goes with its session.
        suspension.on_idle_checked(cx, run, run.sessions[job.launch.role], result)
    elif isinstance(result, Failed) and _is_worth_repeating(pending, result):
        _repeat(cx, number, pending, result)
    elif isinstance(job, Inspect):
        branch = result.branch if isinstance(result, Adopted) else job.checkout.branch
        branches.note_inspected(cx, job.checkout.ticket, branch)
        admission.on_inspected(cx, job.checkout.ticket, result)
    elif isinstance(job, Dismiss | Sync):
        if isinstance(result, Failed):
            what = "its agent may still be running" if isinstance(job, Dismiss) else "the base may be behind"
            cx.emit(events.Note(pending.ticket, f"{result.reason} ({what})"))
    elif run and (owner := _owner(run, job)) and owner.job == number:
        owner.job = None
        if isinstance(job, Land | MergePullRequest):  # What is done to the ticket waits for these.
            cx.compare_board = True
        elif isinstance(job, Prepare):
            cx.compare_board |= prompts.is_edited(cx, run)
        if isinstance(result, Failed) and result.commit_lost:
            candidates.on_commit_lost(cx, run)
        else:
            _route(cx, run, owner, job, result)


def _is_worth_repeating(pending: PendingJob, failed: Failed) -> bool:
    passes = failed.transient or isinstance(pending.job, Dismiss | Sync)
    is_waited_out = failed.shortage or failed.retry_after > 0
    return is_waited_out or (passes and pending.attempts - pending.shortages < MAX_ATTEMPTS)


def _repeat(cx: Context, number: int, pending: PendingJob, failed: Failed) -> None:
    run, pause = cx.state.runs.get(pending.ticket or ""), 2 ** (pending.attempts - pending.shortages)
    if failed.shortage:
        pause = min(pending.shortages + 1, LONGEST_SHORTAGE_PAUSE)
    if failed.shortage and run:
        if not (run.hold and run.hold.code == "shortage"):
            transitions.hold(
                cx, run, "shortage", headline("Waits for the machine to have room", failed.reason)
            )
    elif failed.retry_after and run and run.job == number:
        if not (run.hold and run.hold.code == "forge"):
            transitions.hold(cx, run, "forge", headline("Waits", failed.reason))
    elif not pending.attempts:
        cx.emit(events.Note(pending.ticket, f"Will try again: {failed.reason}"))
    job = cx.with_settings(pending.ticket, pending.job)
    shortages = pending.shortages + (failed.shortage or failed.retry_after > 0)
    pause = failed.retry_after or pause
    cx.state.jobs[number] = PendingJob(pending.ticket, job, cx.now + pause, pending.attempts + 1, shortages)


def _owner(run: Run, job: Job) -> Run | Session | Candidate | Published | None:
    """A job's kind says whose it is."""
    if isinstance(job, Launch | Deliver | Answer):
        return run.sessions.get(job.launch.role)
    if isinstance(job, Build | Gate):
        return run.candidate
    return run.published if isinstance(job, Pull | ReadPullRequest) else run


def _route(
    cx: Context, run: Run, owner: Run | Session | Candidate | Published, job: Job, result: Result
) -> None:
    match owner, job, result:
        case Session(), _, _:
            _on_session_job(cx, run, owner, job, result)
        case Candidate(), _, Built():
            candidates.on_built(cx, run, owner, result)
        case Candidate(), Gate(), CommandResult():
            blame.on_gated(cx, run, owner, job, result)
        case Published(), Pull(), _:
            pull_requests.on_pulled(cx, run, owner, result)
        case Published(), _, _:
            pull_requests.on_read(cx, run, owner, result)
        case _:
            _on_run_job(cx, run, job, result)


def _on_session_job(cx: Context, run: Run, session: Session, job: Job, result: Result) -> None:
    match job, result:
        case Launch(), Launched():
            sessions.on_launched(cx, run, session, job, result)
        case Launch(prompted=False), Failed() | Obstacle():
            suspension.on_woken_agent_gone(cx, run, session, result.reason)
        case Deliver(), Delivered():
            sessions.on_delivered(cx, run, session, job, result)
        case Deliver(), Failed():
            sessions.on_delivered(cx, run, session, job, Delivered("failed", result.reason))
        case Answer(), Failed():
            permissions.on_unanswered(cx, run, session, result.reason)
        case Answer(), _:
            permissions.on_answered(cx, run, session, job)
        case _:
            transitions.end_agent(cx, run, session)
            _block(cx, run, result)


def _on_run_job(cx: Context, run: Run, job: Job, result: Result) -> None:
    match job, result:
        case Clean(), _:
            finish.on_cleaned(cx, run, result)
        case _, StaysHome():
            placement.keep_home(cx, run)
        case _ if run.leaving and not isinstance(result, Failed):
            giving_up.on_step_done(cx, run, run.leaving, job, result)
        case HandIn(), Obstacle() if run.by_hand:
            _block(cx, run, result)
        case Probe(), _:
            merge_queue.on_probed(cx, run, result)
        case MergePullRequest(), _ if run.published:
            pull_requests.on_merge_tried(cx, run, run.published, result)
        case _, Prepared():
            steps.on_prepared(cx, run, result)
        case _, WasSetAside():
            steps.on_set_aside(cx, run, result)
        case _, Updated():
            steps.on_updated(cx, run, result)
        case _, CommandResult():
            steps.on_command(cx, run, result)
        case HandIn(), HandedIn() | Obstacle():
            steps.on_handed_in(cx, run, result)
        case Land(), Landing() | Obstacle():
            merge_queue.on_landing(cx, run, result)
        case Publish(), PullRequest() | Landing() | Obstacle() | Failed(transient=True):
            pull_requests.on_published(cx, run, result)
        case _:
            _block(cx, run, result)


def _block(cx: Context, run: Run, result: Result) -> None:
    assert isinstance(result, Failed | Obstacle), result
    first_line, _, rest = result.reason.partition("\n")
    transitions.block(cx, run, "job-failed", first_line, result.reason if rest else "")
