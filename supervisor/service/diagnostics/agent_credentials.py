"""Whether an agent will be able to sign its requests from inside the sandbox."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from ...agents.profile import Profile
from ...errors import Refusal
from ...settings import SandboxSettings
from ..runners.agent_sandbox import is_signed_in
from ..runners.agent_settings import AgentSetup, fits


def credential_faults(
    profile: Profile, env: Mapping[str, str], root: Path, settings: SandboxSettings, login_options: str = ""
) -> Iterator[str]:
    """For an agent that will be confined."""
    rules, agent = profile.sandbox, profile.name
    try:
        setup = AgentSetup(profile, env, root)
    except Refusal as fault:
        yield str(fault)
        return
    keys = [*setup.named, *rules.keys]
    passed = any(fits(name, keys) and fits(name, settings.env) for name in env)
    if setup.has_key or passed or not rules.keys:
        return
    shown = [
        *(mount.path for mount in setup.mounts),
        *(setup.home / n.removeprefix("~/") for n in settings.read),
    ]
    for cloud in (vendor for vendor in setup.vendors if vendor.folder):
        folder = setup.home / cloud.folder
        there = any(path.is_relative_to(folder) or folder.is_relative_to(path) for path in shown)
        # With no such folder, they come from elsewhere, as from the machine's own role.
        if folder.exists() and not there and not setup.values(["GOOGLE_APPLICATION_CREDENTIALS"]):
            line = json.dumps([*rules.read, f"~/{cloud.folder}"], ensure_ascii=False)
            yield (
                f"{agent} would take its credentials from {folder}, which the sandbox does not show. Set"
                f" {cloud.keys[0]}, or let it read them: under [agents.{agent}.sandbox], set read = {line}"
            )
        return
    if not is_signed_in(profile):
        login = f"Run `wavedeck login {agent}{login_options}` once, or set" if rules.login_file else "Set"
        yield f"{agent} has no key or login in the sandbox, which never uses yours. {login} {keys[0]}."
