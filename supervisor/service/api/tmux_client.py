"""What a client does with the private tmux server itself: finding the agents' panes, and attaching to one."""

import os
import shutil
import signal
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from libtmux import Server

from ...errors import MissingProgram, Refusal
from ...system.process_table import UNSEEN, all_processes, table
from .autostart import is_listening
from .calls import Calls
from .operators_terminal import through_prefix
from .views import PaneView

TMUX_PATIENCE = 3.0


def private_server(socket: Path | str) -> Server:
    if not (program := shutil.which("tmux")):
        raise MissingProgram("tmux")
    return Server(socket_path=socket, tmux_bin=os.path.abspath(program))


def attach_argv(client: Calls, ticket: str, *, read_only: bool, then: Sequence[str] = ()) -> list[str]:
    """Shows the pane's window in a session of its own, which ends when the person leaves.

    `then` are more commands for tmux.
    """
    if not read_only:
        client.resume_agent(ticket)
    where, view = client.pane(ticket), f"view-{os.urandom(4).hex()}"
    tmux, pane = (where["tmux"], where["pane"]) if "prefix" in where else _find_pane(where)
    if not pane:
        raise Refusal(f"The agent of {ticket} has no pane at the moment.")
    # One command line, so that tmux itself removes the session, even if attaching fails. -N starts no server.
    command = [
        *("env", "-u", "TMUX", tmux, *["-u"] * ("prefix" in where), "-N", "-S", where["socket"]),
        *("has-session", "-t", pane, ";"),
        *("new-session", "-d", "-s", view, "true", "true", ";"),
        *("set-option", "-t", f"={view}:", "destroy-unattached", "on", ";"),
        *("link-window", "-k", "-s", pane, "-t", f"={view}:0", ";"),
        *("attach-session", *(["-r"] if read_only else []), "-t", f"={view}", *then),
    ]
    return through_prefix(where["prefix"], command, terminal=True) if "prefix" in where else command


def _find_pane(where: PaneView) -> tuple[str, str]:
    server, tagged = private_server(where["socket"]), f"#{{==:#{{@launch}},{where['launch']}}}"
    found = server.cmd("list-panes", "-a", "-f", tagged, "-F", "#{pane_id}").stdout
    return str(server.tmux_bin), next(iter(found), "")


def live_panes(socket: Path) -> dict[int, str] | None:
    """The role and ticket of each pane's program, by its pid. None if the server does not answer."""
    if not is_listening(socket):
        return {}
    rows = ask_tmux(
        socket, "list-panes", "-a", "-f", "#{@launch}", "-F", "#{pane_dead},#{pane_pid},#{@group}"
    )
    if rows is None:
        return None
    return {int(pid): unquote(group) for dead, pid, group in (row.split(",") for row in rows) if dead == "0"}


def ask_tmux(socket: Path, *command: str) -> list[str] | None:
    """None if there is no answer, for which libtmux would wait for ever."""
    answers = []

    def ask() -> None:
        with suppress(Refusal):
            answers.append(private_server(socket).cmd(*command).stdout)

    (asking := threading.Thread(target=ask, daemon=True)).start()
    asking.join(TMUX_PATIENCE)
    if answers:
        return answers[0]

    for child in (each for each in all_processes() if each.parent == os.getpid()):
        with suppress(*UNSEEN):
            is_tmux = table.program_name(child.pid).startswith("tmux")
            if is_tmux and str(socket) in " ".join(table.arguments(child.pid)):
                child.send(signal.SIGKILL)
    return None
