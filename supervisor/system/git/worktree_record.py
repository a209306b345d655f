"""What wavedeck knows of a worktree that it made."""

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

from ..files import write_atomically


@dataclass
class WorktreeRecord:
    """Kept in the worktree's own git folder, with a spare that outlives a power cut or a pruning."""

    filled: bool = False
    set_up: bool = False
    set_up_at: float = 0
    before_setup: list[str] | None = None  # While setup runs: the changes that are not its doing.
    made: list[str] = field(default_factory=list)  # What was copied or set up. A folder ends in a slash.
    altered: dict[str, str] = field(default_factory=dict)  # Tracked files that setup changed, by digest.
    written: list[str] = field(default_factory=list)  # Changed between two setups, and so never setup's.
    branch: str = ""  # Earlier versions kept none, and named it after the folder.

    def branch_in(self, folder: Path) -> str:
        return self.branch or folder.name.lower()

    @classmethod
    def read(cls, path: Path) -> "WorktreeRecord | None":
        """None if it is missing or damaged."""
        try:
            found = json.loads(path.read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        if not isinstance(found, dict) or "filled" not in found:
            return None
        return cls(**{each.name: found[each.name] for each in fields(cls) if each.name in found})

    def write(self, path: Path, *, durable: bool = False) -> None:
        write_atomically(path, json.dumps(asdict(self)).encode(), durable=durable)
