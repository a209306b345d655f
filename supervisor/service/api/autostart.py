"""Starts a repository's one supervisor, and waits for one to leave."""

import errno
import fcntl
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ...errors import MissingProgram, Refusal
from ...system.shortage import is_full, is_shortage
from ..project.paths import Project

PATIENCE = 90.0
FULL_DISK_PATIENCE = 5.0
SILENT_STARTS = 3


def start_supervisor(
    project: Project, dial: Callable[[], socket.socket | None], patience: float
) -> socket.socket:
    if not shutil.which("git"):
        raise MissingProgram("git")
    log, told, starts, began = project.log, 0, 0, time.monotonic()
    for _ in polls(project, patience):
        if connection := dial():
            return connection
        with supervisor_lock(project) as lock:
            gave_up = starts if lock is not None else time.monotonic() - began > FULL_DISK_PATIENCE
            if gave_up and is_full(project.state):  # Its log has no room to say so.
                raise Refusal(
                    f"The supervisor could not start: the disk of {project.state} is full. Make room."
                )
            if lock is None:
                continue
            with open(os.open(log, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "ab") as output:
                said = log.read_bytes()[told:].decode(errors="replace").strip() if starts else ""
                if said or starts == SILENT_STARTS:
                    cause = said.splitlines()[-1] if said else "It ended without a word."
                    raise Refusal(f"The supervisor could not start. {cause}\nIts log is {log}.")
                told, starts = output.tell(), starts + 1
                # -P keeps the repository's own modules from being imported in place of ours.
                keeper = [sys.executable, "-P", "-m", "wavedeck.supervisor.service.daemon.keeper"]
                subprocess.run(
                    [*keeper, str(lock), project.root, project.git_dir],
                    cwd="/",
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=[lock],
                    start_new_session=True,
                )
    raise AssertionError("polls refuses when its time is up")


def await_exit(project: Project, patience: float = PATIENCE) -> None:
    leaving = _holder(project)
    for _ in polls(project, patience):
        with supervisor_lock(project) as lock:
            if lock is not None or _holder(project) != leaving:
                return


def is_listening(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        return probe.connect_ex(str(path)) in (0, errno.EAGAIN)


def is_kept(project: Project) -> bool:
    """Whether a keeper holds the lock, so that a supervisor that does not answer is on its way."""
    try:
        with project.lock.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _holder(project: Project) -> str:
    try:
        return project.lock.read_text(errors="replace")
    except FileNotFoundError:
        return ""


def polls(project: Project, patience: float = PATIENCE) -> Iterator[None]:
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        yield
        time.sleep(0.01)
    raise Refusal(f"The supervisor (pid {_holder(project).strip()}) does not answer. See {project.log}.")


@contextmanager
def supervisor_lock(project: Project) -> Iterator[int | None]:
    """The lock's descriptor, or None if a supervisor holds it. A child that gets it keeps holding it."""
    try:
        project.make_private_folders()
        lock = os.open(project.lock, os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        advice = "" if is_shortage(error) else " It must be yours to write."
        raise Refusal(f"Cannot use {project.state}: {error.strerror}.{advice}") from None
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield None
        else:
            yield lock
    finally:
        os.close(lock)
