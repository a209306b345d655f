"""Finds out whether a sandbox can start here, by starting one."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from ..executor import LocalExecutor
from .bubblewrap import find_bwrap
from .confined import ConfinedExecutor
from .spec import Sandbox

TIMEOUT = 20.0
INSTALLERS = {
    "apt-get": "apt-get install",
    "dnf": "dnf install",
    "pacman": "pacman -S",
    "zypper": "zypper install",
    "apk": "apk add",
}
APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
APPARMOR_MEND = (
    "sudo apt-get install apparmor-profiles"
    " && sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/"
    " && sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
)
SWITCHES = {"user/max_user_namespaces": 15000, "kernel/unprivileged_userns_clone": 1}
CONTAINER_SIGNS = (
    "/.dockerenv",
    "/run/.containerenv",
    "/run/systemd/container",
    "/run/secrets/kubernetes.io",
)


def trouble() -> str | None:
    """Why not, with the mend. Blocks."""
    if sys.platform != "linux":
        return "The sandbox needs Linux. To confine agents, run wavedeck in a Linux virtual machine."
    if not find_bwrap():
        install = next((line for tool, line in INSTALLERS.items() if shutil.which(tool)), None)
        how = f": sudo {install} bubblewrap" if install else " with the system's package manager."
        return f"bubblewrap is not installed. Install it{how}"
    executor = ConfinedExecutor(LocalExecutor(""), lambda env: Sandbox((), env), lambda endpoint: None)
    try:
        outcome = executor.run(
            ["/bin/sh", "-c", ":"], Path("/"), env={}, input=b"", timeout=TIMEOUT, online=True
        )
    except OSError as error:
        return f"The sandbox cannot start: {error}."
    if not outcome.status:
        return None
    said = outcome.said.rpartition("\n")[2].rstrip(".") or f"exit status {outcome.status}"
    return f"The sandbox cannot start ({said}). {_mend()}"


def _mend() -> str:
    if any(map(os.path.exists, CONTAINER_SIGNS)):
        return (
            "This is a container, and most forbid user namespaces. Let the container be the sandbox, or"
            " start it with seccomp, AppArmor and systempaths unconfined (--security-opt)."
        )
    if _setting(APPARMOR) == "1" and os.geteuid():
        return f"AppArmor keeps bubblewrap from making user namespaces. Allow it, once: {APPARMOR_MEND}"
    for name, wanted in SWITCHES.items():
        if _setting(Path("/proc/sys", name)) == "0":
            return f"User namespaces are off. Allow them: sudo sysctl {name.replace('/', '.')}={wanted}"
    return "It needs bubblewrap 0.6 or later, and user namespaces, which most containers forbid."


def _setting(path: Path) -> str | None:
    with suppress(OSError):
        return path.read_text().strip()
    return None
