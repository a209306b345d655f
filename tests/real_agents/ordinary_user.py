"""Lets a test that root has started run as an ordinary user, who exists only in its mount namespace."""

import contextlib
import ctypes
import itertools
import os
import pwd
import stat
import subprocess
from pathlib import Path

CLONE_NEWNS = 0x20000
HOME = Path("/home/tester")


@contextlib.contextmanager
def ordinary_user(scratch, needed):
    """Yields an empty home folder. `needed` stay readable, even if they lie in root's own."""
    if os.geteuid():
        yield scratch
        return
    assert ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0, "No mount namespace can be made here."
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    taken = {user.pw_uid for user in pwd.getpwall()}
    first = 20_000 + os.getpid() % 30_000  # Or two runs of the suite would share their processes.
    user = next(number for number in itertools.count(first) if number not in taken)
    with contextlib.ExitStack() as undo:

        def mount(*words, handles=()):
            subprocess.run(["mount", "--no-mtab", "--no-canonicalize", *words], check=True, pass_fds=handles)
            undo.callback(subprocess.run, ["umount", "--no-mtab", "--lazy", words[-1]], check=True)

        lines = {"passwd": f"tester:x:{user}:{user}::{HOME}:/bin/bash\n", "group": f"tester:x:{user}:\n"}
        for name, line in lines.items():
            (scratch / name).write_text(Path("/etc", name).read_text() + line)
            mount("--bind", scratch / name, f"/etc/{name}")
        handles = {path: os.open(path, os.O_PATH) for path in sorted(map(Path.resolve, needed))}
        closed = {up for path in handles for up in path.parents if not up.stat().st_mode & stat.S_IXOTH}
        covered = sorted({Path("/tmp"), HOME.parent, *closed})
        for folder in covered:
            folder.mkdir(parents=True, exist_ok=True)
            mount("-t", "tmpfs", "tmpfs", folder)
        for path, handle in handles.items():
            undo.callback(os.close, handle)
            if any(map(path.is_relative_to, covered)):
                path.mkdir(parents=True, exist_ok=True)
                mount("--bind", f"/proc/self/fd/{handle}", path, handles=[handle])
        HOME.mkdir(mode=0o700)
        os.chown(HOME, user, user)
        # Only this process keeps the way back. A program that it starts has no saved id of root's.
        undo.callback(os.setgroups, os.getgroups())
        undo.callback(os.setresgid, *os.getresgid())
        undo.callback(os.setresuid, *os.getresuid())
        os.setgroups([])
        os.setresgid(user, user, user)
        os.setresuid(user, user, 0)
        yield HOME
