"""Tries each host as a ticket would use it, all at once."""

import asyncio
from collections.abc import AsyncIterator, Collection
from dataclasses import replace

from ...board.ticket import Board
from ...engine.job_base import BaseJob
from ...engine.world import World
from ...errors import Refusal
from ...system.git.command import Git
from ...system.git.large_files import uses_lfs
from ...system.threads import blocking
from ...venv_step import venv_folder
from ..hosts.host_pool import HostPool
from ..hosts.host_visit import FOLDER, visit_hosts, visited_worker
from ..project.config import Config
from ..project.python.declared import PythonProject
from .base_gates import BaseGates
from .host_needs import HostNeeds, examine_host, try_gates
from .missing_tools import own_modules
from .remarks import Remark
from .sandbox_outlook import why_unconfined

GRANTS = ("read", "write", "ports")


async def try_hosts(config: Config, agents: Collection[str], *, run_gates: bool) -> list[Remark]:
    async def remarks(name: str) -> list[Remark]:
        found: list[Remark] = []
        try:
            async for remark in _try_host(pool, name, config, agents, run_gates):
                found.append(remark)
        except Refusal as refusal:
            text = str(refusal).removeprefix(f"On {name}: ").removeprefix(f"{name} cannot be reached: ")
            found.append(("fault", text))
        return [(level, f"{name}: {text}") for level, text in found]

    names = list(config.settings.working_hosts)
    async with visit_hosts(config, names) as pool:
        return [remark for found in await asyncio.gather(*map(remarks, names)) for remark in found]


async def _try_host(
    pool: HostPool, name: str, config: Config, agents: Collection[str], run_gates: bool
) -> AsyncIterator[Remark]:
    worker, settings, supplies = await visited_worker(pool, name), config.settings, pool.home.supplies
    lacks, has_containers = worker.greeting.no_sandbox, settings.hosts[name].has_containers
    confined = World(settings, Board(), known_agents=config.known_agents, can_confine=not lacks).confines(
        agents
    )
    if has_containers:
        yield "ok", "a container starts, and has Python, git and tmux"
        if unused := [key for key in GRANTS if getattr(settings.sandbox, key)]:
            yield "warning", f"`{unused[0]}` under [sandbox] opens nothing to a container."
    else:
        yield "ok", "it answers, and has Python, git and tmux"
        if lacks and settings.sandbox.use is True:
            raise Refusal(lacks)
        if confined:
            yield "ok", "bubblewrap works, so agents and gates are confined"
        elif settings.sandbox.use:
            is_known = config.known_agents.issuperset(agents)
            why = lacks if is_known else why_unconfined(config, agents)
            yield "warning" if is_known else "ok", f"agents are not confined: {why}"

    profiles = [profile for agent in agents if (profile := config.profiles.get(agent)) and profile.command]
    keys = [await blocking(supplies.keys_of, profile.name) for profile in profiles]
    manager = PythonProject(config.root).manager if any(map(venv_folder, settings.gates.setup)) else None
    gates = await blocking(BaseGates, config)
    lfs = await blocking(uses_lfs, Git(config.root), [gates.commit])
    needs = HostNeeds(
        name, [*zip(profiles, keys, strict=True)], settings.gates, own_modules(config.root), manager, lfs
    )
    given = replace(gates.settings, confined=confined, host=name)
    worker.configure(*agents)
    await worker.supply(())
    for remark in await worker.do(examine_host, BaseJob(settings=given), (needs,), None):
        yield remark
    if run_gates and settings.gates.check:
        result = await pool.do(try_gates, gates.job(given, FOLDER), (), [gates.commit], "")
        yield "ok", f"the gates {gates.judged(result)}"
