"""The base's board while the checkout holds another: it is read from a copy, and written in the checkout."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ...board.ticket import Board, Status, Ticket
from ...errors import Refusal
from ...settings import TrackerSettings
from ...system.git.command import Git
from ...trackers.common.file_tracker import FileTracker
from ...trackers.common.protocol import Files, NewTicket, ReadFile, Tracker
from ...trackers.registry import TELLING_FILES, choose_kind, open_tracker
from .base_copy import BaseCopy

EVERY_DEPTH = 4096


class BaseTracker(Tracker):
    def __init__(self, reader: Tracker, writer: Tracker, copy: BaseCopy) -> None:
        self.kind, self.reader = reader.kind, reader
        self._writer, self._copy = writer, copy  # The copy's folder lasts as long as it is held.

    @property
    def paths(self) -> Sequence[Path]:
        return self._writer.paths

    @property
    def read_only(self) -> str | None:
        return self._writer.read_only

    @property
    def cannot_create(self) -> str | None:
        if isinstance(self.reader, FileTracker) and self._copy.has_committed(self.reader.shared_file or "/"):
            source = self._copy.source
            return f"{source.why_not_checkout}, and new tickets go into {source.base}'s board. Return to it."
        return None

    def read(self, wanted: Collection[str] = ()) -> Board:
        return self.reader.read(wanted)

    def text(self, ticket: Ticket) -> str:
        return self.reader.text(ticket)

    def is_held(self, ticket: Ticket, read: ReadFile) -> bool:
        return self.reader.is_held(ticket, read)

    def rewrite(self, ticket: Ticket, status: Status, read: ReadFile) -> Files:
        return self.reader.rewrite(ticket, status, read)

    def set_status(self, ticket: Ticket, status: Status) -> list[str]:
        return self._writer.set_status(ticket, status)

    def create(self, new: NewTicket) -> tuple[str, list[str]]:
        if why := self.cannot_create:
            raise Refusal(why)
        if isinstance(self._writer, FileTracker):
            return self._writer.create(new, beside=self.reader.read())
        return self._writer.create(new)


def open_base_tracker(
    root: Path, copy: BaseCopy, settings: TrackerSettings, env: Mapping[str, str]
) -> Tracker:
    if settings.path and not _is_in_branches(root, root / settings.path):
        return open_tracker(root, settings, env)
    path = settings.path and str((root / settings.path).resolve().relative_to(root))
    copy.bring([*TELLING_FILES, *filter(None, [path])])
    settings = settings.model_copy(update={"path": path})
    settings = settings.model_copy(update={"kind": choose_kind(root, settings, copy.folder)})
    if settings.kind in ("github", "beads"):
        return open_tracker(root, settings, env)
    if settings.kind == "script":
        copy.widen(EVERY_DEPTH)  # There is no telling which files it reads.
        git = {"GIT_DIR": str(Git(root).own_folder()), "GIT_WORK_TREE": str(copy.folder)}
        reader = open_tracker(copy.folder, settings, {**env, **git})
        return BaseTracker(reader, open_tracker(root, settings, env), copy)
    reader = open_tracker(copy.folder, settings, env)
    assert isinstance(reader, FileTracker)
    place = reader.location.relative_to(copy.folder) if reader.paths else reader.location
    writer = open_tracker(root, settings.model_copy(update={"path": str(place)}), env)
    if not _is_in_branches(root, root / place) or not reader.paths:
        return writer
    copy.bring((str(path.relative_to(copy.folder)) for path in reader.paths), board=True)
    return BaseTracker(reader, writer, copy)


def _is_in_branches(root: Path, path: Path) -> bool:
    """A board outside the repository, or in another one within it, is the same on every branch."""
    path = path.resolve()
    inner = (folder for folder in (path, *path.parents) if folder.is_relative_to(root) and folder != root)
    return path.is_relative_to(root) and not any((folder / ".git").exists() for folder in inner)
