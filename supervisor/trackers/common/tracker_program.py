"""Runs a tracker's program, and ends it if it hangs or floods."""

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...errors import Refusal
from . import limits
from .values import UNPRINTABLE

COMPLAINT_BYTES = 400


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


def ask(command: Sequence[str], arguments: Sequence[str], root: Path, env: Mapping[str, str]) -> TrackerReply:
    call = f"`{shlex.join([*command, *arguments[:3]])}`"
    # Files, not pipes: a server that the program leaves running would hold a pipe open.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                [*command, *arguments],
                cwd=root,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise Refusal(
                f"{call} cannot be started ({getattr(error, 'strerror', error)}). "
                "Check that it is executable, and `command` under [tracker] in .wavedeck/config.toml."
            ) from None
        _await(process, call, (output.fileno(), errors.fileno()))
        output.seek(0)
        errors.seek(max(0, os.fstat(errors.fileno()).st_size - COMPLAINT_BYTES))
        complaint = UNPRINTABLE.sub(" ", errors.read(COMPLAINT_BYTES).decode(errors="replace")).strip(" .")
        return TrackerReply(call, process.returncode, output.read(limits.BOARD_BYTES), complaint)


def _await(process: "subprocess.Popen[bytes]", call: str, files: Sequence[int]) -> None:
    deadline = time.monotonic() + limits.CALL_SECONDS
    try:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.01)
            if sum(os.fstat(file).st_size for file in files) > limits.BOARD_BYTES:
                size = limits.BOARD_BYTES // limits.MEGABYTE
                raise Refusal(f"{call} printed over {size} MB, the limit. Make it print less.")
            if process.returncode is not None:
                return
            if time.monotonic() > deadline:
                raise Refusal(
                    f"{call} did not finish in {limits.CALL_SECONDS} s, and was ended. "
                    "Run it by hand to see why."
                )
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
