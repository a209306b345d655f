"""Writes small boards, and opens them as a user's settings would."""

import os
import re
from pathlib import Path

from wavedeck.supervisor.board.plan import plan_epic
from wavedeck.supervisor.settings import TrackerSettings
from wavedeck.supervisor.trackers.common.protocol import NewTicket
from wavedeck.supervisor.trackers.registry import open_tracker

MANUAL = (Path(__file__).parents[2] / "docs/trackers.md").read_text()


def documented(language):
    return re.search(f"```{language}\n(.*?)\n```\n", MANUAL, re.DOTALL)[1]


def write(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if path.read_bytes().startswith(b"#!"):
            path.chmod(0o755)


def tracker_of(root, files=None, **settings):
    """Only programs in the board's own `bin` can be found by name, so no real `bd` is ever run."""
    write(root, files or {})
    return open_tracker(root, TrackerSettings.validate(settings), {"PATH": os.fspath(root / "bin")})


def plan_of(tracker, epic):
    return plan_epic(tracker.read([epic]), epic)


def set_status(tracker, name, status):
    return tracker.set_status(tracker.read([name]).find(name), status)


def draft_epic(tracker):
    """Creates an epic of two tickets, the second behind the first, and checks that it reads back."""
    epic, _ = tracker.create(NewTicket("Cart: v2", "epic", "The whole."))
    title = '--force "it" #1 $(x) 👩‍💻: [a]'
    first, _ = tracker.create(NewTicket(title, "bug", "One.\n\n---\nstatus: done", epic))
    second, _ = tracker.create(NewTicket("null", "feature", "Two.", epic, (first,)))
    plan = plan_of(tracker, epic)
    assert (plan.title, plan.waves, plan.errors) == ("Cart: v2", [[first], [second]], [])
    assert {ticket.id: ticket.title for ticket in plan.tickets} == {first: title, second: "null"}
    assert "One.\n\n---\nstatus: done" in tracker.text(next(t for t in plan.tickets if t.id == first))
    return epic, first, second
