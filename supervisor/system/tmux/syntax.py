"""Writes commands in tmux's own language, so that any text stays text."""

import os
import re
from collections.abc import Sequence

from ...errors import Refusal
from ..shortage import tells_of_shortage

TmuxCommand = Sequence[str]

# Inside double quotes tmux gives these a meaning. It reads an octal escape as the plain byte.
_SPECIAL = re.compile(rb'[^ -~]|["\\$~#]')


class TmuxError(Refusal):
    """tmux refused a command."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        # Running out of terminals has a different errno on each system.
        self.shortage = tells_of_shortage(message) or "fork failed" in message


class LinkLost(TmuxError):
    """tmux did not answer, so the command may or may not have run."""


def command_line(commands: Sequence[TmuxCommand]) -> bytes:
    """tmux runs the commands of one line with nothing in between, and stops at the first that fails."""
    return b" ; ".join(b" ".join(map(_quote, command)) for command in commands) + b"\n"


def _quote(word: str) -> bytes:
    if "\0" in word:
        raise TmuxError("tmux cannot pass on text that holds a NUL character. Remove it.")
    return b'"%s"' % _SPECIAL.sub(lambda found: b"\\%03o" % found[0][0], os.fsencode(word))


def literal(text: str) -> str:
    """For the arguments that tmux expands as formats."""
    # `#[` and `##[` pass through expansion untouched, so a run of signs before a bracket is left alone.
    return re.sub(r"#(?!#*\[)", "##", text)
