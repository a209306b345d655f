"""Takes the report with which an agent ends its turn."""

from ...agents.report import Report, parse_report
from ...errors import Refusal
from ...workflow.outputs import check_outputs
from .. import events, milestones, prompts
from ..context import Context
from ..run import approvals, required_review, steps, transitions
from ..state import Run, Session
from . import provider_limits, sessions

ACCOUNT_LIMIT = 2_000


def on_reported(cx: Context, run: Run, session: Session, text: str) -> None:
    if not session.report_due or run.turn is None:
        return
    session.report_due, session.nudged, session.restarts, session.need = False, False, 0, None
    session.outages = 0
    provider_limits.note_work(cx, session, reported=True)
    sessions.drop_nudges(cx, session)
    milestones.end_milestone(cx, run, milestones.UNSTICKING, "the agent reported")
    try:
        _take(cx, run, session, parse_report(text))
    except Refusal as fault:
        transitions.refuse_report(cx, run, str(fault))


def _take(cx: Context, run: Run, session: Session, report: Report) -> None:
    if report.status == "ask":
        transitions.follow_up(cx, run, "")
        run.need = transitions.raise_need(cx, run.id, "question", "", report.question, quotes=True)
    elif report.status == "blocked":
        transitions.follow_up(cx, run, "")
        transitions.block(cx, run, "agent-blocked", "The agent is blocked", report.reason, quotes=True)
    elif news := sessions.news_of_epic(cx, run):
        transitions.follow_up(cx, run, f"{news}\n\n{prompts.REPORT_AGAIN}")
        transitions.count_edit(cx, run)
    elif session.role == "reviewer":
        _take_verdict(cx, run, session, report)
    elif session.outbox or run.notes:
        # What the operator said during the turn must be heard before the work moves on.
        unread = [message.text for message in session.outbox if not sessions.is_note(run, message)]
        session.outbox = []
        transitions.follow_up(cx, run, "\n\n".join([*unread, prompts.REPORT_AGAIN]), lasting=False)
    elif report.status == "checkpoint":
        cx.emit(events.ReportRead(run.id, f"Checkpoint: {report.summary}", status="checkpoint"))
        run.checkpoint, run.outputs = report.summary, {}
        transitions.set_stage(cx, run, "handing-in")
    else:
        run.outputs = check_outputs(
            cx.node(run), report.outputs, lambda name: prompts.find_work(cx, run, name)
        )
        steps.note_summary(run, report.summary)
        said = "\n\n".join(f"{name}: {value}" for name, value in run.outputs.items())
        text = f"{run.progress.node} done" + (f": {report.summary}" if report.summary else "")
        did, undone = report.summary[:ACCOUNT_LIMIT], report.undone[:ACCOUNT_LIMIT]
        if run.tally.get("unfinished merges") and undone:  # It speaks only of the conflict.
            added = "" if steps.says_nothing(undone) or undone in run.undone else undone
            undone = added and " Then: ".join(filter(None, (run.undone, added)))
        if undone:  # A later report replaces it only by speaking of it.
            run.undone = "" if steps.says_nothing(undone) else undone[-2 * ACCOUNT_LIMIT :]
        cx.emit(events.ReportRead(run.id, text, said, status="done", summary=did, undone=undone))
        transitions.set_stage(cx, run, "handing-in")


def _take_verdict(cx: Context, run: Run, session: Session, report: Report) -> None:
    if report.status != "done":
        raise Refusal('a reviewer ends with the status "done" and its verdict')
    deciding = approvals.is_pending(cx, run)
    required = required_review.is_under_way(cx, run)
    node = prompts.DECISION if deciding or required else cx.node(run)
    outputs = check_outputs(node, report.outputs, lambda name: prompts.find_work(cx, run, name))
    verdict, findings = str(outputs.get("verdict", "done")), str(outputs.get("findings", ""))
    if deciding:
        approvals.decide(cx, run, verdict == "pass", findings, by="reviewer")
        return
    text = f"Review of {run.commit[:7]}: {verdict}"
    cx.emit(events.ReportRead(run.id, text, findings, status="done", verdict=verdict, commit=run.commit))
    transitions.end_session(cx, run, session)
    feedback = (
        "" if verdict == "pass" else findings or f"The reviewer's verdict was {verdict}, with no findings."
    )
    run.reviewed = run.commit if verdict == "pass" else ""
    if required:
        required_review.end_review(cx, run, feedback)
        return
    transitions.finish_step(cx, run, {**outputs, "feedback": feedback if "verdict" in outputs else findings})
