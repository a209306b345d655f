"""`wavedeck down` when no supervisor answers. The store is left as a crash would leave it."""

import threading
from contextlib import suppress
from pathlib import Path

import psutil

from ...errors import Refusal
from ...system import processes
from ...system.tmux.private_server import CLIENT_MARK
from ..project.paths import Project
from .autostart import is_listening, polls, stop_marker, supervisor_lock
from .tmux_client import private_server

TMUX_PATIENCE = 5.0


def force_down(project: Project) -> str:
    """Returns what it did."""
    with suppress(OSError):  # A full disk must not keep the agents running.
        stop_marker(project).touch()
    killed = False
    for _ in polls(project):
        with supervisor_lock(project) as lock:
            if lock is not None:
                ended = _end_agents(project)
                break
        killed |= _kill_supervisor(project)
    done = ["Killed the supervisor."] * killed + [ended] * bool(ended)
    return f"{' '.join(done) or 'Nothing was running.'} All work is kept."


def _kill_supervisor(project: Project) -> bool:
    """A pid in a file may have been given out again, so each process must prove to be this repository's."""
    ours = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, ValueError):
            *_, module, _lock, _root, git_dir = process.cmdline()
            named = module.startswith("wavedeck.") and git_dir == str(project.git_dir)
            if named and any(file.path == str(project.lock) for file in process.open_files()):
                ours.append((process.ppid(), process))
    # The keeper goes first, or it would start another.
    pids = {process.pid for _, process in ours}
    for _, process in sorted(ours, key=lambda pair: pair[0] in pids):
        with suppress(psutil.Error):
            process.kill()
    return bool(ours)


def _end_agents(project: Project) -> str:
    """Also ends the checks, and the tmux server. A git command is left to finish."""
    socket = project.tmux_socket
    listed: list[str] | None = []
    if had_server := is_listening(socket):
        listed = _ask_tmux(socket, "list-panes", "-a", "-f", "#{@launch}", "-F", "#{pane_dead} #{pane_pid}")
    agents = {int(pid) for dead, pid in map(str.split, listed or ()) if dead == "0"}
    marks = [{"WAVEDECK_OWNER": project.tag}]
    for pid in agents:
        with suppress(psutil.Error, KeyError):
            marks.append({"WAVEDECK_REPORT": psutil.Process(pid).environ()["WAVEDECK_REPORT"]})
    processes.end_all(agents, marks)
    if not had_server:
        return ""
    if listed is not None:
        _ask_tmux(socket, "kill-server")
    # A server that hangs has this mark, and so do the clients that a killed supervisor leaves.
    processes.end_all((), [{CLIENT_MARK: str(socket)}])
    if is_listening(socket):
        raise Refusal(f"The tmux server at {socket} could not be ended, so agents may still be running.")
    socket.unlink(missing_ok=True)
    if listed is None:
        return "Killed the tmux server, which did not answer; its agents lost their terminals."
    return f"Ended {len(agents)} agent{'s' * (len(agents) != 1)} and the tmux server."


def _ask_tmux(socket: Path, *command: str) -> list[str] | None:
    """None if there is no answer, for which libtmux would wait for ever."""
    answers = []

    def ask() -> None:
        with suppress(Refusal):
            answers.append(private_server(socket).cmd(*command).stdout)

    (asking := threading.Thread(target=ask, daemon=True)).start()
    asking.join(TMUX_PATIENCE)
    return answers[0] if answers else None
