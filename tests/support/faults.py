"""Faults that tests bring on a running supervisor, and the check that nothing is left of it."""

import sqlite3
from contextlib import closing, contextmanager, suppress

import psutil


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
