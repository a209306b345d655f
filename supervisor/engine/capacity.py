"""Which hosts can take work, and how much. This machine is the host with the empty name."""

from collections import Counter
from collections.abc import Iterable

from ..settings import LOCAL
from .context import Context
from .state import Run

REMOVED = "it is no longer in the settings"
CANNOT_CONFINE = "cannot start the sandbox, which sandbox.use = true asks for"


def uses_hosts(cx: Context) -> bool:
    """Also when the last one has been taken out of the settings while it had work."""
    return bool(cx.settings.hosts or cx.shared.hosts)


def on_host(cx: Context, host: str) -> str:
    """To end a sentence with, where there is more than one."""
    return f" on {host or LOCAL}" if host or cx.settings.other_hosts else ""


def is_unplaced(cx: Context, run: Run) -> bool:
    """A run that began before any host was set stays on this machine."""
    has_begun = run.placement or run.prepared or run.commit or run.job
    is_ending = run.stage == "closing" or (run.leaving and not run.leaving.keep_as)
    return bool(cx.settings.hosts) and not (has_begun or is_ending)


def trouble_of(cx: Context, host: str, run: Run | None = None) -> str | None:
    """Why the host, or the run's container on it, cannot be reached. None until this supervisor knows."""
    if not host:
        return ""
    if host not in cx.world.host_limits:
        return REMOVED
    known = cx.shared.hosts.get(host)
    if not (known and known.seen):
        return None
    return known.trouble or (run.troubles.get(host, "") if run else "")


def why_unusable(cx: Context, host: str) -> str:
    """Why nothing new goes there; empty if it may."""
    name = host or LOCAL
    if not cx.world.host_limits.get(host):
        return f"{name} has max_agents = 0"
    if (trouble := trouble_of(cx, host)) is None:
        return f"{name} has not answered yet"
    if trouble:
        return f"{name} cannot be reached: {trouble}"
    return f"{name} {CANNOT_CONFINE}" if lacks_sandbox(cx, host) else ""


def lacks_sandbox(cx: Context, host: str) -> bool:
    return cx.settings.sandbox.use is True and not cx.can_confine(host)


def usable_hosts(cx: Context, *, confining: bool = False) -> list[str]:
    usable = (host for host in cx.world.host_limits if not why_unusable(cx, host))
    must = confining and cx.settings.sandbox.use is not False
    return [host for host in usable if not must or cx.can_confine(host)]


def why_no_host(cx: Context) -> str:
    """Empty if some host takes work, however full it is."""
    if not cx.settings.hosts or usable_hosts(cx):
        return ""
    limits = cx.world.host_limits
    hosts = [host for host, limit in limits.items() if limit] or limits
    return "Waits for a host: " + "; ".join(why_unusable(cx, host) for host in hosts)


class Places:
    """What is left of each `max_agents` while these runs hold theirs."""

    def __init__(self, cx: Context, holders: Iterable[Run]) -> None:
        self._limits = cx.world.host_limits
        self.free = cx.world.max_agents
        self.load = Counter[str]()
        for run in holders:
            if not is_unplaced(cx, run):
                self.take(run)

    def take(self, run: Run) -> None:
        self.load[run.host] += 1
        if not run.is_unreachable:  # Or it would keep the other hosts idle.
            self.free -= 1

    def room_on(self, host: str) -> int:
        return self._limits.get(host, 0) - self.load[host]

    def has_place_for(self, run: Run) -> bool:
        """A host that is being drained finishes its runs one at a time."""
        return self.free > 0 and (self.room_on(run.host) > 0 or not self.load[run.host])
