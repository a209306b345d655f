"""Signs an agent in, for the sandbox."""

import os
from pathlib import Path

import click

from ....supervisor.errors import Refusal
from ..invocation import Invocation, pass_invocation


@click.command()
@click.argument("agent")
@pass_invocation
def login(invocation: Invocation, agent: str) -> None:
    """Sign an agent in, once, for use inside the sandbox."""
    from platformdirs import user_config_path

    from ....supervisor.agents.profile import load_profiles
    from ....supervisor.service.runners.agent_login import sign_in
    from ....supervisor.settings import load_settings

    if invocation.read_only:
        raise Refusal("Signing in is a change, which --read-only refuses.")
    folder = user_config_path("wavedeck")
    try:
        root = invocation.project.root
    except Refusal:  # A login is the user's, and no repository's.
        root, settings = Path(os.devnull), load_settings([folder / "config.toml"])
    else:
        settings = invocation.config.written
    if agent not in (profiles := load_profiles(settings.agents, folder)):
        raise Refusal(f"There is no agent named {agent}. Use one of {', '.join(sorted(profiles))}.")

    if profiles[agent].sandbox.login_file:
        invocation.err.text(
            f"Open the link that {agent} shows. If it stays open once signed in, quit it.", "dim"
        )
    sign_in(profiles[agent], settings.sandbox, os.environ, root)
    invocation.out.text(f"{agent} is signed in, for the sandboxes of all your repositories.", "green")
