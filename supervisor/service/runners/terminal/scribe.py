"""Copies what a launch has said to the state folder, before its pane, its folder and its home go."""

import json
import os
import re
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ....agents.conversation_logs import LogFormat, Utterance, logs_named, read_conversation
from ....engine.agent_jobs import Launch, LaunchId
from ....json_records import from_json, to_json
from ....system.files import write_atomically
from ....system.guarded_files import open_below
from ...api.views import LaunchTranscript
from ...storage.kept_transcripts import prune_transcripts, transcript_folder
from ..agent_sandbox import own_folders
from ..exchange import Exchange, regular_file
from .resources import Resources

READ_BYTES, MOST_LOGS = 32 << 20, 8
LAUNCH_CHARACTERS = 200_000
LONGEST = {"told": 4_000, "said": 20_000, "tool": 300, "screen": LAUNCH_CHARACTERS // 2}
PRUNE_EVERY = 3600
DEAD_PANE = re.compile(r"^Pane is dead \(.*\)\s*\Z", re.MULTILINE)


@dataclass(frozen=True)
class _Sources:
    """Where a launch's words are. On disk until it is over, so that any supervisor can copy them."""

    launch: LaunchId
    step: str
    began: float
    format: LogFormat
    chat: str  # A file in the exchange folder,
    chat_start: int  # and its size before the launch.
    places: list[tuple[str, str]]  # Each folder that is the agent's own: as it sees it, and where it lies.
    prompted: bool = True


class Scribe:
    """All of it blocks. A transcript that cannot be kept stops nothing."""

    def __init__(self, resources: Resources, mask: Callable[[str], str]) -> None:
        self._resources, self._project, self._mask = resources, resources.project, mask
        self._lock = threading.Lock()
        self._pruned = 0.0

    def begin(self, job: Launch) -> None:
        launch, exchange = job.launch, Exchange(self._project.root, job.launch)
        if not (profile := self._resources.profiles.get(launch.agent)):
            return
        place = self._resources.worktree(launch, job.settings).place
        chat = regular_file(exchange.folder / profile.transcript) if profile.transcript else None
        sources = _Sources(
            launch=launch,
            step=job.step,
            began=time.time(),
            format="acp" if profile.protocol == "acp" else profile.conversation_log,
            chat=profile.transcript,
            chat_start=chat.st_size if chat else 0,
            places=own_folders(place, profile.name, self._resources.env, confined=job.settings.confined),
            prompted=job.prompted,
        )
        with suppress(OSError, ValueError):
            (folder := transcript_folder(self._project, launch.ticket)).mkdir(parents=True, exist_ok=True)
            for failed in folder.glob(f"*.{launch.role}.open"):  # It would be given this one's words.
                failed.unlink()
            file = folder / f"{time.time_ns()}.{launch.role}.open"
            write_atomically(file, to_json(sources).encode())

    def keep(self, ticket: str, screens: dict[int, str], is_over: Callable[[LaunchId], bool] | None) -> None:
        """Closes the launches that are over; or with no such test, copies what all have said so far."""
        with self._lock:
            for file in transcript_folder(self._project, ticket).glob("*.open"):
                with suppress(OSError, ValueError):
                    sources = from_json(_Sources, file.read_bytes())
                    if not is_over or is_over(sources.launch):
                        self._copy(sources, screens.get(sources.launch.number), file.with_suffix(".json"))
                    if is_over and is_over(sources.launch):
                        file.unlink()
            if time.time() > self._pruned + PRUNE_EVERY:
                self._pruned = time.time()
                prune_transcripts(self._project)

    def _copy(self, sources: _Sources, screen: str | None, file: Path) -> None:
        said = self._own_record(sources)
        if not said and screen is None:
            return  # It never started, or its pane is lost. An earlier copy is the best that there is.
        if not (said or sources.prompted) and (sources.format or sources.chat):
            return  # Its pane only shows again what earlier launches said.
        if not said and (shown := re.sub(r"\n\s*\n", "\n\n", DEAD_PANE.sub("", screen or "")).strip("\n")):
            said = [("screen", shown)]
        entries = _within_limit((voice, _cut(self._mask(text), LONGEST[voice])) for voice, text in said)
        transcript = LaunchTranscript(
            role="author" if sources.launch.role == "ticket" else sources.launch.role,
            agent=sources.launch.agent,
            step=sources.step,
            began=sources.began,
            entries=[{"voice": voice, "text": text} for voice, text in entries],
        )
        write_atomically(file, json.dumps(transcript).encode())

    def _own_record(self, sources: _Sources) -> list[Utterance]:
        exchange = Exchange(self._project.root, sources.launch)
        if sources.chat:
            chat = _end_of(exchange.worktree, exchange.folder / sources.chat, sources.chat_start)
            return [("screen", text)] if (text := chat.decode(errors="replace").strip()) else []
        said: list[Utterance] = []
        names = logs_named(_end_of(exchange.worktree, exchange.hooks)) if sources.format else []
        for path in (Path(os.path.normpath(name)) for name in names[:MOST_LOGS]):
            inside = ((Path(real), seen) for seen, real in sources.places if path.is_relative_to(seen))
            log = next(
                filter(None, (_end_of(top, top / path.relative_to(seen)) for top, seen in inside)), b""
            )
            said += read_conversation(sources.format, log, sources.began)
        # If it never answered, the pane shows what went wrong.
        return said if any(voice != "told" for voice, _ in said) else []


def _end_of(top: Path, path: Path, start: int = 0) -> bytes:
    if path == top or not (file := open_below(top, path)):
        return b""
    with file:
        size = os.fstat(file.fileno()).st_size
        return os.pread(file.fileno(), READ_BYTES, max(start if start <= size else 0, size - READ_BYTES))


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}\n[…]\n{text[-most // 2 :]}"


def _within_limit(said: Iterable[Utterance]) -> list[Utterance]:
    """How it began, and as much as fits of how it ended."""
    entries, room = list(said), LAUNCH_CHARACTERS
    for place in range(len(entries) - 1, 0, -1):
        if (room := room - len(entries[place][1]) - 30) < 0:
            return [entries[0], ("screen", f"[{place:,} entries are left out here.]"), *entries[place + 1 :]]
    return entries
