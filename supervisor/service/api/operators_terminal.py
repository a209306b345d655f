"""Gives the operator's terminal to a program, on this machine or another."""

import os
import signal
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

from .views import PrefixView

# A host may not know the terminal's own name, and some prefixes pass none.
ANY_TERMINAL = "TERM=xterm-256color"


def through_prefix(prefix: PrefixView, command: Sequence[str], *, terminal: bool) -> list[str]:
    """The command comes from the host, so its first word is kept from being an option of the prefix."""
    from ...system.hosts.transport import Prefix

    words = Prefix(tuple(prefix["words"]), tuple(prefix["with_terminal"]), prefix["joins"])
    return words.argv(["env", ANY_TERMINAL, *command], terminal=terminal)


def become_program(folder: str, program: str, argv: list[str], env: Mapping[str, str]) -> NoReturn:
    os.chdir(folder)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and the program would too.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(program, argv, env)
    except (OSError, ValueError) as error:
        print(f"{program}: {getattr(error, 'strerror', error)}.", file=sys.stderr)
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)
