"""Faults that tests bring on a running supervisor, and the check that nothing is left of it."""

import errno
import os
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from functools import cache

import psutil

from .waiting import until

NAMESPACE = ("unshare", "-rm")
MOUNT = ("mount", "-t", "tmpfs", "-o", "size=24m", "none")


@contextmanager
def failing_disk(repo):
    """Every write to the store fails, as on a full disk."""
    with closing(sqlite3.connect(repo.root / ".git/wavedeck/store.sqlite", timeout=60)) as db:
        tables = ("events", "records")
        for table in tables:
            fail = "SELECT RAISE(ABORT, 'database or disk is full')"
            db.execute(f"CREATE TRIGGER full_{table} BEFORE INSERT ON {table} BEGIN {fail}; END")
        try:
            yield
        finally:
            for table in tables:
                db.execute(f"DROP TRIGGER full_{table}")


@cache
def why_no_small_disk():
    """Empty if a process started under `NAMESPACE` may mount one."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            done = subprocess.run([*NAMESPACE, *MOUNT, folder], text=True, capture_output=True)
        except FileNotFoundError:
            return "unshare is not installed"
    return (done.stderr.strip() or "mount failed") if done.returncode else ""


def mount_small_disk(folder):
    """Only for a process started under `NAMESPACE`, with which the disk goes."""
    folder.mkdir()
    subprocess.run([*MOUNT, folder], check=True)


def fill_disk(filler, leave=0):
    """Grows a file at the top of a small disk until only `leave` bytes are free."""
    assert os.path.ismount(filler.parent), "this would fill the machine's own disk"
    with open(filler, "ab", buffering=0) as file:
        try:
            while True:
                file.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        file.truncate(max(0, file.tell() - leave))


def _suspend_all(repo):
    """Parents first, since tmux wakes a pane that it sees stop. Then whatever was forked meanwhile."""
    stopped, quiet = [], 0
    while quiet < 2:  # A process shows no environment in the middle of an exec.
        fresh = [process for process in processes_of(repo) if process not in stopped]
        quiet = 0 if fresh else quiet + 1
        for process in fresh:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
                stopped.append(process)
    return stopped


@contextmanager
def frozen(repo):
    """Every process of the scratch HOME stands still."""
    processes = _suspend_all(repo)
    try:
        yield [process for process in processes if process.is_running()]
    finally:
        for process in reversed(processes):
            with suppress(psutil.NoSuchProcess):
                process.resume()


def reboot(repo):
    """Ends every process of the scratch HOME, and none sees another go. Returns those that there were."""
    processes = _suspend_all(repo)
    for process in reversed(processes):  # A stopped child that outlived its parent would be sent SIGCONT.
        with suppress(psutil.NoSuchProcess):
            process.kill()
    until(lambda: not set(processes) & set(processes_of(repo)))
    return processes


def processes_of(repo):
    """The living processes that came from this repository's scratch HOME, or name it."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            ours = process.environ().get("HOME") == str(repo.home) or f"{repo.home}/" in " ".join(
                process.cmdline()
            )
            if ours and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def supervisor_of(repo):
    with suppress(psutil.Error, OSError, ValueError):
        process = psutil.Process(int(repo.read(".git/wavedeck/lock")))
        if process.environ().get("HOME") == str(repo.home):
            return process
    return None
