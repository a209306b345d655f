"""Signs an agent in on another machine. That login is the host's own, and never travels."""

import asyncio
from dataclasses import replace

from ...agents.profile import Profile
from ...engine.job_base import BaseJob, JobSettings
from ...errors import Refusal
from ..api.operators_terminal import through_prefix
from ..project.config import Config
from .host_visit import visit_hosts, visited_worker
from .terminal_steps import command_to_sign_in


async def sign_in_on_host(config: Config, profile: Profile, name: str) -> None:
    if not (host := config.settings.other_hosts.get(name)):
        raise Refusal(f"There is no host named {name} under [hosts] in the settings.")
    if host.has_containers:
        raise Refusal(f"The containers of {name} keep no login. Give {profile.name} a key here instead.")
    async with visit_hosts(config, [name]) as pool:
        worker = await visited_worker(pool, name)
        job = BaseJob(settings=replace(JobSettings.of(config.settings), host=name))
        command = await worker.do(command_to_sign_in, job, (profile,), None)
        signing_in = await asyncio.create_subprocess_exec(
            *through_prefix(worker.prefix, command, terminal=True)
        )
        if await signing_in.wait():
            raise Refusal(f"{profile.name} did not sign in on {name}.")
