"""Signs an agent in, for the sandbox."""

import os
from pathlib import Path

import click

from ....supervisor.errors import Refusal
from ..invocation import Invocation, pass_invocation


@click.command()
@click.argument("agent")
@click.option("--host", metavar="NAME", help="Sign in on one of the machines under [hosts].")
@pass_invocation
def login(invocation: Invocation, agent: str, host: str | None) -> None:
    """Sign an agent in, once, for use inside the sandbox."""
    from platformdirs import user_config_path

    from ....supervisor.agents.profile import load_profiles
    from ....supervisor.service.runners.agent_login import sign_in
    from ....supervisor.settings import LOCAL, load_settings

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
    if host in (None, LOCAL):
        sign_in(profiles[agent], settings.sandbox, os.environ, root)
    elif not invocation.has_screen:
        raise Refusal("This needs a terminal. Over ssh, use `ssh -t`.")
    else:
        from ....supervisor.service.diagnostics.base_gates import in_foreground
        from ....supervisor.service.hosts.host_login import sign_in_on_host

        in_foreground(sign_in_on_host(invocation.config, profiles[agent], str(host)))
    where = f" on {host}" if host else ""
    invocation.out.text(f"{agent} is signed in{where}, for the sandboxes of all your repositories.", "green")
