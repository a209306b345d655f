"""A call that a worker leaves for a person's terminal. In a file, so that no secret is on a command line."""

import pickle
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...errors import Refusal
from ...system.own_programs import module_command

FORGOTTEN_AFTER = 600.0


def leave_call(folder: Path, function: Callable[..., object], *args: Any) -> list[str]:
    """The command that makes it, once."""
    for file in folder.glob("call-*"):
        if file.stat().st_mtime < time.time() - FORGOTTEN_AFTER:
            file.unlink()
    with tempfile.NamedTemporaryFile(prefix="call-", dir=folder, delete=False) as call:
        pickle.dump((function, args), call)
    return [*module_command(f"{__package__}.terminal_call"), call.name]


if __name__ == "__main__":
    function, args = pickle.loads((left := Path(sys.argv[1])).read_bytes())
    left.unlink()
    try:
        function(*args)
    except Refusal as refusal:
        sys.exit(str(refusal))
