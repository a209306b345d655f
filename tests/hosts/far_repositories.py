"""Repositories whose tickets run on a host that can reach none of their remotes."""

import json
import sys

VAULT = "file:///no/such/vault"  # Only home's settings say where it is.
DONE = """echo '{"status":"done"}' > "$WAVEDECK_REPORT\""""


def on_host(repo, work, tickets=("T-1",), gate="true", confined=False, settings="", path=None):
    """Commits an epic whose agent runs the shell lines `work`."""
    (far := repo.home / "far").mkdir(exist_ok=True)
    repo.write("../agent", f"#!/bin/sh\nset -e\n{work}\n{DONE}\n")
    prefix = ["env", "-i", f"HOME={far}", f"PATH={path or repo.env['PATH']}"]
    repo.ticket("E-1", epic=None, extra="type: epic")
    for place, name in enumerate(tickets):
        repo.ticket(name, tickets[:place])
    repo.write(
        ".wavedeck/config.toml",
        f'template = "chore"\nagent.use = "a"\nsandbox.use = {json.dumps(confined)}\n'
        f'agents.a = {{ command = ["{repo.home}/agent"], interactive = false }}\n'
        f"gates.check = [{json.dumps(gate)}]\n{settings}\nhosts.local.max_agents = 0\n"
        f'hosts.far = {{ prefix = {json.dumps(prefix)}, python = "{sys.executable}" }}\n',
    )
    repo.commit()


def in_vault(repo, name):
    """Makes a remote. Returns its folder."""
    repo.git("config", "--global", f"url.file://{repo.home}/vault.insteadOf", VAULT)
    repo.git("config", "--global", "protocol.file.allow", "always")
    repo.git("init", "-qb", "main", folder := f"../vault/{name}")
    return folder


def commit_in(repo, folder, text):
    repo.write(f"{folder}/own", text)
    repo.git("add", "-A", cwd=folder)
    repo.git("commit", "-qm", text, cwd=folder)
    return repo.git("rev-parse", "HEAD", cwd=folder)


def hook(repo, name, text):
    repo.write(name, f"#!/bin/sh\n{text}\n").chmod(0o755)
