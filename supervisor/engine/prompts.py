"""What agents are told, beyond the text of a workflow's own prompts."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import replace

from ..board.plan import natural_key
from ..board.ticket import Ticket
from ..digraph import reachable
from ..errors import Refusal
from ..workflow.graph import Node, Output, Remaining, Work
from ..workflow.outputs import describe_outputs
from ..workflow.prompting import render_prompt
from .agent_jobs import Message
from .context import Context
from .jobs import CommandResult
from .state import Run

FILES_NAMED = 30
EPIC_LIMIT = 20_000
TICKED = re.compile(r"^([ \t]*(?:[-*+]|\d+[.)]) +)\[[xX]\]", re.MULTILINE)

# What a reviewer reports when it decides an approve node or a checkpoint in a person's place.
DECISION = Node(
    name="decision",
    kind="agent",
    role="reviewer",
    outputs={
        "verdict": Output(kind="choice", choices=("pass", "reject")),
        "findings": Output(kind="text", optional=True),
    },
)
NUDGE = "You have not reported this step. If it is finished, report now; if not, carry on with it."
CARRY_ON = "You were interrupted. Look at the state of the worktree, and carry on with the step."
MOVED = (
    "The machine that it worked on was lost, so the worktree was made again from its last saved state. "
    "Its latest changes, and any ignored files, may be missing."
)
GO_ON = "Carry on with the step."
REPORT_AGAIN = "Take that into account, then report again."
NO_CHANGE = (
    "The branch holds no change, so there is nothing to ship. Do the work, or report that you are blocked."
)
ONLY_TICKS = (
    "The branch holds no change, ticks aside. If this part of the list asks for any, make it now. If it "
    "needs no change, as when it only verifies, report it done again, and say what you checked and saw."
)


def step_prompt(cx: Context, run: Run) -> Message:
    node = cx.node(run)
    parts = [rendered(cx, run)]
    parts += _epic(cx, run, parts[0]) + (_warning(cx, run) if node.role == "reviewer" else [])
    if run.delivered and "delivered" not in node.prompt:
        listed = "\n".join(f"- {work.id}: {work.title}" for work in run.delivered)
        parts.append(f"Already delivered on this branch:\n{listed}")
    feedback = str(run.progress.outputs.get("feedback", ""))
    quotes = parts[0].endswith(f"\n{feedback.strip()}") or (
        "feedback" in node.prompt and feedback in parts[0]
    )
    notes = tuple(number for number, note in run.notes.items() if quotes and note == feedback)
    return Message("\n\n".join(parts), opens_step=True, outputs=describe_outputs(node), notes=notes)


def taking_over(run: Run, prompt: Message) -> Message:
    """The prompt, for a conversation that replaces another in the middle of a ticket."""
    known = {
        "Its last report": run.summary,
        "The files that it has handed in": ", ".join(run.files[:FILES_NAMED]),
        **{f"Its {name}": str(value) for name, value in run.working_outputs.items()},
    }
    lead = (
        "An earlier conversation worked on this, and could not go on. All that it did is already in the "
        "worktree: read `git status`, `git diff` and `git log` first, and carry on from there."
    )
    done = "\n".join([lead, *(f"{what}: {text}" for what, text in known.items() if text)])
    return prompt if done in prompt.text else joined(prompt, Message(done))


def joined(first: Message, *others: Message) -> Message:
    text = "\n\n".join(message.text for message in (first, *others) if message.text)
    return replace(first, text=text, notes=tuple(n for message in (first, *others) for n in message.notes))


def with_notes(message: Message, notes: Mapping[int, str]) -> Message:
    """The message, followed by those of the notes that it does not carry yet."""
    return joined(
        message, *(Message(text, notes=(n,)) for n, text in notes.items() if n not in message.notes)
    )


def decision_prompt(cx: Context, run: Run) -> Message:
    if run.checkpoint:
        text = (
            "The author has stopped at a checkpoint. Check the work so far against the ticket: pass to let "
            "it continue, or reject, with what must change.\n\n"
            f"Ticket {run.work or run.title}\n\nThe author's summary:\n{run.checkpoint}"
        )
    else:
        text = rendered(cx, run)
        unseen = {name: value for name, value in run.working_outputs.items() if str(value) not in text}
        if run.work and run.work.text not in text:
            text += f"\n\nTicket {run.work}"
        text += "".join(f"\n\n{name}:\n{value}" for name, value in unseen.items())
    return Message(
        "\n\n".join([text, *_epic(cx, run, text)]), opens_step=True, outputs=describe_outputs(DECISION)
    )


def review_prompt(cx: Context, run: Run) -> Message:
    """For a review that the workflow itself does not ask for."""
    fault = run.progress.inputs.get("fault", "") if run.kind == "fixer" else ""
    parts = [
        "Review this change, and change nothing yourself. Pass it, or reject it with what must change.",
        f"Ticket {run.work}" if run.work else f"Its task: {run.title}\n\n{fault}".strip(),
    ]
    parts += _epic(cx, run, "") + _warning(cx, run)
    return Message("\n\n".join(parts), opens_step=True, outputs=describe_outputs(DECISION))


def has_only_ticks(cx: Context, run: Run) -> bool:
    """Whether it is a part of a task list, and has handed in no file but that list."""
    ticket = cx.board.tickets.get(run.id) if run.kind == "ticket" else None
    return bool(ticket and ticket.in_list and set(run.files) <= {ticket.source})


def _warning(cx: Context, run: Run) -> list[str]:
    if "empty" in run.tally and has_only_ticks(cx, run):
        return [
            f"The author has changed nothing, ticks aside, and reports: {run.summary or 'done'}\n"
            "Pass it only if the ticket needs no change, or all that it asks for is already there."
        ]
    if run.weakens:
        listed = "\n".join(f"- {finding}" for finding in run.weakens)
        return [
            f"This change may weaken the checks, so their passing proves less than it seems to:\n{listed}\n"
            "Reject it unless the task calls for each of these, and all is as well tested as before."
        ]
    mend = "Reject a repair that removes, skips or weakens a test or a check instead of mending the fault."
    return [mend] if run.kind == "fixer" else []


def _epics_of(cx: Context, run: Run) -> list[Ticket]:
    """Each epic that the ticket is part of, nearest first. An outsider could edit theirs at any time."""

    def parent(name: str) -> list[str]:
        ticket = cx.board.tickets.get(name)
        return [ticket.epic] if ticket and ticket.epic and ticket.epic in cx.board.tickets else []

    epics = (cx.board.tickets[name] for name in (reachable(parent(run.work.id), parent) if run.work else ()))
    return [epic for epic in epics if not epic.outsider]


def _epic(cx: Context, run: Run, said: str) -> list[str]:
    return [
        f"The ticket is part of the epic {epic.id}: {epic.title}. Do only the ticket, but heed the epic:\n\n"
        + (
            text
            if len(text) <= EPIC_LIMIT
            else f"{text[:EPIC_LIMIT]}\n[Cut here. See {epic.source or epic.id}]"
        )
        for epic in _epics_of(cx, run)
        if (text := epic.body.strip()) and text not in said
    ]


def epic_digest(cx: Context, run: Run) -> str:
    return digest_of(*_epics_of(cx, run))


def epic_news(cx: Context, run: Run) -> str:
    return "\n\n".join(["The epic has been edited.", *parts]) if (parts := _epic(cx, run, "")) else ""


def is_edited(cx: Context, run: Run) -> bool:
    """Whether the ticket's text is no longer what its agents were given."""
    ticket = cx.board.tickets.get(run.work.id) if run.work else None
    return bool(ticket and ticket.is_open and run.ticket_digest not in ("", digest_of(ticket)))


def digest_of(*tickets: Ticket) -> str:
    """Changes with their words, and not with their layout or the ticks in a checklist."""
    text = "\n".join(f"{ticket.title}\n{ticket.body}" for ticket in tickets)
    words = " ".join(TICKED.sub(r"\1[ ]", text).split())
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:16]


def rendered(cx: Context, run: Run) -> str:
    context = {
        "ticket": run.work,
        "blockers": _blockers(cx, run),
        "checks": cx.settings.gates.check or [],
        "remaining": _remaining(cx, run),
        "delivered": [{"id": work.id, "title": work.title} for work in run.delivered],
    }
    return render_prompt(cx.graph(run), run.progress, context)


def _blockers(cx: Context, run: Run) -> list[dict[str, object]]:
    ticket = cx.board.tickets.get(run.id)
    found: list[dict[str, object]] = []
    for name in ticket.blocked_by if ticket else ():
        blocker = cx.board.tickets.get(name)
        if blocker and blocker.status != "archived":
            done = cx.latest_run(name)
            summary, files = (done.summary, done.files[:FILES_NAMED]) if done else ("", ())
            found.append(
                {"id": name, "title": _safe_title(blocker), "summary": summary, "files": list(files)}
            )
    return found


def _safe_title(ticket: Ticket) -> str:
    return "(by someone without write access)" if ticket.outsider else ticket.title


def _remaining(cx: Context, run: Run) -> list[dict[str, object]]:
    epic = cx.board.find(run.progress.inputs.get("epic", ""))
    delivered = {work.id for work in run.delivered}

    def finished(name: str) -> bool:
        return name in delivered or cx.is_closed(name)

    def is_ready(child: Ticket) -> bool:
        return not (child.sign_off or child.outsider) and all(map(finished, child.blocked_by))

    children = cx.board.children.get(epic.id, []) if epic else []
    return [
        {"id": child.id, "title": _safe_title(child), "ready": is_ready(child)}
        for child in sorted(children, key=lambda child: natural_key(child.id))
        if not finished(child.id) and child.status != "backlog" and not cx.is_parked(child.id)
    ]


def what_remains(cx: Context, run: Run) -> Remaining:
    if not cx.board.find(run.progress.inputs.get("epic", "")):
        return "unknown"
    ready = [ticket["ready"] for ticket in _remaining(cx, run)]
    return "ready" if any(ready) else "waiting" if ready else "none"


def find_work(cx: Context, run: Run, name: str) -> Work:
    ticket = cx.board.find(name)
    if ticket is None:
        raise Refusal(f"the tracker knows no ticket {name!r}; give one ticket's exact id or URL")
    epic = cx.board.find(run.progress.inputs.get("epic", run.scope))
    if epic and ticket.id in (epic.id, epic.epic):
        raise Refusal(f"{ticket.id} is the epic or its parent; give one of the epic's tickets")
    if cx.is_closed(ticket.id) or any(work.id == ticket.id for work in run.delivered):
        raise Refusal(f"{ticket.id} is already finished; give an unfinished ticket")
    if ticket.id != run.id and ticket.id in cx.state.runs:
        raise Refusal(f"{ticket.id} is being done by another agent; give another ticket")
    for gate in filter(cx.board.sign_offs.__contains__, (ticket.id, *ticket.blocked_by)):
        raise Refusal(f"{ticket.id} waits for a person's sign-off ({gate}); give another ticket")
    if ticket.id != run.id and cx.is_parked(ticket.id):
        raise Refusal(f"{ticket.id} is parked, since the operator reverted it; give another ticket")
    if ticket.id != run.id and ticket.outsider:
        raise Refusal(f"{ticket.id} is by someone without write access, and must be queued; give another")
    return Work(id=ticket.id, title=ticket.title, text=ticket.body)


def describe_failure(failure: CommandResult) -> str:
    return f"This command failed:\n{failure.command}\n\nThe end of its output:\n{failure.tail}"
