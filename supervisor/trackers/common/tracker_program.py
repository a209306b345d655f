"""Runs a tracker's program, and ends it if it hangs or floods."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...errors import Refusal
from ...system.programs import run_program
from . import limits
from .values import decode, printable_line

COMPLAINT_LENGTH = 400


@dataclass(frozen=True)
class TrackerReply:
    call: str  # For messages.
    code: int
    output: bytes
    complaint: str

    def checked(self) -> bytes:
        if self.code:
            cause = self.complaint or "it gave no reason"
            raise Refusal(
                f"{self.call} failed with exit code {self.code}: {cause}. Run it by hand to see more."
            )
        return self.output

    def text(self) -> str:
        return decode(self.checked())


def call_tracker(
    command: Sequence[str], arguments: Sequence[str], root: Path, env: Mapping[str, str]
) -> TrackerReply:
    call = f"`{shlex.join([*command, *arguments[:3]])}`"
    try:
        outcome = run_program(
            [*command, *arguments],
            cwd=root,
            env=env,
            timeout=limits.CALL_SECONDS,
            max_output=limits.BOARD_BYTES,
        )
    except (OSError, ValueError) as error:
        raise Refusal(
            f"{call} cannot be started ({getattr(error, 'strerror', error)}). "
            "Check that it is executable, and `command` under [tracker] in .wavedeck/config.toml."
        ) from None
    if outcome.exceeded == "output":
        size = limits.BOARD_BYTES // limits.MEGABYTE
        raise Refusal(f"{call} printed over {size} MB, the limit. Make it print less.")
    if outcome.exceeded:
        raise Refusal(
            f"{call} did not finish in {limits.CALL_SECONDS} s, and was ended. Run it by hand to see why."
        )
    complaint = printable_line(outcome.said[-COMPLAINT_LENGTH:]).strip(" .")
    return TrackerReply(call, outcome.status, outcome.out, complaint)
