"""The read-only mounts that let the user's programs run in a sandbox, and that show little else."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ...secret_values import secrets_in_file
from .bubblewrap import SYSTEM
from .mirrors import files_in_settings, holds_credentials
from .spec import Mount
from .variables import CERTIFICATES, any_of, harmless, home_of
from .watching import FilesRead, until_changed

PRESENT = tuple(f"{folder}/" for folder in (*SYSTEM, "/proc", "/dev"))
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
    ("DOTNET_ROOT", "~/.dotnet", "dotnet host sdk sdk-manifests shared packs templates"),
    ("", "$DATA/gem", "ruby"),
    ("", "$DATA/claude", "versions"),  # It updates itself while agents run.
)
ROOTS = any_of("JAVA_HOME GOROOT M2_HOME MAVEN_HOME GRADLE_HOME CONDA_PREFIX CUDA_HOME")
NAMES_READ = any_of(
    f"{CERTIFICATES} *_FIND_LINKS *_CONSTRAINT *INDEX_URL LD_LIBRARY_PATH TERMINFO* LOCALE_ARCHIVE TZDIR",
    re.I,
)
RELEVANT = {"PATH", "XDG_DATA_HOME", "CONDA_EXE", *(variable for variable, *_ in MANAGERS)}
# A folder with one of these is an installation, and nothing else.
MARKS = """
    pyvenv.cfg conda-meta lib/python*/os.py include/node lib/modules pkg/tool lib/rustlib lib/ruby
    bin/m2.conf lib/gradle-*.jar Cellar lib/std/std.zig
"""
PARTS = ("lib", "lib64", "libexec", "share", "include", "pyvenv.cfg")
PROGRAM_FOLDERS = ("bin", "sbin", "shims", "condabin", ".bin")
# Folders of HOME that hold many things. Those above HOME, and those at the top, count too.
MIXED = ".local .local/share .local/state .config .cache .cargo .claude .codex .m2 .gradle go"
MIXED += " Desktop Documents Downloads"
KEY_FOLDERS = {".ssh", ".gnupg", ".aws", ".kube", ".password-store"}
CREDENTIALS = any_of(
    """.env .env.* .envrc .netrc .pypirc .git-credentials credentials credentials.toml credentials.json
    .credentials* auth.json auth.toml id_rsa id_ecdsa id_ed25519 *.key *.token settings-security.xml"""
)
SETTINGS = any_of("npmrc .npmrc pip.conf .condarc condarc .mambarc settings.xml .yarnrc* uv.toml gemrc")
# Where people keep an environment's variables.
VARIABLES = ("bin/activate", "bin/postactivate", "conda-meta/state", "etc/conda/activate.d/*", "vars")
# Too large to search for credentials, and only what was downloaded.
DOWNLOADED = ("node_modules", "site-packages", "pkgs", "Cellar")
BULK = {*DOWNLOADED, *PARTS, *PROGRAM_FOLDERS, "src", "test", "plugins", "__pycache__"}
SEARCH_DEPTH, MOST_SEARCHED = 4, 100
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
    watch: FilesRead,
    home: Path,
    variables: frozenset[tuple[str, str]],
    programs: Sequence[Path],
    files: Sequence[str],
) -> list[Mount]:
    env, search = dict(variables), _Search(watch, home)
    for program in (program.absolute() for program in programs):
        watch.exists(program)
        search.add_program(program)
    for prefix in [folder.parent for folder in search.folders]:
        search.add_editable(prefix)
    data = env.get("XDG_DATA_HOME") or "~/.local/share"
    for variable, usual, parts in MANAGERS:
        root = search.expanded(env.get(variable) or usual.replace("$DATA", data))
        if root.is_absolute() and watch.exists(root):
            for path in (path for part in parts.split() for path in watch.matches(root, part)):
                search.show(path)
    folders = env.get("PATH", os.defpath).split(os.pathsep)
    folders += [f"{root}/bin" for name, root in sorted(env.items()) if root and ROOTS.match(name)]
    folders.append(os.path.dirname(env.get("CONDA_EXE", "")))
    for folder in dict.fromkeys(map(search.expanded, folders)):
        # On WSL every file in Windows' many folders looks like a program.
        if folder.is_absolute() and not re.match("/mnt/[a-z]/", str(folder)):
            search.add_folder(folder)
    for value in files:
        for path in map(search.expanded, (value, *re.split(r"file://|[\s:,]", value))):
            if path.is_absolute() and "PRIVATE KEY" not in watch.text(path):
                # An index of Python packages on disk points to the files beside it.
                for name in (path.name, *("files", "packages") * (path.name == "simple")):
                    search.show(path.parent / name)
    return search.mounts()


def node_may_warn_of_proxy(env: Mapping[str, str]) -> bool:
    """Each process of Node 22 does. Behind a version manager's shim, the version cannot be told."""
    return until_changed(_may_be_node_22, env.get("PATH"))


def _may_be_node_22(watch: FilesRead, path: str | None) -> bool:
    node = shutil.which("node", path=path)
    header = watch.text(_real(Path(node)).parent.parent / "include/node/node_version.h") if node else ""
    return not re.search(r"#define NODE_MAJOR_VERSION (?!22\b)\d", header)


def _is_system(path: Path) -> bool:
    return f"{path}/".startswith(PRESENT)


def _is_program(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK) and not CREDENTIALS.match(path.name)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _is_project(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in (".git", ".env"))


def _started_by(script: Path) -> list[str]:
    """Its interpreter, and what a wrapper hands over to."""
    try:
        with open(script, "rb") as file:
            start = os.fsdecode(file.read(2048))
    except OSError:
        return []
    lines = STARTS.findall(start) if start.startswith("#!") else ()
    return [quoted or bare for line in lines for quoted, bare in NAMED_PATH.findall(line)]


class _Search:
    """It works with real paths, and notes the links that led to them."""

    def __init__(self, watch: FilesRead, home: Path) -> None:
        self.watch, self.home = watch, home
        self.shown: set[Path] = set()
        self.hidden: set[Path] = set()
        self.links: dict[Path, Path] = {}
        self.programs: set[Path] = set()
        self.folders: set[Path] = set()
        self.mixed = {Path("/var/tmp"), _real(home), *_real(home).parents}
        self.mixed |= {_real(home / name) for name in MIXED.split()}

    def expanded(self, path: str) -> Path:
        return Path(re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?=/)", lambda _: str(self.home), path))

    def is_mixed(self, path: Path) -> bool:
        return path in self.mixed or len(path.parts) < 3 or str(path.parent) in ("/home", "/run/user")

    def is_shown(self, path: Path) -> bool:
        return _is_system(path) or not self.shown.isdisjoint((path, *path.parents))

    def followed(self, path: Path) -> Path:
        """Of a path that exists, and so has no circle of links."""
        real = Path("/")
        for part in path.parts[1:]:
            real = real.parent if part == ".." else real / part
            if real not in self.links and real.is_symlink():
                self.links[real] = self.followed(real.parent / os.readlink(real))
            real = self.links.get(real, real)
        return real

    def show(self, path: Path) -> None:
        if self.watch.exists(path) and (path.is_dir() or path.is_file()):
            real = self.followed(path)
            if not (self.is_shown(real) or self.is_mixed(real) or KEY_FOLDERS.intersection(real.parts)):
                self.shown.add(real)

    def add_folder(self, folder: Path) -> None:
        if not (entries := self.watch.entries(folder)):
            return
        folder = self.followed(folder)
        paths = [folder / entry.name for entry in entries]
        links = {folder / entry.name for entry in entries if entry.is_symlink()}
        if _is_system(folder) and not folder.is_relative_to("/usr/local"):
            paths = [link for link in links if not _is_system(_real(link))]  # As from /etc/alternatives.
        elif not _is_system(folder):
            self.add_installation(folder)
            if not self.is_shown(folder) and folder.name in PROGRAM_FOLDERS and not _is_project(folder):
                strays = {path for path in paths if path not in links and not _is_program(path)}
                # It is one mount, and only so does a link stay a link, which its program may need.
                if links or not strays:
                    self.show(folder)
                    self.hidden |= strays
        for path in paths:
            self.add_program(path)

    def add_program(self, path: Path) -> None:
        if path in self.programs or not _is_program(path) or not _is_program(_real(path)):
            return
        self.programs.add(path)
        folder = self.followed(path.parent)
        self.add_installation(folder)
        if path.is_symlink():
            self.add_program(folder / os.readlink(path))
        else:
            for started in _started_by(path):
                self.add_program(self.expanded(started))
        if not self.is_shown(self.followed(path)):
            self.show(path)

    def add_installation(self, folder: Path) -> None:
        """What the programs in a folder belong to."""
        if folder in self.folders:
            return
        self.folders.add(folder)
        parts, prefix = folder.parts, folder.parent if folder.name in PROGRAM_FOLDERS else folder
        within_opt = [Path(*parts[: n + 1]) for n in range(2, len(parts))] if parts[1:2] == ("opt",) else []
        if "node_modules" in parts:  # A package's dependencies may lie beside it.
            self.show(Path(*parts[: parts.index("node_modules") + 1]))
        elif "Cellar" in parts:
            self.show(Path(*parts[: parts.index("Cellar")]))
        elif within_opt and not any(_is_project(each) or self.is_mixed(each) for each in within_opt):
            self.show(within_opt[0])
        elif self.is_mixed(prefix) or _is_system(prefix):
            return
        elif not _is_project(prefix) and any(any(prefix.glob(mark)) for mark in MARKS.split()):
            self.show(prefix)
        elif prefix != folder and not self.is_shown(prefix):
            for part in PARTS:
                self.show(prefix / part)
        for base in re.findall(r"(?m)^home\s*=\s*(/.*)", self.watch.text(prefix / "pyvenv.cfg")):
            if self.watch.exists(Path(base)):
                self.add_installation(self.followed(Path(base)))
        for file in (file for pattern in VARIABLES for file in self.watch.matches(prefix, pattern)):
            if any(secrets_in_file(file.name, self.watch.text(file))):
                self.hidden.add(file)

    def add_editable(self, prefix: Path) -> None:
        """The packages themselves, and not the projects around them."""
        for site in self.watch.matches(prefix, "lib/python*/*-packages"):
            for finder in self.watch.matches(site, "_*editable*.py"):
                for source in re.findall(r"'(/[^']+)'", self.watch.text(finder)):
                    self.show(Path(source if os.path.exists(source) else f"{source}.py"))
            for listing in self.watch.matches(site, "*.pth"):
                for source in re.findall("(?m)^/.*", self.watch.text(listing)):
                    for entry in map(Path, self.watch.entries(Path(source))):
                        if entry.suffix == ".py" or os.path.exists(entry / "__init__.py"):
                            self.show(entry)

    def private_in(self, folder: Path, depth: int) -> Iterator[Path]:
        entries = [entry for entry in self.watch.entries(folder) if not entry.is_symlink()]
        for entry in entries:
            name, path = entry.name, Path(entry)
            if entry.is_dir():
                if name in KEY_FOLDERS or name == ".git":
                    yield path
                elif depth and name not in BULK and len(entries) <= MOST_SEARCHED:
                    yield from self.private_in(path, depth - 1)
            elif (
                not entry.is_file()  # A socket or a pipe.
                or CREDENTIALS.match(name)
                or (name.endswith(".pem") and "PRIVATE KEY" in self.watch.text(path))
                or (SETTINGS.match(name) and holds_credentials(path, self.watch.text(path)))
            ):
                yield path

    def mounts(self) -> list[Mount]:
        outermost = sorted(path for path in self.shown if not self.is_shown(path.parent))
        private = {path for path in self.hidden if self.is_shown(path.parent) and not _is_system(path)}
        for folder in outermost:
            private.update(self.private_in(folder, 0 if folder.name in DOWNLOADED else SEARCH_DEPTH))
        mounts = [Mount("read", path) for path in outermost]
        mounts += [Mount("hide", path) for path in sorted(private) if private.isdisjoint(path.parents)]
        # A link that is not itself shown is stood in for. One in a linked folder comes before the folder.
        for link in sorted(self.links, key=lambda link: -len(link.parts)):
            real = self.links[link]
            if not self.is_shown(link):
                whole = [Mount("read", real)] * (self.is_shown(real.parent) and not self.is_mixed(real))
                mounts += [
                    Mount(
                        m.mode,
                        link / m.path.relative_to(real),
                        m.source or m.path if m.mode == "read" else None,
                    )
                    for m in (*whole, *mounts)
                    if m.path.is_relative_to(real)
                ]
        return mounts
