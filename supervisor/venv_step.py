"""`wavedeck:venv`, the setup step that gives a worktree a virtual environment of its own."""

import re
import shlex

STEP = "wavedeck:venv"
USUAL_FOLDER = ".venv"
VIRTUALENVS = (USUAL_FOLDER, "venv", "env")
AGAIN = "WAVEDECK_VENV_AGAIN"  # Set if the environment is there, and only the project may be out of date.
WRITTEN = re.compile(rf"{STEP}(?: (\.?\w[\w.-]*))?")
LAST_COMMAND = re.compile(rf"(?:^|(?<=\n)|(?<=; )){WRITTEN.pattern}\Z")
BUILDER = f"{__package__}.service.project.python.build"
# The jobs of earlier versions name the program itself.
OLD_PROGRAM = re.compile(rf".+ -P -m {re.escape(BUILDER)} (\S+)")
# What `init` once wrote: a link to the operator's own environment.
OLD_LINK = re.compile(r'ln -sfn "\$\(git rev-parse --git-common-dir\)/\.\./(\.venv|venv|env)" \1')
OWN_ENVIRONMENT = re.compile(
    r"\b(?:uv|poetry|pdm|pipenv|hatch|pixi|tox|nox|docker|virtualenv|conda)\b|-m venv"
)


def venv_command(folder: str) -> str:
    """It holds no path to this installation, so it can be run on any host."""
    return STEP if folder == USUAL_FOLDER else f"{STEP} {folder}"


def venv_folder(command: str) -> str | None:
    """The folder that a command of setup makes, if it is this step."""
    step = WRITTEN.fullmatch(command.strip()) or OLD_LINK.fullmatch(command) or OLD_PROGRAM.fullmatch(command)
    return (step[1] or USUAL_FOLDER) if step else None


def as_written(command: str) -> str:
    """With this step in its present form."""
    return venv_command(folder) if (folder := venv_folder(command)) else command


def as_run(script: str, builder: list[str]) -> str:
    """With the program in place of this step, if that is the script's last command."""
    step = LAST_COMMAND.search(script)
    return script[: step.start()] + shlex.join([*builder, step[1] or USUAL_FOLDER]) if step else script


def activated(folder: str, command: str) -> str:
    """Tests and recipes call the project's scripts by name, so the environment must be on PATH."""
    return f". {folder}/bin/activate && {command}"
