"""The ways in which a run moves on, goes back, waits or stops."""

import re
from collections.abc import Mapping

from ...agents.states import AgentStatus
from ...codes import HoldCode, NeedCode, Role
from ...workflow.advance import Halted, advance, rewind
from ...workflow.graph import Work
from .. import events, milestones, prompts
from ..agent_jobs import Dismiss, Message
from ..context import Context
from ..events import headline
from ..needs import Hold, Need
from ..state import Run, Session, Stage, Turn

MAX_REFUSALS = 3
MAX_EDITS_AT_SHIPPING = 4
EDITED = "Its folder has changes that were not handed in"
MAX_NEW_TEXTS = 20  # An agent that edits its own ticket or epic at every turn must not go round for ever.


def raise_need(
    cx: Context,
    ticket: str,
    code: NeedCode,
    reason: str,
    detail: str = "",
    *,
    quotes: bool = False,
    options: tuple[str, ...] = (),
    command: str = "",
) -> Need:
    need = Need(code, ticket, headline(reason), detail, quotes, options, cx.now, command)
    if any(other != ticket for other in cx.sharing(need)):
        cx.emit(events.Held(ticket, need.reason, code="same-cause"))
    else:
        cx.emit(
            events.NeedRaised(
                ticket, reason, detail, quotes=quotes, kind=need.kind, code=code, command=need.command
            )
        )
    return need


def set_stage(cx: Context, run: Run, stage: Stage) -> None:
    """Drops whatever the run was waiting for, and puts it at another stage."""
    cx.cancel(run.job)
    withdraw(cx, run)
    run.stage, run.job, run.need, run.hold, run.obstructed = stage, None, None, None, None
    cx.changed = True


def open_turn(cx: Context, run: Run, role: Role, prompt: Message, agent: str | None = None) -> None:
    agent = agent or cx.settings.agent.for_role(role)
    run.turn = Turn(role, agent, prompt, epic_digest=prompts.epic_digest(cx, run))
    set_stage(cx, run, "turn")


def drop_candidate(cx: Context, run: Run) -> None:
    if run.candidate:
        cx.cancel(run.candidate.job)
        run.candidate = None


def withdraw(cx: Context, run: Run) -> None:
    """Takes the run out of the gates and the merge queue."""
    drop_candidate(cx, run)
    if run.id in cx.shared.merge_queue:
        cx.shared.merge_queue.remove(run.id)


def hold(cx: Context, run: Run, code: HoldCode, reason: str) -> None:
    """Says, once, why the run stands still although no person is needed."""
    if run.hold != (code, reason):
        cx.emit(events.Held(run.id, reason, code=code))
        run.hold = Hold(code, reason)


def end_agent(cx: Context, run: Run, session: Session, *, keeps_folder: bool = False) -> None:
    """Ends the agent's process. Its conversation can still be resumed."""
    cx.cancel(session.job)
    cx.cancel(session.idle_check)
    if session.to_dismiss:
        cx.start(run.id, Dismiss(session.to_dismiss, keeps_folder))
    run.sessions[session.role] = Session(
        session.role,
        session.agent,
        conversation=session.conversation,
        status=AgentStatus("gone"),
        since=cx.now,
    )


def end_agents(cx: Context, run: Run) -> None:
    for session in list(run.sessions.values()):
        end_agent(cx, run, session)


def take_turn_back(turn: Turn, session: Session) -> None:
    """Before its agent is ended. A conversation that may not have had the step's prompt gets all of it."""
    turn.note = prompts.CARRY_ON if session.report_due and not session.outbox else ""
    turn.given = turn.aside = False


def end_session(cx: Context, run: Run, session: Session | None) -> None:
    if session:
        end_agent(cx, run, session)
        del run.sessions[session.role]


def end_sessions(cx: Context, run: Run) -> None:
    end_agents(cx, run)
    run.sessions.clear()


def stop_awaiting_fixer(run: Run) -> None:
    if run.stage == "fix":
        run.stage, run.fixer = "entering", None


def block(
    cx: Context, run: Run, code: NeedCode, reason: str, detail: str = "", *, quotes: bool = False
) -> None:
    """Stops the run where it is, so that `retry` can carry on from there."""
    if code != "base-broken":  # The fixer's success lifts whatever block it finds on those that wait for it.
        stop_awaiting_fixer(run)
    set_stage(cx, run, run.stage)
    milestones.end_milestones(cx, run, "blocked")
    if run.turn:
        run.turn.given = False
    for session in list(run.sessions.values()):
        if session.launch and not session.pane:
            end_agent(cx, run, session)  # Nothing would watch what its launch may have started.
        else:
            cx.cancel(session.job)
            session.job, session.need, session.report_due, session.outbox = None, None, False, []
    cx.emit(events.Blocked(run.id, headline(reason, detail if quotes else ""), code=code))
    run.need = raise_need(cx, run.id, code, reason, detail, quotes=quotes)


def halt(cx: Context, run: Run, reason: str) -> None:
    """The graph can go no further: that blocks a ticket, and ends a workflow run."""
    if run.kind == "workflow":
        run.failure = f"{reason} ({run.work.id}: {run.work.title})" if run.work else reason
        milestones.end_milestones(cx, run, "failed")
        set_stage(cx, run, "closing")
    else:
        run.stage = "halted"
        block(cx, run, "workflow-failed", reason, str(run.progress.outputs.get("feedback", "")))


def finish_step(cx: Context, run: Run, outputs: Mapping[str, str | Work]) -> None:
    """Ends the current node, and follows the edge that its outputs choose."""
    run.turn = None
    run.tally.pop("bounces", None)
    went = advance(cx.graph(run), run.progress, outputs, prompts.what_remains(cx, run))
    if isinstance(went, Halted):
        halt(cx, run, went.reason)
        return
    set_stage(cx, run, "entering")
    if went.restarted:
        _restart_loop(cx, run, went.abandoned)


def _restart_loop(cx: Context, run: Run, abandoned: bool) -> None:
    end_sessions(cx, run)
    milestones.end_milestones(cx, run, "given up" if abandoned else "delivered")
    drop_notes(cx, run)
    run.working_node, run.working_outputs, run.tally = None, {}, {}
    run.summary = run.undone = ""
    if abandoned:
        ticket = run.work.id if run.work and run.kind == "workflow" else ""
        run.set_aside = "-".join((run.checkout.branch, "given-up", *re.findall("[a-z0-9]+", ticket.lower())))
    else:
        run.loop_start = run.commit
    if run.kind == "workflow" and run.work:
        run.ticket_digest = ""
        run.budget_start, run.warned_of = run.usage, None  # Its next ticket has a budget of its own.
        if not abandoned and not cx.is_closed(run.work.id):
            run.delivered.append(Work(id=run.work.id, title=run.work.title))
        run.work = None


def send_back(cx: Context, run: Run, feedback: str, *, refill: bool = False) -> None:
    """Returns the run to its last working step."""
    graph = cx.graph(run)
    end_session(cx, run, run.sessions.get("reviewer"))
    for session in run.sessions.values():
        session.report_due = False  # It would answer the turn that is being dropped.
    milestones.end_milestones(cx, run, "sent back")
    rewind(graph, run.progress, run.working_node or graph.entry, feedback, refill=refill)
    run.turn, run.paused_turn, run.checkpoint, run.allowed = None, None, "", None
    set_stage(cx, run, "entering")


def hear_out(cx: Context, run: Run, *, ships: bool = True) -> bool:
    """Returns whether the work may go on. It goes back for notes that only another turn can bring.

    Until it ships, a note may wait in an outbox. Then only one that is being delivered is waited for.
    """
    if not (run.notes and run.working_node):
        return True
    within_reach = () if run.is_unreachable else run.sessions.values()
    reached = (s for s in within_reach if (s.alive or s.is_waking) and (s.job or not ships))
    if run.notes.keys() - {number for s in reached for message in s.outbox for number in message.notes}:
        send_back(cx, run, "")
        return False
    return not ships


def drop_notes(cx: Context, run: Run) -> None:
    if unheard := "\n\n".join(run.notes.values()):
        cx.emit(events.Note(run.id, "Its work ended before the agent was told this", unheard))
    run.notes = {}


def count_edit(cx: Context, run: Run) -> None:
    """For each new text that costs an agent a turn. `retry` carries on with the latest."""
    if run.count("new texts") > MAX_NEW_TEXTS and not run.blocked:
        reason = f"Its ticket or epic was edited again after {MAX_NEW_TEXTS} new texts"
        block(cx, run, "keeps-changing", reason)


def recheck(cx: Context, run: Run, why: str) -> None:
    """The branch changed after its hand-in, so it is checked, reviewed and approved afresh."""
    cx.emit(events.Note(run.id, f"{why}; checking it afresh"))
    send_back(cx, run, "")
    if run.working_node:
        set_stage(cx, run, "rechecking")


def recheck_edits(cx: Context, run: Run) -> None:
    """A hook or a watcher that rewrites a file would have it checked and reviewed without end."""
    recheck(cx, run, EDITED)
    if run.count("edits at shipping") > MAX_EDITS_AT_SHIPPING:
        lead = f"Its worktree has changed after each of {MAX_EDITS_AT_SHIPPING + 1} hand-ins"
        block(cx, run, "keeps-changing", lead, "Look for a hook or a watcher that rewrites a file.")


def follow_up(cx: Context, run: Run, note: str, *, lasting: bool = True) -> None:
    """Gives the agent that has the turn a note, and waits for another report.

    One that is not `lasting` only goes with the run's notes, and is no use to a new conversation.
    """
    turn = run.turn
    assert turn is not None
    if lasting:
        turn.prompt = prompts.joined(turn.prompt, Message(note))
    turn.note = note if turn.given else f"{turn.note}\n\n{note}".strip()
    turn.given = False
    set_stage(cx, run, "turn")


def refuse_report(cx: Context, run: Run, cause: str) -> None:
    """Returns a report or a hand-in that cannot be taken, a bounded number of times."""
    cx.emit(events.ReportRead(run.id, "Not accepted", cause, quotes=True, status="invalid"))
    if run.turn is None:
        block(cx, run, "report-refused", "", cause, quotes=True)
        return
    follow_up(cx, run, f"Your report was not accepted: {cause}\nPut that right, then report again.")
    if run.count("bounces") > MAX_REFUSALS:
        reason = f"The agent's report was refused {MAX_REFUSALS + 1} times"
        block(cx, run, "report-refused", reason, cause, quotes=True)
