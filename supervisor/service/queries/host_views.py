"""Where work is, and how each host stands. With no other host there is nothing to show."""

from collections import Counter

from ...engine import capacity
from ...engine.agent import sessions
from ...engine.context import Context
from ...engine.state import Run
from ...settings import LOCAL
from ..api.views import HostView


def host_of(cx: Context, run: Run) -> str | None:
    is_here = cx.settings.other_hosts and (run.placement or run.commit)
    return run.host or (LOCAL if is_here else None)


def host_views(cx: Context, *, supervised: bool) -> list[HostView]:
    """Also those that have work although the settings give them none."""
    runs = cx.state.runs.values() if capacity.uses_hosts(cx) else ()
    if not (cx.settings.other_hosts or any(run.host for run in runs)):
        return []
    agents = Counter(run.host for run in runs if run.stage == "turn" and sessions.at_work(run))
    gates = Counter(run.candidate.host for run in runs if run.candidate and run.candidate.stage == "gating")
    limits = cx.world.host_limits
    views = []
    for host in dict.fromkeys((*limits, *(run.host for run in runs), *gates)):
        trouble = capacity.trouble_of(cx, host) if supervised else None
        lacks_sandbox = trouble == "" and capacity.lacks_sandbox(cx, host)
        if host or limits[host] or agents[host] or gates[host]:
            views.append(
                HostView(
                    name=host or LOCAL,
                    agents=agents[host],
                    max_agents=limits.get(host, 0),
                    gates=gates[host],
                    reachable=None if trouble is None else not trouble,
                    trouble=capacity.CANNOT_CONFINE if lacks_sandbox else trouble or "",
                )
            )
    return views
