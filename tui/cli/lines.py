"""Events as readable lines."""

import time

from ...supervisor.service.views import EventView
from ..text import GLYPHS, one_line, plain
from .output import Output, Row, wrapped

# The glyph and tone of each type of event. The others are routine, and dim.
LOOKS = {
    "epic": ("▶", "bold"),
    "accepted": (GLYPHS["running"], "cyan"),
    "step": ("→", ""),
    "handed-in": (GLYPHS["ready"], ""),
    "need": (GLYPHS["waiting"], "bold yellow"),
    "decision": ("»", "blue"),
    "message": ("»", "blue"),
    "conflict": (GLYPHS["fix"], "magenta"),
    "flaky": ("~", "yellow"),
    "unstick": (GLYPHS["stuck"], "yellow"),
    "restart": ("↻", "yellow"),
    "blocked": (GLYPHS["blocked"], "red"),
    "failed": (GLYPHS["blocked"], "bold red"),
    "pr": (GLYPHS["pr-open"], "magenta"),
    "merged": (GLYPHS["merged"], "bold green"),
    "finished": (GLYPHS["merged"], "bold"),
}
DETAIL_LINES = 12


def is_news(event: EventView) -> bool:
    """Whether it is worth a line while a run is live. `events` and `log` show all."""
    if event["type"] == "agent":
        return event["state"] in ("limited", "error")  # Other trouble is told by what is done about it.
    if event["type"] == "held":
        return "usage limit" in event["text"] or not event["text"].startswith("Waits for")  # Its blockers.
    return event["type"] not in ("queued", "moment", "blocked")  # A `need` follows `blocked`, and says more.


def event_rows(out: Output, event: EventView, name_width: int, *, whole: bool = False) -> list[Row]:
    """One line, and under it what a person would need to act on it; with `whole`, all of its detail."""
    glyph, tone = LOOKS.get(event["type"], ("·", "dim"))
    if "passed" in event and event["type"] != "decision":
        glyph, tone = (GLYPHS["merged"], "green") if event["passed"] else (GLYPHS["blocked"], "red")
    clock = time.strftime("%H:%M:%S", time.localtime(event["time"]))
    name = one_line(event["ticket"] or "").ljust(name_width) + "  " if name_width else ""
    label = f"{glyph} " if out.is_fancy else f"{event['type']:<9} "
    text = f"Agent {event['text']}" if event["type"] == "agent" and out.is_fancy else event["text"]
    indent = " " * (len(clock) + 2 + len(name) + len(label))
    first, *more = wrapped(one_line(text), out.width and out.width - len(indent))
    rows: list[Row] = [((clock, "dim"), "  ", (name, "bold"), (label + first, tone))]
    rows += [(indent, (line, tone)) for line in more]
    detail = plain(event.get("detail", "")).strip("\n").rstrip().splitlines()
    if one_line(" ".join(detail)) in event["text"]:
        detail = []
    if not whole:
        detail = detail if event["type"] == "need" else []
        if len(detail) > DETAIL_LINES:
            rest = f"… and {len(detail) - DETAIL_LINES} more lines: wavedeck log {event['ticket']}"
            detail = [*detail[:DETAIL_LINES], rest]
    rows += [(indent, (f"│ {line}".rstrip(), "dim")) for line in detail]
    if event["type"] == "need":
        rows.append((indent, (event["command"], "cyan")))
    return rows
