"""Whether work will be confined, and why not. Cheap to import."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ...engine.world import World
from ...errors import Refusal
from ..api.views import SandboxView, confined_overall
from ..project.config import Config

NOTHING_STARTS: SandboxView = {"confined": None, "note": "", "tries_gates": False}

Crew = tuple[list[str], bool | None]  # A run's agents, and whether it began confined, if it has begun.


def which_confined(config: Config, world: World, crews: Iterable[Crew]) -> list[bool]:
    """As the engine will decide. The world of a mere query has not tried the sandbox."""
    able = replace(world, can_confine=True)
    return [
        able.confines(agents, began_confined=began)
        and (began or world.settings.sandbox.use is True or config.can_confine)
        for agents, began in crews
    ]


def require_sandbox(config: Config, *, began_confined: bool) -> None:
    """Tried afresh, since the operator may have just mended it. Blocks."""
    from ...system.sandbox.availability import trouble

    use = config.written.sandbox.use
    if not (use is True or (use and began_confined)):
        return
    if config.written.working_hosts:
        return  # They go on without this machine.
    config.sandbox_trouble = why = trouble()
    if why:
        cause = "use = true is set under [sandbox]" if use is True else "Work under way began in the sandbox"
        raise Refusal(
            f"{cause}, so nothing runs without it. {why}\n"
            "Or, to go on with agents unconfined, set use = false under [sandbox]."
        )


def login_faults(config: Config, agents: Iterable[str]) -> Iterator[str]:
    """Of agents that will be confined."""
    for agent in dict.fromkeys(agents):
        from .agent_credentials import credential_faults  # Only now, as it is slow to import.

        if profile := config.profiles.get(agent):
            yield from credential_faults(profile, config.env, config.project.root, config.written.sandbox)


def asking_faults(config: Config, agents: Iterable[str]) -> Iterator[str]:
    """Of agents that will not be confined."""
    for agent in dict.fromkeys(agents):
        if (profile := config.profiles.get(agent)) and profile.never_asks:
            yield profile.never_asks


def why_unconfined(config: Config, agents: Iterable[str]) -> str:
    """Under "auto"."""
    if own := sorted(set(agents) - config.known_agents):
        return (
            f"wavedeck does not know that the program of {', '.join(own)} works in a sandbox. "
            "To confine it, set use = true under [sandbox]."
        )
    return config.sandbox_trouble or "Their work began without the sandbox, and goes on as it began."


def sandbox_view(config: Config, crews: list[Crew], confined: list[bool], gated: list[bool]) -> SandboxView:
    """The lists have an entry for each kind of run. Those with no agent do not count."""
    runs = [
        (agents, on, gates) for (agents, _), on, gates in zip(crews, confined, gated, strict=True) if agents
    ]
    whole, note = confined_overall(on for _, on, _ in runs), ""
    if whole is True:
        note = "Agents and gates are confined to the sandbox, where agents need ask for nothing."
    elif runs and config.written.sandbox.use:
        why = why_unconfined(config, (agent for agents, on, _ in runs if not on for agent in agents))
        note = f"{'Some agents' if whole else 'Agents'} are not confined: {why}"
    tries = bool(config.settings.gates.check) and any(on and gates for _, on, gates in runs)
    return {"confined": whole, "note": note, "tries_gates": tries}


def sandbox_doubts(config: Config) -> Iterator[str]:
    """Settings that have no effect, or more than may be meant."""
    box, home = config.written.sandbox, Path(config.env.get("HOME") or Path.home())
    for key, name in (*(("read", name) for name in box.read), *(("write", name) for name in box.write)):
        given = home / name[2:] if name[:2] in ("~", "~/") else config.project.root / name
        path = Path(os.path.normpath(given))
        if not os.path.exists(path):
            yield f"`{key}` names {name}, which does not exist, so it allows nothing."
        elif home.is_relative_to(path):
            yield f"`{key}` names {name}, which opens all of your home folder to agents, keys included."
        elif path.is_socket():
            yield f"`{key}` names the socket {name}, which is a way out of the sandbox."
        elif key == "write" and config.project.root.is_relative_to(path):
            yield f"`write` names {name}, which may let agents change your checkout and its git hooks."
    for name in box.env:
        if name in config.unset_variables:
            yield f"`env` names {name}, which is not set here."
        elif not name.strip("*"):
            yield f"`env` names {name}, which passes every token of yours to agents."
    if box.ports and box.network == "host":
        yield '`ports` has no effect, since network = "host" reaches every port.'
