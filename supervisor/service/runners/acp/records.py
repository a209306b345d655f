"""What a client writes down. Most of it lies in the work folder, where the agent can lay traps."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ....json_records import to_json
from ....system.files import write_atomically
from ....system.guarded_files import append_below, read_below, write_below
from .conversation import Passage
from .usage_lines import Counters
from .wire import LONGEST_LINE, ClientSetup, ClientState

VOICES = {"told": "told", "said": "said", "tool": "tool", "failure": "tool", "fault": "screen"}
LONGEST_LOG = 64 << 20  # For one launch.


class Records:
    """A record that cannot be written, as on a full disk, stops nothing."""

    def __init__(self, setup: ClientSetup) -> None:
        self._setup, self._top = setup, Path(setup.folder)
        self._logged = 0

    def read(self, file: str) -> str:
        return read_below(self._top, Path(file), LONGEST_LINE).decode(errors="replace")

    def hook(self, line: dict[str, Any]) -> None:
        self._append(self._setup.hooks_file, line)

    def log(self, passage: Passage) -> None:
        if passage.kind in VOICES and self._logged < LONGEST_LOG:
            line = {
                "timestamp": datetime.now(UTC).isoformat(),
                "voice": VOICES[passage.kind],
                "text": passage.text,
            }
            self._logged += len(json.dumps(line))
            self._append(self._setup.log_file, line)

    def counters(self, conversation: str, *, resumed: bool) -> Counters:
        with suppress(OSError, ValueError):
            kept = Counters.model_validate_json(Path(self._setup.counters_file).read_bytes())
            if resumed and kept.conversation == conversation:
                return kept
        return Counters(conversation=conversation)

    def usage(self, line: dict[str, Any], counters: Counters) -> None:
        """In this order: killed in between, the next launch says it again under the same id."""
        self.hook(line)
        with suppress(OSError):
            (file := Path(self._setup.counters_file)).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file, counters.model_dump_json().encode())

    def leave(self, state: ClientState) -> None:
        with suppress(OSError):
            write_below(self._top, Path(self._setup.last_state_file), to_json(state).encode())

    def _append(self, file: str, line: dict[str, Any]) -> None:
        with suppress(OSError):
            append_below(self._top, Path(file), json.dumps(line).encode() + b"\n")
