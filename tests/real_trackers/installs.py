"""Fresh installs of the trackers' own programs. TRACKERS_FOLDER says where they are kept."""

import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(os.environ.get("TRACKERS_FOLDER") or Path(sys.prefix, "trackers"))


def from_npm(package, program):
    """Returns the folder to put first on PATH, which has a Node that is new enough too."""
    place = FOLDER / program
    if not (place / "node_modules/.bin" / program).exists():
        subprocess.run(["npm", "install", "--prefix", place, "node@22", package], check=True)
    return place / "node_modules/.bin"
