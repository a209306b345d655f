"""`wavedeck init`: what can be detected of a repository, and the settings file that says so."""

import json
from dataclasses import dataclass

from ...supervisor.service.diagnostics.acp_greeting import greeting_fault
from ...supervisor.service.project.config import Config
from ...supervisor.service.project.detect_gates import detect_checks, detect_setup
from ...supervisor.service.project.paths import Project
from ...supervisor.trackers.lists.locations import LIST_KINDS, find_lists
from ...supervisor.trackers.registry import detect_kinds
from ...supervisor.venv_step import STEP, as_written

# In the order in which one is chosen.
AGENTS = (
    "claude", "codex", "gemini", "opencode", "aider",
    "copilot", "cline", "kilo", "qwen", "kimi", "vibe", "goose",
)  # fmt: skip
VENV_NOTE = f"# {STEP} makes a virtual environment there, with the project and its test dependencies.\n"
SETTINGS = """\
# Every key is optional. `wavedeck doctor` checks this file.

# max_agents = 4

[tracker]  # Without `kind`, every board and task list is read.
{kind}

[agent]  # {agents}
{use}
# reviewer = "codex"
# allow = ["npm run *"]  # Commands that an agent may run without asking.

[gates]  # Shell commands. Setup runs in each new worktree; nothing lands unless every check passes.
{venv}{setup}
{check}
# inputs = ["deps.txt"]  # Gates then set up again only when these change. Detected commands know theirs.
# copy = [".env"]  # Untracked files that a worktree needs.

[sandbox]  # Confines agents and gates, on Linux. `run` names the line that a check needs.
# use = "auto"  # true: refuse to run without it. false: never.
# network = "public"  # Or "none", "host", or a list of host names.
# ports = [5432]  # Ports of this machine that they may reach.
# read = ["~/.sdkman"]  # More paths to read; `write` likewise.
# env = ["DATABASE_URL"]  # More variables to pass in.

[budget]  # Dollars at list prices, or "20M tokens", or "none".
# ticket = 50
# run = 200  # None unless you set it.

[ship]
# via = "pr"  # Open pull requests, instead of merging locally.
"""


def _is_there(config: Config, agent: str) -> bool:
    """Other tools are named goose, copilot and kilo too, so an ACP agent must answer as one."""
    profile = config.profiles[agent]
    if not config.is_installed(agent):
        return False
    return profile.protocol != "acp" or not greeting_fault(profile, profile.command[0], config.env)


@dataclass(frozen=True)
class Detected:
    trackers: list[str]
    agent: str | None
    setup: list[str]
    checks: list[str]

    @classmethod
    def in_project(cls, project: Project) -> "Detected":
        """An agent that the user's own settings choose comes before whatever is installed."""
        chosen = (config := Config(project)).written.agent
        installed = (name for name in AGENTS if _is_there(config, name))
        agent = chosen.use if "use" in chosen.given else next(installed, None)
        setup = list(map(as_written, detect_setup(project.root)))
        trackers = [*detect_kinds(project.root), *dict.fromkeys(f.kind for f in find_lists(project.root))]
        return cls(trackers, agent, setup, detect_checks(project.root))

    def as_settings(self) -> str:
        kind = next(iter(self.trackers), "markdown")
        is_alone = self.trackers == [kind] and kind not in LIST_KINDS  # A `kind` hides the others.
        return SETTINGS.format(
            agents=", ".join(AGENTS),
            kind=_setting("kind", is_alone and kind, kind),
            use=_setting("use", self.agent, "claude"),
            venv=VENV_NOTE if any(command.startswith(STEP) for command in self.setup) else "",
            setup=_setting("setup", self.setup, ["npm ci"]),
            check=_setting("check", self.checks, ["npm test"]),
        )


def _setting(key: str, found: object, example: object) -> str:
    return f"{'' if found else '# '}{key} = {json.dumps(found or example, ensure_ascii=False)}"
