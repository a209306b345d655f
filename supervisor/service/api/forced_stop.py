"""`down` and `stop` when no supervisor answers. The store is left as a crash would leave it."""

from contextlib import suppress

from ...errors import Refusal
from ..project.paths import Project
from . import remains
from .autostart import is_listening, polls, supervisor_lock
from .standing_orders import NOT_KEPT, leave_order
from .tmux_client import ask_tmux, live_panes


def force_down(project: Project) -> str:
    """Returns what it did."""
    kept = leave_order(project) or not project.store.exists()
    killed = False
    for _ in polls(project):
        killed |= remains.kill_other_supervisors(project)
        if _is_unlocked(project):
            break
    ended = _end_everything(project)
    done = ["Killed the supervisor."] * killed + [ended] * bool(ended)
    return f"{' '.join(done) or 'No agent was running.'} All work is kept.{'' if kept else f' {NOT_KEPT}'}"


def force_stop(project: Project, ticket: str) -> str | None:
    """Returns what it did; None if the ticket has no agent to be found."""
    groups = live_panes(project.tmux_socket) or {}
    named = {pid: group.partition(" ")[2] for pid, group in groups.items()}
    agents = {pid: name for pid, name in named.items() if name.casefold() == ticket.casefold()}
    if not agents:
        return None
    name = next(iter(agents.values()))
    kept = leave_order(project, name)
    remains.end_programs(set(agents))
    outlook = "The stop stands, and is recorded as soon as a supervisor can." if kept else NOT_KEPT
    return f"Ended the agent of {name}, and kept its work. {outlook}"


def _is_unlocked(project: Project) -> bool:
    try:
        with supervisor_lock(project) as lock:
            return lock is not None
    except Refusal:  # A lock that cannot be made must not keep the agents running.
        return True


def _end_everything(project: Project) -> str:
    socket = project.tmux_socket
    listed, had_server = live_panes(socket), is_listening(socket)
    agents = set(listed or remains.pane_programs(project))
    remains.end_programs(agents)
    if had_server and listed is not None:
        ask_tmux(socket, "kill-server")
    remains.end_remains(project)
    if is_listening(socket):
        raise Refusal(f"The tmux server at {socket} could not be ended, so agents may still be running.")
    with suppress(OSError):
        socket.unlink()
    ended = f"Ended {len(agents)} agent{'s' * (len(agents) != 1)}"
    if listed is None:
        return f"{ended}. Killed the tmux server, which did not answer."
    return f"{ended} and the tmux server." if had_server or agents else ""
