"""Creates a drafted epic in the tracker, going on from wherever an earlier try stopped."""

from collections.abc import Iterator
from dataclasses import replace

from ...board.draft import EPIC_KEY, Draft, read_draft
from ...engine.job_base import BaseJob
from ...errors import Refusal
from ...trackers.common.protocol import NewTicket, Tracker
from ..api.new_epics import NewEpic, file_of
from ..api.views import CreationView
from .job_context import JobContext
from .tracker_writes import commit_files


def create_epic(cx: JobContext, job: BaseJob, key: str, text: str) -> CreationView:
    """Stops at a rate limit, and says how long to wait, since running tickets need the tracker too."""
    tracker, file = cx.tickets.tracker, file_of(cx.project, key)
    with cx.tracker_lock:
        earlier = NewEpic.load(file)
        epic = earlier or NewEpic(draft=text)
        wanted, made = dict(_tickets(read_draft(epic.draft), tracker.most_children)), epic.made
        epic.save(file)
        for number, name in enumerate([name for name in wanted if name not in made]):
            new = wanted[name]
            new = replace(
                new, epic=new.epic and made[new.epic], blocked_by=tuple(made[b] for b in new.blocked_by)
            )
            try:
                if earlier and not number:
                    made[name], changed = _finish(tracker, replace(new, made_earlier=set(made.values())))
                else:
                    made[name], changed = tracker.create(new)
            except Refusal as fault:
                if fault.retry_after:
                    return CreationView(epic=None, made=len(made), total=len(wanted), wait=fault.retry_after)
                raise Refusal(
                    f"{fault}\n{len(made)} of the {len(wanted)} tickets are created. `wavedeck new --resume` "
                    f"creates the rest; to give them up, delete {file}."
                ) from None
            epic.paths += changed
            epic.save(file)
        if cx.repo.current_branch() == job.settings.base:
            commit_files(cx, job, epic.paths, f"Add {made[EPIC_KEY]} and its tickets", made[EPIC_KEY])
        epic.paths = []  # The record stays until someone has been told, or asking again would make it twice.
        epic.save(file)
    return CreationView(epic=made[EPIC_KEY], made=len(made), total=len(wanted), wait=0)


def _tickets(draft: Draft, most: int | None) -> Iterator[tuple[str, NewTicket]]:
    """By key, and naming keys. More tickets than one epic may have go into inner epics."""
    yield EPIC_KEY, NewTicket(draft.epic.title, "epic", draft.epic.body)
    parent = EPIC_KEY
    for number, ticket in enumerate(draft.tickets):
        if most and len(draft.tickets) > most and number % most == 0:
            title = f"{draft.epic.title}, part {number // most + 1}"
            parent = f"{EPIC_KEY}\n{number}"  # No key of a draft has two lines.
            yield parent, NewTicket(title, "epic", draft.epic.body, EPIC_KEY)
        yield ticket.key, NewTicket(ticket.title, ticket.type, ticket.body, parent, tuple(ticket.blocked_by))


def _finish(tracker: Tracker, new: NewTicket) -> tuple[str, list[str]]:
    """The last try may have made this ticket, and not lived to say so."""
    home = tracker.members[0]
    board = home.read([new.epic] if new.epic else ())
    for ticket in board.tickets.values():
        is_same = (ticket.title, ticket.epic) == (new.title, new.epic) and ticket.id not in board.children
        is_same &= " ".join(new.body.split()) in " ".join(ticket.body.split())  # Some trackers add headings.
        if is_same and ticket.is_open and not ticket.outsider and ticket.id not in (new.made_earlier or ()):
            return ticket.id, [ticket.source] if home.paths else []
    return tracker.create(new)
