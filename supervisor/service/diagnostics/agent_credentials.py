"""Whether an agent will be able to sign its requests from inside the sandbox."""

import json
from collections.abc import Iterator

from ...errors import Refusal
from ..project.config import Config
from ..runners.agent_sandbox import is_signed_in
from ..runners.agent_settings import AgentSetup, fits


def credential_faults(config: Config, agent: str) -> Iterator[str]:
    """For an agent that will be confined."""
    if not (profile := config.profiles.get(agent)):
        return
    rules, settings, root = profile.sandbox, config.written.sandbox, config.project.root
    try:
        setup = AgentSetup(profile, config.env, root)
    except Refusal as fault:
        yield str(fault)
        return
    if setup.has_key or is_signed_in(profile) or rules.needs_no_key or not rules.keys:
        return
    allowed = [*settings.read, *settings.write]
    shown = [setup.home / name[2:] if name.startswith("~/") else root / name for name in allowed]
    clouds = [vendor for vendor in setup.vendors if vendor.folder]
    helpers = setup.values(rules.key_helpers)
    needed = [path for helper in helpers for path in setup.unseen(helper, shown)]
    for folder in (setup.home / vendor.folder for vendor in clouds):
        if folder.exists() and not any(p.is_relative_to(folder) or folder.is_relative_to(p) for p in shown):
            needed.append(folder)
    passed = [name for name in config.env if fits(name, settings.env)]
    if needed:
        line = json.dumps([*settings.read, *map(str, needed)], ensure_ascii=False)
        yield (
            f"{agent} gets its credentials by way of {needed[0]}, which the sandbox does not show."
            f" To let agents and gates read it, set under [sandbox]: read = {line}"
        )
    elif not (helpers or clouds or setup.own_endpoints or any(fits(name, rules.keys) for name in passed)):
        login = f"Run `wavedeck login {agent}` once, or set" if rules.login else "Set"
        yield f"{agent} has no key or login in the sandbox, which never uses yours. {login} {rules.keys[0]}."
