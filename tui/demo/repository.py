"""Makes the demo's repository, and keeps the user's own settings out of it."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...supervisor.errors import OLDEST, MissingProgram, Refusal
from .scenario import CHECK, SCRIPT, TICKETS

EPIC: str = SCRIPT["epic"]
GIT_SETTINGS = (
    ("user", "name", "Stand-in"),
    ("user", "email", "stand-in@example.com"),
    ("commit", "gpgsign", "false"),
)
SETTINGS = """\
base = "main"
max_agents = 6

[agent]
use = "stand-in"

[agents.stand-in]  # A script, not a model.
command = {command}
multiline = true

[gates]
check = {check}

[watch]  # Seconds, where real agents get minutes.
stuck_after = "{stuck:g}s"
deny_after = "{deny:g}s"
"""


def create_demo(folder: Path, pace: float = 1.0) -> Path:
    """Returns the repository's root. `pace` scales the stand-ins' pauses: 0.1 is ten times as quick."""
    if not shutil.which("git"):
        raise MissingProgram("git")
    root = folder / "corner-shop"
    files = {**SCRIPT["files"], ".wavedeck/config.toml": _settings(pace)}
    files[f"tickets/{EPIC}.md"] = _ticket(SCRIPT["title"], SCRIPT["body"], type="epic")
    for name, ticket in TICKETS.items():
        blockers = f"[{', '.join(ticket.blocked_by)}]"
        files[f"tickets/{name}.md"] = _ticket(
            ticket.title,
            ticket.body,
            type=ticket.type,
            template=ticket.template,
            epic=EPIC,
            blocked_by=blockers,
        )
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    with isolated(folder):
        _commit_all(root)
    return root


@contextmanager
def isolated(folder: Path) -> Iterator[None]:
    """Takes the user's settings for git and wavedeck out of this process's environment."""
    before = dict(os.environ)
    for name in before:
        if name.startswith(("GIT_", "WAVEDECK_")):
            del os.environ[name]
    os.environ.update(
        XDG_CONFIG_HOME=str(folder / "config"),
        XDG_DATA_HOME=str(folder / "data"),
        GIT_CONFIG_GLOBAL=os.devnull,
        GIT_CONFIG_NOSYSTEM="1",
    )
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _commit_all(root: Path) -> None:
    from git import GitError, Repo

    try:
        with Repo.init(root, expand_vars=False, initial_branch="main") as repo:
            with repo.config_writer() as config:
                for setting in GIT_SETTINGS:
                    config.set_value(*setting)
            repo.git.add(all=True)
            repo.git.commit(message="Open the corner shop")
    except GitError as error:
        raise Refusal(f"{error}\nThe demo needs git {OLDEST['git']} or newer.") from None


def _settings(pace: float) -> str:
    command = [sys.executable, "-P", "-m", f"{__package__}.stand_in", f"{pace:g}", "{prompt_file}"]
    return SETTINGS.format(
        command=json.dumps(command, ensure_ascii=False),
        check=json.dumps([shlex.join([sys.executable, *CHECK])], ensure_ascii=False),
        stuck=max(4, 7 * pace),
        deny=max(2, 25 * pace),
    )


def _ticket(title: str, body: str, **fields: str) -> str:
    lines = "".join(f"{key}: {value}\n" for key, value in fields.items() if value)
    return f"---\ntitle: {title}\nstatus: todo\n{lines}---\n{body}\n"
