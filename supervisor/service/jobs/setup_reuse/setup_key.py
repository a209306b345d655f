"""All that setup's result depends on apart from the commit, as one digest."""

import hashlib
import os
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from ....engine.job_base import JobSettings
from ....system.git.worktree import Worktree
from ....system.sandbox.confinement import FURNISHED
from ....system.saved_files import stamp_of
from .setup_plan import SetupPlan

TOOLS = (
    *("node", "npm", "pnpm", "yarn", "bun", "python", "python3", "uv", "poetry", "pdm"),
    *("ruby", "bundle", "php", "composer", "mix", "cargo", "go", "java", "cc"),
)
BOOT = Path("/proc/sys/kernel/random/boot_id")


def setup_key_of(
    plan: SetupPlan, settings: JobSettings, worktree: Worktree, env: Mapping[str, str], copied: list[Path]
) -> str:
    programs = (*TOOLS, *(word for command in plan.saved for word in command.split()[:1] if "/" not in word))
    found = filter(None, (shutil.which(name, path=env.get("PATH")) for name in programs))
    parts = (
        (plan.saved, plan.inputs, plan.only),
        (str(worktree.folder), sorted(env.items())),
        (settings.confined, settings.sandbox),
        [(path, stamp_of(os.stat(path))) for path in found],
        list(_described([*sorted(copied), worktree.place.private / FURNISHED])),
        (sys.version, _boot()),
    )
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _described(paths: list[Path]) -> Iterator[object]:
    for path in paths:
        if path.is_symlink():
            yield str(path), os.readlink(path)
        elif path.is_file():
            with path.open("rb") as file:
                yield str(path), path.stat().st_mode, hashlib.file_digest(file, "sha256").hexdigest()


def _boot() -> str:
    """After a power cut, a file may have its size and times but not its contents."""
    return BOOT.read_text() if BOOT.exists() else str((time.time() - time.monotonic()) // 60)
