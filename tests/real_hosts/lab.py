"""The namespaces that hold the rigs and whatever uses them. They have no way out, and end with their command.

The rigs' files are in memory, and their users exist only here.
"""

import os
import subprocess
from pathlib import Path

from tests.support.waiting import until

from .installs import run

LAB = Path("/run/lab")
PROGRAMS = LAB / "bin"  # It goes first on the PATH.
OPERATORS_HOME = LAB / "operator"  # ssh takes the home from /etc/passwd, and not from HOME.
ADDRESS = "10.200.0.1"  # The ssh hosts and the pods reach a server that listens here.
USER = 23000  # Who runs podman and the node. A kubelet that is root would change the machine's sysctls.
AS_USER = ("setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups")
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
UNSHARE = ("unshare", "--mount", "--net", "--pid", "--uts", "--ipc", "--fork", "--kill-child", "--mount-proc")


def furnish(folders):
    """Call it first in the new namespaces. `folders` appear in LAB, where any user can read them."""
    is_apart = os.getppid() == 1 and Path("/proc/1/comm").read_text() == "catatonit\n"
    assert is_apart, "This would change the machine's own mounts."
    for folder, mode in {"/run": 755, "/dev/shm": 1777}.items():  # podman keeps its locks in the second.
        run("mount", "-t", "tmpfs", "-o", f"mode={mode}", "tmpfs", folder)
    for folder in (PROGRAMS, OPERATORS_HOME):
        folder.mkdir(parents=True)
    for name, folder in folders.items():
        run("mount", "--mkdir", "--bind", "-o", "ro", folder, LAB / name)
    others = [line for line in Path("/etc/passwd").read_text().splitlines() if not line.startswith("root:")]
    users = [f"root:x:0:0::{OPERATORS_HOME}:/bin/bash", f"rig:x:{USER}:{USER}::{LAB}/podman:/bin/sh", *others]
    for name, lines in {
        "passwd": users,
        "subuid": ["rig:500000:65536"],
        "subgid": ["rig:500000:65536"],
    }.items():
        (LAB / name).write_text("\n".join(lines) + "\n")
        run("mount", "--bind", LAB / name, f"/etc/{name}")
    run("mount", "--make-rshared", "/")  # Among the rigs only. podman asks for it.
    ip("link set lo up", f"addr add {ADDRESS}/32 dev lo")


def ip(*commands, inside=None):
    """`inside` is a process whose network is meant."""
    enter = ["nsenter", f"--target={inside}", "--net"] if inside else []
    run(*enter, "ip", "-batch", "-", input="\n".join(commands) + "\n", text=True)


def users_folder(path, user=USER):
    path.mkdir(parents=True)
    os.chown(path, user, user)
    return path


def start_apart(argv, log, **options):
    """Starts a server, and returns once it has a network of its own, if it is to have one."""
    with open(log, "a") as file:
        streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
        process = subprocess.Popen(list(map(str, argv)), start_new_session=True, **streams | options)
    if "--net" in argv:
        until(lambda: os.readlink(f"/proc/{process.pid}/ns/net") != os.readlink("/proc/self/ns/net"))
    return process


def succeeds(*argv, **options):
    return not subprocess.run(list(map(str, argv)), capture_output=True, **options).returncode
