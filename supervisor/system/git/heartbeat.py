"""Tells how long a command in a worktree lived, since it may outlive the supervisor."""

import shlex

from ..guarded_files import write_below
from ..sandbox.confinement import Access
from ..sandbox.spec import Mount
from .worktree import Worktree

BEAT = 0.2
DOUBT = 0.5  # A command may have written for this long after its last beat.


class Heartbeat:
    def __init__(self, worktree: Worktree, name: str) -> None:
        self._file = worktree.git.scratch_root() / f"wavedeck-{name}-beat"
        self.access = Access((Mount("write", self._file.parent),))
        beat = f"echo > {shlex.quote(str(self._file))}"
        self.prefix = f"( (while {beat} && kill -0 $$; do sleep {BEAT}; done) >/dev/null 2>&1 & ); "

    def start(self) -> None:
        write_below(self._file.parent, self._file, b"")

    def last_sign_of_life(self) -> float | None:
        return self._file.lstat().st_mtime + DOUBT if self._file.exists() else None
