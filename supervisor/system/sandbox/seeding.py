"""Gives a sandbox copies of the user's files, which it is then free to change."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from ..files import write_atomically
from ..guarded_files import remove_below, write_below


def seed(top: Path, files: Mapping[str, bytes], record: Path, mode: int = 0o600) -> None:
    """A copy is written, or removed, only when its original has changed since the `record` was made."""
    try:
        seeded = json.loads(record.read_bytes())
    except (FileNotFoundError, ValueError):
        seeded = {}
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    if digests != seeded:
        for name in seeded.keys() - files.keys():
            remove_below(top, top / name)
        for name, content in files.items():
            if digests[name] != seeded.get(name):
                write_below(top, top / name, content, mode)
        write_atomically(record, json.dumps(digests).encode())
