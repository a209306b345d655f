"""The glyph, word and style that stand for each state."""

from typing import NamedTuple

from wavedeck.supervisor.board.priorities import MEDIUM, priority_name
from wavedeck.supervisor.codes import NeedKind
from wavedeck.supervisor.service.api.views import Phase, TicketView

from ...text import AGENT_GLYPHS, PHASE_GLYPHS, duration
from ..state.status_index import COLUMN_OF, Column
from .spans import Span, span


class Label(NamedTuple):
    glyph: str
    word: str
    style: str

    def drawn(self, style: str = "") -> Span:
        return span(f"{self.glyph} {self.word}", f"{style} {self.style}")


USUAL_PRIORITY = priority_name(MEDIUM)
COLUMNS: dict[Column, Label] = {
    "todo": Label(PHASE_GLYPHS["todo"], "to do", "muted"),
    "working": Label(PHASE_GLYPHS["running"], "working", "working"),
    "needs": Label(PHASE_GLYPHS["waiting"], "needs you", "attention"),
    "landing": Label(PHASE_GLYPHS["ready"], "landing", "ready"),
    "done": Label(PHASE_GLYPHS["done"], "done", "success"),
}
RUN_LOOKS = {
    "moving": ("● running", "working"),
    "stalled": ("◆ waits for you", "attention"),
    "finished": ("✓ finished", "success"),
    "failed": ("✗ failed", "error"),
    "down": ("■ stopped", "attention"),
}
AGENT_STYLES = {
    "starting": "working", "working": "working", "idle": "muted",
    "prompt": "attention", "limited": "attention", "still": "attention", "silent": "attention",
    "error": "error", "stuck": "error", "suspended": "muted", "gone": "muted",
}  # fmt: skip
# The actions that clear each kind of need, the likeliest first.
CLEARED_BY: dict[NeedKind, tuple[str, ...]] = {
    "dialog": ("approve", "reject", "answer", "attach"),
    "question": ("answer",),
    "still": ("attach", "answer", "restart"),
    "plan": ("approve", "reject"),
    "checkpoint": ("approve", "reject"),
    "approval": ("approve", "reject"),
    "merge": ("merge", "reject", "diff"),
    "blocked": ("restart", "reject", "thread"),
    "held": ("restart", "queue", "merge"),
}


def phase_style(phase: Phase) -> str:
    return "error" if phase == "blocked" else COLUMNS[COLUMN_OF[phase]].style


def phase_label(ticket: TicketView, held: bool = False) -> Label:
    phase = ticket["phase"]
    if held and phase in ("todo", "queued") and not ticket["needs"]:
        return Label("‖", "held", "muted")
    word = "parked" if phase == "backlog" else phase
    return Label(PHASE_GLYPHS[phase], word, phase_style(phase))


def agent_label(ticket: TicketView) -> Label | None:
    if not (agent := ticket["agent"]):
        return None
    state = agent["state"]
    return Label(AGENT_GLYPHS.get(state, "?"), agent["kind"] or state, AGENT_STYLES.get(state, "muted"))


def need_label(ticket: TicketView) -> Label | None:
    if not (need := ticket["needs"]):
        return None
    if need["kind"] == "blocked":
        return Label(PHASE_GLYPHS["blocked"], "blocked", "error")
    dialog = need["kind"] == "dialog" and ticket["agent"] and ticket["agent"]["kind"]
    word = "budget" if need["code"] == "run-budget" else dialog or need["kind"]
    return COLUMNS["needs"]._replace(word=word)


def state_label(ticket: TicketView, held: bool = False) -> Label:
    """The one thing most worth knowing."""
    agent = agent_label(ticket) if COLUMN_OF[ticket["phase"]] == "working" else None
    in_trouble = agent if agent and agent.style in ("attention", "error") else None
    return need_label(ticket) or in_trouble or phase_label(ticket, held)


def step_of(ticket: TicketView) -> str:
    return (ticket["step"] or "").replace("_", " ")


def unusual_priority(ticket: TicketView) -> str:
    """Its priority, where that is not the usual one and still matters."""
    matters = ticket["priority"] != USUAL_PRIORITY and COLUMN_OF[ticket["phase"]] != "done"
    return ticket["priority"] if matters else ""


def waited(ticket: TicketView, now: float) -> str:
    """How long it has needed a person, or its agent has been as it is."""
    agent = ticket["agent"] if COLUMN_OF[ticket["phase"]] == "working" else None
    clock = ticket["needs"] or agent
    return age(now - clock["since"]) if clock else ""


def age(seconds: float) -> str:
    """Past a minute it drops the seconds, so that a quiet console has nothing to repaint."""
    return f"{int(seconds // 60)}m" if 60 <= seconds < 3600 else duration(seconds // 1)
