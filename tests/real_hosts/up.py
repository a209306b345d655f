"""python -m tests.real_hosts.up [ssh] [podman] [kubernetes] [-- COMMAND...]

Runs a command, or a shell, beside those rigs. All of it ends with the command. It needs root, on Debian.
The tests start their own rigs: `python -m tests.real_hosts.up -- pytest tests/real_hosts`.
HOSTS_FOLDER says where downloads are kept.
"""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from .installs import install
from .kubernetes_rig import KubernetesRig
from .lab import LAB, PROGRAMS, UNSHARE, furnish
from .podman_rig import PodmanRig
from .ssh_rig import SshRig

RIGS = {"ssh": SshRig, "podman": PodmanRig, "kubernetes": KubernetesRig}
FOLDERS = "LAB_FOLDERS"  # It is set only on the way in.


def enter(arguments):
    env = os.environ | {FOLDERS: json.dumps(install(), default=str)}
    inside = ["catatonit", "--", sys.executable, "-m", __spec__.name, *arguments]
    lab = subprocess.Popen(["setpriv", "--pdeathsig=KILL", *UNSHARE, *inside], env=env)
    join = f"nsenter -t {lab.pid} -m -n -u -i -w --pid=/proc/{lab.pid}/ns/pid_for_children {LAB}/with bash"
    print(f"To end it: kill {os.getpid()}\nTo join it: {join}", file=sys.stderr)
    return lab.wait()


def serve(names, command):
    furnish(json.loads(os.environ.pop(FOLDERS)))
    rigs = [RIGS[name]() for name in names]
    env = {"PATH": os.pathsep.join(map(str, [PROGRAMS, Path(sys.executable).parent, os.environ["PATH"]]))}
    for rig in rigs:
        env |= rig.env
    settings = "[hosts.local]\nmax_agents = 0\n" + "".join(rig.settings for rig in rigs)
    (LAB / "hosts.toml").write_text(settings)
    (LAB / "with").write_text(f'#!/bin/sh\nexec env {shlex.join(map("=".join, env.items()))} "$@"\n')
    (LAB / "with").chmod(0o755)
    if rigs:
        agents = 'Hosts have `claude`, and the fake agent: `like = "claude"`, `command = ["fake-agent"]`.'
        print(
            f"# {LAB}/hosts.toml", settings, *(rig.advice for rig in rigs), agents, sep="\n", file=sys.stderr
        )
    return subprocess.run([LAB / "with", *command]).returncode


def main(arguments):
    divide = arguments.index("--") if "--" in arguments else len(arguments)
    names, command = arguments[:divide], arguments[divide + 1 :]
    if not arguments or set(names) - set(RIGS) or os.geteuid():
        return __doc__
    return serve(names, command or ["bash"]) if FOLDERS in os.environ else enter(arguments)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
