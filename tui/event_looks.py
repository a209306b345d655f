"""How each type of event looks, in the commands and in the console."""

from typing import NamedTuple

from ..supervisor.service.api.views import EventView
from .text import GLYPHS


class EventLook(NamedTuple):
    glyph: str
    tone: str  # In the terminal's own colours, for the commands.
    role: str  # In the console's theme.


ROUTINE = EventLook("·", "dim", "text")
PASSED, FAILED = EventLook(GLYPHS["merged"], "green", "success"), EventLook(GLYPHS["blocked"], "red", "error")
LOOKS = {
    "epic": EventLook("▶", "bold", "text"),
    "accepted": EventLook(GLYPHS["running"], "cyan", "text"),
    "step": EventLook("→", "", "working"),
    "agent": EventLook("·", "dim", "muted"),
    "moment": EventLook("·", "dim", "ready"),
    "handed-in": EventLook(GLYPHS["ready"], "", "text"),
    "need": EventLook(GLYPHS["waiting"], "bold yellow", "attention"),
    **dict.fromkeys(("decision", "message", "comment"), EventLook("»", "blue", "accent")),
    "conflict": EventLook(GLYPHS["fix"], "magenta", "error"),
    "budget": EventLook("$", "yellow", "attention"),
    "flaky": EventLook("≈", "yellow", "attention"),
    "unstick": EventLook(GLYPHS["stuck"], "yellow", "attention"),
    **dict.fromkeys(("restart", "moved"), EventLook("↻", "yellow", "attention")),
    **dict.fromkeys(("host", "no-host"), EventLook("@", "yellow", "attention")),
    **dict.fromkeys(("blocked", "refusal"), FAILED),
    "failed": FAILED._replace(tone="bold red"),
    "pr": EventLook(GLYPHS["pr-open"], "magenta", "text"),
    "merged": PASSED._replace(tone="bold green"),
    "finished": PASSED._replace(tone="bold"),
}


def look_of(event: EventView) -> EventLook:
    if "passed" in event and event["type"] != "decision":
        return PASSED if event["passed"] else FAILED
    return LOOKS.get(event["type"], ROUTINE)


def quotes_whole_detail(event: EventView) -> bool:
    """A text is cut to a bounded length, so it may quote only the start."""
    quoted = ": ".join(filter(None, (event.get("lead"), " ".join(event.get("detail", "").split()))))
    return "lead" in event and len(event["text"]) >= len(quoted)
