"""What wavedeck's own programs need in a sandbox, and what of the repository must stay out of it."""

import os
from dataclasses import replace
from pathlib import Path

from ...engine.job_base import JobSettings
from ...folders import OPERATORS_VENV
from ...system.executor import LocalExecutor
from ...system.git.command import Git
from ...system.git.confined_git import GIT_VARIABLES, ConfinedGit
from ...system.git.worktree_environment import isolated_from
from ...system.own_programs import own_programs, own_source
from ...system.sandbox.confinement import Access, Confinement
from ...system.sandbox.spec import Mount
from ...venv_step import venv_folder
from .paths import Project
from .python.operators_env import OperatorsEnv


def confinement_for(project: Project, local: LocalExecutor, settings: JobSettings) -> Confinement:
    folders = (project.state / "bin", *own_source())
    access = Access(tuple(Mount("read", folder) for folder in folders), own_programs())
    makes_venv = settings.confined and any(map(venv_folder, settings.setup))
    if makes_venv and (theirs := OperatorsEnv(project.root, os.environ).folder):  # It makes one like it.
        pythons = [path for path in [(theirs / "bin/python").resolve()] if path.name.startswith("py")]
        access += Access((Mount("read", theirs),), tuple(pythons), values={OPERATORS_VENV: str(theirs)})
    env = isolated_from(project.root, os.environ)
    hidden = (project.state, project.socket.parent)
    on = settings.confined and not local.is_sandbox
    return Confinement(local, project.root, env, on, settings.base, settings.sandbox, access, hidden)


def checkout_in_sandbox(project: Project, confinement: Confinement) -> Git:
    """For a hook that needs the checkout's tools. It can write nothing, and reach nothing."""
    private = project.git_dir / "wavedeck-hooks"
    hooks = Git(project.root).hook_path("commit-msg").parent
    readable = (Mount("read", path) for path in (project.root, project.git_dir, hooks))
    access = Access((*readable, Mount("write", private / "scratch")), variables=GIT_VARIABLES)
    offline = replace(confinement, settings=replace(confinement.settings, network="none", ports=()))
    executor = offline.executor(private, access, lambda refusal: None)
    return ConfinedGit(project.root, executor, project.root, private / "scratch", Path)
