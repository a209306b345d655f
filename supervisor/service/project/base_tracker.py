"""The base's board while the checkout holds another: it is read from a copy, and written in the checkout."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...board.ticket import Board, Status, Ticket
from ...errors import Refusal
from ...settings import TrackerSettings
from ...system.git.command import Git
from ...trackers.common.file_tracker import FileTracker
from ...trackers.common.protocol import Files, KeptIds, NewTicket, ReadFile, Tracker
from ...trackers.lists.locations import FOLDERS, LIST_KINDS, RALPH_FILES, find_lists, may_be_list
from ...trackers.registry import (
    LISTS,
    TELLING_FILES,
    choose_kinds,
    joined_trackers,
    lists_of,
    open_kind,
    open_tracker,
)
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
        return self._writer.cannot_create

    def keep_ids(self, kept: KeptIds) -> None:
        self.reader.keep_ids(kept)

    def read(self, wanted: Collection[str] = ()) -> Board:
        return self.reader.read(wanted)

    def text(self, ticket: Ticket) -> str:
        return self.reader.text(ticket)

    def is_held(self, ticket: Ticket, read: ReadFile) -> bool:
        return self.reader.is_held(ticket, read)

    def missing(self, tickets: Iterable[Ticket], read: ReadFile) -> set[str]:
        return self.reader.missing(tickets, read)

    def records_of(self, ticket: Ticket) -> Collection[str]:
        return self.reader.records_of(ticket)

    def renamed_to(self, ticket: Ticket, paths: Iterable[str], read: ReadFile) -> str | None:
        return self.reader.renamed_to(ticket, paths, read)

    def is_own_change(self, ticket: Ticket, path: str, before: ReadFile, after: ReadFile) -> bool:
        return self.reader.is_own_change(ticket, path, before, after)

    def merge(self, path: str, base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
        return self.reader.merge(path, base, ours, theirs)

    def rewrite(self, ticket: Ticket, status: Status, read: ReadFile) -> Files:
        return self.reader.rewrite(ticket, status, read)

    def set_status(self, ticket: Ticket, status: Status) -> list[str]:
        return self._writer.set_status(ticket, status)

    def create(self, new: NewTicket) -> tuple[str, list[str]]:
        return self.create_beside(new, Board())

    def create_beside(self, new: NewTicket, beside: Board) -> tuple[str, list[str]]:
        if why := self.cannot_create:
            raise Refusal(why)
        base = self.reader.read() if isinstance(self._writer, FileTracker) else Board()
        return self._writer.create_beside(new, Board({**beside.tickets, **base.tickets}, base.problems))


def open_base_tracker(
    root: Path, copy: BaseCopy, settings: TrackerSettings, env: Mapping[str, str]
) -> Tracker:
    if settings.path and not _is_in_branches(root, root / settings.path):
        return open_tracker(root, settings, env)
    path = settings.path and str((root / settings.path).resolve().relative_to(root))
    copy.bring([*TELLING_FILES, *filter(None, [path])])
    settings = replace(settings, path=path)
    bring_lists(root, copy, settings)
    kinds = choose_kinds(root, settings, copy.folder)
    return joined_trackers({kind: _open_on_base(kind, root, copy, settings, env) for kind in kinds})


def bring_lists(root: Path, copy: BaseCopy, settings: TrackerSettings) -> None:
    """Only each list's own folder, since `specs` may hold anything."""
    if settings.path or settings.kind not in (None, *LIST_KINDS):
        return
    places = [f":(literal){place}" for place in (*FOLDERS.values(), *RALPH_FILES)]
    committed = Git(root).run("ls-tree", "-r", "-z", "--name-only", copy.source.commit, "--", *places).fields
    lists = {*filter(may_be_list, committed), *(file.source for file in find_lists(root))}
    copy.bring(name if name in RALPH_FILES else os.path.dirname(name) or name for name in lists)


def _open_on_base(
    kind: str, root: Path, copy: BaseCopy, settings: TrackerSettings, env: Mapping[str, str]
) -> Tracker:
    if kind in ("github", "beads"):
        return open_kind(kind, root, settings, env)
    if kind == "script":
        copy.widen(EVERY_DEPTH)  # There is no telling which files it reads.
        git = {"GIT_DIR": str(Git(root).own_folder()), "GIT_WORK_TREE": str(copy.folder)}
        reader = open_kind(kind, copy.folder, settings, {**env, **git})
        return BaseTracker(reader, open_kind(kind, root, settings, env), copy)
    reader = open_kind(kind, copy.folder, settings, env)
    assert isinstance(reader, FileTracker)
    if kind == LISTS:
        from ...trackers.lists.list_tracker import ListTracker

        writer: Tracker = ListTracker(root, settings, lists_of(copy.folder, settings))
    else:
        place = reader.location.relative_to(copy.folder) if reader.paths else reader.location
        writer = open_kind(kind, root, replace(settings, path=str(place)), env)
        if not _is_in_branches(root, root / place) or not reader.paths:
            return writer
    copy.bring((str(path.relative_to(copy.folder)) for path in reader.paths), board=True)
    return BaseTracker(reader, writer, copy)


def _is_in_branches(root: Path, path: Path) -> bool:
    """A board outside the repository, or in another one within it, is the same on every branch."""
    path = path.resolve()
    inner = (folder for folder in (path, *path.parents) if folder.is_relative_to(root) and folder != root)
    return path.is_relative_to(root) and not any((folder / ".git").exists() for folder in inner)
