"""What containers and pods share: their label, what runs in them, and how their engine is called."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ...errors import last_lines
from ..programs import folder_or_root, run_program
from .transport import Unreachable

OWNER_LABEL = "wavedeck/owner"
CALL_SECONDS = 60
ABANDONED_SECONDS = 4 * 86400  # Longer than a weekend with the laptop shut.

# It reaps orphans, and leaves once no worker has been there for long. A process that came by `exec` has no
# parent inside. One with a terminal is a person's, and may be left over from an attach that was killed.
FIRST_PROCESS = """\
import glob, signal, sys, time
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
def is_worker(path):
    try:
        fields = open(path, "rb").read().rpartition(b")")[2].split()
        return path != "/proc/1/stat" and fields[1] == fields[4] == b"0"
    except (OSError, IndexError):
        return False
limit, seen = float(sys.argv[1]), time.monotonic()
while time.monotonic() - seen < limit:
    time.sleep(min(60, limit / 10))
    if any(map(is_worker, glob.glob("/proc/[0-9]*/stat"))):
        seen = time.monotonic()
"""
# An image's own HOME may hold its toolchain, so it is kept if it can be written.
WITH_HOME = (
    "sh",
    "-c",
    '[ -w "${HOME:-/}" ] && [ "${HOME:-/}" != / ] || { export HOME=/var/tmp/home; mkdir -p "$HOME"; }; '
    'cd && exec "$@"',
    "sh",
)


def first_process(python: str) -> list[str]:
    return [python, "-IS", "-c", FIRST_PROCESS, str(ABANDONED_SECONDS)]


def call_engine(
    argv: Sequence[str], root: Path, env: Mapping[str, str], *, input: str = "", timeout: float = CALL_SECONDS
) -> str:
    try:
        done = run_program(argv, timeout=timeout, cwd=folder_or_root(root), env=env, input=input.encode())
    except FileNotFoundError:
        raise Unreachable(f"{argv[0]} is not on PATH. Install it.") from None
    except OSError as error:
        raise Unreachable(f"{argv[0]} cannot be started: {error.strerror}") from None
    if done.status:
        raise Unreachable(f"{argv[0]}: {last_lines(done.said, 1000) or f'exit status {done.status}'}")
    return done.text
