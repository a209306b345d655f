"""Runs a program in a terminal of its own. Given ours, it could type into the shell that started us."""

import contextlib
import os
import pty
import select
import signal
import termios
import tty

from ..errors import Refusal


def run_in_own_terminal(argv: list[str], env: dict[str, str]) -> int:
    if not os.isatty(0):
        raise Refusal("This needs a terminal. Over ssh, use `ssh -t`.")
    size, modes = termios.tcgetwinsize(0), termios.tcgetattr(0)
    child, terminal = pty.fork()
    if not child:
        try:
            termios.tcsetwinsize(0, size)
            os.execve(argv[0], argv, env)
        finally:
            os._exit(127)
    resized = signal.signal(
        signal.SIGWINCH, lambda *_: termios.tcsetwinsize(terminal, termios.tcgetwinsize(0))
    )
    try:
        tty.setraw(0, termios.TCSANOW)
        with contextlib.suppress(OSError):  # Which is how Linux says that the program has ended.
            while typed := os.read(source := select.select([terminal, 0], [], [])[0][0], 4096):
                while typed:
                    typed = typed[os.write(1 if source else terminal, typed) :]
    finally:
        signal.signal(signal.SIGWINCH, resized)
        os.close(terminal)
        with contextlib.suppress(termios.error):
            termios.tcsetattr(0, termios.TCSAFLUSH, modes)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
