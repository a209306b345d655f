"""What must hold before any agent starts. `run` refuses at the first fault, and `doctor` lists them all."""

import json
import shutil
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from ...agents.command_line import check_model
from ...engine.ship_names import EXAMPLE, branch_name, commit_text
from ...errors import OLDEST, MissingProgram
from ...settings import LOCAL, NO_CHECK
from ...system.git.base_branch import BaseBranch
from ...system.git.worktree_environment import isolated_from
from ...system.versions import Version, dotted, parse_version, program_version
from ...venv_step import STEP, venv_folder
from ..project.config import Config
from ..project.program_path import locate_program
from ..project.python.declared import PythonProject
from .shared_environments import sharing_faults


@dataclass
class Requirements:
    """What some workflows need. Each part is read late, as `doctor` starts before git is known to work."""

    config: Config
    base: Callable[[], BaseBranch]
    agents: Callable[[], Collection[str]]
    checks: bool = True
    ships: bool = True

    @cached_property
    def git_version(self) -> Version:
        return program_version(["git", "--version"])

    @property
    def works_here(self) -> bool:
        """Whether any agent or gate runs on this machine."""
        local = self.config.settings.hosts.get(LOCAL)
        return not local or bool(local.max_agents)

    def which(self, program: str) -> str | None:
        return locate_program(self.config.project.root, self.config.env, program)


def tool_faults(required: Requirements, name: str, version: Version = ()) -> Iterator[str]:
    if not required.which(name):
        yield str(MissingProgram(name))
    elif version and version < parse_version(OLDEST[name]):
        yield f"{name} {dotted(version)} is too old. Install {name} {OLDEST[name]} or newer."


def _base(required: Requirements) -> Iterator[str]:
    base = required.base()
    if not base.repo.succeeds("var", "GIT_COMMITTER_IDENT"):
        yield "git does not know who you are. Set user.name and user.email with `git config`."
    if not base.repo("rev-list", "--max-count=1", "--branches", "--remotes"):
        yield "The repository has no commits, and agents see only what is committed. Commit your files."


def _checks(required: Requirements) -> Iterator[str]:
    if required.checks and required.config.settings.gates.check is None:
        yield NO_CHECK
    yield from sharing_faults(config := required.config)
    if required.works_here and any(map(venv_folder, config.settings.gates.setup)):
        path = isolated_from(config.project.root, config.env).get("PATH")
        if (manager := PythonProject(config.root).manager) and not shutil.which(manager, path=path):
            yield f"{manager} is not on PATH, and `{STEP}` installs this project with it."


def _agents(required: Requirements) -> Iterator[str]:
    _models(required)
    commands = {name: found.command for name, found in required.config.profiles.items() if found.command}
    for name in required.agents():
        if not (command := commands.get(name)):
            yield (
                f"No command is known for the agent {name}. Use one of {', '.join(sorted(commands))}, "
                f'or set command = ["…"] under [agents.{name}].'
            )
        elif required.which(program := command[0]):
            continue
        elif " " in program.strip() and len(command) == 1:
            words = json.dumps(program.split())
            yield f"No program is named {program!r}. In [agents.{name}], set command = {words}."
        elif not required.works_here and ("/" not in program or program[0] in "/~"):
            continue  # Each host has its own. Only one that lies in the checkout is sent from here.
        elif "/" in program:
            yield f"{program} is missing or not executable. See `command` in [agents.{name}]."
        else:
            yield (
                f"{program} is not installed. "
                "Install it, or choose another agent under [agent] in .wavedeck/config.toml."
            )


def _models(required: Requirements) -> None:
    chosen, profiles = required.config.settings.agent, required.config.profiles
    for agent, model in ((chosen.use, chosen.model), (chosen.for_role("reviewer"), chosen.reviewer_model)):
        if agent in profiles:
            check_model(profiles[agent], model)


def _shipping(required: Requirements) -> Iterator[str]:
    ship = required.config.settings.ship
    if ship.branch is not None:
        branch_name(ship.branch, EXAMPLE, required.base().name)
    if ship.message is not None:
        commit_text(ship.message, EXAMPLE, "feat")
    if required.ships and required.config.settings.ship.via == "pr":
        if not required.which("gh"):
            yield 'gh is not on PATH. Install GitHub\'s gh, or set via = "merge" under [ship].'
        required.base().required_upstream()


# By subject. Each yields its faults, or raises one as a `Refusal`.
PRECONDITIONS: dict[str, Callable[[Requirements], Iterator[str]]] = {
    "git": lambda required: tool_faults(required, "git", required.git_version),
    "tmux": lambda required: tool_faults(required, "tmux"),
    "base": _base,
    "checks": _checks,
    "agent": _agents,
    "shipping": _shipping,
}
