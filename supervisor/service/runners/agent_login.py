"""Signs an agent in for its sandboxes. A login is only ever in one file, as its refresh token works once."""

import os
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from ...agents.command_line import fill_template
from ...agents.profile import Profile
from ...errors import Refusal
from ...settings import SandboxSettings
from ...system.executor import LocalExecutor
from ...system.guarded_files import read_below
from ...system.own_terminal import run_in_own_terminal
from ...system.sandbox.availability import trouble
from ...system.sandbox.confinement import Confinement
from ...system.sandbox.watching import LARGEST
from ..project.program_path import locate_program
from .agent_sandbox import agent_access, is_signed_in, login_folder, own_folder
from .agent_settings import AgentSetup, fits


def sign_in(
    profile: Profile,
    settings: SandboxSettings,
    env: Mapping[str, str],
    root: Path,
    run: Callable[[list[str], dict[str, str]], int] = run_in_own_terminal,
) -> None:
    rules = profile.sandbox
    if not rules.login_file:
        key = f"Set {rules.keys[0]}" if rules.keys else f"Name its key under [agents.{profile.name}.sandbox]"
        raise Refusal(f"{profile.name} has no login that wavedeck knows of. {key}.")
    name = profile.command[0] if profile.command else ""
    if not (program := locate_program(root, env, name)):
        raise Refusal(f"The agent's program {name} is not installed. Install it, and try again.")
    if why := trouble():
        raise Refusal(why)
    shared = login_folder(profile) / rules.login_file
    login_folder(profile).mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="signing-in-", dir=login_folder(profile)) as scratch:
        private, setup = Path(scratch), AgentSetup(profile, env, root)
        setup.variables = {
            name: value for name, value in setup.variables.items() if not fits(name, rules.keys)
        }
        access = agent_access(profile, setup, private, setup.home, program, {}, signing_in=True)
        # No ticket's code runs here, and a browser must be able to call back to localhost.
        reaching = replace(settings, network="host", read=(), write=())
        confinement = Confinement(LocalExecutor(""), private / "checkout", env, True, settings=reaching)
        words = (fill_template(profile, word, {"remote": "SSH_CONNECTION" in env}) for word in rules.login)
        argv = [program, *filter(None, words)]
        executor = confinement.executor(private, access, lambda refusal: None)
        status = run(*executor.command(argv, setup.home, env))
        own = own_folder(private, profile)
        if login := read_below(own, own / rules.login_file, LARGEST):
            shared.parent.mkdir(parents=True, exist_ok=True)
            flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW | os.O_NONBLOCK
            with open(os.open(shared, flags, 0o600), "wb") as file:
                file.write(login)
    if not is_signed_in(profile) or (status and not login):
        raise Refusal(
            f"{profile.name} did not sign in. Try again, or set {rules.keys[0] if rules.keys else 'its key'}."
        )
