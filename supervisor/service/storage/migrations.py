"""Brings the records of an older store to the present format. Its events stay as they are."""

import re
from collections.abc import Iterable
from dataclasses import asdict, fields
from itertools import chain
from typing import Any

from ...agents.states import AgentStatus
from ...engine.events import headline
from ...engine.job_base import Checkout
from ...engine.needs import NEEDS
from ...folders import GATES

Record = dict[str, Any]
Sections = dict[str, dict[str, Any]]

# Format 1 kept only the words of a hold. The first of these that they contain gives its code.
HOLDS = {
    "usage limit": "usage-limit", "free agent": "no-free-agent", "already has a run": "has-run",
    "Cannot run beside": "overlap", "The checks fail on": "base-repair", "Ships after": "ship-order",
    "Ships when": "wave-unfinished", "on which it is built": "stack-not-ready", "was pushed to it": "pr-lags",
    "attention_required": "attention-required", "someone else has it": "claimed", "": "blockers",
}  # fmt: skip


def from_format_1(sections: Sections, merged_events: list[Record]) -> Sections:
    """Its jobs held no settings. The engine gives them the present ones before any is done."""
    sections["shared"] = sections.pop("deck", {})
    runs = sections.get("runs", {})
    for name, run in (*runs.items(), *sections.get("past", {}).items()):
        _upgrade_run(name, run)
    ended = sorted(sections.get("past", {}).values(), key=lambda run: run["ended"] or 0)
    sections["merges"] = _merges([*ended, *runs.values()], merged_events)
    for name, entry in sections.get("queued", {}).items():
        _upgrade_hold(entry)
        if need := _upgrade_need(name, entry):
            if entry["obstacle"] == entry["hold"][1] or entry["hold"][0] == "blockers":
                entry["hold"][0] = need["code"]
            need["code"] = entry["hold"][0]
    for pending in sections.get("jobs", {}).values():
        _upgrade_job(pending["job"], runs.get(pending["ticket"], {}))
    return sections


def upgrade_launch(holder: Record) -> Record:
    """Also for the record on a pane, which outlives the supervisor that wrote it."""
    if launch := holder.pop("seat", None):
        holder["launch"] = {**launch, "number": launch["launch"]}
    return holder


def _rename(record: Record, **names: str) -> None:
    record.update({new: record.pop(old) for old, new in names.items() if old in record})


def _upgrade_run(name: str, run: Record) -> None:
    _rename(run, trial="candidate", moments="milestones")
    _rename(run["published"] or {}, trial="candidate")
    _upgrade_hold(run)
    _upgrade_need(name, run)
    run["notes"] = {-place: note for place, note in enumerate(run["notes"], 1)}  # Numbers that no other gets.
    prompts = (turn["prompt"] for turn in (run["turn"], run["paused_turn"]) if turn)
    for message in chain(prompts, *(session["outbox"] for session in run["sessions"].values())):
        _mark_notes(message, run)
    for update in run["updates"]:
        _rename(update, site="checkout")
    for session in run["sessions"].values():
        _upgrade_need(name, upgrade_launch(session))
        session["status"] = {
            each.name: session[each.name] for each in fields(AgentStatus) if each.name in session
        }


def _mark_notes(message: Record, run: Record) -> None:
    """Format 1 did not record which notes a message holds. In doubt, one is said twice."""
    text = f"\n\n{message['text']}\n\n"
    message["notes"] = [number for number, note in run.get("notes", {}).items() if f"\n\n{note}\n\n" in text]


def _merges(runs: Iterable[Record], events: list[Record]) -> dict[str, Record]:
    """A run kept only its last merge. The tickets of the others are in the words of their events."""
    merges = {run["merge_commit"]: _last_merge(run) for run in runs if run["merge_commit"]}
    for event in events:  # Each moves to the end, which gives the order of landing.
        merge = merges.pop(commit := event["commit"], {})
        if named := re.fullmatch(r"Merged (.+) into \S+ as \w+", event["text"]):
            merge = merge or {"run": event["ticket"], "commit": commit, "head": "", "files": []}
            merge["closes"] = named[1].split(", ")
        if merge:
            merges[commit] = merge
    taken: set[str] = set()
    for merge in reversed(merges.values()):  # A ticket that was done again belongs to its newest merge.
        merge["closes"] = [name for name in merge["closes"] if name not in taken]
        taken.update(merge["closes"])
    return merges


def _last_merge(run: Record) -> Record:
    """A workflow that went on after its merge no longer holds the ticket and the files of it."""
    is_current = run["kind"] != "workflow" or (run["stage"] == "closing" and not run["failure"])
    return {
        "run": run["id"],
        "commit": run["merge_commit"],
        "head": run["shipped_head"] or "",
        "files": run["files"] if is_current else [],
        "closes": [run["work"]["id"]] if run["work"] and is_current else [],
    }


def _upgrade_hold(holder: Record) -> None:
    if reason := holder.pop("reason"):
        holder["hold"] = [next(code for words, code in HOLDS.items() if words in reason), reason]


def _upgrade_need(ticket: str, holder: Record) -> Record | None:
    need: Record | None = holder["need"]
    if need:
        shown = (need["kind"], need["command"].split()[1])
        codes = [code for code, how in NEEDS.items() if how == shown]
        lead, quote, _ = need["reason"].partition(" ".join(need["detail"].split())[:40] or "\0")
        quotes = bool(quote) and headline(lead.rstrip(": "), need["detail"]) == need["reason"]
        need.update(code=codes[-1] if codes else "blocked", ticket=ticket, quotes=quotes)
        need["lead"] = lead.rstrip(": ") if quotes else need["reason"]
    return need


def _upgrade_job(job: Record, run: Record) -> None:
    _rename(job, site="checkout")
    if job["do"] == "start":
        job.update(job.pop("launch"))
    elif job["do"] == "build":
        job["checkout"] = asdict(Checkout.of(job["ticket"]))
    elif job["do"] == "gate":
        job.update(checks=run["candidate"]["checks"], folder=f"{GATES}/{job['slot']}")
    upgrade_launch(job)
    if job["do"] in ("launch", "deliver"):
        _mark_notes(job["message"], run)
    if job["do"] == "clean":
        job["launches"] = [upgrade_launch({"seat": seat})["launch"] for seat in job["seats"]]
