"""The first thing that runs on a host. Sent as text, so it imports nothing of ours, and suits an old Python.

It unpacks the worker's code, unless an earlier start has, and runs it.
"""

import io
import os
import runpy
import shutil
import sys
import tarfile
import tempfile
import time

GREETING = b"wavedeck-worker "
OLDEST = (3, 11)
UNUSED_FOR = 30 * 86400  # Agents that an earlier version started still run its hooks.


def unpack_and_run(digest: str, module: str) -> None:
    if sys.version_info < OLDEST:
        sys.exit(f"Its Python is {sys.version.split()[0]}. Install 3.11 or newer, and name it as `python`.")
    data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    versions = os.path.join(data, "wavedeck", "workers")
    folder = os.path.join(versions, digest)
    try:
        os.makedirs(versions, mode=0o700, exist_ok=True)
        present = os.path.isdir(folder)
        os.write(1, b"\n" + GREETING + (b"present\n" if present else b"missing\n"))
        if not present:
            _unpack(versions, folder)
        os.utime(folder)
    except OSError as error:
        sys.exit(f"Cannot write {versions}: {error.strerror}. It needs a HOME that it can write.")
    sys.path.insert(0, folder)
    runpy.run_module(module, run_name="__main__")


def _unpack(versions: str, folder: str) -> None:
    size = int(sys.stdin.buffer.readline())
    draft = tempfile.mkdtemp(dir=versions)
    with tarfile.open(fileobj=io.BytesIO(sys.stdin.buffer.read(size))) as archive:
        archive.extraction_filter = getattr(tarfile, "fully_trusted_filter", None)
        archive.extractall(draft)
    try:
        os.rename(draft, folder)
    except OSError:  # Another worker was quicker.
        shutil.rmtree(draft)
    for entry in os.scandir(versions):
        if entry.stat().st_mtime < time.time() - UNUSED_FOR:
            shutil.rmtree(entry.path, ignore_errors=True)
