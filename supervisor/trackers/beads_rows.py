"""Reads beads' export: one JSON object a line, with each link stored on the dependent row."""

import re
import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from ..board.ticket import Board, Problem, Ticket
from ..digraph import reachable
from .common.assembly import Found, Maker, assemble, broken_row, with_mapped_status
from .common.board_files import check_count
from .common.statuses import Vocabulary
from .common.values import Fields, Malformed, line, name, parse_object, priority, records, sections

TEXT = {"description": "", "design": "Design", "acceptance_criteria": "Acceptance criteria"}
# What `bd ready` leaves out: beads' own records, which are nobody's work.
INTERNAL = frozenset(
    {"gate", "molecule", "message", "agent", "role", "rig", "merge-request", "event", "convoy"}
)
GIVEN_UP = re.compile(r"won.?t ?(do|fix)|duplicate|cancel|not planned|obsolete", re.IGNORECASE)


def board_of(text: str, source: str, vocabulary: Vocabulary) -> Board:
    lines = text.split("\n")  # Not `splitlines`, which also splits at characters that JSON leaves raw.
    check_count(len(lines) - 1, source)
    rows: dict[str, Fields] = {}
    links: dict[str, dict[str, list[str]]] = {}
    found: list[Found] = []
    for number, row_text in enumerate(lines, 1):
        try:
            row = row_of(row_text)
            # Merging the file in git can leave an issue's old row beside its new one.
            if row and line(row, "updated_at") >= line(rows.get(row["id"], {}), "updated_at"):
                links[row["id"]], rows[row["id"]] = _links(row), row
        except Malformed as fault:
            found += _salvage(row_text, f"{source}, line {number}: {fault}.")
    deleted = {issue for issue, row in rows.items() if row.get("status") == "tombstone"}
    children: dict[str, list[str]] = {}
    for issue, kinds in links.items():
        for kind in kinds if deleted else ():
            kinds[kind] = [target for target in kinds[kind] if target not in deleted]
        for parent in kinds.get("parent-child", ()) if issue not in deleted else ():
            children.setdefault(parent, []).append(issue)
    for issue in (issue for issue in rows if issue not in deleted):
        try:
            ticket = _ticket(rows[issue], links[issue], children, source)
            found += with_mapped_status(vocabulary, _word(rows[issue]), ticket)
        except Malformed as fault:
            epic = next(iter(links[issue].get("parent-child", ())), None)
            found.append(broken_row(source, issue, epic, fault))
    elsewhere = {b for kinds in links.values() for b in kinds.get("blocks", ()) if b.startswith("external:")}
    found += (Ticket(other, "In another project", unlisted=True) for other in sorted(elsewhere))
    return _with_inherited_gates(assemble(found))


def _with_inherited_gates(board: Board) -> Board:
    """A gate before an epic guards all that is in it, but for the work that the gate itself waits for."""
    tickets = dict(board.tickets)

    def children(issue: str) -> list[str]:
        return [child.id for child in board.children.get(issue, ())]

    def awaited(issue: str) -> list[str]:
        return [*tickets[issue].blocked_by, *children(issue)] if issue in tickets else []

    for epic in (board.tickets[issue] for issue in board.children if board.sign_offs):
        for gate in filter(board.sign_offs.__contains__, epic.blocked_by):
            if epic.id not in board.tickets[gate].epics:  # Else it is the epic's own last step.
                for issue in set(reachable(children(epic.id), children)) - set(reachable([gate], awaited)):
                    blockers = tuple(dict.fromkeys((*tickets[issue].blocked_by, gate)))
                    tickets[issue] = replace(tickets[issue], blocked_by=blockers)
    return Board(tickets, board.problems)


def has_unexported_comments(text: str, issue: str) -> bool:
    """bd 0.62 exports only their number."""
    for row_text in (each for each in text.split("\n") if issue in each):
        with suppress(Malformed):
            if (row := row_of(row_text)) and row["id"] == issue:
                return row.get("comment_count") not in (None, "0") and not row.get("comments")
    return False


def comments_of(row: Fields) -> str:
    texts = (sections(comment, {"text": ""}) for comment in records(row, "comments"))
    listed = "\n".join("- " + text.replace("\n", "\n  ") for text in texts if text)
    return sections({"comments": listed}, {"comments": "Comments"})


def row_of(text: str) -> Fields | None:
    if not text.strip("\ufeff \t\r"):
        return None
    row = parse_object(text, "it is not a JSON object. Correct or remove it")
    if row.get("_type", "issue") != "issue" or "_schema" in row:
        return None
    if not line(row, "id"):
        raise Malformed("it has no id. Correct or remove it")
    return {**row, "id": line(row, "id")}


def _links(row: Fields) -> dict[str, list[str]]:
    """The targets of each kind of link."""
    links: dict[str, list[str]] = {}
    for link in records(row, "dependencies"):
        if target := line(link, "depends_on_id") or line(link, "id"):
            kind = line(link, "type") or line(link, "dependency_type") or "blocks"
            links.setdefault(kind, []).append(target)
    if parent := name(row, "parent"):
        links.setdefault("parent-child", [parent])
    return links


def _word(row: Fields) -> str:
    word = line(row, "status") or "open"
    if word == "closed" and GIVEN_UP.match(line(row, "close_reason")):
        return "archived"
    if word == "open" and (row.get("pinned") is True or row.get("is_template") is True):
        return "pinned"
    until = line(row, "defer_until")
    is_put_off = word == "open" and until and _is_ahead(until)
    return "deferred" if is_put_off else word


def _is_ahead(moment: str) -> bool:
    try:
        return datetime.fromisoformat(moment).timestamp() > time.time()
    except (ValueError, OverflowError):
        raise Malformed("defer_until is not a time. Correct it") from None


def _ticket(
    row: Fields, links: Mapping[str, list[str]], children: Mapping[str, list[str]], source: str
) -> Maker:
    parents = tuple(dict.fromkeys(links.get("parent-child", ())))
    gated = (child for other in links.get("waits-for", ()) for child in children.get(other, ()))
    awaited = [child for child in gated if child != row["id"]]
    unless = links.get("conditional-blocks", [])
    asked = sections(row, TEXT)
    notes = "\n\n".join(filter(None, (sections(row, {"notes": "Notes"}), comments_of(row))))
    if row["id"] in children:  # No agent has an epic, so its notes are a person's, and are passed on.
        asked, notes = f"{asked}\n\n{notes}".strip(), ""
    is_gate = line(row, "issue_type") == "gate" or bool(line(row, "await_type"))
    return partial(
        Ticket,
        id=row["id"],
        title=line(row, "title"),
        type=line(row, "issue_type"),
        priority=priority(row),
        epic=parents[0] if parents else None,
        other_epics=parents[1:],
        blocked_by=tuple(dict.fromkeys([*links.get("blocks", ()), *unless, *awaited])),
        attention_required=f"it is meant to run only if {', '.join(unless)} fails" if unless else None,
        sign_off=_sign_off(row) if is_gate else None,
        unlisted=is_gate or line(row, "issue_type") in INTERNAL or row.get("is_template") is True,
        body=asked,
        notes=notes,
        source=source,
    )


def _sign_off(gate: Fields) -> str:
    """bd itself resolves a gate that waits for a timer, a workflow or another issue, when it is asked to."""
    if line(gate, "await_type") in ("", "human"):
        return f"bd gate resolve {shlex.quote(gate['id'])}"
    return "bd gate check"


def _salvage(text: str, message: str) -> Iterator[Problem]:
    """A row that is whole, however broken, still shows whose it is."""
    issue = re.search(r'"id": ?"([^"]+)"', text)
    parents = re.findall(r'"depends_on_id": ?"([^"]+)", ?"type": ?"parent-child"', text)
    is_whole = text.rstrip().endswith("}") and "parent" not in text and text.count("{") == text.count("}")
    for parent in parents or [None]:
        yield Problem(message, issue[1] if issue else None, parent, epic_known=bool(parent or is_whole))
