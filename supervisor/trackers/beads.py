"""beads, through `bd`. Without a `bd` that works, its exported file can still be read."""

import shutil
import tempfile
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ..board.ticket import CLOSED, Board, Status, Ticket
from ..errors import Refusal
from ..settings import TrackerSettings
from .beads_rows import board_of, comments_of, has_unexported_comments
from .common import limits
from .common.assembly import warning
from .common.board_files import ParsedFiles, errors_at, read_utf8
from .common.protocol import NewTicket, ReadFile, Tracker
from .common.statuses import Vocabulary
from .common.tracker_program import call_tracker
from .common.values import Malformed, decode, parse_json

WORDS: Mapping[str, Status] = {
    "deferred": "backlog",
    "open": "todo",
    "in_progress": "doing",
    "closed": "done",
}
TYPES = ("bug", "feature", "task", "epic", "chore")
# bd takes a reason with a word such as "failed" or "blocked" for a failure, so no title goes into one.
# With `validation.on-close` it refuses one of under 20 characters.
REASONS: Mapping[Status, str] = {
    "done": "Done, as recorded by wavedeck",
    "archived": "Won't do, as recorded by wavedeck",
}


class BeadsTracker(Tracker):
    kind = "beads"

    def __init__(self, root: Path, settings: TrackerSettings, env: Mapping[str, str]) -> None:
        self._root, self._env = root, {**env, "NO_COLOR": "1"}
        self._command = settings.command or ["bd"]
        self._is_installed = bool(settings.command or shutil.which("bd", path=env.get("PATH", "")))
        self._vocabulary = Vocabulary(WORDS, settings.statuses)
        given = Path(settings.path or ".beads")
        files = [given] if given.suffix == ".jsonl" else [given / "issues.jsonl", given / "beads.jsonl"]
        self._export = str(next((file for file in files if (root / file).exists()), files[0]))
        self._exported = ParsedFiles(self._load)
        self._latest: tuple[bytes, Board] | None = None
        self._parsed_in = 0.0
        self._failure = ""
        self._comments: dict[str, str] = {}
        self._one_writer = threading.Lock()

    @property
    def exports(self) -> Sequence[str]:
        return [self._export]

    @property
    def read_only(self) -> str | None:
        if not self._is_installed:
            return (
                f"Without `bd` on PATH, {self._export} can only be read. "
                "Install beads (`npm install -g @beads/bd` or `brew install beads`) to run its tickets."
            )
        return f"{self._failure} Until it works, {self._export} can only be read." if self._failure else None

    def read(self, wanted: Collection[str] = ()) -> Board:
        if self._is_installed:
            try:
                return self._read_through_bd()
            except Refusal as refusal:
                if self._latest:
                    raise  # The file may be far behind what bd has already said.
                self._failure = str(refusal)
        for board in self._exported.get([str(self._root / self._export)]):
            if self._failure:
                stale = warning(f"{self._failure} This is {self._export}, which may be out of date.")
                return Board(board.tickets, (*board.problems, stale))
            return board
        raise Refusal(
            self._failure
            or f"There is no {self._export} and no `bd` on PATH. Install beads: `npm install -g @beads/bd`."
        )

    def _load(self, path: str) -> Board:
        with errors_at(self._export):
            return board_of(read_utf8(path, limits.BOARD_BYTES), self._export, self._vocabulary)

    def _read_through_bd(self) -> Board:
        output = self._bd("export")
        minute = time.time() // 60 if b'"defer_until"' in output else 0  # A deferral runs out by itself.
        if self._latest is None or (self._latest[0], self._parsed_in) != (output, minute):
            with errors_at("`bd export`"):
                self._latest = output, board_of(decode(output), "bd export", self._vocabulary)
        self._failure, self._parsed_in = "", minute
        return self._latest[1]

    def text(self, ticket: Ticket) -> str:
        if self._latest and has_unexported_comments(decode(self._latest[0]), ticket.id):
            try:
                with errors_at("`bd comments`"):
                    listed = parse_json(decode(self._bd("comments", "--json", "--", ticket.id)))
                    listed = listed.get("data") if isinstance(listed, dict) else listed
                    self._comments[ticket.id] = comments_of({"comments": listed})
            except Refusal:
                if ticket.id not in self._comments:  # Work under way can be handed in while bd is down.
                    raise
            return f"{ticket.whole_text}\n\n{self._comments[ticket.id]}".strip()
        return ticket.whole_text

    def is_own_change(self, ticket: Ticket, path: str, before: ReadFile, after: ReadFile) -> bool:
        from .beads_export import says_nothing_new

        try:
            texts = [decode(read(path) or b"") for read in (before, after)] if path == self._export else []
        except Malformed:
            return False
        boards = [board_of(text, path, self._vocabulary) for text in texts]
        return bool(boards) and says_nothing_new(ticket.id, boards[0], boards[1], self.read())

    def merge(self, path: str, base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
        from .beads_export import merged_export

        return merged_export(base, ours, theirs) if path == self._export else None

    def set_status(self, ticket: Ticket, status: Status) -> list[str]:
        if ticket.sign_off:
            raise Refusal(f"{ticket.id} is a gate, which wavedeck never changes. Run `{ticket.sign_off}`.")
        status = "doing" if status == "review" else status
        if not ticket.source or self._has(ticket, status):
            return []
        if status in CLOSED:
            # bd closes no blocked issue unforced, though one that is given up need wait for nothing.
            force = ["--force"] if status == "archived" and ticket.blocked_by else []
            self._bd("close", *force, f"--reason={REASONS[status]}", "--", ticket.id)
        else:
            self._bd("update", f"--status={self._vocabulary.spelling(status)}", "--", ticket.id)
        # bd can print a complaint and still exit 0.
        if not self._has(ticket, status):
            raise Refusal(f"bd did not set {ticket.id} to {status}. Run `bd show {ticket.id}` to see why.")
        return []

    def _has(self, ticket: Ticket, status: Status) -> bool:
        now = self._read_through_bd().tickets.get(ticket.id)
        if now is None:
            raise Refusal(f"bd no longer knows {ticket.id}. Check the id.")
        return not now.is_open if status in CLOSED else now.status == status and not now.attention_required

    def create(self, new: NewTicket) -> tuple[str, list[str]]:
        with tempfile.NamedTemporaryFile(suffix=".md") as body:
            body.write(new.body.encode())
            body.flush()
            output = self._bd(
                *("create", "--silent", f"--title={new.title}", f"--body-file={body.name}"),
                f"--type={new.type if new.type in TYPES else 'task'}",
                *([f"--parent={new.epic}"] if new.epic else []),
                *([f"--deps={','.join(new.blocked_by)}"] if new.blocked_by else []),
            )
        for made in reversed(output.decode(errors="replace").split()):
            return made, []
        raise Refusal("`bd create` printed no id. Run `bd list` to see whether it made the ticket.")

    def _bd(self, *arguments: str) -> bytes:
        if not self._is_installed:
            raise Refusal(self.read_only)
        with self._one_writer:
            return call_tracker(self._command, arguments, self._root, self._env).checked()
