"""Tells the notes that an agent adds to its ticket from a change to what the ticket asks."""

import re
from dataclasses import replace

from ...board.ticket import Ticket

HEADING = re.compile(r"#{1,6}[ \t]+(.*)")
TOOL_MARKER = re.compile(r"<!-- [A-Z_:]+:(?:BEGIN|END) -->")
BOX = re.compile(r"^\s*(?:[-*+]|\d+[.)])\s+\[[ xX]\](?:\s+#\d+\b)?")
CRITERIA = re.compile(r"acceptance|criteria|definition of done|requirements|test strategy")
# Backlog.md gives these to whoever does the task, and replaces them whole.
REWRITTEN = ("implementation plan", "implementation notes", "final summary")


def only_adds_notes(before: Ticket, after: Ticket) -> bool:
    """Its status does not count, since landing it sets that."""
    return _fields(before) == _fields(after) and keeps_text(before.whole_text, after.whole_text)


def _fields(ticket: Ticket) -> Ticket:
    """A tool may respell the ids that a ticket names."""
    epic, blockers = (ticket.epic or "").casefold(), tuple(sorted(map(str.casefold, ticket.blocked_by)))
    return replace(ticket, status="todo", body="", notes="", source="", epic=epic, blocked_by=blockers)


def keeps_text(before: str, after: str) -> bool:
    """Boxes may be ticked, and text may follow each section, but for one that lists the criteria."""
    old, new = _sections(before), _sections(after)
    for heading in old.keys() | new.keys():
        was, now = old.get(heading, []), new.get(heading, [])
        kept = now if CRITERIA.search(heading) else now[: len(was)]
        if heading not in REWRITTEN and (kept != was or heading not in new):
            return False
    return True


def _sections(text: str) -> dict[str, list[str]]:
    """The words under each heading, without the ticks, numbers and markers that tools add."""
    words: list[str] = []
    sections = {"": words}
    for line in TOOL_MARKER.sub("", text).splitlines():
        if heading := HEADING.match(line):
            words = sections.setdefault(" ".join(heading[1].casefold().split()), [])
        else:
            words += BOX.sub("[]", line).split()
    return sections
