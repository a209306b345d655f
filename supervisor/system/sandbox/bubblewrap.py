"""Turns mounts into bubblewrap's command line, with only the options that version 0.6 has."""

import contextlib
import functools
import os
import shutil
import stat
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...errors import Refusal
from .spec import Mount

# Never PATH, which may lead into a checkout. AppArmor's rule, too, is for the distribution's own.
PLACES = "/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin:/run/current-system/profile/bin"
SYSTEM = (
    "/usr",
    "/etc",
    "/sys",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/nix/store",
    "/gnu/store",
)
EMPTY_FILE = Path(__file__).with_name("empty.conf")
RESOLVER = Path("/etc/resolv.conf")
ISOLATION = ("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try")
PRIVATE = ("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/dev/shm", "--tmpfs", "/var/tmp")


def find_bwrap() -> str | None:
    return shutil.which("bwrap", path=PLACES)


def bwrap_line(mounts: Sequence[Mount], folder: Path, *, own_network: bool) -> list[str]:
    """Up to the command. Makes the mount points, so it is for use at once."""
    if not (program := find_bwrap()):
        raise Refusal(
            "bubblewrap is no longer installed, so nothing can run in the sandbox. Install it again."
        )
    line = [program, *ISOLATION, *["--unshare-net"] * own_network, "--cap-drop", "ALL", *PRIVATE]
    system = []
    for name in SYSTEM:
        if os.path.islink(name):
            line += ["--symlink", os.readlink(name), name]
        else:
            system.append(Mount("read", Path(name)))
    if RESOLVER.is_symlink():
        system.append(Mount("read", Path(os.path.normpath(RESOLVER.parent / RESOLVER.readlink()))))
    if os.geteuid() == 0:
        system += _roots_secrets(int(time.monotonic() / 60))
    sealed = []
    for mount in _placed([*system, *map(_past_system_links, mounts)]):
        if mount.source:
            line += ["--bind" if mount.mode == "write" else "--ro-bind", str(mount.source), str(mount.path)]
        else:
            line += ["--tmpfs", str(mount.path)]
            sealed += ["--remount-ro", str(mount.path)]
    return [*line, *sealed, "--remount-ro", "/", "--chdir", str(folder)]


@functools.lru_cache(1)
def _roots_secrets(minute: int) -> list[Mount]:
    """Root owns them, and so could read them even with no capabilities."""

    def search(folder: str) -> Iterator[Mount]:
        for entry in os.scandir(folder):
            with contextlib.suppress(OSError):
                if not entry.stat(follow_symlinks=False).st_mode & stat.S_IROTH:
                    yield Mount("hide", Path(entry.path))
                elif entry.is_dir(follow_symlinks=False):
                    yield from search(entry.path)

    return list(search("/etc"))


def _past_system_links(mount: Mount) -> Mount:
    """The system's links are there inside too, and bubblewrap cannot mount on one."""
    if not str(mount.path).startswith(tuple(f"{name}/" for name in SYSTEM)) and str(mount.path) not in SYSTEM:
        return mount
    return Mount(mount.mode, Path(os.path.realpath(mount.path)), mount.source)


def _placed(mounts: Sequence[Mount]) -> list[Mount]:
    """Those that can be made, in order. Each has its source, but for a hidden folder."""
    writable = [mount.source or mount.path for mount in mounts if mount.mode == "write"]
    present = {m.path: m for m in mounts if m.mode == "hide" or _is_sound(m.source or m.path, writable)}
    present.pop(Path(os.devnull), None)  # Settings name it to mean none, and a mounted device is closed.
    placed: dict[Path, Mount] = {}
    for path in sorted(present, key=lambda path: len(path.parts)):
        mode, source = present[path].mode, present[path].source or path
        under = next((placed[parent] for parent in path.parents if parent in placed), None)
        is_folder = os.path.isdir(source) or not os.path.exists(source)
        if under and under.source:
            steps = path.relative_to(under.path).parts
            point = under.source.joinpath(*steps)
            # In the user's own folder, nothing may be made or removed.
            in_private = under.source != under.path
            if under.mode == "write" and (
                in_private
                or (mode != "hide" and _is_sound(point, [under.source]) and point.is_dir() == is_folder)
            ):
                _make_point(under.source, steps, is_folder)
                # Mount points cannot be renamed, so no link can be put on the way while another starts.
                for way in (Path(*steps[:depth]) for depth in range(1, len(steps))):
                    placed[under.path / way] = Mount("write", under.path / way, under.source / way)
            elif mode == "hide":
                real, top = Path(os.path.realpath(point)), os.path.realpath(under.source)
                if not real.is_relative_to(top) or not os.path.exists(real):
                    continue
                path, is_folder = under.path / real.relative_to(top), real.is_dir()
            elif (mode, source) == ("read", point) or not _is_sound(point, [under.source]):
                continue
        placed[path] = Mount(mode, path, source if mode != "hide" else None if is_folder else EMPTY_FILE)
    return list(placed.values())


def _is_sound(path: Path, tops: Sequence[Path]) -> bool:
    """Whether it is there, and not by way of a link below one of the `tops`."""
    name, below = str(path), tuple(f"{top}/" for top in tops)
    while name.startswith(below) and name != "/":
        if os.path.islink(name):
            return False
        name = os.path.dirname(name)
    return os.path.exists(path)


def _make_point(top: Path, steps: Sequence[str], is_folder: bool) -> None:
    """Whatever a confined program has left in the way is removed, and never followed."""
    with contextlib.ExitStack() as opened:
        opened.callback(os.close, handle := os.open(top, os.O_PATH))
        for depth, name in enumerate(steps, 1):
            if (mode := os.fstat(handle).st_mode) & stat.S_IRWXU != stat.S_IRWXU:
                os.chmod(f"/proc/self/fd/{handle}", mode | stat.S_IRWXU)
            kind = stat.S_IFDIR if is_folder or depth < len(steps) else stat.S_IFREG
            with contextlib.suppress(FileNotFoundError):
                found = stat.S_IFMT(os.lstat(name, dir_fd=handle).st_mode)
                if found == stat.S_IFDIR != kind:  # It may hold work.
                    os.rename(name, f"{name}.{os.urandom(4).hex()}", src_dir_fd=handle, dst_dir_fd=handle)
                elif found != kind:
                    os.unlink(name, dir_fd=handle)
            with contextlib.suppress(FileExistsError):
                if kind == stat.S_IFDIR:
                    os.mkdir(name, dir_fd=handle)
                else:
                    os.close(os.open(name, os.O_CREAT | os.O_EXCL, 0o600, dir_fd=handle))
            opened.callback(os.close, handle := os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=handle))
