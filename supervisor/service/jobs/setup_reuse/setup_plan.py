"""Which of setup's commands a gate may be spared, and what their result depends on."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ....engine.job_base import JobSettings
from ....system.git.command import Git
from ....venv_step import AGAIN, as_written, venv_folder
from ...project.detect_gates import NODE_INSTALLS
from ...project.python.declared import PythonProject, text_of
from .node_inputs import node_inputs
from .setup_inputs import TOOL_VERSIONS, SetupInputs
from .venv_inputs import venv_inputs

# Bundler and Mix look at each start whether what is installed fits the project.
PLAIN_INPUTS = {
    "bundle install": (
        "Gemfile*",
        "**/*.gemspec",
        "**/version.rb",
        ".bundle",
        ".ruby-version",
        "vendor/cache",
    ),
    "mix deps.get": ("**/mix.exs", "mix.lock", "config"),
    "composer install": ("composer.json", "composer.lock"),
}
# What an earlier `init` wrote.
OLD_SYNCS = (
    "uv sync --frozen",
    "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_IN_PROJECT=1 poetry install",
    "env -u VIRTUAL_ENV -u CONDA_PREFIX pdm sync",
)
# Composer then indexes the project's classes, copies its folders, or runs code that may.
COMPOSER_BUILDS = re.compile(
    r'"(classmap[\w-]*|optimize-autoloader|path|artifact|allow-plugins|(pre|post)-[\w-]+)"'
)


@dataclass(frozen=True)
class SetupPlan:
    saved: tuple[str, ...]  # The commands whose result is kept.
    inputs: SetupInputs
    rest: tuple[str, ...]  # Those that run every time.
    only: str = ""  # If the project itself is built each time: the environment, which alone is kept.

    @property
    def before_saving(self) -> list[str]:
        """Else every gate would compile anew each package that its checks import."""
        folders = map(shlex.quote, filter(None, map(venv_folder, self.saved)))
        compile_all = "-I -m compileall -qq -j 0 -x '/(tests|pip|setuptools)/'"
        return [f"{folder}/bin/python {compile_all} {folder}/lib" for folder in folders]

    @property
    def after_restoring(self) -> dict[str, str]:
        """Each command, with the one of setup that it stands for."""
        return {f"export {AGAIN}=1; {as_written(command)}": command for command in self.saved if self.only}


def plan_setup(settings: JobSettings, top: Path, repo: Git, commit: str, env: Mapping[str, str]) -> SetupPlan:
    """`top` holds just the commit's files, which may have made a harmless install into a build."""
    try:
        return _plan(settings, top, repo, commit, env)
    except (OSError, ValueError, TypeError, RecursionError):  # Setup itself will say what is wrong with them.
        return SetupPlan((), SetupInputs(), settings.setup)


def _plan(settings: JobSettings, top: Path, repo: Git, commit: str, env: Mapping[str, str]) -> SetupPlan:
    inputs, setup = SetupInputs(), settings.setup
    if settings.inputs is not None:
        known = filter(None, (_known_inputs(command, top, repo, commit, env) for command in setup))
        return SetupPlan(setup, replace(sum(known, SetupInputs(settings.inputs)), reads_source=False), ())
    for count, command in enumerate(setup):
        own = _known_inputs(command, top, repo, commit, env)
        if not own or own.reads_source:
            return SetupPlan(setup[:count], inputs, setup[count:])
        if (folder := venv_folder(command)) and PythonProject(top).is_built:
            return (
                SetupPlan(setup[:count], inputs, setup[count:])
                if count
                else SetupPlan(setup[:1], own, setup[1:], folder)
            )
        inputs += own
    return SetupPlan(setup, inputs, ())


def _known_inputs(
    command: str, top: Path, repo: Git, commit: str, env: Mapping[str, str]
) -> SetupInputs | None:
    if command in NODE_INSTALLS:
        return node_inputs(top, lambda: repo.run("ls-tree", "-r", "-z", "--name-only", commit).fields)
    if venv_folder(command):
        return venv_inputs(top, repo.folder, env)
    if command in OLD_SYNCS:
        return venv_inputs(top, repo.folder, env) + SetupInputs(reads_source=PythonProject(top).is_built)
    if files := PLAIN_INPUTS.get(command):
        builds = "composer.json" in files and COMPOSER_BUILDS.search(text_of(top / "composer.json"))
        return SetupInputs((*files, *TOOL_VERSIONS), reads_source=bool(builds))
    return None
