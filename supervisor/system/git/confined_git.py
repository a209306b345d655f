"""git for a folder that an agent or a gate could write, where any command may run a program of theirs."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from ..executor import Executor
from ..programs import Outcome, Stdin
from ..shell import own_venv
from .command import QUIET_ENV, Git
from .worktree_environment import environment_of

GIT_VARIABLES = (*QUIET_ENV, "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_LFS_SKIP_PUSH")
# Their hooks may install tools, and their filters fetch large files. The rest start faster with no network.
ONLINE = frozenset(("checkout", "commit", "hook", "merge", "reset", "submodule"))


class ConfinedGit(Git):
    def __init__(
        self, folder: Path, executor: Executor, root: Path, scratch: Path, outside: Callable[[Path], Path]
    ) -> None:
        """`outside` tells where a path of the sandbox really is."""
        super().__init__(folder, executor)
        self._sandbox, self._top, self._root = executor, folder, root
        self._scratch, self._outside = scratch, outside

    def execute(self, argv: list[str], input: Stdin, timeout: float, *, online: bool = False) -> Outcome:
        self.scratch_root()
        env = environment_of(self._top, self._root, os.environ)
        # Not from the folder's own environment, which is on PATH for the sake of hooks.
        program = shutil.which(argv[0], path=env.get("PATH")) or argv[0]
        env |= {**own_venv(self._top, env), **self._env, "GIT_CONFIG_COUNT": "0"}
        online = online or not ONLINE.isdisjoint(argv)
        return self._sandbox.run(
            [program, *argv[1:]], Path("/"), env=env, input=input, timeout=timeout, online=online
        )

    def own_folder(self) -> Path:
        return self._outside(super().own_folder())

    def scratch_root(self) -> Path:
        self._scratch.mkdir(parents=True, exist_ok=True)
        return self._scratch

    def has_hook(self, name: str) -> bool:
        return os.access(self._outside(self.hook_path(name)), os.X_OK)
