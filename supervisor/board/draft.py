"""Checks an epic that an agent has drafted, before anything is created."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from ..errors import Refusal, explain
from .plan import Plan, plan_epic
from .ticket import Board, Ticket

MAX_TICKETS = 200
EPIC_KEY = "(new epic)"

OneLine = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=r"^.*$")
]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class DraftTicket(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    key: OneLine
    title: OneLine
    type: OneLine = "feature"
    body: Text
    blocked_by: list[OneLine] = []


class DraftEpic(BaseModel):
    model_config = ConfigDict(defer_build=True)

    title: OneLine
    body: str = ""
    tickets: list[DraftTicket] = Field(min_length=1, max_length=MAX_TICKETS)


@dataclass(frozen=True)
class Draft:
    epic: DraftEpic
    tickets: list[DraftTicket]  # Blockers first.
    plan: Plan


def read_draft(text: str) -> Draft:
    """Refuses with every fault, in words that the agent can act on."""
    try:
        # Models like to put a code fence around JSON.
        draft = DraftEpic.model_validate_json(text[max(text.find("{"), 0) : text.rfind("}") + 1])
    except ValidationError as error:
        raise Refusal(explain(error)) from None
    by_key = {ticket.key: ticket for ticket in draft.tickets}
    keys = [EPIC_KEY, *(ticket.key for ticket in draft.tickets)]
    if repeated := sorted(key for key in by_key if keys.count(key) > 1):
        raise Refusal(f"each key must name one ticket, but {', '.join(repeated)} names several")
    board = {EPIC_KEY: Ticket(EPIC_KEY, draft.title)} | {
        t.key: Ticket(t.key, t.title, type=t.type, epic=EPIC_KEY, blocked_by=tuple(t.blocked_by), body=t.body)
        for t in draft.tickets
    }
    plan = plan_epic(Board(board), EPIC_KEY, None)
    if faults := plan.errors or plan.warnings:
        raise Refusal("\n".join(faults))
    ordered = [by_key[key] for wave in plan.waves for key in wave]
    return Draft(draft, ordered, plan)
