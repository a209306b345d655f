"""Gives turns to agents, launches them, and passes messages to them."""

from dataclasses import replace

from ...agents.states import AgentState, AgentStatus
from ...codes import Role
from ...folders import REVIEWS
from .. import capacity, events, prompts
from ..agent_jobs import Deliver, Delivered, Launch, Launched, LaunchId, Message
from ..context import Context
from ..job_base import Change
from ..needs import Hold
from ..run import transitions
from ..state import Run, Session, Turn
from . import authors, provider_limits

DELIVERY_RETRY = 1.0
MAX_HELPFUL_NUDGES = 10


def at_work(run: Run) -> bool:
    """Whether the run holds one of the `max_agents` places, or is about to claim one."""
    if run.blocked or run.stage == "closing":
        return False
    if run.stage == "turn":
        return bool(run.turn and run.turn.given and not run.turn.aside)
    return not run.progress.history and run.stage == "entering"


def wants_place(run: Run) -> bool:
    is_free = run.stage == "turn" and run.prepared and not (run.need or run.cut_off)
    return is_free and not at_work(run) and bool(run.turn)


def has_turn(run: Run, session: Session) -> bool:
    return run.stage == "turn" and bool(run.turn and run.turn.given and run.turn.role == session.role)


def is_at_rest(session: Session) -> bool:
    if session.state == "error":
        return not (session.status.outage and session.status.retrying)
    return session.state in ("idle", "limited") or session.status.background


def give_turns(cx: Context) -> None:
    """Hands free places to the runs that wait for one: reviews first, since they end a longer wait."""
    waiting = [(run, run.turn) for run in cx.runs_up() if run.turn and wants_place(run)]
    places = capacity.Places(cx, filter(at_work, cx.runs_up()) if waiting else ())
    for run, turn in sorted(waiting, key=lambda pair: (pair[1].role == "ticket", cx.board.rank(pair[0].id))):
        agent = provider_limits.agent_for(cx, run, turn)
        if provider_limits.is_limited(cx, agent):
            transitions.hold(cx, run, "usage-limit", f"Waits for {provider_limits.describe_limit(cx, agent)}")
        elif not places.has_place_for(run):
            run.hold = Hold("no-free-agent", "Waits for a free agent" + capacity.on_host(cx, run.host))
        else:
            places.take(run)
            if agent != turn.agent:
                _stand_in(cx, run, turn, agent)
            turn.aside, run.hold, cx.changed = False, None, True
            if not turn.given or run.sessions[turn.role].agent != turn.agent:
                _give(cx, run, turn)


def _stand_in(cx: Context, run: Run, turn: Turn, agent: str) -> None:
    cx.emit(events.Note(run.id, f"{agent} stands in during {provider_limits.describe_limit(cx, turn.agent)}"))
    turn.agent, turn.given, turn.note = agent, False, ""
    if turn.role == "ticket":
        run.agent = agent  # For its later steps too, so that it keeps its conversation.


def _give(cx: Context, run: Run, turn: Turn) -> None:
    turn.given, run.by_hand = True, False
    session = _session_for(cx, run, turn.role, turn.agent)
    session.nudged = False
    if run.moved and turn.role != "reviewer":
        forget_conversation(run, session)
        turn.prompt, run.moved = prompts.joined(turn.prompt, Message(prompts.MOVED)), False
    if news := news_of_epic(cx, run):
        turn.prompt = prompts.joined(turn.prompt, Message(news))
        turn.note = turn.note and f"{news}\n\n{turn.note}"
    if session.alive and session.interactive and session.model == _model(cx, run, session):
        notes = _notes_for(run, session, session.outbox)
        message = _led_by(notes, turn.note) if turn.note else prompts.with_notes(turn.prompt, notes)
        queue_message(cx, session, message)
    else:
        launch_agent(cx, run, session, turn.note)


def _model(cx: Context, run: Run, session: Session) -> str | None:
    return authors.model_of(cx, run, session.role, session.agent)


def news_of_epic(cx: Context, run: Run) -> str:
    """What the agent that has the turn must now be told. Work that has no agent is left as it is."""
    assert run.turn is not None
    before, run.turn.epic_digest = run.turn.epic_digest, prompts.epic_digest(cx, run)
    if before in ("", run.turn.epic_digest) or not (news := prompts.epic_news(cx, run)):
        return ""
    cx.emit(events.Note(run.id, "Its epic was edited, and its agent is given the new text"))
    return news


def _notes_for(run: Run, session: Session, on_their_way: list[Message]) -> dict[int, str]:
    carried = {number for message in on_their_way for number in message.notes}
    return {n: text for n, text in run.notes.items() if session.role != "reviewer" and n not in carried}


def _led_by(notes: dict[int, str], text: str) -> Message:
    return prompts.joined(prompts.with_notes(Message(""), notes), Message(text))


def _note_heard(run: Run, session: Session, message: Message) -> None:
    if session.role == "reviewer":
        return
    heard = {number: run.notes.pop(number) for number in message.notes if number in run.notes}
    if any(other.opens_step and other != message for other in session.outbox):
        return  # It belongs to the turn before that prompt's.
    for turn in (run.turn, run.paused_turn):
        if turn and turn.role == session.role and (turn.given or turn.note):
            turn.prompt = prompts.with_notes(turn.prompt, heard)


def is_note(run: Run, message: Message) -> bool:
    """Whether the message is one of the run's notes, and nothing more."""
    return [run.notes.get(number) for number in message.notes] == [message.text]


def withdraw_note(cx: Context, run: Run, number: int) -> None:
    for session in run.sessions.values():
        for message in [each for each in session.outbox if each.notes == (number,) and is_note(run, each)]:
            if message is session.outbox[0]:
                _drop_first(cx, session)
            else:
                session.outbox.remove(message)
    del run.notes[number]


def _session_for(cx: Context, run: Run, role: Role, agent: str) -> Session:
    if role in run.sessions and run.sessions[role].agent != agent:
        transitions.end_session(cx, run, run.sessions[role])
    return run.sessions.setdefault(role, Session(role, agent))


def forget_conversation(run: Run, session: Session) -> None:
    """The next launch begins a new one, and is told what the old one did."""
    session.conversation = None
    if run.turn and session.role != "reviewer":
        run.turn.prompt = prompts.taking_over(run, run.turn.prompt)


def launch_agent(cx: Context, run: Run, session: Session, note: str) -> None:
    """Starts the agent on the run's turn. With no note, a resumed conversation gets the whole prompt."""
    assert run.turn is not None
    if run.turn.agent != session.agent:  # The turn is given anew, since the other may be at its limit.
        transitions.end_session(cx, run, session)
        run.turn.given, cx.changed = False, True
        return
    prompt = resumed_with = prompts.with_notes(run.turn.prompt, _notes_for(run, session, []))
    if note and not any(message.opens_step for message in session.outbox):
        unsent = [message for message in session.outbox if not message.nudge]
        resumed_with = prompts.joined(Message(""), *unsent, _led_by(_notes_for(run, session, unsent), note))
    start_launch(cx, run, session, prompt, resumed_with.text)


def start_launch(
    cx: Context, run: Run, session: Session, prompt: Message, resumed_with: str, *, prompted: bool = True
) -> Session:
    cx.cancel(session.job)
    cx.cancel(session.idle_check)
    reviews = session.role == "reviewer"
    folder = f"{REVIEWS}/{run.id}" if reviews else run.checkout.folder
    launch = LaunchId(cx.number(), run.id, session.role, session.agent, folder)
    conversation = session.conversation
    reads = Change(run.commit, tuple(run.stacked.values())) if reviews else None
    job = Launch(launch, run.checkout, run.progress.node, prompt, conversation, resumed_with, reads)
    job = replace(job, model=_model(cx, run, session), prompted=prompted)
    run.sessions[session.role] = Session(
        session.role,
        session.agent,
        launch,
        job.model,
        conversation=conversation,
        job=cx.start(run.id, job),
        since=cx.now,
        restarts=session.restarts,
        outages=session.outages,
        woke=cx.wall,
        resumed=conversation is not None,
    )
    return run.sessions[session.role]


def on_launched(cx: Context, run: Run, session: Session, job: Launch, launched: Launched) -> None:
    _note_heard(run, session, job.message)
    session.pane, session.command, session.interactive = launched.pane, launched.command, launched.interactive
    session.conversation = launched.conversation or session.conversation
    session.report_due = has_turn(run, session)
    session.resumed &= launched.conversation == job.conversation  # Not so if its sandbox came or went.
    verb = "Resumed" if session.resumed else "Started"
    role = "author" if session.role == "ticket" else session.role
    model = f", with {job.model}" if job.model else ""
    cx.emit(
        events.AgentLaunched(
            run.id,
            f"{verb} {session.agent} as {role}{capacity.on_host(cx, run.host)}{model}",
            role=session.role,
            pane=launched.pane,
        )
    )


def queue_message(cx: Context, session: Session, message: Message) -> None:
    if not session.outbox:
        session.posted, session.message_number = cx.now, cx.number()
    session.outbox.append(message)


def drop_nudges(cx: Context, session: Session) -> None:
    if session.outbox and session.outbox[0].nudge:
        _drop_first(cx, session)
    session.outbox = [message for message in session.outbox if not message.nudge]


def _drop_first(cx: Context, session: Session) -> None:
    """The next message gets a number of its own, since the runner pastes only once for each."""
    session.outbox = session.outbox[1:]
    session.posted, session.message_number = cx.now, cx.number()


def pass_on(cx: Context, run: Run, session: Session, text: str) -> None:
    """Queues the operator's words, and keeps them where they outlast this launch and its outbox."""
    if session.role != "reviewer":
        queue_note(cx, run, session, cx.add_note(run, text))
        return
    if run.turn:
        run.turn.prompt = prompts.joined(run.turn.prompt, Message(text))
    queue_message(cx, session, Message(text))


def queue_note(cx: Context, run: Run, session: Session, number: int) -> None:
    queue_message(cx, session, Message(run.notes[number], notes=(number,)))


def deliver_next(cx: Context, run: Run, session: Session) -> None:
    """Sends the next message if the agent is at rest. A dialog may open under an agent that is working."""
    free = is_at_rest(session) and not session.status.attended
    waits = provider_limits.is_limited(cx, session.agent) or (has_turn(run, session) and not at_work(run))
    if session.launch and free and not waits and cx.reached(session.not_before):
        session.job = cx.start(run.id, Deliver(session.launch, session.message_number, session.outbox[0]))


def on_delivered(cx: Context, run: Run, session: Session, job: Deliver, delivered: Delivered) -> None:
    # A report may have made the message needless while it was on its way.
    wanted = bool(session.outbox) and job.number == session.message_number
    if delivered.outcome == "sent":
        _note_heard(run, session, job.message)
        if wanted:
            _drop_first(cx, session)
            session.report_due = has_turn(run, session) and not any(m.opens_step for m in session.outbox)
        session.need = None
        assume_working(cx, run, session)
    elif delivered.outcome == "failed" and session.alive and not session.dialog:
        detail, session.need = f"it did not take a message ({delivered.reason})", None
        _set_status(cx, run, session, _assumed(session, "stuck", detail))
    elif wanted:
        session.not_before = cx.now + DELIVERY_RETRY
        overdue = cx.now - session.posted > cx.settings.watch.nudge_after
        if overdue and is_at_rest(session) and not session.need:  # A dialog has a need of its own.
            reason = f"A message cannot be delivered: {delivered.reason}"
            session.need = transitions.raise_need(cx, run.id, "undeliverable", reason, session.status.screen)


def assume_working(cx: Context, run: Run, session: Session) -> None:
    if session.state != "gone":
        _set_status(cx, run, session, _assumed(session, "working"))


def _assumed(session: Session, state: AgentState, detail: str = "") -> AgentStatus:
    """Its status in another state, without what was true only of the old one."""
    status = replace(session.status, state=state, detail=detail, dialog=None, question="", allowed=False)
    return replace(status, outage=False, retrying=False, background=False)


def on_seen(cx: Context, run: Run, session: Session, seen: AgentStatus) -> None:
    if session.state == "stuck" and session.outbox and seen.state == "idle":
        # It is deaf to messages, however calm its screen looks.
        session.status = replace(session.status, attended=seen.attended)
        return
    worked_on = session.state == "working" and cx.now - session.since > cx.settings.watch.nudge_after
    if session.nudged and worked_on and seen.state == "idle" and seen.progressed:
        session.nudged = run.count("helpful nudges") > MAX_HELPFUL_NUDGES
    if worked_on and not seen.background:
        session.outages = 0
    woke = session.state == "idle" and seen.state == "working"
    # A limit that is only told again, as when a person attaches, does not start anew.
    if seen.state == "limited" and (session.state, session.status.retry_in) != ("limited", seen.retry_in):
        provider_limits.note_limit(cx, session.agent, seen.retry_in)
    _set_status(cx, run, session, seen)
    session.conversation = seen.conversation or session.conversation
    session.came_up |= seen.state in ("working", "idle", "prompt")
    if seen.progressed:
        session.restarts = 0
    has_asked = run.need and run.need.kind == "question" and run.turn and run.turn.role == session.role
    if run.turn and has_asked and woke and seen.attended:
        cx.emit(events.Decided(run.id, "Answered in the pane", by="operator"))
        run.need, run.turn.given, session.report_due = None, True, True


def _set_status(cx: Context, run: Run, session: Session, seen: AgentStatus) -> None:
    other_dialog = seen.dialog and (
        not session.dialog or seen.dialog.fingerprint != session.dialog.fingerprint
    )
    before, session.status = session.status, seen
    is_same = (seen.state, seen.outage, seen.retrying) == (before.state, before.outage, before.retrying)
    if is_same and not other_dialog:
        return
    if seen.state == "working" and before.state in ("idle", "error", "limited") and not seen.background:
        session.woke = cx.wall
    session.since, session.need = cx.now, None
    if seen.state == "gone" and not session.interactive and not has_turn(run, session):
        return  # A one-process agent is meant to exit after its report.
    kind = seen.dialog.kind if seen.dialog else None
    text = seen.state + (f" ({kind})" if kind else f": {seen.detail}" if seen.detail else "")
    cx.emit(events.AgentChanged(run.id, text, state=seen.state, kind=kind, role=session.role))
