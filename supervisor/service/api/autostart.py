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

from ...errors import Refusal
from ..project.paths import Project

PATIENCE = 90.0
LOG_LIMIT = 1 << 20


def start_supervisor(project: Project, dial: Callable[[], socket.socket | None]) -> socket.socket:
    if not shutil.which("git"):
        raise Refusal("git is not on PATH. Install git 2.38 or newer.")
    log, told = project.log, None
    for _ in polls(project):
        if connection := dial():
            return connection
        with supervisor_lock(project) as lock:
            if lock is None:
                continue
            if told is not None and (said := log.read_bytes()[told:].decode(errors="replace").strip()):
                raise Refusal(f"The supervisor could not start. {said.splitlines()[-1]}\nIts log is {log}.")
            with open(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as output:
                if output.tell() > LOG_LIMIT:
                    output.truncate(0)
                told = log.stat().st_size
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


def await_exit(project: Project) -> None:
    leaving = _holder(project)
    for _ in polls(project):
        with supervisor_lock(project) as lock:
            if lock is not None or _holder(project) != leaving:
                return


def stop_marker(project: Project) -> Path:
    """Stands for a `down` that no supervisor could record. One that started would launch the agents again."""
    return project.state / "stopped"


def is_listening(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        return probe.connect_ex(str(path)) in (0, errno.EAGAIN)


def _holder(project: Project) -> str:
    return project.lock.read_text()


def polls(project: Project) -> Iterator[None]:
    deadline = time.monotonic() + PATIENCE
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
        raise Refusal(f"Cannot use {project.state}: {error.strerror}. It must be yours to write.") from None
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield None
        else:
            yield lock
    finally:
        os.close(lock)
