"""Rootless podman, with the image loaded. Its containers have no network."""

import subprocess

from .installs import IMAGE
from .lab import AS_USER, LAB, PROGRAMS, SYSTEM_PATH, users_folder

HOME = LAB / "podman"
CONFIG = """[containers]
netns = "none"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
"""
# The tests are root's, so the podman on their PATH becomes the ordinary user first.
# Left to choose, it takes the driver `vfs`, which copies the whole image into memory for each container.
WRAPPER = f"""#!/bin/sh
cd /
exec {" ".join(AS_USER)} env HOME={HOME} XDG_RUNTIME_DIR={HOME}/run TMPDIR={HOME} PATH={SYSTEM_PATH} \\
  CONTAINERS_CONF={HOME}/containers.conf STORAGE_DRIVER=overlay podman "$@"
"""


class PodmanRig:
    def __init__(self):
        users_folder(HOME)
        users_folder(HOME / "run").chmod(0o700)
        (HOME / "containers.conf").write_text(CONFIG)
        (PROGRAMS / "podman").write_text(WRAPPER)
        (PROGRAMS / "podman").chmod(0o755)
        self.podman("load", "--quiet", "--input", LAB / "images/box.tar")
        self.env = {}
        self.settings = f'[hosts.boxes]\ncontainer = {{ image = "{IMAGE}", engine = "podman" }}\n'
        self.advice = "`podman` is the rootless one."

    def podman(self, *words, check=True):
        argv = [PROGRAMS / "podman", *words]
        return subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=check).stdout

    def mend(self):
        """It has no link to cut."""

    def containers(self):
        return self.podman("ps", "--all", "--format={{.Names}}").split()

    def specs(self):
        """One may end between the list and the look, which podman counts as a failure."""
        shown = self.podman("inspect", *self.containers(), check=False)
        assert IMAGE in shown
        return shown

    def delete(self, container):
        self.podman("rm", "--force", "--time=0", container)
