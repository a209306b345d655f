"""From hand-in to merged beside the bare check, on real projects from the registries."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from itertools import pairwise
from pathlib import Path
from statistics import median

from wavedeck.supervisor.system.sandbox.availability import trouble

from .commands import scratch_repo, timed

# Each: the command that fetches its source archive, its check, and a file that every ticket edits.
PROJECTS = {
    "node": ("npm pack --silent find-my-way@9.3.0", "npm test", "index.js", "//"),
    "python": (
        f"{sys.executable} -m pip download --quiet --no-deps --no-binary click click==8.1.8",
        ". .venv/bin/activate && python -m pytest -q -W ignore -k 'not pager'",
        "src/click/core.py",
        "#",
    ),
}
REPORT = """echo '{"status":"done"}' > "$WAVEDECK_REPORT" """
FOR_INSTALLERS = ("PYENV_", "NVM_", "PIP_", "NPM_", "NODE_", "UV_", "SSL_", "HTTP_", "HTTPS_", "NO_PROXY")


def unpack(repo, fetch):
    (archives := repo.home / "archives").mkdir()
    subprocess.run(fetch, shell=True, cwd=archives, check=True, capture_output=True)
    with tarfile.open(next(archives.iterdir())) as archive:
        archive.extractall(repo.home / "source", filter="data")
    shutil.copytree(next((repo.home / "source").iterdir()), repo.root, dirs_exist_ok=True)
    repo.write(".gitignore", "node_modules/\n.venv/\n__pycache__/\n.pytest_cache/\n")
    repo.env |= {name: value for name, value in os.environ.items() if name.upper().startswith(FOR_INSTALLERS)}
    repo.env.setdefault("NPM_CONFIG_USERCONFIG", str(Path.home() / ".npmrc"))
    repo.env.setdefault("PIP_CONFIG_FILE", str(Path.home() / ".config/pip/pip.conf"))


def install(repo, name):
    """As its operator would have, in the checkout."""
    repo.git("config", "core.hooksPath", os.devnull)  # An install may add one that runs the tests.
    pip = f"{sys.executable} -m venv .venv && .venv/bin/pip install -r requirements/tests.txt -e ."
    sh(repo, "npm install" if name == "node" else pip)


def sh(repo, command):
    subprocess.run(command, shell=True, cwd=repo.root, env=repo.env, check=True, capture_output=True)


def land_chain(repo, name, confined, tickets):
    """Each ticket's milliseconds from hand-in to merged."""
    _, check, source, comment = PROJECTS[name]
    agent = f'echo "{comment} $WAVEDECK_TICKET" >> {source}; {REPORT}'
    setup = "npm ci" if name == "node" else "wavedeck:venv"
    for before, ticket in pairwise([None, *tickets]):
        repo.ticket(ticket, [before] if before else [], epic=None)
    repo.write(
        ".wavedeck/config.toml",
        'template = "chore"\n[agent]\nuse = "script"\n[agents.script]\ninteractive = false\n'
        f"command = {json.dumps(['sh', '-c', agent])}\n[sandbox]\nuse = {json.dumps(confined)}\n"
        f'[gates]\nsetup = "{setup}"\ncheck = {json.dumps(check)}\ntimeout = "1h"\n',
    )
    repo.commit()
    repo.wavedeck("run", "--headless", "--yes", "--auto", timeout=3600)
    at = {(event["type"], event["ticket"]): event["time"] for event in repo.events()}
    return [(at["merged", ticket] - at["handed-in", ticket]) * 1000 for ticket in tickets]


def without_caches(repo, check):
    """A gate may trust nothing that an earlier check left, such as bytecode."""
    repo.git("clean", "-qfdx", "-e", ".venv", "-e", "node_modules")
    return timed(lambda: sh(repo, check))


def real_project(name, sandboxes, size):
    fetch, check, *_ = PROJECTS[name]
    with scratch_repo() as repo:
        unpack(repo, fetch)
        install(repo, name)
        repo.commit()
        sh(repo, check)
        cold = median(without_caches(repo, check) for _ in range(size // 2))
        bare = timed(lambda: sh(repo, check), size // 2)
        for confined in sandboxes:
            tickets = [f"{'C' if confined else 'T'}-{n}" for n in range(1, size + 1)]
            first, *later = land_chain(repo, name, confined, tickets)
            yield {
                "work": f"hand-in to merged, {fetch.split()[-1]}{', confined' * confined} (target: 1.2x)",
                "ms": round(median(later)),
                "x the bare check": round(median(later) / bare, 2),
                "ms bare": bare,
                "ms bare with no caches": cold,
                "ms for the first, with setup": round(first),
            }


def measure(quick):
    for name in PROJECTS:
        if name == "node" and not shutil.which("npm"):
            yield {"work": name, "skipped": "npm is not installed"}
        else:
            yield from real_project(name, (False,) if trouble() else (False, True), 2 if quick else 6)
