"""What keeps a run from moving, and the command that clears each cause."""

import shlex

from ...supervisor.codes import NO_EPIC
from ...supervisor.service.api.views import StatusView
from .event_lines import choices


def causes_of(status: StatusView) -> dict[str, tuple[str, str]]:
    """Ticket, cause and the command to type; first those that hold up most."""
    needs = [(t["id"], need) for t in status["tickets"] if (need := t["needs"])]
    needs.sort(key=lambda pair: -pair[1]["holds_up"])
    causes = {name: (" ".join((need["reason"], *choices(need))), need["command"]) for name, need in needs}
    if not status["run"] or status["run"]["state"] != "moving":
        causes |= {name: cause for name, cause in _standing_causes(status).items() if name not in causes}
    return causes


def held_tickets(status: StatusView) -> dict[str, list[str]]:
    return {held["id"]: held["blockers"] for held in status["held"]}


def _standing_causes(status: StatusView) -> dict[str, tuple[str, str]]:
    """What keeps the epic from finishing although no ticket asks for anything."""
    inside = {ticket["id"] for ticket in status["tickets"]}
    awaited = {blocker for blockers in held_tickets(status).values() for blocker in blockers}
    parked = (name for name in status["backlog"] if status["epic"] != NO_EPIC or name in awaited)
    causes = {name: ("Parked in the backlog", _command("queue", name)) for name in parked}
    needs = (need for ticket in status["tickets"] if (need := ticket["needs"]))
    sign_offs = {need["reason"] for need in needs if need["code"] == "sign-off"}
    guarded = {ticket["id"] for ticket in status["tickets"] if ticket["reason"] in sign_offs}
    for name, blockers in held_tickets(status).items():
        if name not in guarded and (outside := [blocker for blocker in blockers if blocker not in inside]):
            where = "this run" if status["epic"] == NO_EPIC else "the epic"
            causes[name] = f"Waits on {', '.join(outside)}, outside {where}", _command("run", *outside)
    for ticket in status["tickets"]:
        if ticket["phase"] == "pr-open" and ticket["pr"]:
            causes[ticket["id"]] = "Its pull request is not merged yet", f"gh pr view {ticket['pr']}"
        elif ticket["phase"] == "todo" and ticket["id"] in status["next"] and status["run"]:
            causes[ticket["id"]] = "Not queued", _command("queue", ticket["id"])
    return causes


def _command(*words: str) -> str:
    return shlex.join(("wavedeck", *words))
