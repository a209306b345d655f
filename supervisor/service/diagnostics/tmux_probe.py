"""Asks the private tmux server for its panes, for `doctor`. It never starts one."""

import contextlib
import threading
from pathlib import Path

import libtmux

TIMEOUT = 5


def count_live_panes(socket: Path) -> int | None:
    """None if no server is there. Raises `TimeoutError` if one is, and does not answer."""
    panes: list[libtmux.Pane] = []

    def list_panes() -> None:
        with contextlib.suppress(libtmux.exc.LibTmuxException):
            panes.extend(libtmux.Server(socket_path=socket).panes)

    # libtmux has no time-out, and a stopped server would keep it waiting for ever.
    (asking := threading.Thread(target=list_panes, daemon=True)).start()
    asking.join(TIMEOUT)
    if asking.is_alive():
        import psutil

        for client in psutil.Process().children():
            client.kill()
        raise TimeoutError
    return sum(pane.pane_dead == "0" for pane in panes) if panes else None
