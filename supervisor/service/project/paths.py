"""Where a repository keeps wavedeck's files. Cheap to import, and starts no process."""

import os
import zlib
from pathlib import Path

from ...errors import Refusal
from ...folders import WORKTREES


class Project:
    def __init__(self, root: Path, git_dir: Path) -> None:
        self.root = root
        self.git_dir = git_dir
        self.state = git_dir / "wavedeck"
        self.store = self.state / "store.sqlite"
        self.log = self.state / "supervisor.log"
        self.lock = self.state / "lock"
        self.reminders = self.state / "unfinished.json"
        self.config = root / ".wavedeck" / "config.toml"
        self.workflows = root / ".wavedeck" / "workflows"

    @classmethod
    def find(cls, start: Path | None = None) -> "Project":
        """The main checkout of the repository around a folder, which may lie in a linked worktree."""
        start = (start or Path.cwd()).resolve()
        for folder in (start, *start.parents):
            marker = folder / ".git"
            if (marker / "HEAD").is_file():
                return cls(folder, marker.resolve())
            if marker.is_file():
                return cls._behind_link(folder, marker)
        raise Refusal(f"{start} is not in a git repository. Change to one, or try `wavedeck demo`.")

    @classmethod
    def _behind_link(cls, folder: Path, marker: Path) -> "Project":
        git_dir = (folder / os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()).resolve()
        if not git_dir.is_dir():
            raise Refusal(f"{marker} leads to no repository. Change to the main checkout.")
        if not (git_dir / "commondir").is_file():
            return cls(folder, git_dir)
        common = (git_dir / (git_dir / "commondir").read_text().strip()).resolve()
        if common.name == ".git" and (common / "index").exists():
            return cls(common.parent, common)
        # A submodule or a bare repository has no checkout beside its git folder.
        from ...system.git.places import checkout_that_made

        if root := checkout_that_made(common, folder):
            return cls(root, common)
        ours = [parent.parent for parent in folder.parents if parent.name == WORKTREES]
        return cls(ours[0] if ours else folder, common)

    @property
    def user_folder(self) -> Path:
        """Holds the user's own `config.toml`, `themes/` and `agents/`."""
        from platformdirs import user_config_path

        return user_config_path("wavedeck")

    @property
    def settings_files(self) -> list[Path]:
        return [self.user_folder / "config.toml", self.config]

    @property
    def tag(self) -> str:
        """Marks this repository's processes, so that a supervisor finds those that a killed one left."""
        from hashlib import sha256

        return sha256(os.fsencode(self.state)).hexdigest()[:16]

    @property
    def socket(self) -> Path:
        return self._sockets() / "supervisor"

    @property
    def tmux_socket(self) -> Path:
        return self._sockets() / "tmux"

    def _sockets(self) -> Path:
        """Beside the state if that folder can hold a socket, as nothing sweeps it."""
        name = os.fsencode(self.state)
        if len(name) <= 90 and not os.path.exists(self.state / "no-sockets"):
            return self.state
        return Path(f"/tmp/wavedeck-{os.getuid()}-{zlib.crc32(name):08x}{zlib.adler32(name):08x}")

    def make_private_folders(self) -> None:
        import errno
        import socket

        def make(folder: Path) -> None:
            folder.mkdir(mode=0o700, exist_ok=True)
            if folder.lstat().st_uid != os.getuid():
                raise Refusal(f"{folder} belongs to another user. Remove it, or run wavedeck as that user.")
            folder.chmod(0o700)

        make(self.state)
        if self._sockets() == self.state and not self.socket.exists():
            trial = self.state / os.urandom(4).hex()
            try:
                with socket.socket(socket.AF_UNIX) as probe:
                    probe.bind(str(trial))
                trial.unlink()
            except OSError as error:  # As on WSL2's Windows drives, and on some network and shared folders.
                if error.errno in (errno.EOPNOTSUPP, errno.ENOTSUP, errno.EPERM, errno.EINVAL, errno.ENOSYS):
                    (self.state / "no-sockets").touch()
        make(self._sockets())
