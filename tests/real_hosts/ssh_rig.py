"""Machines with a real sshd, each 50 ms away. They share no file or process with the supervisor."""

import subprocess
from pathlib import Path

from tests.support.waiting import until

from .installs import FAR_USER, run
from .lab import LAB, OPERATORS_HOME, SYSTEM_PATH, UNSHARE, ip, start_apart, succeeds, users_folder

KEYS = OPERATORS_HOME / ".ssh"
# With pivot_root, since bubblewrap cannot start in a chroot.
BOOT = f"""set -e
hostname "$1"; mount --bind -o ro {LAB}/box root; cd root
for folder in tmp var/tmp run; do mount -t tmpfs tmpfs $folder; done
chmod 755 run; mkdir run/sshd run/old; cp ../key ../sshd_config /usr/bin/catatonit run
mount --bind ../home home; mount --bind {LAB}/agents usr/local/bin
mount --rbind /dev dev; mount --rbind /sys sys; mount -t proc proc proc
pivot_root . run/old; umount --lazy /run/old
exec /run/catatonit -- /usr/sbin/sshd -De -f /run/sshd_config
"""


class SshHost:
    def __init__(self, name, number):
        self.name, self.network, self.folder = name, f"10.200.{number}", LAB / name
        self.home = users_folder(self.folder / "home/far", FAR_USER)
        (self.folder / "root").mkdir()
        run("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", self.folder / "key")
        (self.folder / "home/keys").write_text((KEYS / "id_ed25519.pub").read_text())
        (self.folder / "sshd_config").write_text(
            "HostKey /run/key\nAuthorizedKeysFile /home/keys\nUsePAM no\n"
        )
        with open(KEYS / "known_hosts", "a") as file:
            file.write(f"{self.network}.2 {(self.folder / 'key.pub').read_text()}")
        with open(KEYS / "config", "a") as file:
            file.write(f"Host {name}\n  HostName {self.network}.2\n  User far\n")
        self.log = self.folder / "log"
        boot = [*UNSHARE, "sh", "-c", BOOT, "sh", name]
        self._pid = start_apart(boot, self.log, cwd=self.folder, env={"PATH": SYSTEM_PATH}).pid
        self._connect()
        until(lambda: succeeds("ssh", "-oBatchMode=yes", name, "true"), what=self.log.read_text)

    def _connect(self):
        """By two taps and a filter between them, since not every kernel has netem."""
        near, far, switch = self.name, f"{self.name}-far", self.folder / "switch"
        run("vde_switch", "--daemon", "--hub", "--tap", near, "--sock", switch)
        wire = ["wirefilter", "-v", f"{switch}:tap://{far}", "-d", "25"]
        self._wire = start_apart(wire, self.log, stdin=subprocess.PIPE)  # It ends when its stdin does.
        until(lambda: succeeds("ip", "link", "show", far), what=self.log.read_text)
        ip(
            f"link set {far} netns {self._pid}",
            f"addr add {self.network}.1/24 dev {near}",
            f"link set {near} up",
        )
        ip("link set lo up", f"link set {far} up", inside=self._pid)
        self.mend()

    def cut(self):
        """Neither end is told."""
        ip(f"addr flush dev {self.name}-far", inside=self._pid)

    def mend(self):
        address = f"addr replace {self.network}.2/24 dev {self.name}-far"
        ip(address, f"route replace default via {self.network}.1", inside=self._pid)

    def shell(self, script):
        """Runs it there as the user, whether or not the link is cut, and returns what it prints."""
        first = Path(f"/proc/{self._pid}/task/{self._pid}/children").read_text().split()[0]
        enter = ["nsenter", f"--target={first}", "--all", f"--setuid={FAR_USER}", f"--setgid={FAR_USER}"]
        env = {"PATH": f"/usr/local/bin:{SYSTEM_PATH}", "HOME": "/home/far"}
        return run(*enter, "sh", "-c", f"cd; {script}", env=env, stdout=subprocess.PIPE, text=True).stdout


class SshRig:
    def __init__(self, names=("east", "west")):
        KEYS.mkdir(mode=0o700)
        run("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", KEYS / "id_ed25519")
        self.hosts = {name: SshHost(name, number) for number, name in enumerate(names, 1)}
        self.env = {}
        self.settings = "".join(f'[hosts.{name}]\nssh = "{name}"\n' for name in self.hosts)
        self.advice = "\n".join(
            f"`ip link set {it.name} down` cuts its link, and `up` mends it. Its home is {it.home}."
            for it in self.hosts.values()
        )

    def cut(self):
        for host in self.hosts.values():
            host.cut()

    def mend(self):
        for host in self.hosts.values():
            host.mend()

    def containers(self):
        return []

    def specs(self):
        return ""
