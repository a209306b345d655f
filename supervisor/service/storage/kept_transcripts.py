"""What agents said: a file for each launch, in a folder for each ticket. Only the supervisor writes them."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from ..api.views import LaunchTranscript
from ..project.paths import Project

ALL_BYTES = 256 << 20


def transcript_folder(project: Project, ticket: str) -> Path:
    return project.state / "transcripts" / f"of-{quote(ticket, safe='', errors='replace')}"


def read_transcripts(project: Project, ticket: str) -> list[LaunchTranscript]:
    found = []
    for file in sorted(transcript_folder(project, ticket).glob("*.json")):
        with suppress(OSError, ValueError, LookupError, TypeError):
            if (launch := json.loads(file.read_bytes()))["entries"] is not None:
                found.append(launch)
    return found


def prune_transcripts(project: Project) -> None:
    _keep_newest(project.state.glob("transcripts/*/*.json"), ALL_BYTES)


def prune_sent_transcripts(project: Project, ticket: str) -> None:
    """A host chooses their names and sizes, so it gets only a share of the room."""
    _keep_newest(transcript_folder(project, ticket).glob("*.json"), ALL_BYTES // 8)


def _keep_newest(files: Iterable[Path], room: int) -> None:
    """A file is named by the time of its launch."""
    for file in sorted(files, key=lambda file: file.name, reverse=True):
        with suppress(OSError):
            if (room := room - file.stat().st_size) < 0:
                file.unlink()
                file.parent.rmdir()
