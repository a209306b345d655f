"""Which host runs each gate."""

from collections import Counter

from .. import capacity
from ..context import Context
from ..scheduling import placement
from ..state import Candidate, Run


def _eligible(cx: Context, run: Run) -> list[str]:
    """What was written in a sandbox is never run outside one."""
    hosts = capacity.usable_hosts(cx, confining=run.confined)
    if not hosts and run.host and capacity.trouble_of(cx, run.host) == "":
        return [run.host]  # It is being drained, and nothing else can finish its work.
    return [host for host in hosts if host not in run.troubles] or hosts


def host_for_gate(cx: Context, run: Run, candidate: Candidate, running: list[Candidate]) -> str | None:
    """The least busy. None while no host can take it."""
    if not capacity.uses_hosts(cx):
        return ""
    limits, gates = cx.world.host_limits, Counter(other.host for other in running)
    hosts = [host for host in _eligible(cx, run) if gates[host] < limits[host] + cx.settings.ship.depth]
    if not hosts:
        return None
    if candidate.round == "base" and candidate.host in hosts:
        return candidate.host  # Or what a host lacks would be blamed on the ticket.
    load = placement.claimed_places(cx).load + gates
    return min(hosts, key=lambda host: (load[host] / max(limits[host], 1), -limits[host]))


def why_gate_waits(cx: Context, run: Run, candidate: Candidate) -> str:
    if candidate.stage == "gating" and (trouble := capacity.trouble_of(cx, candidate.host, run)):
        return f"Its checks wait for {candidate.host}, which cannot be reached: {trouble}"
    if candidate.stage == "waiting" and not _eligible(cx, run):
        return capacity.why_no_host(cx) or "Its checks wait for a host that can confine them"
    return ""


def recall_gates(cx: Context) -> None:
    """A gate on a host that is lost starts again elsewhere. Its job goes, so no late result is taken."""
    for run in cx.runs_up():
        candidate = run.candidate
        if not (candidate and candidate.stage == "gating" and capacity.trouble_of(cx, candidate.host, run)):
            continue
        if any(capacity.trouble_of(cx, host, run) == "" for host in _eligible(cx, run)):
            cx.cancel(candidate.job)
            candidate.stage, candidate.job = "waiting", None
