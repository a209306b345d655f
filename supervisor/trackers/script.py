"""Any other tracker, through a program of the user's own that answers in JSON."""

import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from ..board.ticket import NO_EPIC, Board, Status, Ticket
from ..errors import Refusal
from ..settings import TrackerSettings
from .common.assembly import Found, assemble, broken_row, unknown_priority, with_mapped_status
from .common.board_files import check_count, errors_at
from .common.protocol import NewTicket, Tracker
from .common.statuses import OWN_WORDS, Vocabulary
from .common.tracker_program import TrackerReply, call_tracker
from .common.values import Fields, Malformed, line, own_ticket, parse_json, parse_object, sections, texts

UNSUPPORTED, UNKNOWN_ID = 2, 3
NOBODY = "WAVEDECK-DOCTOR-0"


class ScriptTracker(Tracker):
    kind = "script"

    def __init__(self, root: Path, settings: TrackerSettings, env: Mapping[str, str]) -> None:
        if not settings.command:
            raise Refusal(
                'The script tracker needs `command = ["./my-tracker"]` under [tracker] in the settings.'
            )
        self._root, self._command, self._env = root, settings.command, env
        self._vocabulary = Vocabulary(OWN_WORDS, settings.statuses)

    def read(self, wanted: Collection[str] = ()) -> Board:
        rows, wants_all = self._dag(), NO_EPIC in wanted
        wanted = [name for name in wanted if name != NO_EPIC]
        if wants_all and rows is None:
            raise Refusal(
                "The tracker's script does not list its whole board. Name an epic, or some tickets."
            )
        if rows is None:
            rows = self._epic_by_epic(wanted)
        elif not any("epic" in row for row in rows):
            epics = (row["id"] for row in rows if wants_all and row.get("type") == "epic" and _id(row))
            rows = self._epic_by_epic(dict.fromkeys([*wanted, *epics]), rows)
        if wants_all:  # So that their blockers are looked up.
            wanted += assemble(found for row in rows for found in self._found(row)).loose
        rows += self._left_out(rows, wanted)
        return assemble(found for row in rows for found in self._found(row))

    def _epic_by_epic(self, wanted: Collection[str], whole: Sequence[Fields] = ()) -> list[Fields]:
        """For a script that cannot list its whole board, or whose rows do not name their epics."""
        known = {_id(row): row for row in whole}
        epics = list(wanted)
        for epic in epics:
            rows = self._dag(epic) or []
            is_plain = known.get(epic.casefold(), {}).get("type", "epic") != "epic"
            adopts = not any(row.get("epic") for row in rows) and not (is_plain and len(rows) == len(whole))
            for row in rows:
                known[_id(row)] = {**known.get(_id(row), {}), **row}
                if adopts and _id(row) != epic.casefold():
                    known[_id(row)] = {**known[_id(row)], "epic": epic}
                if row.get("type") == "epic" and _id(row) and _id(row) not in map(str.casefold, epics):
                    epics.append(row["id"])
            check_count(len(known), "The tracker's script")
        return list(known.values())

    def _left_out(self, rows: list[Fields], wanted: Collection[str]) -> Iterable[Fields]:
        """The wanted tickets and the blockers within their epics, where `dag` did not list them."""
        missing = {ticket.casefold(): ticket for ticket in wanted}
        board = assemble(found for row in rows for found in self._found(row))
        family = list(filter(None, map(board.find, wanted)))
        for ticket in family:
            family += board.children.get(ticket.id, ())
            missing |= {blocker.casefold(): blocker for blocker in ticket.blocked_by}
        listed = set(map(_id, rows))
        shown = (self._show(ticket) for folded, ticket in missing.items() if folded not in listed)
        return {_id(row): row for row in shown if row and _id(row) not in listed}.values()

    def _found(self, row: Fields) -> list[Found]:
        source = f"{self._command[-1]} dag"
        try:
            if not (ticket := line(row, "id")):
                raise Malformed("a row has no id. Add one")
            make = own_ticket(row, ticket, sections(row, {"body": ""}), source)
            found = with_mapped_status(self._vocabulary, line(row, "status"), make)
            return found + unknown_priority(row, found[0])
        except Malformed as fault:
            return [broken_row(source, row.get("id"), row.get("epic"), fault)]

    def text(self, ticket: Ticket) -> str:
        return sections(self._show(ticket.id), {"body": ""}) or ticket.body

    def set_status(self, ticket: Ticket, status: Status) -> list[str]:
        if not ticket.source:
            return []
        answer = self._call_or_refuse("set-status", ticket.id, status)
        with errors_at(answer.call):
            return self._changed(_object(answer))

    def create(self, new: NewTicket) -> tuple[str, list[str]]:
        with tempfile.NamedTemporaryFile(suffix=".md") as body:
            body.write(new.body.encode())
            body.flush()
            answer = self._call_or_refuse(
                *("create", "--title", new.title, "--type", new.type, "--body-file", body.name),
                *(("--epic", new.epic) if new.epic else ()),
                *(("--blocked-by", ",".join(new.blocked_by)) if new.blocked_by else ()),
            )
        with errors_at(answer.call):
            reply = _object(answer)
            ticket = reply.get("ticket")
            if not (made := line(ticket, "id") if isinstance(ticket, dict) else line(reply, "ticket")):
                raise Malformed('its answer names no ticket. Print {"ticket": {"id": …}, "changed": []}')
            return made, self._changed(reply)

    def try_calls(
        self, ticket: str | None, epic: str | None
    ) -> Iterator[tuple[Literal["ok", "warning", "fault"], str]]:
        """Says how each call fares. `set-status` gets an id that no board has, so that nothing is written."""
        trials: dict[str, Callable[[], str | None]] = {
            **({"dag EPIC": lambda: self._try_dag(epic)} if epic else {}),
            **({"show": lambda: self._try_show(ticket)} if ticket else {}),
            "set-status": self._try_set_status,
        }
        for call, trial in trials.items():
            try:
                doubt = trial()
            except Refusal as refusal:
                yield "fault", str(refusal)
            else:
                yield ("warning", doubt) if doubt else ("ok", f"{call} answers")

    def _try_dag(self, epic: str) -> None:
        self._dag(epic)  # It need not be supported, since the whole board was listed.

    def _try_show(self, ticket: str) -> str | None:
        answer = self._call_or_refuse("show", ticket)
        if "body" not in _object(answer):
            return f"{answer.call} prints no body, so an agent would get only the title. Add it."
        return None

    def _try_set_status(self) -> str | None:
        answer = self._call_supported("set-status", NOBODY, "todo")
        if answer.code == UNKNOWN_ID:
            return None
        if self._call("show", NOBODY).code == UNKNOWN_ID:
            answer.checked()  # The script knows how to turn an id down, so this is another failure.
        return f"{answer.call} exits {answer.code}. For an unknown id, make the script exit {UNKNOWN_ID}."

    def _changed(self, reply: Fields) -> list[str]:
        root = self._root.resolve()
        paths = [] if isinstance(reply.get("changed"), bool) else texts(reply, "changed")
        located = [Path(os.path.normpath(root / path)) for path in paths]
        for path in located:
            if root not in path.parents or ".git" in path.relative_to(root).parts:
                raise Malformed(f"changed names {path}, which is no file of the repository. Leave it out")
        return [str(path.relative_to(root)) for path in located]

    def _call(self, *arguments: str) -> TrackerReply:
        return call_tracker(self._command, arguments, self._root, self._env)

    def _call_supported(self, call: str, *arguments: str) -> TrackerReply:
        answer = self._call(call, *arguments)
        if answer.code == UNSUPPORTED:
            raise Refusal(f"{answer.call}: the script does not support {call}. Add it to the script.")
        return answer

    def _call_or_refuse(self, *arguments: str) -> TrackerReply:
        answer = self._call_supported(*arguments)
        if answer.code == UNKNOWN_ID:
            raise Refusal(f"{answer.call}: the tracker does not know that id. Check it.")
        return answer

    def _call_if_known(self, call: str, *ids: str) -> TrackerReply | None:
        if any(name.startswith("-") for name in ids):
            return None  # The script would take it for an option.
        answer = self._call(call, *ids)
        return None if answer.code in (UNSUPPORTED, UNKNOWN_ID) else answer

    def _dag(self, *epic: str) -> list[Fields] | None:
        if not (answer := self._call_if_known("dag", *epic)):
            return None
        with errors_at(answer.call):
            rows = parse_json(answer.text())
            if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
                raise Malformed("it must print an array of objects, one a ticket. Correct the script")
        check_count(len(rows), answer.call)
        return rows

    def _show(self, ticket: str) -> Fields:
        answer = self._call_if_known("show", ticket)
        return _object(answer) if answer else {}


def _id(row: Fields) -> str:
    ticket = row.get("id")
    return ticket.casefold() if isinstance(ticket, str) else ""


def _object(answer: TrackerReply) -> Fields:
    with errors_at(answer.call):
        return parse_object(answer.text(), "it must print one JSON object. Correct the script")
