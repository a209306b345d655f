"""How the operator runs something in a ticket's work folder."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ...engine.job_base import JobSettings
from ...engine.state import Run
from ...errors import Refusal
from ...system.executor import LocalExecutor
from ...system.git.worktree import Worktree
from ..api.views import WorkplaceView
from ..project.operator_command import operators_command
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
    check_has_folder(name, run, bool(run.host) or worktree.exists())
    if run.host:
        raise Refusal(
            f"The folder of {name} is on {run.host}, and only a running supervisor reaches it. "
            f"`wavedeck resume` starts one. Its commits are here, on {run.checkout.branch}."
        )
    argv, env, confined = operators_command(worktree, run.checkout, argv, given, outside=outside)
    return WorkplaceView(
        folder=str(worktree.folder), argv=argv, env=env, confined=confined, agent=agent_at_work(run)
    )


def check_has_folder(name: str, run: Run, exists: bool) -> None:
    if (run.stage == "closing" and (run.host or not run.kept)) or not exists:
        raise Refusal(f"{name} {'is finished, and ' * (run.stage == 'closing')}has no work folder now.")


def agent_at_work(run: Run) -> str | None:
    author = next((s for s in run.sessions.values() if s.role != "reviewer" and s.launch), None)
    at_work = author and run.turn and run.turn.given and run.turn.role == author.role and run.stage == "turn"
    return author.agent if author and at_work else None
