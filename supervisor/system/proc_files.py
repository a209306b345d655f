"""What Linux tells of each process in /proc. `psutil_calls.py` has the same functions for other systems."""

import errno
import os
import re
from collections.abc import Hashable
from contextlib import suppress

TICKS = os.sysconf("SC_CLK_TCK")
# Places in `stat`, counted from the field after the name.
STATE, PARENT, TERMINAL, CPU, START = 0, 1, 4, slice(11, 15), 19
SWITCHES = re.compile(rb"ctxt_switches:\s+(\d+)")


def _read(name: str) -> bytes:
    with open(f"/proc/{name}", "rb", buffering=0) as file:
        return file.read()


def _stat(pid: int) -> list[bytes]:
    if not (found := _read(f"{pid}/stat").rpartition(b")")[2].split()):
        raise ProcessLookupError(pid)
    return found


def _target(link: str) -> str:
    path = os.readlink(link)
    return (
        path.removesuffix(" (deleted)") if path.endswith(" (deleted)") and not os.path.exists(path) else path
    )


def pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def boot_time() -> float:
    return float(_read("stat").partition(b"\nbtime ")[2].split()[0])


def entry(pid: int) -> tuple[Hashable, int, bool]:
    """What tells it from others that get its number, its parent, and whether it is a zombie."""
    stat = _stat(pid)
    return stat[START], int(stat[PARENT]), stat[STATE] == b"Z"


def start_time(pid: int) -> float:
    return boot_time() + int(_stat(pid)[START]) / TICKS


def program_name(pid: int) -> str:
    return os.fsdecode(_read(f"{pid}/comm").removesuffix(b"\n"))


def arguments(pid: int) -> list[str]:
    line = os.fsdecode(_read(f"{pid}/cmdline"))
    words = line.removesuffix("\0").split("\0") if line else []
    return words[0].split(" ") if len(words) == 1 else words  # A program that sets its title uses spaces.


def environment(pid: int) -> dict[str, str]:
    pairs = (each.partition("=") for each in os.fsdecode(_read(f"{pid}/environ")).split("\0"))
    return {variable: value for variable, equals, value in pairs if variable and equals}


def folder(pid: int) -> str:
    return _target(f"/proc/{pid}/cwd")


def has_terminal(pid: int) -> bool:
    return _stat(pid)[TERMINAL] != b"0"


def open_paths(pid: int) -> list[str]:
    found = []
    for handle in os.listdir(f"/proc/{pid}/fd"):
        try:
            with suppress(FileNotFoundError, ProcessLookupError):
                found.append(_target(f"/proc/{pid}/fd/{handle}"))
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENAMETOOLONG):
                raise
    return found


def activity(pid: int) -> tuple[float, int]:
    """Seconds of CPU, with those of the children that it has collected, and how often it has woken."""
    return sum(map(int, _stat(pid)[CPU])) / TICKS, sum(map(int, SWITCHES.findall(_read(f"{pid}/status"))))
