"""All of a repository's task lists, as one board."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from ...board.ticket import Board, Problem, Status, Ticket
from ...errors import Refusal
from ...settings import TrackerSettings
from ..common import limits
from ..common.assembly import status_from_children, warning
from ..common.board_files import ParsedFiles, check_count, read_bytes
from ..common.file_tracker import FileTracker
from ..common.protocol import Files, KeptIds, NewTicket, ReadFile
from ..common.values import Malformed, decode
from .kiro import KiroList
from .locations import ListFile
from .openspec import OpenSpecList
from .ralph import RalphList
from .spec_kit import SpecKitList
from .task_list import SLUG_BYTES, TaskList, blockers_of, id_part


class ListFormat(NamedTuple):
    name: str
    read: Callable[[str, bool], TaskList]
    context: tuple[str, ...]  # What may lie beside the list.
    example: str


FORMATS = {
    "spec-kit": ListFormat(
        "Spec Kit",
        SpecKitList,
        ("spec.md", "plan.md", "research.md", "data-model.md", "quickstart.md", "contracts"),
        "- [ ] T001 Words",
    ),
    "kiro": ListFormat("Kiro", KiroList, ("requirements.md", "bugfix.md", "design.md"), "- [ ] 1. Words"),
    "openspec": ListFormat(
        "OpenSpec", OpenSpecList, ("proposal.md", "design.md", "specs"), "- [ ] 1.1 Words"
    ),
    "ralph": ListFormat("Ralph", RalphList, ("prd.md", "PRD.md"), '{"id": "US-001", "title": "Words"}'),
}
INTRO_LENGTH = 8_000


class ListTracker(FileTracker):
    def __init__(self, root: Path, settings: TrackerSettings, files: Sequence[ListFile]) -> None:
        super().__init__(root, Path())
        self.kind = ", ".join(dict.fromkeys(file.kind for file in files)) or settings.kind or ""
        self._files = {file.source: file for file in files}
        self.keep_ids({})
        self._parallel = settings.parallel
        self._parsed = ParsedFiles(self._load)

    @property
    def paths(self) -> Sequence[Path]:
        """The specs beside the lists are no part of the board, and agents may change them."""
        return [self.root / source for source in self._files if not os.path.isabs(source)]

    @property
    def cannot_create(self) -> str:
        return (
            "wavedeck writes no task lists. Have their own tool draft one, or remove `kind` and `path` under "
            "[tracker], so that new tickets go into tickets/."
        )

    def keep_ids(self, kept: KeptIds) -> None:
        self._kept = {source: kept[source] for source in self._files if source in kept}
        self._names = _epic_names(list(self._files.values()), self._kept)

    def read(self, wanted: Collection[str] = ()) -> Board:
        lists = self._parsed.get([str(self.root / source) for source in self._files])
        own_names = [found.name.casefold() for _, found in lists if isinstance(found, TaskList)]
        taken = Counter([*own_names, *map(str.casefold, self._names.values())])
        tickets: dict[str, Ticket] = {}
        problems: list[Problem] = []
        for file, found in lists:
            epic, parts = self._names[file.source], []
            if isinstance(found, TaskList):
                # Ralph's next list takes the same file and the same ids, but another branch's name.
                is_its = taken[found.name.casefold()] == 1 or found.name in self._kept.get(file.source, ())
                prefix = found.name if found.name and is_its else epic
                parts = list(_tickets(found, file, epic, prefix))
            errors = found.errors if isinstance(found, TaskList) else [found]
            is_prose = not parts and not errors  # Many a `tasks.md` never was a list.
            if is_prose:
                errors = [f"no line of it is a task. Write each like `{FORMATS[file.kind].example}`"]
            problems += (
                Problem(f"{file.source}: {error}.", None, epic, True, not is_prose) for error in errors
            )
            status = "todo" if errors else status_from_children(parts)
            if isinstance(found, TaskList) and status == "todo":
                problems += (warning(f"{file.source}: {text}.") for text in found.warnings)
            # The epic comes last, so that the file's path means it and not one of its tickets.
            tickets |= {ticket.id: ticket for ticket in (*parts, self._epic(file, found, status))}
        check_count(len(tickets), "The task lists")
        return Board(tickets, tuple(problems))

    def _load(self, path: str) -> tuple[ListFile, TaskList | str]:
        file = self._files[self._source(path)]
        try:
            return file, _parser_of(path)(file.kind, read_bytes(path, limits.LIST_BYTES), self._parallel)
        except Malformed as fault:
            return file, str(fault)

    def _parse(self, source: str, content: bytes) -> TaskList:
        return _parsed(self._files[source].kind, content, self._parallel)

    def _epic(self, file: ListFile, found: TaskList | str, status: Status) -> Ticket:
        name, form = self._names[file.source], FORMATS[file.kind]
        title, intro, own = (
            (found.title, found.intro, found.name) if isinstance(found, TaskList) else [""] * 3
        )
        beside = [os.path.join(file.folder, each) for each in form.context]
        beside += [f"tasks/prd-{own}.md"] if own else []
        context = tuple(path for path in beside if os.path.exists(f"{self.root}/{path}"))
        body = [
            f"This is the {form.name} list {file.source}. The ticket is one part of it, and is marked as "
            "done there when it lands. Leave the list's other parts as they are, and do not archive it.",
            f"Read first: {', '.join(context)}" if context else "",
            intro[:INTRO_LENGTH],
        ]
        places = filter(None, (file.source, file.folder, file.folder and f"{file.folder}/"))
        aliases = (*(each for place in places for each in (place, f"./{place}")), _folder_name(file), own)
        return Ticket(
            name,
            title or own or (name if isinstance(found, TaskList) else "It cannot be read"),
            status,
            "epic",
            body="\n\n".join(filter(None, body)),
            source=file.source,
            aliases=tuple(filter(None, aliases)),
            attachments=context,
            in_list=True,
        )

    def _versions(self, source: str, *contents: bytes | None) -> list[TaskList]:
        """Empty unless each is a list."""
        try:
            found = [self._parse(source, each) for each in contents if each and source in self._files]
        except Malformed:
            return []
        return found if len(found) == len(contents) else []

    def is_held(self, ticket: Ticket, read: ReadFile) -> bool:
        content = None if os.path.isabs(ticket.source) else read(ticket.source)
        return any(
            not ticket.epic or _key(ticket) in each.parts for each in self._versions(ticket.source, content)
        )

    def missing(self, tickets: Iterable[Ticket], read: ReadFile) -> set[str]:
        return {ticket.id for ticket in tickets if ticket.is_open and not self.is_held(ticket, read)}

    def is_own_change(self, ticket: Ticket, path: str, before: ReadFile, after: ReadFile) -> bool:
        versions = self._versions(path, before(path), after(path)) if path == ticket.source else []
        is_sound = bool(versions) and not versions[1].errors
        return is_sound and versions[0].differs_only_in(_key(ticket), versions[1])

    def merge(self, path: str, base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
        versions = self._versions(path, base, ours, theirs)
        merged = versions[0].merged(*versions[1:]) if versions else None
        return None if merged is None else merged.encode()

    def _with_status(self, ticket: Ticket, status: Status, content: bytes, read: ReadFile) -> Files:
        if not ticket.epic and status not in ("done", ticket.status):
            raise Refusal(f"{ticket.id} is a list, and has no status of its own. Set those of its tickets.")
        found = self._parse(ticket.source, content)
        text = found.with_status(_key(ticket), status) if _key(ticket) in found.parts else found.text
        return {} if text == found.text else {ticket.source: text.encode()}

    def _new_ticket_files(self, new: NewTicket, board: Board) -> tuple[str, Files]:
        raise Refusal(self.cannot_create)


@lru_cache(maxsize=8)
def _parsed(kind: str, content: bytes, parallel: bool) -> TaskList:
    return FORMATS[kind].read(decode(content), parallel)


@lru_cache(maxsize=1024)
def _parser_of(path: str) -> Callable[[str, bytes, bool], TaskList]:
    """Keeps a file's last version, since one command may open the tracker twice."""
    return lru_cache(maxsize=1)(_parsed)


def _tickets(found: TaskList, file: ListFile, epic: str, prefix: str) -> Iterator[Ticket]:
    blockers = blockers_of(found.parts)
    for key, part in found.parts.items():
        yield Ticket(
            f"{prefix}.{key}",
            part.title,
            part.status,
            epic=epic,
            blocked_by=tuple(f"{prefix}.{other}" for other in blockers[key]),
            body=part.body,
            source=file.source,
            aliases=(key,) if file.kind == "ralph" and not key[0].isdigit() else (),
            priority=part.priority,
            in_list=True,
        )


def _key(ticket: Ticket) -> str:
    return ticket.id.partition(".")[2]


def _folder_name(file: ListFile) -> str:
    return os.path.basename(file.folder) or Path(file.source).stem


def _epic_names(files: Sequence[ListFile], kept: KeptIds) -> Mapping[str, str]:
    """Lists that would share a name all give it up, except one that has run under it."""

    def checksum(file: ListFile) -> str:
        return f"{crc32(os.fsencode(file.folder)):08x}"[:5]

    def plain(file: ListFile) -> str:
        name = id_part(_folder_name(file))
        is_cut = len(os.fsencode(_folder_name(file))) > SLUG_BYTES
        return f"{name or file.kind}-{checksum(file)}" if is_cut or not name else name

    names = {file: plain(file) for file in files if file.source not in kept}
    longer: list[Callable[[ListFile], str]] = [
        lambda f: f"{f.kind}-{plain(f)}",
        lambda f: f"{plain(f)}-{checksum(f)}",
    ]
    for rename in longer:
        uses = Counter(map(str.casefold, (*names.values(), *(name for ids in kept.values() for name in ids))))
        names = {file: rename(file) if uses[name.casefold()] > 1 else name for file, name in names.items()}
    return {file.source: names[file] if file in names else kept[file.source][0] for file in files}
