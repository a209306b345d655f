"""Finds and ends a repository's processes without its state folder, which may have been deleted."""

import os
import signal
from contextlib import suppress

from ...system import processes
from ...system.process_table import UNSEEN, Process, all_processes, family, table
from ...system.shell_ledger import ShellLedger
from ...system.tmux.private_server import CLIENT_MARK
from ..project.paths import Project


def other_supervisors(project: Project) -> list[Process]:
    """With their keepers, which come first. The pid in the lock may have been given out again."""
    ours = []
    for process in all_processes():
        with suppress(*UNSEEN, ValueError):
            *_, flag, module, _lock, _root, git_dir = table.arguments(process.pid)
            if flag == "-m" and module.startswith("wavedeck.") and git_dir == str(project.git_dir):
                ours.append(process)
    pids = {process.pid for process in ours}
    ordered = sorted(ours, key=lambda process: process.parent in pids)
    return [process for process in ordered if process.pid not in (os.getpid(), os.getppid())]


def kill_other_supervisors(project: Project) -> bool:
    for process in (found := other_supervisors(project)):
        process.send(signal.SIGKILL)
    return bool(found)


def has_remains(project: Project) -> bool:
    """Whether a tmux server or a check still runs."""
    marks = [_tmux_marks(project), _shell_marks(project)]
    return bool(processes.marked(marks) or ShellLedger(project.state, project.tag).leaders())


def pane_programs(project: Project) -> set[int]:
    """Found without asking the tmux server, which may hang or have lost its socket."""
    found = set()
    for server in processes.marked([_tmux_marks(project)]):
        for child in family(server.pid)[1:]:
            with suppress(*UNSEEN):
                if (
                    child.parent == server.pid
                    and os.getsid(child.pid) == child.pid
                    and table.has_terminal(child.pid)
                ):
                    found.add(child.pid)
    return found


def end_programs(agents: set[int]) -> None:
    """With all that they started."""
    marks = []
    for pid in agents:
        with suppress(*UNSEEN, KeyError):
            marks.append({"WAVEDECK_REPORT": table.environment(pid)["WAVEDECK_REPORT"]})
    if agents:
        processes.end_all(agents, marks)


def end_remains(project: Project) -> None:
    """Ends the agents, the checks and the tmux server. A git command is left to finish."""
    if has_remains(project):
        end_programs(pane_programs(project))
        processes.end_all(
            ShellLedger(project.state, project.tag).leaders(), [_shell_marks(project), _tmux_marks(project)]
        )


def _tmux_marks(project: Project) -> processes.Marks:
    return {CLIENT_MARK: str(project.tmux_socket)}


def _shell_marks(project: Project) -> processes.Marks:
    return {"WAVEDECK_OWNER": project.tag}
