"""How work will be confined when some of it goes to other hosts. None of them is contacted for this."""

from ...engine.world import World
from ..api.views import Confined, SandboxView, confined_overall
from .sandbox_outlook import Crew


def across_hosts(world: World, crews: list[Crew], here: SandboxView) -> SandboxView:
    """`here` is the outlook for this machine, if it takes any work."""
    settings, hosts = world.settings, world.settings.working_hosts
    able = confined_overall(world.confines(agents, began_confined=True) for agents, _ in crews if agents)
    if not hosts or able is None:
        return here
    machines = [name for name, host in hosts.items() if not host.has_containers]
    there: Confined = able
    if not settings.sandbox.use:
        note = ""
    elif able is not True:
        note = "On other hosts, a program of your own is confined only with use = true under [sandbox]."
    elif machines and settings.sandbox.use == "auto":
        there = "partly"
        note = (
            f"On {', '.join(machines)}, work is confined only if the sandbox can start there, "
            "which `wavedeck doctor` tries. To require it, set use = true under [sandbox]."
        )
    else:
        note = f"On {', '.join(hosts)}, agents and gates are confined."
    notes = (here["note"] and f"On this machine: {here['note']}", note)
    return {
        **here,
        "confined": confined_overall((here["confined"], there)),
        "note": " ".join(filter(None, notes)),
    }
