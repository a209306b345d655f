"""Shipping by pull request: gate, push, watch, and merge only what was gated."""

from dataclasses import replace

from ...board.pull_request import PullRequest
from ...codes import NeedCode
from .. import events
from ..context import Context
from ..events import headline
from ..jobs import (
    Failed,
    Landing,
    MergePullRequest,
    Obstacle,
    Publish,
    Pull,
    Pulled,
    ReadPullRequest,
    Result,
    Sync,
    Update,
)
from ..run import finish, transitions
from ..scheduling import stacking
from ..state import Candidate, Published, Run
from . import blame, candidates, merge_queue

MAX_REJECTIONS = 5
HEADS_KEPT = 20
READS_PER_POLL = 8  # More pull requests are each read less often, to stay within the rate limit.


def drive_pull_requests(cx: Context) -> None:
    poll = cx.settings.ship.poll
    syncing = any(isinstance(pending.job, Sync) for pending in cx.state.jobs.values())
    if cx.shared.upstream_trouble and cx.state.runs and not syncing:
        cx.start(None, Sync(), after=poll)
    for run in merge_queue.ready_runs(cx):
        if not run.job and not run.pr_is_merged:
            _drive_ready(cx, run)
    watched = [(run, run.published) for run in cx.state.runs.values() if run.published]
    pause = poll * max(1, len(watched) / READS_PER_POLL)
    for run, published in watched:
        if not published.job and not (run.job and run.stage == "ready"):
            request = published.request
            if request.state == "merged":
                pull = Pull(request.merge_commit or request.head, request.head, published.candidate.onto)
                published.job = cx.start(run.id, pull, after=poll if published.trouble else 0)
            else:  # A closed one too: a person may reopen it and merge it.
                published.job = cx.start(run.id, ReadPullRequest(request.number), after=pause)


def is_current(run: Run) -> bool:
    """Whether the pull request holds the run's present commit, and needs no new candidate."""
    return bool(run.published and run.published.candidate.head == run.commit and not run.published.outdated)


def _drive_ready(cx: Context, run: Run) -> None:
    if not stacking.keep_up(cx, run):
        return
    if run.published and is_current(run):
        _drive_open(cx, run, run.published)
    elif earlier := merge_queue.must_follow(cx, run):
        transitions.withdraw(cx, run)
        transitions.hold(cx, run, "ship-order", f"Ships after {', '.join(earlier)}")
    elif cx.shared.upstream_trouble:
        transitions.withdraw(cx, run)
        _need_person(cx, run, "upstream", cx.shared.upstream_trouble)
    else:
        run.hold = run.need = None
        candidate = candidates.on_base(cx, run)
        if candidate.stage == "passed":
            _publish(cx, run, candidate)
        else:
            candidates.handle_failure(cx, run, candidate)


def _need_person(cx: Context, run: Run, code: NeedCode, reason: str) -> None:
    if not run.need or (run.need.code, run.need.lead) != (code, headline(reason)):
        run.need = transitions.raise_need(cx, run.id, code, reason)


def _stop_watching(cx: Context, published: Published) -> None:
    """A reading begun before a push or a merge would be out of date when it arrived."""
    cx.cancel(published.job)
    published.job = None


def _remember(run: Run, head: str) -> None:
    if head not in run.remote_heads:
        run.remote_heads = [*run.remote_heads[-HEADS_KEPT:], head]


def _publish(cx: Context, run: Run, candidate: Candidate) -> None:
    number = None
    if run.published:
        _stop_watching(cx, run.published)
        number = run.published.request.number if run.published.request.state == "open" else None
    _remember(run, candidate.commit)
    body, heads = _body(run, candidate), tuple(run.remote_heads)
    job = Publish(run.checkout, candidate.head, candidate.commit, heads, run.subject, body, number)
    run.job = cx.start(run.id, job)


def _body(run: Run, candidate: Candidate) -> str:
    gates = "\n".join(f"    {line}" for check in candidate.checks or () for line in check.splitlines())
    parts = [
        run.summary or run.title,
        f"## Gates\n\nPassed on {candidate.commit}:\n\n{gates or 'None are set.'}",
    ]
    if run.flaky:
        parts.append("A check failed once, and passed when it was run again.")
    if verdict := run.progress.outputs.get("verdict"):
        parts.append(f"## Review\n\nVerdict: {verdict}\n\n{run.progress.outputs.get('findings', '')}".strip())
    return "\n\n".join(parts)


def _drive_open(cx: Context, run: Run, published: Published) -> None:
    request, candidate = published.request, published.candidate
    if request.head != candidate.commit and not published.unreadable:
        reason = f"Waits for {request.url} to show {candidate.commit[:7]}, which was pushed to it"
        transitions.hold(cx, run, "pr-lags", reason)
        return
    run.hold = None
    if request.readiness == "conflicting" and candidate.onto != cx.shared.base:
        published.outdated, cx.changed = True, True
    elif obstacle := _obstacle(cx, run, published):
        _need_person(cx, run, "pr-waits", obstacle)
    else:
        if run.need and run.need.kind == "held":
            run.need = None
        if merge_queue.ask_to_merge(cx, run):
            _merge_in_turn(cx, run, published)


def _merge_in_turn(cx: Context, run: Run, published: Published) -> None:
    request, candidate = published.request, published.candidate
    if request.readiness not in ("ready", "behind") or _another_is_merging(cx, run):
        return
    if (candidate.onto, candidate.checks) != (cx.shared.base, cx.world.checks):
        published.outdated, cx.changed = True, True
    elif request.readiness == "ready" and transitions.hear_out(cx, run):
        _stop_watching(cx, published)
        job = MergePullRequest(request.number, candidate.onto, candidate.commit, run.checkout, candidate.head)
        run.job = cx.start(run.id, job)


def _obstacle(cx: Context, run: Run, published: Published) -> str:
    """What keeps an open pull request from merging, once the operator has allowed that."""
    request = published.request
    if published.unreadable or not merge_queue.may_ship(cx, run):
        return published.unreadable
    if request.readiness == "person":
        return f"Pull request {request.url} {request.waits_for}"
    return published.trouble or cx.shared.upstream_trouble


def _another_is_merging(cx: Context, run: Run) -> bool:
    """Each merge outdates the other candidates, so only one at a time is gated again or merged."""
    for other in cx.state.runs.values():
        if other is not run and other.published and other.stage == "ready" and not other.need:
            request = other.published.request
            regating = other.published.outdated and not merge_queue.must_follow(cx, other)
            if other.job or regating or request.state == "merged" or request.readiness == "enqueued":
                return True
    return False


def on_published(cx: Context, run: Run, result: PullRequest | Landing | Obstacle | Failed) -> None:
    candidate, earlier = run.candidate, run.published
    assert candidate is not None
    if isinstance(result, Obstacle | Failed):
        return  # The remote is out of reach or rate-limited. It is published once that has passed.
    if isinstance(result, Landing):
        transitions.recheck_edits(cx, run)
    elif earlier and (result.state != "open" or result.head not in run.remote_heads):
        transitions.drop_candidate(cx, run)
        on_read(cx, run, earlier, result)  # A person got there first.
    else:
        run.published = Published(result, candidate)
        if earlier:
            _stop_watching(cx, earlier)
            run.published.remarks, run.published.rejections = earlier.remarks, earlier.rejections
        verb = "Updated" if run.pr == result.url else "Opened"
        run.candidate, run.pr = None, result.url
        cx.emit(events.PullRequestChanged(run.id, f"{verb} {result.url}", url=result.url))


def on_read(cx: Context, run: Run, published: Published, result: Result) -> None:
    if isinstance(result, Failed):
        published.unreadable = f"Cannot read its pull request: {result.reason}"
        return
    assert isinstance(result, PullRequest)
    before, published.request, published.unreadable = published.request, result, ""
    if result != before:
        published.trouble = ""
    if result.state == "closed" and before.state != "closed":
        published.outdated = True  # A retry opens a new one.
        transitions.block(cx, run, "pr-closed", f"Pull request {result.url} was closed without merging")
    elif result.state == "open" and run.stage == "ready" and not run.blocked:
        _take_changes(cx, run, published, result)


def _take_changes(cx: Context, run: Run, published: Published, request: PullRequest) -> None:
    fresh = [remark for remark in request.remarks if remark.key not in published.remarks]
    if request.head not in run.remote_heads:
        _remember(run, request.head)
        published.outdated = True
        run.updates.append(Update(run.checkout, request.head, fetch=True))
        transitions.recheck(cx, run, "Someone pushed to its pull request")
    elif fresh and (request.head, run.commit) == (published.candidate.commit, published.candidate.head):
        published.remarks += [remark.key for remark in fresh]
        published.rejections += 1
        feedback = "\n\n".join(remark.text for remark in fresh)
        cx.emit(
            events.PullRequestChanged(run.id, "Its pull request needs changes", feedback, url=request.url)
        )
        run.updates.append(Update(run.checkout))
        transitions.send_back(cx, run, f"The pull request needs changes:\n\n{feedback}")
        if published.rejections % MAX_REJECTIONS == 0:
            reason = f"Its pull request was sent back {published.rejections} times"
            transitions.block(cx, run, "pr-rejected", reason, feedback)


def on_merge_tried(cx: Context, run: Run, published: Published, result: Result) -> None:
    if isinstance(result, PullRequest):
        on_read(cx, run, published, result)
    elif result == Landing("branch-moved"):
        transitions.recheck_edits(cx, run)
    elif isinstance(result, Landing):
        published.outdated = True
    elif isinstance(result, Failed) and not result.transient:
        published.trouble = result.reason
    else:  # The remote was out of reach, so the next reading decides.
        published.request = replace(published.request, readiness="pending")


def on_pulled(cx: Context, run: Run, published: Published, result: Result) -> None:
    if isinstance(result, Obstacle | Failed):
        if result.reason != published.trouble:
            reason = f"Its pull request is merged, but: {result.reason}"
            run.need = transitions.raise_need(cx, run.id, "upstream", reason)
        published.trouble = result.reason
    else:
        request, candidate = published.request, published.candidate
        onto = result.onto if isinstance(result, Pulled) else ""
        if request.merge_commit and (onto, request.head) == (candidate.onto, candidate.commit):
            blame.note_good_base(cx, request.merge_commit, candidate.checks)  # It has the very same files.
        cx.shared.gated = request.merge_commit or cx.shared.base
        finish.on_merged(cx, run, candidate, cx.shared.gated, onto)
