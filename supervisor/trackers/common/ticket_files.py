"""What the trackers with one Markdown file a ticket have in common."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from posixpath import dirname

from ...board.ticket import Problem, Status, Ticket
from . import front_matter
from .assembly import Found, warning
from .board_files import ParsedFiles, open_nonblocking, read_utf8
from .file_tracker import FileTracker
from .notes import only_adds_notes
from .protocol import Files, ReadFile
from .statuses import Vocabulary
from .values import Malformed, decode, line, name

NOT_A_TICKET = re.compile(r"(_.*|readme([._-].*)?|index|template|agents|claude)\.\w+", re.IGNORECASE)
MERGE_LEFTOVER = re.compile(r"_(?:BACKUP|BASE|LOCAL|REMOTE)_\d+\.")  # Of `git mergetool`.
SALVAGED_BYTES = 1 << 16


def is_ticket_file(file_name: str) -> bool:
    is_other = NOT_A_TICKET.fullmatch(file_name) or MERGE_LEFTOVER.search(file_name)
    return file_name.lower().endswith((".md", ".markdown")) and not is_other


def _stem(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[0]


class TicketFiles(FileTracker):
    keys: Mapping[str, str]  # Each key that is read, and the field that it gives.
    vocabulary: Vocabulary

    def __init__(self, root: Path, location: Path) -> None:
        super().__init__(root, location)
        self._files = ParsedFiles(self._load)

    @abstractmethod
    def _parse(self, text: str, source: str, stem: str) -> list[Found]: ...

    def _id_from(self, stem: str) -> str:
        return stem

    def _emptied(self, problem: Problem) -> Problem:
        """An empty file could have been any epic's ticket, unless its name says otherwise."""
        return problem if re.search(r"\d", problem.ticket or "") else warning(problem.message)

    def _load(self, path: str) -> list[Found]:
        try:
            return self._parse(read_utf8(path), self._source(path), _stem(path))
        except Malformed as fault:
            return [self._salvage(path, str(fault))]

    def _salvage(self, path: str, fault: str) -> Problem:
        """Finds out whose a broken file is, so that it need stop no other epic."""
        stem, message = _stem(path), f"{self._source(path)}: {fault}."
        try:
            with open_nonblocking(path) as file:
                head = (file.read(SALVAGED_BYTES) or b"").replace(b"\0", b"").decode("ascii", "ignore")
        except OSError:
            return Problem(message, self._id_from(stem))
        if not head.strip():
            return self._emptied(Problem(message, self._id_from(stem)))
        opening = front_matter.OPENING.match(head)
        closing = opening and front_matter.CLOSING.search(head, opening.end() - 1)
        header = head[: closing.start()] if closing else head[:2000]
        said: dict[str, set[str | None]] = {"id": set(), "epic": set()}
        for key, value in re.findall(r"""(?m)^[ \t{"']{0,9}(\w[\w -]{0,30})["']? ?[:=](.*)""", header):
            if (field := self.keys.get(front_matter.plain_key(key))) in said:
                said[field].add(name({key: value.split(" #")[0].strip(" \t\r,\"'[]")}, key))
        ticket = min(filter(None, said["id"]), default=self._id_from(stem))
        epics = said["epic"]
        if not opening and not epics and head.replace("\n", "").replace("\r", "").expandtabs().isprintable():
            return warning(message)  # Plain notes.
        if len(epics) == 1 and " " not in (epic := epics.pop() or ""):
            return Problem(message, ticket, epic or None, epic_known=True)
        mentions = any(key in header.lower() for key, field in self.keys.items() if field == "epic")
        return Problem(message, ticket, epic_known=bool(closing) and not mentions)

    def _ticket_in(self, source: str, read: ReadFile) -> Ticket | None:
        """What a commit's version of a file says, if that is a ticket with no fault."""
        with suppress(Malformed):
            ticket, *problems = self._parse(decode(read(source) or b""), source, _stem(source))
            is_faulty = any(isinstance(problem, Problem) and problem.ticket for problem in problems)
            if isinstance(ticket, Ticket) and not is_faulty:
                return replace(ticket, body=self._whole_text(ticket, read(source) or b""))
        return None

    def _whole_text(self, ticket: Ticket, content: bytes) -> str:
        return ticket.body

    def renamed_to(self, ticket: Ticket, paths: Iterable[str], read: ReadFile) -> str | None:
        if ticket.source not in (paths := list(paths)) or read(ticket.source) is not None:
            return None
        beside = (
            p for p in paths if dirname(p) == dirname(ticket.source) and is_ticket_file(p.split("/")[-1])
        )
        found = filter(None, (self._ticket_in(path, read) for path in beside))
        return next((other.source for other in found if other.id == ticket.id), None)

    def is_own_change(self, ticket: Ticket, path: str, before: ReadFile, after: ReadFile) -> bool:
        if path != ticket.source:
            return False
        was, now = self._ticket_in(path, before), self._ticket_in(path, after)
        # A ticket that was never committed is compared with the board's.
        was = was if before(path) else self._ticket_in(path, self._read_file)
        return bool(was and now and only_adds_notes(was, now))

    def _with_status(self, ticket: Ticket, status: Status, content: bytes, read: ReadFile) -> Files:
        text = decode(content)
        fields, _, _ = front_matter.parse_front_matter(text, {"status": "status"})
        word = self.vocabulary.change(line(fields, "status") or "todo", status)
        return {ticket.source: front_matter.with_value(text, "status", word).encode()} if word else {}
