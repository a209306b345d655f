"""What the rigs need: programs from apt and conda-forge, a small Debian, and an image of it with agents."""

import fcntl
import hashlib
import io
import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from tests.agents.captures import PROFILES
from tests.support import fake_agent

CACHE = Path(os.environ.get("HOSTS_FOLDER") or Path(sys.prefix, "hosts")).resolve()
IMAGE, PAUSE_IMAGE = "localhost/box:1", "localhost/pause:1"
FAR_USER = 23001
PACKAGES = [
    "debootstrap",
    "iproute2",
    "openssh-client",
    "vde-switch",
    "vde-wirefilter",
    "podman",
    "catatonit",
    "uidmap",
    "containerd",
    "runc",
    "containernetworking-plugins",
    "openssl",
]
IN_THE_BOX = "git,tmux,python3,procps,ca-certificates,bubblewrap,openssh-server"
# A host's HOME starts empty, so the fake agent's scripts come in the repository.
FAKE_AGENT = """#!/bin/sh
[ ! -d home ] || cp -R home/. "$HOME"
exec python3 -IS /usr/local/bin/fake_agent.py "$@"
"""


def run(*argv, **options):
    return subprocess.run(list(map(str, argv)), check=True, **options)


def install():
    """Returns the cache's folders by their jobs. Several processes may call it at once."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _install_packages()
        version = PROFILES["claude"].tried_on
        box = _cached("box", IN_THE_BOX, _make_box)
        claude = _cached("claude", version, lambda folder: _install_claude(folder, version))
        fakes = FAKE_AGENT + Path(fake_agent.__file__).read_text()
        agents = _cached("agents", version + fakes, lambda folder: _gather_agents(folder, claude))
        images = _cached("images", box.name + agents.name, lambda folder: _make_images(folder, box, agents))
        kubernetes = CACHE / "kubernetes"  # Its files name their folder, so it cannot be made elsewhere.
        if not (kubernetes / "complete").exists():
            shutil.rmtree(kubernetes, ignore_errors=True)
            packages = ["kubernetes-server", "kubernetes-client", "etcd"]
            run("micromamba", "create", "-qy", "-p", kubernetes, "-c", "conda-forge", *packages)
            (kubernetes / "complete").touch()
    return {"box": box, "agents": agents, "images": images, "kubernetes": kubernetes}


def _install_packages():
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}\n", *PACKAGES]
    if subprocess.run(query, capture_output=True, text=True).stdout.split() != ["installed"] * len(PACKAGES):
        run("apt-get", "update", "-qq")
        quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        options = ("-qqy", "--no-install-recommends", "-oDPkg::Lock::Timeout=300")
        run("apt-get", "install", *options, *PACKAGES, env=quiet)


def _cached(name, inputs, make):
    """A folder never changes once it is made, since a rig may be using it."""
    folder = CACHE / f"{name}-{hashlib.sha256(inputs.encode()).hexdigest()[:8]}"
    if not folder.exists():
        print(f"Making {folder}", file=sys.stderr)
        shutil.rmtree(unfinished := CACHE / "unfinished", ignore_errors=True)
        unfinished.mkdir()
        make(unfinished)
        unfinished.rename(folder)
    return folder


def _make_box(folder):
    strap = ["debootstrap", "--variant=minbase", f"--include={IN_THE_BOX}", "bookworm", folder]
    run("unshare", "--mount", "--pid", "--fork", "--kill-child", *strap, stdout=subprocess.DEVNULL)
    for leftover in ("var/cache/apt/archives/*.deb", "etc/ssh/ssh_host_*", "var/lib/apt/lists/*_*"):
        for path in folder.glob(leftover):
            path.unlink()
    for name, line in {
        "passwd": f"{FAR_USER}:{FAR_USER}::/home/far:/bin/bash",
        "group": f"{FAR_USER}:",
    }.items():
        with open(folder / "etc" / name, "a") as file:
            file.write(f"far:*:{line}\n")


def _install_claude(folder, version):
    run("npm", "install", "--silent", "--prefix", folder, f"@anthropic-ai/claude-code@{version}")


def _gather_agents(folder, claude):
    os.link((claude / "node_modules/.bin/claude").resolve(), folder / "claude")
    shutil.copy(fake_agent.__file__, folder)
    (folder / "fake-agent").write_text(FAKE_AGENT)
    (folder / "fake-agent").chmod(0o755)


def _make_images(folder, box, agents):
    layer = folder / "layer.tar"
    with tarfile.open(layer, "w") as tar:
        tar.add(box, ".", filter=lambda member: None if member.isdev() else member)
        for program in agents.iterdir():
            tar.add(program, f"./usr/local/bin/{program.name}")
    _make_image(folder / "box.tar", IMAGE, layer, ["sh"])
    with tarfile.open(layer, "w") as tar:
        tar.add(os.path.realpath(shutil.which("catatonit")), "pause")
    _make_image(folder / "pause.tar", PAUSE_IMAGE, layer, ["/pause", "-P"])
    layer.unlink()


def _make_image(archive, name, layer, command):
    with layer.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    documents = {
        "manifest.json": [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}],
        "config.json": {
            "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
            "os": "linux",
            "config": {"Cmd": command, "Env": ["PATH=/usr/local/bin:/usr/bin:/bin"]},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
        },
    }
    with tarfile.open(archive, "w") as tar:
        for path, document in documents.items():
            member, content = tarfile.TarInfo(path), json.dumps(document).encode()
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
        tar.add(layer, "layer.tar")
