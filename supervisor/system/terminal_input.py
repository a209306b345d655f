"""Tells, from Linux's /proc, whether a terminal's foreground processes wait for someone to type."""

import contextlib
import os
import platform
import re
import struct
import termios
from dataclasses import dataclass
from pathlib import Path

from .processes import glimpse_family

# The system calls that wait for input.
GENERIC_CALLS = {63: "read", 65: "read", 72: "select", 73: "ppoll", 22: "epoll", 441: "epoll2"}
GENERIC_CALLS |= {128: "resumed"}
X86_CALLS = {0: "read", 19: "read", 23: "select", 270: "select", 7: "poll", 271: "ppoll"}
X86_CALLS |= {232: "epoll", 281: "epoll", 441: "epoll2", 219: "resumed"}
CALLS = {"x86_64": X86_CALLS, "aarch64": GENERIC_CALLS, "riscv64": GENERIC_CALLS}
POLL_IN, NO_LIMIT = 1, 0xFFFFFFFF
MOST_HANDLES = 1024
PSEUDO_TERMINALS = 136
WATCHED = re.compile(r"^tfd: *(\d+) events: *([0-9a-f]+)", re.MULTILINE)
# Where in the kernel a thread sleeps.
IN_READ = re.compile("wait_woken|tty_read")
IN_POLL = re.compile("select|poll")
ELSEWHERE = re.compile("nanosleep|do_wait|pipe|futex|sigsuspend|sigtimedwait|pause|sk_wait|unix_stream")


@dataclass(frozen=True, slots=True)
class Terminal:
    path: str
    is_raw: bool  # A line editor or a full-screen program has it.
    has_reader: bool  # Some thread is blocked in a read of it.


def awaits_input(pid: int) -> bool | None:
    """Whether a process that has `pid`'s terminal does nothing but wait to read it.

    None if that cannot be told, as when a program listens for keys while it does something else.
    """
    try:
        _, _, _, _, device, foreground = _facts(pid)[:6]
        terminal = _terminal(int(device))
    except (OSError, termios.error):
        return None
    verdicts: set[bool | None] = set()
    parents = set()
    for process in reversed(glimpse_family(pid)):  # Children first.
        try:
            state, parent, group = _facts(process.pid)[:3]
            parents.add(int(parent))
            if group == foreground and state != "Z":
                verdicts.add(_process_waits(process.pid, terminal, childless=process.pid not in parents))
        except (OSError, ValueError, OverflowError, struct.error):  # It has moved on meanwhile.
            verdicts.add(None)
    if True in verdicts:
        return True
    return False if verdicts == {False} and not (terminal.is_raw or terminal.has_reader) else None


def _facts(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()


def _terminal(device: int) -> Terminal:
    if os.major(device) != PSEUDO_TERMINALS:
        raise OSError("It has no terminal.")
    path = f"/dev/pts/{os.minor(device)}"
    handle = os.open(path, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
    try:
        is_raw = not termios.tcgetattr(handle)[3] & termios.ICANON
        try:
            os.read(handle, 0)  # Takes nothing, but needs the lock that a blocked reader holds.
        except BlockingIOError:
            return Terminal(path, is_raw, has_reader=True)
        return Terminal(path, is_raw, has_reader=False)
    finally:
        os.close(handle)


def _process_waits(pid: int, terminal: Terminal, *, childless: bool) -> bool | None:
    process = Path(f"/proc/{pid}")
    handles = {}
    for link in (process / "fd").iterdir():
        with contextlib.suppress(OSError):
            handles[int(link.name)] = os.readlink(link)
    keys = {number for number, it in handles.items() if it in (terminal.path, "/dev/tty")}
    if not keys:
        return False
    online = any(it.startswith("socket:") for it in handles.values())
    is_alone = childless and not online  # So no answer of any other kind is on its way.
    verdicts = {}
    for thread in (process / "task").iterdir():
        try:
            verdicts[thread.name] = _by_call(thread, keys, is_alone)
        except (PermissionError, KeyError):  # Only a debugger may see the call, on Ubuntu for one.
            verdicts[thread.name] = _by_channel(thread, terminal, is_alone)
    # Another thread may listen for keys all the time, whatever the program is doing.
    return verdicts.get(str(pid)) or (False if set(verdicts.values()) == {False} else None)


def _by_call(thread: Path, keys: set[int], is_alone: bool) -> bool | None:
    number, *words = (thread / "syscall").read_text().split()
    if number == "running":
        return None  # It may be on its way to the read.
    given = [int(word, 16) for word in words]
    match call := CALLS[platform.machine()].get(int(number)):
        case "read":
            return given[0] in keys
        case "select":
            count = min(given[0], MOST_HANDLES) if given[1] else 0
            bits = int.from_bytes(_memory(thread, given[1], (count + 7) // 8), "little")
            watched, endless = {each for each in range(count) if bits >> each & 1}, not given[4]
        case "poll" | "ppoll":
            entries = struct.iter_unpack("ihh", _memory(thread, given[0], 8 * min(given[1], MOST_HANDLES)))
            watched = {each for each, events, _ in entries if events & POLL_IN}
            endless = not given[2] if call == "ppoll" else given[2] & NO_LIMIT == NO_LIMIT
        case "epoll" | "epoll2":
            listed = WATCHED.findall((thread / "fdinfo" / str(given[0])).read_text())
            watched = {int(each) for each, events in listed if int(events, 16) & POLL_IN}
            endless = not given[3] if call == "epoll2" else given[3] & NO_LIMIT == NO_LIMIT
        case "resumed":
            return None  # A poll or a sleep, after a stop or a laptop's sleep. Which of them is not shown.
        case _:
            return False
    if not watched & keys:
        return False
    return True if endless and (watched <= keys or is_alone) else None


def _memory(thread: Path, address: int, size: int) -> bytes:
    with open(thread / "mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)


def _by_channel(thread: Path, terminal: Terminal, is_alone: bool) -> bool | None:
    channel = (thread / "wchan").read_text()
    if IN_READ.search(channel):
        return terminal.has_reader
    if IN_POLL.search(channel):
        return True if terminal.is_raw and is_alone else None
    return False if ELSEWHERE.search(channel) else None
