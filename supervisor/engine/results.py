"""Routes each finished job to the part of the engine that asked for it."""

from dataclasses import replace

from ..board.pull_request import PullRequest
from . import events
from .agent import permissions, sessions
from .agent_jobs import Answer, Deliver, Delivered, Dismiss, Launch, Launched
from .context import Context
from .inputs import Finished
from .jobs import (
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
    Prepared,
    Probe,
    Publish,
    Pull,
    ReadPullRequest,
    Result,
    Sync,
    Updated,
    WriteStatus,
)
from .merge import candidates, merge_queue, pull_requests
from .run import finish, steps, transitions
from .scheduling import admission
from .state import Run, Session

MAX_ATTEMPTS = 8


def on_finished(cx: Context, finished: Finished) -> None:
    number, result = finished.job, finished.result
    pending = cx.state.jobs.pop(number, None)
    if pending is None:
        return
    job, run = pending.job, cx.state.runs.get(pending.ticket or "")
    if isinstance(job, WriteStatus):
        finish.on_written(cx, job, result, pending.attempts)
    elif isinstance(result, Failed) and result.transient and pending.attempts < MAX_ATTEMPTS:
        if not pending.attempts:
            cx.emit(events.Note(pending.ticket, f"Will try again: {result.reason}"))
        not_before = cx.now + 2**pending.attempts
        cx.state.jobs[number] = replace(pending, not_before=not_before, attempts=pending.attempts + 1)
    elif isinstance(job, Inspect):
        admission.on_inspected(cx, job.checkout.ticket, result)
    elif isinstance(job, Dismiss | Sync):
        if isinstance(result, Failed):
            cx.emit(events.Note(pending.ticket, f"Could not {job.do}: {result.reason}"))
    elif run:
        _route(cx, run, job, result)


def _route(cx: Context, run: Run, job: Job, result: Result) -> None:
    """A job's kind says whose it is. Whoever drops a session, candidate or pull request cancels its job."""
    match job:
        case Launch() | Deliver() | Answer():
            session = run.sessions[job.launch.role]
            session.job = None
            _on_session_job(cx, run, session, job, result)
        case Build() | Gate():
            assert run.candidate
            run.candidate.job = None
            if isinstance(result, Built):
                candidates.on_built(cx, run, run.candidate, result)
            elif isinstance(result, CommandResult) and isinstance(job, Gate):
                candidates.on_gated(cx, run, run.candidate, job, result)
            else:
                _block(cx, run, result)
        case Pull() | ReadPullRequest():
            assert run.published
            run.published.job = None
            handle = pull_requests.on_pulled if isinstance(job, Pull) else pull_requests.on_read
            handle(cx, run, run.published, result)
        case _:
            run.job = None
            _on_run_job(cx, run, job, result)


def _on_session_job(cx: Context, run: Run, session: Session, job: Job, result: Result) -> None:
    match job, result:
        case Launch(), Launched():
            sessions.on_launched(cx, run, session, job, result)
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
        case Probe(), _:
            merge_queue.on_probed(cx, run, result)
        case MergePullRequest(), _ if run.published:
            pull_requests.on_merge_tried(cx, run, run.published, result)
        case _, Prepared():
            steps.on_prepared(cx, run, result)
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
