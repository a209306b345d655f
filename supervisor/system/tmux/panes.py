"""What is done to panes. Each is addressed by its id, and known by the launch number that tags it."""

import contextlib
import os
import secrets
import shutil
import signal
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from ...agents.states import Screen
from .private_server import SESSION, TmuxServer
from .syntax import LinkLost, TmuxCommand, TmuxError, literal

_LIFE = "#{pane_id} #{@launch} #{pane_pid} #{pane_dead} #{pane_dead_status} #{pane_dead_signal} #{pid}"
_LOOK = "#{@launch} #{pane_dead} #{cursor_x} #{cursor_y} #{cursor_flag} #{pane_title}"
_TYPIST = "#{?client_control_mode,,#{?client_readonly,,#{pane_id} #{client_activity}}}"
_LIST = ("list-panes", "-s", "-t", f"={SESSION}:")
# These describe the caller's terminal, and would mislead a program in a pane.
_TERMINAL = {"TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE", "COLUMNS", "LINES"}
PLAIN, COLOURED, UNWRAPPED, LAST_OUTPUT = (), ("-e",), ("-J",), ("-J", "-S", "-200")


@dataclass(frozen=True, slots=True)
class Pane:
    id: str
    launch: int
    pid: int
    dead: bool = False
    exit_status: int | None = None  # As a shell gives it: 128 plus the number of a signal.


@dataclass(frozen=True, slots=True)
class Tags:
    launch: int
    group: str = ""
    label: str = ""  # For the status line.
    note: str = ""


async def create(
    server: TmuxServer,
    argv: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    tags: Tags,
    *,
    brief: bool = False,
) -> Pane:
    """Makes and tags the pane in one go. Nothing here passes through a process's arguments but `argv`."""
    name = f"launch-{tags.launch}-{secrets.token_hex(4)}"
    # tmux would hand a lone word to a shell. `nice` by 0 only executes it.
    program = argv if len(argv) > 1 else [shutil.which("nice") or "/usr/bin/nice", "-n", "0", *argv]
    given = {**env, "PWD": str(folder)}
    variables = [word for name in given.keys() - _TERMINAL for word in ("-e", f"{name}={given[name]}")]
    window = ["new-window", "-d", "-t", f"={SESSION}:", "-n", name, "-c", literal(str(folder))]
    options = {
        "@launch": str(tags.launch),
        "@group": quote(tags.group),
        "@label": tags.label.replace("#", "##"),
        "@note": quote(tags.note),
    }
    # tmux overwrites SHELL with this option, which it refuses to set to a program that is not there.
    shell = env.get("SHELL", "")
    usable = os.path.isabs(shell) and os.access(shell, os.X_OK)
    # tmux 3.3 often drops what a program writes as it exits, unless the pane is piped. A program that is
    # not brief is piped only through its first screen, since copying its redraws would cost CPU.
    drain = f"PATH=$PATH:/usr/bin:/bin; exec {'cat' if brief else 'head -c 4096'} >/dev/null"
    _, made, *_ = await server.run(
        ("set-option", "-g", "default-shell", shell if usable else "/bin/sh"),
        [*window, "-P", "-F", "#{pane_id} #{pane_pid}", *variables, "--", *program],
        *(("set-option", "-p", "-t", f"={SESSION}:={name}", "--", *each) for each in options.items()),
        ("pipe-pane", "-t", f"={SESSION}:={name}", drain),
    )
    pane, pid = made.split()
    return Pane(pane, tags.launch, int(pid))


async def notes(server: TmuxServer, group: str | None = None) -> dict[Pane, str]:
    """Every pane of ours, or those of one group, with the note that it was created with."""
    wanted = "#{@launch}" if group is None else f"#{{==:#{{@group}},{quote(group)}}}"
    (rows,) = await server.run((*_LIST, "-f", wanted, "-F", f"{_LIFE} #{{@note}}"))
    return {_pane(life): unquote(note) for life, note in (row.rsplit(" ", 1) for row in rows.splitlines())}


async def list_panes(server: TmuxServer) -> tuple[dict[int, Pane], dict[str, float]]:
    """Our panes by launch, and for each pane that a person can type in, the seconds since they did."""
    lives, clients = await server.run(
        (*_LIST, "-f", "#{@launch}", "-F", _LIFE), ("list-clients", "-F", _TYPIST)
    )
    typists = sorted((int(at), pane) for pane, at in map(str.split, filter(None, clients.splitlines())))
    panes = {pane.launch: pane for pane in map(_pane, lives.splitlines())}
    return panes, {pane: time.time() - at for at, pane in typists}


async def is_viewed(server: TmuxServer, pane: Pane) -> bool:
    """Whether a person is attached to its window, if only to watch."""
    window, shown = await server.run(
        ("display-message", "-p", "-t", pane.id, "#{window_id}"),
        ("list-clients", "-F", "#{?client_control_mode,,#{window_id}}"),
    )
    return window.strip() in shown.split()


def _pane(row: str) -> Pane:
    pane, launch, pid, dead, status, killer, server = row.split(" ")
    code = int(status) if status else 128 + _signal_number(killer) if killer else None
    if dead == "1" and code is None:
        # tmux built with utempter can lose the signal that makes it collect the status.
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(server), signal.SIGCHLD)
    return Pane(pane, int(launch), int(pid), dead == "1", code)


def _signal_number(name: str) -> int:
    return int(name) if name.isdigit() else getattr(signal, f"SIG{name.upper()}", 0)


async def capture(
    server: TmuxServer, pane: Pane, style: TmuxCommand = PLAIN, *, even_dead: bool = False
) -> Screen | None:
    """None if the pane is no more, or its program has exited."""
    try:
        text, facts = await server.run(
            ("capture-pane", "-p", *style, "-t", pane.id), ("display-message", "-p", "-t", pane.id, _LOOK)
        )
    except LinkLost:
        raise
    except TmuxError:
        return None
    launch, dead, x, y, visible, title = facts.split(" ", 5)
    if launch != str(pane.launch):
        return None  # A new server gives out the same ids again.
    return Screen(text, title, (int(x), int(y)), visible == "1") if even_dead or dead != "1" else None


async def texts_of(server: TmuxServer, ids: Sequence[str]) -> list[str]:
    """Far cheaper than a capture of each, but it does not tell whose each pane is, or whether it lives."""
    return await server.run(*(("capture-pane", "-p", "-t", pane) for pane in ids))


def paste(pane: Pane, text: str) -> list[TmuxCommand]:
    buffer = f"message-{pane.launch}"
    return [
        _leave_copy_mode(pane),
        ("set-buffer", "-b", buffer, "--", text),
        ("paste-buffer", "-p", "-d", "-b", buffer, "-t", pane.id),
    ]


def press(pane: Pane, *keys: str) -> list[TmuxCommand]:
    return [_leave_copy_mode(pane), ("send-keys", "-t", pane.id, "--", *keys)]


def type_in(pane: Pane, text: str) -> list[TmuxCommand]:
    return [_leave_copy_mode(pane), ("send-keys", "-l", "-t", pane.id, "--", text)]


def _leave_copy_mode(pane: Pane) -> TmuxCommand:
    """Someone may have scrolled back and left; keys would then go to tmux."""
    return ("copy-mode", "-q", "-t", pane.id)


def mark(pane: Pane, name: str, value: str) -> TmuxCommand:
    """Run together with keys, it is left if and only if they went. It outlives the supervisor."""
    return ("set-option", "-p", "-t", pane.id, "--", f"@{name}", value)


async def read_mark(server: TmuxServer, pane: Pane, name: str) -> str:
    return (await server.run(("display-message", "-p", "-t", pane.id, f"#{{@{name}}}")))[0]


async def remove(server: TmuxServer, pane: Pane) -> None:
    """A pane that a person split off from it is theirs, and stays."""
    try:
        await server.run(("kill-pane", "-t", pane.id))
    except LinkLost:
        raise
    except TmuxError:
        return  # It went by itself.
    finally:
        if server.stream:
            server.stream.forget(pane.id)
