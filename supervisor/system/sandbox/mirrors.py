"""The settings of the user's package managers, without their credentials, and the mirrors that they name."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree.ElementTree import ParseError

from ...errors import Refusal
from ...secret_values import secrets_in_file
from ..files import write_atomically
from .credentials import URL, cleaned, is_useless, shows_secret, without_logins
from .spec import Endpoint, Mount
from .variables import BUNDLER_LOGIN, INSTALLED, REDIRECTED, any_of, harmless, home_of
from .watching import FilesRead, until_changed

DOWNLOAD_CACHES = (
    *(".cache/pip", ".cache/uv", ".cache/pypoetry/cache", ".cache/pypoetry/artifacts", ".conda/pkgs"),
    *(".npm/_cacache", ".cache/yarn", ".yarn/berry/cache", ".local/share/pnpm/store", ".cache/node/corepack"),
    *(".bun/install/cache", ".cargo/registry", ".cargo/git", "go/pkg/mod", ".m2/repository", ".m2/wrapper"),
    *(".gradle/caches/modules-2", ".gradle/wrapper/dists", ".bundle/cache", ".nuget/packages"),
)
IN_HOME = """
    .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml .config/pypoetry/config.toml .config/pdm/config.toml
    .condarc .mambarc .config/conda/.condarc .conda/.condarc .npmrc .yarnrc .yarnrc.yml .config/pnpm/rc
    .bunfig.toml .config/.bunfig.toml .cargo/config.toml .cargo/config .config/go/env .m2/settings.xml
    .m2/toolchains.xml .gradle/gradle.properties .gradle/init.gradle .gradle/init.gradle.kts .gradle/init.d/*
    .gemrc .bundle/config .tool-versions .python-version .node-version .nvmrc .ruby-version .asdfrc
    .config/mise/config.toml .config/uv/.python-version
"""
# The variable that says where a file or folder of HOME really is.
MOVED = {
    ".config/pip/pip.conf": "PIP_CONFIG_FILE",
    ".config/uv/uv.toml": "UV_CONFIG_FILE",
    ".config/go/env": "GOENV",
    ".config": "XDG_CONFIG_HOME",
    ".npmrc": "NPM_CONFIG_USERCONFIG",
    ".condarc": "CONDARC",
    ".cargo": "CARGO_HOME",
    ".gradle": "GRADLE_USER_HOME",
}
SYSTEM_WIDE = """
    etc/pip.conf etc/xdg/pip/pip.conf etc/uv/uv.toml etc/xdg/uv/uv.toml etc/npmrc usr/etc/npmrc etc/yarnrc
    usr/local/etc/npmrc usr/local/etc/yarnrc etc/conda/.condarc etc/conda/condarc etc/conda/condarc.d/*
    etc/maven/settings.xml etc/gemrc
"""
# Those of one installation, by the program in its `bin`.
BESIDE = {"node": "etc/npmrc", "mvn": "conf/settings.xml", "conda": ".condarc", "python3": "pip.conf"}
NAMES_MIRROR = any_of(
    "*INDEX* *REGISTR* *MIRROR* *_LINKS *_CHANNEL* *_SERVER *_URL *_ROOT GOPROXY GOSUMDB HF_* *_HOST", re.I
)
NAMES_FILE = re.compile(
    r"""(?:cert|ca_?file|cafilepath|cainfo|ssl_verify|find.links|constraints?)["']?\s*[=:\s]\s*["'\[]*"""
    r"""(?:file://)?(~?/[^"'\n]+)""",
    re.I,
)
# pyenv's `pip` ends by rewriting the shims, and fails if it cannot.
NO_REHASH = "pyenv-rehash() { :; }\nexport -f pyenv-rehash\n"


@dataclass
class _Found:
    home: dict[str, str] = field(default_factory=dict)
    system: dict[Path, str] = field(default_factory=dict)
    secret: list[Path] = field(default_factory=list)  # Those of `system` that hold credentials.

    @property
    def text(self) -> str:
        return "\n".join([*self.home.values(), *self.system.values()])


def home_files(env: Mapping[str, str]) -> dict[str, str]:
    """What to write into a private HOME. The variables that `passed` gives rely on it."""
    return dict(_found(env).home)


def settings_mounts(env: Mapping[str, str], folder: Path) -> list[Mount]:
    """Covers system-wide settings that hold credentials with clean copies, which it keeps in `folder`."""
    found, mounts = _found(env), []
    for path in found.secret:
        content = found.system[path].encode()
        copy = folder / hashlib.sha256(content).hexdigest()[:16]
        if not copy.exists():
            folder.mkdir(parents=True, exist_ok=True)
            write_atomically(copy, content)
        mounts.append(Mount("read", path.resolve(), copy))
    return mounts


def mirror_endpoints(env: Mapping[str, str]) -> tuple[Endpoint, ...]:
    names = [name for name in env if NAMES_MIRROR.match(name) and not name.startswith("WAVEDECK_")]
    values = [harmless(name, env[name]) or "" for name in names]
    return endpoints_in("\n".join([*values, _found(env).text]))


def endpoints_in(text: str) -> tuple[Endpoint, ...]:
    found = []
    for url in URL.findall(text):
        with suppress(ValueError):
            parts = urlsplit(url.rstrip(");") if "[" in url else url.rstrip(");]}"))
            usual = {"http": 80, "https": 443}.get(parts.scheme.rpartition("+")[2])
            # Maven blocks plain HTTP with a mirror at 0.0.0.0, which here would mean this machine.
            if usual and re.fullmatch(r"(?!0\.0\.0\.0$)[\w.:-]+", host := parts.hostname or ""):
                found.append(Endpoint(host, parts.port or usual))
    return tuple(dict.fromkeys(found))


def files_in_settings(env: Mapping[str, str]) -> tuple[str, ...]:
    """The certificates, constraints and folders of packages that the settings name."""
    text = _found(env).text
    return (*NAMES_FILE.findall(text), *(url for url in URL.findall(text) if url.startswith("file:")))


def holds_credentials(file: Path, text: str) -> bool:
    if _cleaned(file.name, text) is None:
        return bool(text.strip())
    return (
        any(without_logins(url) != url for url in URL.findall(text))
        or any(secrets_in_file(file.name, text))
        or cleaned(file.name, text, shows_secret) != cleaned(file.name, text, lambda *_: False)
    )


def _found(env: Mapping[str, str]) -> _Found:
    names = {*MOVED.values(), "PATH", "PYTHONUSERBASE", "NPM_CONFIG_GLOBALCONFIG"}
    relevant = frozenset((name.upper(), value) for name, value in env.items() if name.upper() in names)
    return until_changed(_read_settings, home_of(env), relevant)


def _read_settings(watch: FilesRead, home: Path, variables: frozenset[tuple[str, str]]) -> _Found:
    env, found = dict(variables), _Found()
    for name, path in _users_files(watch, home, env):
        if text := _cleaned(name, watch.text(path)):
            found.home[name] = text
    twins = [path for pattern in SYSTEM_WIDE.split() for path in watch.matches(Path("/"), pattern)]
    for program, name in BESIDE.items():
        if where := shutil.which(program, path=env.get("PATH")):
            twins += [each.parent.parent / name for each in (Path(where), Path(where).resolve())]
    twins += [Path(named) for named in [env.get("NPM_CONFIG_GLOBALCONFIG")] if named]
    for path in dict.fromkeys(twins):
        if path.parent != home and (text := watch.text(path)):
            found.system[path] = _cleaned(path.name, text) or ""
            found.secret += [path] * holds_credentials(path, text)

    npm = "".join(text for path, text in found.system.items() if path.name.endswith("npmrc"))
    found.home[f"{INSTALLED}/{REDIRECTED['NPM_CONFIG_GLOBALCONFIG']}"] = f"{npm}prefix={home / INSTALLED}\n"
    found.home[f"{INSTALLED}/{REDIRECTED['PYENV_HOOK_PATH']}/exec/no-rehash.bash"] = NO_REHASH
    base = Path(env.get("PYTHONUSERBASE") or home / ".local")
    for site in watch.matches(base, "lib/python*/site-packages") if base != home / INSTALLED else ():
        line = f"import site; site.addsitedir({str(site)!a})\n"
        found.home[f"{INSTALLED}/{site.relative_to(base)}/users-own.pth"] = line
    return found


def _users_files(watch: FilesRead, home: Path, env: Mapping[str, str]) -> Iterator[tuple[str, Path]]:
    for name in IN_HOME.split():
        path = home / name
        for usual, variable in MOVED.items():
            if Path(name).is_relative_to(usual) and os.path.isabs(moved := env.get(variable, "")):
                path = moved / Path(name).relative_to(usual)
                break
        if name.endswith("*"):
            yield from ((name[:-1] + entry.name, Path(entry)) for entry in watch.entries(path.parent))
        else:
            yield name, path


def _cleaned(name: str, text: str) -> str | None:
    def unwanted(key: str, value: str) -> bool:
        # In gradle's properties any name may be a password's, and mise's `env` is the user's environment.
        gradles = key.startswith(("org.gradle.", "kotlin.")) or URL.match(value)
        if (name.endswith("gradle.properties") and not gradles) or key == "env" or BUNDLER_LOGIN.match(key):
            return True
        return shows_secret(key, value) or is_useless(key, value) or key == "rustc-wrapper"

    try:
        return cleaned(name.replace(".cargo/config", ".toml"), text, unwanted)
    except (Refusal, ParseError, RecursionError, ValueError):
        return None
