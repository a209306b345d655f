"""Shipping by pull request: gate, push, watch, and merge only what was gated."""

from . import closing, flow, shipping, stacking, trials
from .context import Context
from .jobs import (
    Failed,
    Landing,
    MergePullRequest,
    Obstacle,
    Publish,
    Pull,
    ReadPullRequest,
    Result,
    Sync,
    Update,
)
from .pull_request import PullRequest
from .state import Published, Run, Trial

MAX_REJECTIONS = 5


def drive(cx: Context) -> None:
    poll = cx.settings.ship.poll
    syncing = any(isinstance(pending.job, Sync) for pending in cx.state.jobs.values())
    if cx.deck.upstream_trouble and cx.state.runs and not syncing:
        cx.start(None, Sync(), after=poll)
    for run in shipping.ready_runs(cx):
        if not run.job and not (run.published and run.published.request.state == "merged"):
            _drive_ready(cx, run)
    for run in cx.state.runs.values():
        published = run.published
        if published and not published.job and not (run.job and run.stage == "ready"):
            request = published.request
            if request.state == "merged":
                pull = Pull(request.merge_commit or request.head)
                published.job = cx.start(run.id, pull, after=poll if published.trouble else 0)
            elif request.state == "open":
                published.job = cx.start(run.id, ReadPullRequest(request.number), after=poll)


def is_current(run: Run) -> bool:
    """Whether the pull request holds the run's present commit, and needs no new candidate."""
    return bool(run.published and run.published.trial.head == run.commit and not run.published.outdated)


def _drive_ready(cx: Context, run: Run) -> None:
    if not stacking.keep_up(cx, run):
        return
    if run.published and is_current(run):
        _drive_open(cx, run, run.published)
    elif earlier := shipping.must_follow(cx, run):
        flow.hold(cx, run, f"Ships after {', '.join(earlier)}")
    elif cx.deck.upstream_trouble:
        flow.withdraw(cx, run)
        if not run.need:
            run.need = flow.raise_need(cx, run.id, "held", cx.deck.upstream_trouble)
    else:
        run.reason, run.need = "", None
        trial = trials.ensure(cx, run, cx.deck.base)
        if trial.stage != "passed":
            trials.judge(cx, run, trial)
            return
        lease = None
        if run.published:
            cx.cancel(run.published.job)
            run.published.job, lease = None, run.published.heads[-1]
        title = f"{run.work.id}: {run.work.title}" if run.work else run.title
        run.job = cx.start(
            run.id, Publish(run.site, trial.head, trial.commit, lease, title, _body(run, trial))
        )


def _body(run: Run, trial: Trial) -> str:
    gates = "\n".join(f"    {line}" for check in trial.checks for line in check.splitlines())
    parts = [run.summary or run.title, f"## Gates\n\nPassed on {trial.commit}:\n\n{gates or 'None are set.'}"]
    if run.flaky:
        parts.append("A check failed once, and passed when it was run again.")
    if verdict := run.progress.outputs.get("verdict"):
        parts.append(f"## Review\n\nVerdict: {verdict}\n\n{run.progress.outputs.get('findings', '')}".strip())
    return "\n\n".join(parts)


def _drive_open(cx: Context, run: Run, published: Published) -> None:
    request, trial = published.request, published.trial
    if request.head != trial.commit:
        return
    if request.readiness == "conflicting" and trial.onto != cx.deck.base:
        published.outdated, cx.stirred = True, True
    elif not shipping.ask_to_merge(cx, run):
        return
    elif request.readiness == "person" or published.trouble:
        reason = published.trouble or f"Pull request {request.url} waits for an approval, or is a draft"
        run.need = run.need or flow.raise_need(cx, run.id, "held", reason)
    else:
        run.need = None
        if request.readiness not in ("ready", "behind") or _another_is_merging(cx, run):
            return
        if trial.onto != cx.deck.base:
            published.outdated, cx.stirred = True, True
        elif request.readiness == "ready":
            cx.cancel(published.job)
            published.job = None
            run.job = cx.start(run.id, MergePullRequest(request.number, trial.onto, trial.commit))


def _another_is_merging(cx: Context, run: Run) -> bool:
    """Each merge outdates the other candidates, so only one at a time is gated again or merged."""
    return any(
        other is not run
        and other.published
        and other.stage == "ready"
        and not other.need
        and (other.job or other.published.outdated or other.published.request.state == "merged")
        for other in cx.state.runs.values()
    )


def on_published(cx: Context, run: Run, result: PullRequest | Landing) -> None:
    if isinstance(result, Landing):
        flow.recheck(cx, run, "The branch has commits that were not handed in")
        return
    trial = run.trial
    assert trial is not None
    earlier = run.published
    run.published = Published(result, trial, [*(earlier.heads[-20:] if earlier else ()), trial.commit])
    if earlier:
        run.published.remarks, run.published.rejections = earlier.remarks, earlier.rejections
    run.trial, run.pr = None, result.url
    cx.emit(run.id, "pr", f"{'Updated' if earlier else 'Opened'} {result.url}", url=result.url)


def on_read(cx: Context, run: Run, published: Published, result: Result) -> None:
    if isinstance(result, Failed):
        flow.hold(cx, run, f"Cannot read its pull request: {result.reason}")
        return
    assert isinstance(result, PullRequest)
    if result != published.request:
        published.trouble = ""
    published.request, run.reason = result, ""
    if result.state == "closed":
        published.outdated = True  # A retry opens a new one.
        flow.block(cx, run, f"Pull request {result.url} was closed without merging")
    elif result.state == "open" and run.stage == "ready" and not run.blocked:
        _take_changes(cx, run, published, result)


def _take_changes(cx: Context, run: Run, published: Published, request: PullRequest) -> None:
    if request.head not in published.heads:
        published.heads.append(request.head)
        published.outdated = True
        run.updates.append(Update(run.site, request.head, fetch=True))
        flow.recheck(cx, run, "Someone pushed to its pull request")
    elif fresh := [remark for remark in request.remarks if remark.key not in published.remarks]:
        published.remarks += [remark.key for remark in fresh]
        published.rejections += 1
        feedback = "\n\n".join(remark.text for remark in fresh)
        cx.emit(run.id, "pr", "Its pull request needs changes", feedback, url=request.url)
        run.updates.append(Update(run.site))
        flow.send_back(cx, run, f"The pull request needs changes:\n\n{feedback}")
        if published.rejections % MAX_REJECTIONS == 0:
            flow.block(cx, run, f"Its pull request was sent back {published.rejections} times", feedback)


def on_merge_tried(cx: Context, run: Run, published: Published, result: Result) -> None:
    if isinstance(result, PullRequest):
        on_read(cx, run, published, result)
    elif isinstance(result, Landing):
        published.outdated = True
    elif isinstance(result, Obstacle | Failed):
        published.trouble = result.reason


def on_pulled(cx: Context, run: Run, published: Published, result: Result) -> None:
    if isinstance(result, Obstacle | Failed):
        if result.reason != published.trouble:
            run.need = flow.raise_need(
                cx, run.id, "held", f"Its pull request is merged, but: {result.reason}"
            )
        published.trouble = result.reason
    else:
        closing.on_merged(cx, run, published.trial, published.request.merge_commit or cx.deck.base)
