"""Runs a confined program on a terminal of its own, so that it cannot type into the person's."""

import fcntl
import os
import select
import signal
import subprocess
import termios
import tty
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

from .invocation import has_keyboard

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def run_apart(argv: Sequence[str], env: Mapping[str, str]) -> int:
    """Returns its status as a shell would. A stream that is no terminal is passed on as it is."""
    terminals = [stream for stream in (0, 1, 2) if os.isatty(stream)]
    near, far = os.openpty()

    def resize(*_: object) -> None:
        for terminal in terminals[:1]:
            fcntl.ioctl(near, termios.TIOCSWINSZ, fcntl.ioctl(terminal, termios.TIOCGWINSZ, bytes(8)))

    def take_terminal() -> None:
        if terminals:
            fcntl.ioctl(terminals[0], termios.TIOCSCTTY, 0)

    resize()
    if types := has_keyboard():
        termios.tcsetattr(far, termios.TCSANOW, termios.tcgetattr(0))
    stdin, stdout, stderr = (far if stream in terminals else stream for stream in (0, 1, 2))
    child = subprocess.Popen(
        argv,
        env=env,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        start_new_session=True,
        preexec_fn=take_terminal,
    )
    os.close(far)
    signal.signal(signal.SIGWINCH, resize)
    for ending in ENDINGS:
        signal.signal(ending, lambda number, _: child.send_signal(number))
    with ExitStack() as undo:
        if types:
            undo.callback(_restore, before := termios.tcgetattr(0))
            tty.setraw(0, termios.TCSANOW)
            if 1 not in terminals:  # The rest of a pipeline still prints lines.
                termios.tcsetattr(
                    0, termios.TCSANOW, [termios.tcgetattr(0)[0], before[1], *termios.tcgetattr(0)[2:]]
                )
        if terminals:
            _relay(near, terminals[-1], types)
    status = child.wait()
    return status if status >= 0 else 128 - status


def _restore(modes: list[object]) -> None:
    with suppress(termios.error):  # The terminal may have gone.
        termios.tcsetattr(0, termios.TCSADRAIN, modes)  # type: ignore[arg-type]


def _relay(near: int, screen: int, types: bool) -> None:
    """Until the far end is closed. A long paste must not stop its output from being read."""
    os.set_blocking(near, False)
    typed = b""
    while True:
        readable, writable, _ = select.select(
            [near, 0] if types and not typed else [near], [near] * bool(typed), []
        )
        try:
            if near in readable:
                if not (shown := os.read(near, 1 << 16)):
                    return
                while shown:
                    shown = shown[os.write(screen, shown) :]
            if 0 in readable:
                types = bool(typed := os.read(0, 1 << 16))
            if writable:
                typed = typed[os.write(near, typed) :]
        except BlockingIOError:
            continue
        except OSError:
            return
