"""Backlog.md: one Markdown file a task, in folders that say how alive it is."""

import os
import re
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..board.priorities import MEDIUM, rank_of
from ..board.ticket import Board, Problem, Status, Ticket
from ..errors import Refusal
from ..settings import TrackerSettings
from ..system.git.command import Git
from .common import front_matter
from .common.assembly import Found, assemble, id_of, with_mapped_status
from .common.board_files import ParsedFiles, check_count, entries_in, errors_at, read_utf8
from .common.protocol import Files, NewTicket, ReadFile
from .common.statuses import MEANINGS, Vocabulary, plain_status
from .common.ticket_files import TicketFiles, is_ticket_file
from .common.values import Fields, Malformed, decode, line, names, own_ticket, texts

ROOT_CONFIG = "backlog.config.yml"
# Where two folders hold one id, the earlier wins: Backlog.md hands an archived task's id out again.
FOLDERS: Mapping[str, Status | None] = {
    "tasks": None,
    "completed": "done",
    "drafts": "backlog",
    "archive/tasks": "archived",
}
KEYS = {
    key: key for key in ("id", "title", "status", "type", "dependencies", "attention_required", "priority")
}
KEYS["parent_task_id"] = "epic"
POINTERS = {"references": "References", "documentation": "Documentation"}
TYPES = ("bug", "feature", "enhancement", "task", "chore", "docs", "spike")
DESCRIPTION = "## Description\n\n<!-- SECTION:DESCRIPTION:BEGIN -->\n{}\n<!-- SECTION:DESCRIPTION:END -->"
NUMBERED = re.compile(r"(?:([^\W\d]+)-)?([0-9]{1,18}(?:\.[0-9]{1,18})*)")
LEADING_ZEROS = re.compile(r"(?<![0-9])0+(?=[0-9])")


class BacklogTracker(TicketFiles):
    kind = "backlog-md"
    keys = KEYS

    def __init__(self, root: Path, settings: TrackerSettings) -> None:
        at_root = _read_config(root / ROOT_CONFIG)
        with errors_at(ROOT_CONFIG):
            usual = next((name for name in ("backlog", ".backlog") if (root / name).is_dir()), "backlog")
            super().__init__(root, Path(settings.path or line(at_root, "backlog_directory") or usual))
        self._configured = settings.statuses
        self._config: Fields | None = None

    def _follow_config(self) -> Fields:
        path = self.root / ROOT_CONFIG if (self.root / ROOT_CONFIG).exists() else self.location / "config.yml"
        config = _read_config(path)
        if config != self._config:
            with errors_at(self._source(path)):
                self.vocabulary = Vocabulary(_statuses(config), self._configured)
                self._ranks = _ranks(config)
                self._prefix = (line(config, "task_prefix") or "task").upper()
            self._config, self._files = config, ParsedFiles(self._load)
        return config

    def read(self, wanted: Collection[str] = ()) -> Board:
        self._follow_config()
        paths = [
            entry.path
            for folder in FOLDERS
            for entry in entries_in(str(self.location / folder))
            if is_ticket_file(entry.name)
        ]
        check_count(len(paths), self._source(self.location))
        return assemble(self._unshadowed(self._files.get(paths)), _key)

    def _unshadowed(self, files: list[list[Found]]) -> Iterator[Found]:
        """Only live tasks can be duplicates of each other."""
        seen = set()
        for found in filter(None, files):
            first = found[0]
            key = _key(id_of(first))
            if key not in seen or not key or (isinstance(first, Ticket) and not self._implied(first.source)):
                yield from found
            if isinstance(first, Ticket):
                seen.add(key)

    def _implied(self, source: str) -> Status | None:
        """The status that the file's folder gives it."""
        folder = source.rpartition("/")[0]
        return FOLDERS["archive/tasks" if folder.endswith("archive/tasks") else folder.rpartition("/")[2]]

    def _load(self, path: str) -> list[Found]:
        found = super()._load(path)
        is_forgotten = isinstance(found[0], Problem) and self._implied(path) == "archived"
        return [] if is_forgotten else found

    def _id_from(self, stem: str) -> str:
        return stem.partition(" - ")[0].upper()

    def _emptied(self, problem: Problem) -> Problem:
        return replace(problem, epic=(problem.ticket or "").rpartition(".")[0] or None, epic_known=True)

    def _parse(self, text: str, source: str, stem: str) -> list[Found]:
        fields, _, body = front_matter.parse_front_matter(text, KEYS)
        if not (given := line(fields, "id").upper()):
            raise Malformed("it has no id, so Backlog.md does not see it. Add one")
        parts = NUMBERED.fullmatch(given)
        task = f"{self._prefix}-{given}" if parts and not parts[1] else given
        # A board that has taken a prefix of its own still has references to `task-7`.
        number = _key(parts[2]) if parts and parts[1] in (None, self._prefix, "TASK") else None
        aliases = (number, f"task-{number}", f"{self._prefix}-{number}") if number else ()
        usual = own_ticket(fields, task, body, source)
        make = partial(usual, blocked_by=names(fields, "dependencies"), aliases=aliases)
        if (rank := self._ranks.get(str(fields.get("priority")).casefold())) is not None:
            make = partial(make, priority=rank)
        word, implied = line(fields, "status"), self._implied(source)
        if implied is None:
            return with_mapped_status(self.vocabulary, word, make)
        said = self.vocabulary.meaning(word)
        return [make(status=said if implied != "backlog" and said in ("done", "archived") else implied)]

    def text(self, ticket: Ticket) -> str:
        if not (content := ticket.source and self._read_file(ticket.source)):
            return ticket.body
        with errors_at(ticket.source):
            return self._whole_text(ticket, content)

    def _whole_text(self, ticket: Ticket, content: bytes) -> str:
        fields, _, _ = front_matter.parse_front_matter(decode(content), {key: key for key in POINTERS})
        lists = [f"## {POINTERS[key]}\n\n- " + "\n- ".join(texts(fields, key)) for key in fields]
        return "\n\n".join([ticket.body, *lists])

    def _with_status(self, ticket: Ticket, status: Status, content: bytes, read: ReadFile) -> Files:
        self._follow_config()
        if not self._implied(ticket.source):
            return super()._with_status(ticket, status, content, read)
        if status != ticket.status:
            raise Refusal(f"{ticket.source} is not among the live tasks. Move it to the tasks folder first.")
        return {}

    def _new_ticket_files(self, new: NewTicket, board: Board) -> tuple[str, Files]:
        config = self._follow_config()
        parent = NUMBERED.fullmatch(new.epic or "")
        stem = f"{parent[2]}." if parent else ""
        taken = [*board.tickets, *(problem.ticket or "" for problem in board.problems)]
        taken += self._ids_elsewhere()
        numbers = [_key(match[2]) for match in map(NUMBERED.fullmatch, taken) if match]
        rests = (number.removeprefix(_key(stem)) for number in numbers if number.startswith(_key(stem)))
        following = str(1 + max((int(rest.partition(".")[0]) for rest in rests), default=0))
        padding = line(config, "zero_padded_ids")
        width = 0 if padding not in tuple("123456789") else 2 if parent else int(padding)
        task = f"{self._prefix}-{stem}{following.zfill(width)}"
        fields: dict[str, front_matter.Value] = {
            "id": task,
            "title": new.title,
            "status": self.vocabulary.spelling("todo"),
            "assignee": [],
            "created_date": time.strftime("%Y-%m-%d %H:%M", time.gmtime()),
            "labels": [],
            "dependencies": list(new.blocked_by),
            "parent_task_id": new.epic,
            "type": new.type if new.type in TYPES else None,
        }
        slug = re.sub(r"\W+", "-", new.title)[:50].strip("-") or "untitled"
        body = DESCRIPTION.format(new.body)
        path = self.location / "tasks" / f"{task.lower()} - {slug}.md"
        return task, {self._source(path): front_matter.document(fields, body)}

    def _ids_elsewhere(self) -> list[str]:
        """Those on other branches and in other worktrees, which Backlog.md does not hand out either."""
        if not self.paths:
            return []
        git, folder = Git(self.root), self._source(self.location)
        history = ("--format=", "--name-only", "--no-renames", "-z", "--branches", "--remotes", "^HEAD")
        files = git.attempt("log", *history, "--", f":(literal){folder}").fields
        for field in git.attempt("worktree", "list", "--porcelain", "-z").fields:
            if field.startswith("worktree "):
                files += map(str, Path(field.removeprefix("worktree "), folder).glob("*/*.md"))
        ids = (self._id_from(Path(file).stem) for file in files)
        return [name for name in ids if name.startswith(f"{self._prefix}-")]


def _key(task: str) -> str:
    """Ids ignore case and leading zeros."""
    return (LEADING_ZEROS.sub("", task) if "0" in task else task).casefold()


def _read_config(path: Path) -> Fields:
    if not os.path.exists(path):
        return {}
    keys = ("statuses", "default_status", "task_prefix", "zero_padded_ids", "backlog_directory", "priorities")
    with errors_at(str(path)):
        return front_matter.parse_flat(read_utf8(path), keys)


def _ranks(config: Fields) -> dict[str, int]:
    """A board's own priorities, which it lists from the highest down, are spread around medium."""
    listed = [word.casefold() for word in texts(config, "priorities")]
    known = [rank for rank in map(rank_of, listed) if rank is not None]
    if len(known) == len(listed) and known == sorted(known):
        return {}
    middle = listed.index("medium") if "medium" in listed else (len(listed) - 1) // 2
    return {word: max(MEDIUM + place - middle, 0) for place, word in enumerate(listed)}


def _statuses(config: Fields) -> dict[str, Status]:
    """A board's own words are placed by their order: new tasks start in one, and the last is finished."""
    listed = texts(config, "statuses") or ["To Do", "In Progress", "Done"]
    known = [MEANINGS.get(plain_status(word)) for word in listed]
    default = line(config, "default_status")
    start = known.index("todo") if "todo" in known else listed.index(default) if default in listed else 0
    end = known.index("done") if "done" in known else len(listed) - 1
    words = {word: status for word, status in zip(listed, known, strict=True) if status}
    for place, word in enumerate(listed[: end + 1]):
        guess: Status = "backlog" if place < start else "todo" if place == start else "doing"
        words.setdefault(word, "done" if place == end else guess)
    return words
