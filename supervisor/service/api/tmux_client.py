"""What a person does with the private tmux server: finding an agent's pane, and attaching to it."""

import os
import shutil
from pathlib import Path

from libtmux import Server

from ...errors import Refusal
from .calls import Calls


def private_server(socket: Path | str) -> Server:
    if not (program := shutil.which("tmux")):
        raise Refusal("tmux is not on PATH. Install tmux 3.2 or later.")
    return Server(socket_path=socket, tmux_bin=os.path.abspath(program))


def attach_argv(client: Calls, ticket: str, *, read_only: bool) -> list[str]:
    """Shows the pane's window in a session of its own, which ends when the person leaves."""
    where = client.pane(ticket)
    server, view = private_server(where["socket"]), f"view-{os.urandom(4).hex()}"
    tagged = f"#{{==:#{{@launch}},{where['launch']}}}"
    if not (found := server.cmd("list-panes", "-a", "-f", tagged, "-F", "#{pane_id}").stdout):
        raise Refusal(f"The agent of {ticket} has no pane at the moment.")
    # One command line, so that tmux itself removes the session, even if attaching fails. -N starts no server.
    return [
        *("env", "-u", "TMUX", str(server.tmux_bin), "-N", "-S", where["socket"]),
        *("has-session", "-t", found[0], ";"),
        *("new-session", "-d", "-s", view, "true", "true", ";"),
        *("set-option", "-t", f"={view}:", "destroy-unattached", "on", ";"),
        *("link-window", "-k", "-s", found[0], "-t", f"={view}:0", ";"),
        *("attach-session", *(["-r"] if read_only else []), "-t", f"={view}"),
    ]
