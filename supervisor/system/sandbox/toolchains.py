"""The read-only mounts that let the user's programs run in a sandbox, and that show little else."""

import os
import re
import stat
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from .mirrors import files_in_settings, holds_credentials
from .spec import Mount
from .variables import CERTIFICATES, any_of, harmless, home_of
from .watching import Watch, until_changed

SYSTEM = ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/sys", "/proc", "/dev")
# The variable that moves it, its usual place, and the parts to show. The rest stays free to be written.
MANAGERS = (
    ("PYENV_ROOT", "~/.pyenv", "."),
    ("RBENV_ROOT", "~/.rbenv", "."),
    ("NODENV_ROOT", "~/.nodenv", "."),
    ("NVM_DIR", "~/.nvm", "."),
    ("FNM_DIR", "$DATA/fnm", "node-versions aliases"),
    ("VOLTA_HOME", "~/.volta", "bin tools layout.v*"),
    ("PNPM_HOME", "$DATA/pnpm", "global .tools nodejs"),
    ("UV_PYTHON_INSTALL_DIR", "$DATA/uv/python", "*-*"),
    ("RUSTUP_HOME", "~/.rustup", "toolchains/* settings.toml"),
    ("ASDF_DIR", "~/.asdf", "."),
    ("ASDF_DATA_DIR", "~/.asdf", "."),
    ("MISE_DATA_DIR", "$DATA/mise", "installs plugins shims"),
    ("SDKMAN_DIR", "~/.sdkman", "bin candidates libexec src etc var"),
    ("PYTHONUSERBASE", "~/.local", "lib/python*/site-packages"),
    ("GEM_HOME", "~/.gem", "ruby gems specifications extensions"),
    ("", "$DATA/gem", "ruby"),
)
ROOTS = any_of("JAVA_HOME GOROOT M2_HOME MAVEN_HOME GRADLE_HOME CONDA_PREFIX CUDA_HOME DOTNET_ROOT")
NAMES_READ = any_of(
    f"{CERTIFICATES} *_FIND_LINKS *_CONSTRAINT *INDEX_URL LD_LIBRARY_PATH TERMINFO* LOCALE_ARCHIVE TZDIR",
    re.I,
)
RELEVANT = {"PATH", "XDG_DATA_HOME", *(variable for variable, *_ in MANAGERS)}
# A folder with one of these is an installation, and nothing else.
MARKS = """
    pyvenv.cfg conda-meta lib/python*/os.py include/node lib/modules pkg/tool lib/rustlib lib/ruby
    bin/m2.conf lib/gradle-*.jar Cellar host/fxr lib/std/std.zig
"""
PARTS = ("lib", "lib64", "libexec", "share", "include", "pyvenv.cfg")
PROGRAM_FOLDERS = ("bin", "sbin", "shims", "condabin", ".bin")
# Folders of HOME that hold many things. Those above HOME, and those at the top, count too.
MIXED = ".local .local/share .local/state .local/lib .config .cache .cargo .claude .codex .m2 .gradle go"
MIXED += " Desktop Documents Downloads"
KEY_FOLDERS = {".ssh", ".gnupg", ".aws", ".kube", ".password-store"}
CREDENTIALS = any_of(
    """.env .env.* .envrc .netrc .pypirc .git-credentials credentials credentials.toml credentials.json
    .credentials* auth.json auth.toml id_rsa id_ecdsa id_ed25519 *.key *.token settings-security.xml"""
)
SETTINGS = any_of("npmrc .npmrc pip.conf .condarc condarc .mambarc settings.xml .yarnrc* uv.toml gemrc")
# Too large to search for credentials, and only what was downloaded.
BULK = {*PARTS, *PROGRAM_FOLDERS, "node_modules", "pkgs", "src", "test", "plugins", "__pycache__", "Cellar"}
SEARCH_DEPTH = 4
STARTS = re.compile(r"""(?:^#!|\bexec\b).*""", re.M)
NAMED_PATH = re.compile(r"""["']((?:\$HOME|\$\{HOME\})?/[^"']+)["']|(?<![^\s!])((?:~|\$HOME)?/[^\s"']+)""")


def toolchain_mounts(env: Mapping[str, str], programs: Sequence[Path] = ()) -> list[Mount]:
    """Links are followed, so neither PATH nor `programs` may lead to a folder that an agent can write."""
    relevant = frozenset(
        (name, value) for name, value in env.items() if name in RELEVANT or ROOTS.match(name)
    )
    named = [harmless(name, value) or "" for name, value in env.items() if NAMES_READ.match(name)]
    files = (*named, *files_in_settings(env))
    return list(until_changed(_search, home_of(env), relevant, tuple(programs), files))


def _search(
    watch: Watch,
    home: Path,
    variables: frozenset[tuple[str, str]],
    programs: Sequence[Path],
    files: Sequence[str],
) -> list[Mount]:
    env, search = dict(variables), _Search(watch, home)
    data = env.get("XDG_DATA_HOME") or "~/.local/share"
    for variable, usual, parts in MANAGERS:
        root = search.expanded(env.get(variable) or usual.replace("$DATA", data))
        if root.is_absolute() and watch.exists(root):
            for path in (path for part in parts.split() for path in watch.matches(root, part)):
                search.show(path)
    folders = env.get("PATH", os.defpath).split(os.pathsep)
    for root in (Path(value) for name, value in sorted(env.items()) if ROOTS.match(name)):
        folders.append(str(root / "bin" if watch.exists(root / "bin") else root))
    for folder in dict.fromkeys(map(search.expanded, folders)):
        # On WSL every file of Windows' many folders looks like a program.
        if folder.is_absolute() and not re.match("/mnt/[a-z]/", str(folder)):
            search.add_folder(folder)
    for program in programs:
        search.add_program(program.absolute())
    for value in files:
        for path in map(search.expanded, {value, *re.split(r"file://|[\s:,]", value)}):
            if (
                path.is_absolute()
                and not _is_system(path.resolve())
                and "PRIVATE KEY" not in watch.text(path)
            ):
                search.show(path)
    return search.mounts()


def _is_system(path: Path) -> bool:
    return "/".join(str(path).split("/", 2)[:2]) in SYSTEM


def _is_program(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK) and not CREDENTIALS.match(path.name)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


class _Search:
    def __init__(self, watch: Watch, home: Path) -> None:
        self.watch, self.home = watch, home
        self.shown: dict[Path, Path] = {}  # Each with where it really is.
        self.hidden: set[Path] = set()
        self.seen: set[Path] = set()
        homes = (home, _real(home))
        self.mixed = {Path("/var/tmp"), *(above for each in homes for above in (each, *each.parents))}
        self.mixed |= {form for name in MIXED.split() for form in (home / name, _real(home / name))}

    def expanded(self, path: str) -> Path:
        return Path(re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?=/)", lambda _: str(self.home), path))

    def is_mixed(self, path: Path) -> bool:
        return path in self.mixed or len(path.parts) < 3 or path.parent == Path("/run/user")

    def is_shown(self, path: Path) -> bool:
        return _is_system(path) or any(each in self.shown for each in (path, *path.parents))

    def show(self, path: Path) -> None:
        """Both where it is asked for and where it really is, since programs look around themselves."""
        path, real = Path(os.path.normpath(path)), _real(path)
        if self.is_mixed(real) or KEY_FOLDERS & {*real.parts} or not self.watch.exists(real):
            return
        if real.is_relative_to("/nix/store"):
            self.shown[Path("/nix/store")] = Path("/nix/store")
        for each in (real, path):
            if not self.is_shown(each) and (real.is_dir() or real.is_file()):
                self.shown[each] = real

    def add_folder(self, folder: Path) -> None:
        if not self.watch.exists(folder):
            return
        real = _real(folder)
        entries = self.watch.entries(real)
        if not _is_system(real):
            self.add_installation(real)
            if not self.is_shown(real) and real.name in PROGRAM_FOLDERS and not self.is_project(real):
                self.show(real)  # One mount, and links stay links.
                strays = (Path(entry) for entry in entries if not entry.is_symlink())
                self.hidden |= {path for path in strays if not _is_program(path)}
        if self.is_shown(real):
            self.show(folder)
        distributions = _is_system(real) and not real.is_relative_to("/usr/local")
        for entry in entries:
            if entry.is_symlink() and distributions:
                if not _is_system(_real(Path(entry))):
                    self.add_program(Path(entry))
            elif not distributions:
                self.add_program((real if self.is_shown(real) else folder) / entry.name)

    def add_program(self, path: Path) -> None:
        if path in self.seen or not _is_program(path):
            return
        self.seen.add(path)
        folder = _real(path.parent)
        if not _is_system(folder):
            self.add_installation(folder)
        if path.is_symlink():
            self.add_program(Path(os.path.normpath(folder / os.readlink(path))))
        else:
            for started in self.started_by(path):
                self.add_program(started)
        if self.is_shown(folder) and folder != path.parent:
            self.show(path.parent)
        if not self.is_shown(path):
            self.show(path)

    def started_by(self, script: Path) -> Iterator[Path]:
        """Its interpreter, and what a wrapper hands over to."""
        try:
            with open(script, "rb") as file:
                start = os.fsdecode(file.read(2048))
        except OSError:
            return
        for line in STARTS.findall(start) if start.startswith("#!") else ():
            yield from (self.expanded(quoted or bare) for quoted, bare in NAMED_PATH.findall(line))

    def is_project(self, folder: Path) -> bool:
        return any(os.path.lexists(folder / name) for name in (".git", ".env"))

    def add_installation(self, folder: Path) -> None:
        """What the programs in a folder belong to."""
        if folder in self.seen:
            return
        self.seen.add(folder)
        prefix = folder.parent if folder.name in PROGRAM_FOLDERS else folder
        if "node_modules" in folder.parts:  # A package's dependencies may lie beside it.
            self.show(Path(*folder.parts[: folder.parts.index("node_modules") + 1]))
        elif folder.is_relative_to("/nix/store"):
            self.show(folder)
        elif "Cellar" in folder.parts:
            self.show(Path(*folder.parts[: folder.parts.index("Cellar")]))
        elif not self.is_mixed(prefix):
            package = Path(*folder.parts[:3])
            if (
                folder.is_relative_to("/opt")
                and not any(
                    self.is_project(each)
                    for each in (folder, *folder.parents)
                    if each.is_relative_to(package)
                )
                and not self.home.is_relative_to(package)
            ):
                self.show(package)
            elif not self.is_project(prefix) and any(any(prefix.glob(mark)) for mark in MARKS.split()):
                self.show(prefix)
            elif prefix != folder and not self.is_shown(prefix):
                for part in PARTS:
                    self.show(prefix / part)
            self.add_python(prefix)

    def add_python(self, prefix: Path) -> None:
        """A virtual environment's base, and the sources of what is installed as editable."""
        for base in re.findall(r"(?m)^home\s*=\s*(/.*)", self.watch.text(prefix / "pyvenv.cfg")):
            self.add_installation(_real(Path(base)))
            if self.is_shown(_real(Path(base).parent)):
                self.show(Path(base).parent)
        for site in self.watch.matches(prefix, "lib/python*/site-packages"):
            for finder in self.watch.matches(site, "_*editable*.py"):
                for source in re.findall(r"'(/[^']+)'", self.watch.text(finder)):
                    self.show(Path(source if os.path.exists(source) else f"{source}.py"))
            for listing in self.watch.matches(site, "*.pth"):
                for source in re.findall("(?m)^/.*", self.watch.text(listing)):
                    for entry in map(Path, self.watch.entries(Path(source))):
                        if entry.suffix == ".py" or os.path.exists(entry / "__init__.py"):
                            self.show(entry)

    def private_in(self, folder: Path, depth: int) -> Iterator[Path]:
        for entry in self.watch.entries(folder):
            path = Path(entry)
            if entry.is_symlink():
                continue
            if entry.is_dir():
                if entry.name in KEY_FOLDERS or entry.name == ".git":
                    yield path
                elif depth and entry.name not in BULK:
                    yield from self.private_in(path, depth - 1)
            elif (
                CREDENTIALS.match(entry.name)
                or (not entry.is_file() and stat.S_ISSOCK(entry.stat().st_mode))
                or (SETTINGS.match(entry.name) and holds_credentials(path, self.watch.text(path)))
            ):
                yield path

    def mounts(self) -> list[Mount]:
        outermost = {path: real for path, real in self.shown.items() if not self.is_shown(path.parent)}
        mounts = [Mount("read", path, None if real == path else real) for path, real in outermost.items()]
        for path, real in outermost.items():
            private = {each for each in self.hidden if each.is_relative_to(real)}
            if real.name not in ("store", "node_modules", "site-packages"):
                private.update(self.private_in(real, SEARCH_DEPTH))
            mounts += [
                Mount("hide", path / each.relative_to(real))
                for each in sorted(private)
                if private.isdisjoint(each.parents) and not any(s.is_relative_to(each) for s in self.shown)
            ]
        return mounts
