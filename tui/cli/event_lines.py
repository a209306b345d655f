"""Events as readable lines."""

from ...supervisor.codes import HoldCode
from ...supervisor.service.api.views import EventView, NeedView
from ..event_looks import look_of, quotes_whole_detail
from ..text import one_line, plain, time_of_day
from .output import Printer, Row, wrapped

DETAIL_LINES = 30
ROUTINE_HOLDS: tuple[HoldCode, ...] = ("blockers", "pr-lags", "stack-not-ready")


def is_news(event: EventView) -> bool:
    """Whether it is worth a line while a run is live. `events` and `log` show all."""
    if event["type"] == "agent":
        return event["state"] in ("limited", "error")  # Other trouble is told by what is done about it.
    if event["type"] == "held":
        return event.get("code") not in ROUTINE_HOLDS
    # A `need` follows `blocked`, and a table of needs `stalled`. Each says more.
    return event["type"] not in ("queued", "moment", "blocked", "stalled")


def event_rows(out: Printer, event: EventView, name_width: int, *, whole: bool = False) -> list[Row]:
    """One line, and under it what a person would need to act on it; with `whole`, all of its detail."""
    glyph, tone, _ = look_of(event)
    clock = time_of_day(event["time"])
    name = one_line(event["ticket"] or "").ljust(name_width) + "  " if name_width else ""
    label = f"{glyph} " if out.is_fancy else f"{event['type']:<9} "
    indent = " " * (len(clock) + 2 + len(name) + len(label))
    room = out.width and out.width - len(indent)
    text, detail = _text_and_detail(event, whole)
    first, *more = wrapped(f"Agent {text}" if event["type"] == "agent" and out.is_fancy else text, room)
    rows: list[Row] = [((clock, "dim"), "  ", (name, "bold"), (label + first, tone))]
    rows += [(indent, (line, tone)) for line in more]
    parts = (part for line in detail for part in wrapped(line.expandtabs(), room and room - 2))
    rows += [(indent, (f"│ {part}".rstrip(), "dim")) for part in parts]
    if event["type"] == "need":
        rows += [(indent, choice) for choice in event.get("choices", ())]
        rows.append((indent, (event["command"], "cyan")))
    return rows


def choices(need: NeedView | None) -> list[str]:
    """What may be answered to a question. A permission's options are for `approve` and `reject` to pick."""
    options = need["options"] if need and need["verb"] == "answer" else []
    return [one_line(f"{number}. {option}") for number, option in enumerate(options, 1)]


def _text_and_detail(event: EventView, whole: bool) -> tuple[str, list[str]]:
    text = one_line(event["text"])
    if not whole and event["type"] != "need":
        return text, []
    lines = plain(event.get("detail", "")).strip("\n").rstrip().splitlines()
    if not lines or (len(lines) == 1 and quotes_whole_detail(event)):
        return text, []
    # A command's line breaks matter to whoever approves it, so the detail stays and its echo goes.
    if event.get("lead"):
        text = f"{one_line(event['lead'])}:"
    elif "lead" in event:
        text = one_line(lines.pop(0))
    if whole or len(lines) <= DETAIL_LINES:
        return text, lines
    rest = f"… {len(lines) - DETAIL_LINES} more lines: wavedeck log {event['ticket']}"
    if event["kind"] in ("blocked", "still"):
        return text, [rest, *lines[-DETAIL_LINES:]]
    return text, [*lines[:DETAIL_LINES], rest]
