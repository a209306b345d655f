"""How the operator runs something in a ticket's work folder."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ...engine.job_base import JobSettings
from ...engine.state import Run
from ...errors import Refusal
from ...system.executor import LocalExecutor
from ...system.git.worktree import Worktree
from ...system.git.worktree_environment import environment_of
from ...system.sandbox.confinement import Access
from ...system.shell import own_venv
from ..api.views import WorkplaceView
from ..project.sandboxing import confinement_for

if TYPE_CHECKING:  # It needs pydantic, which another host lacks.
    from ..storage.snapshot import Snapshot


def workplace_of(
    snapshot: "Snapshot",
    local: LocalExecutor,
    name: str,
    run: Run,
    argv: list[str],
    outside: bool,
    given: Mapping[str, str],
) -> WorkplaceView:
    project, settings = (
        snapshot.config.project,
        JobSettings.of(snapshot.world.settings, confined=run.confined),
    )
    worktree = Worktree(snapshot.repo, run.checkout.folder, confinement_for(project, local, settings))
    if (run.stage == "closing" and not run.kept) or not worktree.exists():
        raise Refusal(f"{name} {'is finished, and ' * (run.stage == 'closing')}has no work folder now.")
    folder = worktree.folder
    env = environment_of(folder, project.root, given)
    # A sandbox shows the person's own shell wherever it is installed, and nothing of an agent's.
    shell = shutil.which(argv[0], path=env.get("PATH")) if argv[:1] == [given.get("SHELL")] else None
    executor = worktree.sandbox.executor(Access(programs=(Path(shell),) if shell else ()))
    confined = executor is not local
    if confined and outside:
        worktree.sync(run.checkout.branch)
    env |= own_venv(folder, env)
    if not outside:
        argv, env = executor.command(argv, folder, env)
    author = next((s for s in run.sessions.values() if s.role != "reviewer" and s.launch), None)
    at_work = author and run.turn and run.turn.given and run.turn.role == author.role and run.stage == "turn"
    agent = author.agent if author and at_work else None
    return WorkplaceView(folder=str(folder), argv=argv, env=env, confined=confined, agent=agent)
