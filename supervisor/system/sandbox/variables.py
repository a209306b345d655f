"""The variables that go into a sandbox: a list of what may, less whatever shows a secret."""

import fnmatch
import os
import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path

from ...secret_values import has_random_part, is_secret, secrets_among
from .credentials import is_useless, shows_secret, without_logins


def any_of(wildcards: str, flags: int = 0) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, wildcards.split())), flags)


CERTIFICATES = "*_CA_BUNDLE *_CA_CERTS *_CA_CERTS_FILE *SSL_CERT_FILE SSL_CERT_DIR *_CAINFO *_SSL_CAPATH"
CERTIFICATES += " *_SSL_ROOTS_FILE_PATH PIP_CERT DENO_CERT *_CAFILE CONDA_SSL_VERIFY"
ALLOWED = any_of(
    f"""
    PATH HOME USER LOGNAME SHELL PWD TZ TZDIR LANG LANGUAGE LC_* LOCALE_ARCHIVE CI DO_NOT_TRACK
    TERM TERMINFO TERMINFO_DIRS COLORTERM COLORFGBG COLUMNS LINES NO_COLOR FORCE_COLOR CLICOLOR* PAGER
    GIT_AUTHOR_* GIT_COMMITTER_* EMAIL GIT_CEILING_DIRECTORIES GIT_OPTIONAL_LOCKS GIT_TERMINAL_PROMPT
    GIT_EDITOR GIT_PAGER GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_EXEC_PATH GIT_CONFIG_NOSYSTEM
    GIT_LFS_SKIP_SMUDGE GCM_INTERACTIVE SSH_ASKPASS_REQUIRE {CERTIFICATES} XDG_DATA_HOME
    PYTHON* PYENV_* PIP_* PIPENV_* UV_* POETRY_* PDM_* HATCH_* TOX_* PYTEST_* VIRTUAL_ENV CONDA_* MAMBA_*
    NODE_OPTIONS NODE_PATH NODE_ENV NODE_NO_WARNINGS NVM_* FNM_* VOLTA_* NPM_CONFIG_* YARN_* PNPM_*
    COREPACK_* BUN_* DENO_* PLAYWRIGHT_DOWNLOAD_HOST CARGO_* RUSTUP_* RUST_* RUSTFLAGS RUSTDOCFLAGS
    GOROOT GOFLAGS GOPROXY GOPRIVATE GONOPROXY GOSUMDB GONOSUMDB GOINSECURE GOTOOLCHAIN GO111MODULE GOOS
    GOARCH GOEXPERIMENT GOMAXPROCS GODEBUG CGO_* JAVA_HOME JAVA_OPTS JAVA_TOOL_OPTIONS JDK_* MAVEN_* M2_HOME
    GRADLE_HOME GRADLE_OPTS SDKMAN_* ANDROID_HOME ANDROID_SDK_ROOT DOTNET_* RBENV_* RUBYOPT RUBYLIB GEM_PATH
    BUNDLE_* PERL5LIB ASDF_* MISE_* HOMEBREW_PREFIX HOMEBREW_CELLAR HOMEBREW_REPOSITORY NIX_PROFILES
    NIX_CFLAGS_* NIX_LDFLAGS NIX_LD* NIX_CC* NIX_BINTOOLS* CC CXX AR LD CFLAGS CXXFLAGS CPPFLAGS LDFLAGS
    MAKEFLAGS CMAKE_* CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH CUDA_HOME CUDA_PATH
    CUDA_VISIBLE_DEVICES *_NUM_THREADS OPENBLAS_* SOURCE_DATE_EPOCH HF_ENDPOINT HF_HUB_*
    """,
    re.I,
)
# Tools fall back on their usual places in the private HOME, where their settings are put too.
LEFT_OUT = any_of(
    """
    CARGO_HOME POETRY_HOME DENO_DIR DOTNET_CLI_HOME *_CACHE *_CACHE_PATH PYTHONPYCACHEPREFIX PYTHONSTARTUP
    *_CONFIG_FILE *_CONFIG_DIR *USERCONFIG BUNDLE_USER_* *_SOCK *_SOCKET CARGO_*RUSTC_WRAPPER
    """,
    re.I,
)
FLAGS = any_of("*_NO_CACHE *_NO_CACHE_DIR")  # They only sound like folders.
JAVAS_PROXY = re.compile(r"-D[\w.]*proxy\w*=\S* ?", re.I)
SOUND_SECRET = ("PWD", "PATH", "COREPACK_INTEGRITY_KEYS")
BUNDLER_LOGIN = re.compile(r"BUNDLE_(?!MIRROR__|BUILD__).*__.*")  # Named after its host.

# The toolchains are read-only, so what is installed "globally" goes to this folder of the private HOME.
INSTALLED = ".local/sandbox"
REDIRECTED = {
    "PYTHONUSERBASE": "",
    "PIPX_HOME": "pipx",
    "PIPX_BIN_DIR": "bin",
    "UV_TOOL_DIR": "uv",
    "UV_TOOL_BIN_DIR": "bin",
    "UV_PYTHON_BIN_DIR": "bin",
    "CARGO_INSTALL_ROOT": "",
    "GOBIN": "bin",
    "GEM_HOME": "",
    "NPM_CONFIG_GLOBALCONFIG": "etc/npmrc",  # It sets the prefix. nvm refuses to work if a variable does.
    "PYENV_HOOK_PATH": "pyenv.d",
}


def home_of(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def passed(env: Mapping[str, str], also: Collection[str] = ()) -> dict[str, str]:
    """Names in `also`, which may have wildcards, pass whole."""
    home = home_of(env)
    # Under any other name too. A user's name, though, is all over the paths.
    secrets = [s for s, _ in secrets_among(env.items()) if has_random_part(s) and s not in str(home)]
    kept = {
        name: clean
        for name, value in env.items()
        if (clean := harmless(name, value)) is not None and not any(secret in clean for secret in secrets)
    }
    if not Path(kept.get("XDG_DATA_HOME", home)).is_relative_to(home):
        del kept["XDG_DATA_HOME"]  # It could not be written.
    kept |= {name: str(home / INSTALLED / place) for name, place in REDIRECTED.items()}
    kept["PATH"] = os.pathsep.join(
        dict.fromkeys([str(home / INSTALLED / "bin"), *env.get("PATH", os.defpath).split(os.pathsep)])
    )
    if gems := env.get("GEM_HOME"):
        kept["GEM_PATH"] = f"{gems}:{kept.get('GEM_PATH', '')}"
    wanted = {name: env[name] for wildcard in also for name in fnmatch.filter(env, wildcard)}
    return {**kept, "HOME": str(home), **_git_settings(env), **wanted}


@lru_cache(maxsize=1024)
def harmless(name: str, value: str) -> str | None:
    """The value as it may go in, if it may."""
    if name.startswith("WAVEDECK_"):  # Ids look random, and inputs are any text.
        value = re.sub(r"(?<=://)[^/\s:]*:[^/\s]*@", "", value)
        return None if is_secret(name, value) else value
    useless = (LEFT_OUT.match(name) or is_useless(name, value)) and not FLAGS.match(name)
    if useless or not ALLOWED.match(name) or BUNDLER_LOGIN.match(name):
        return None
    value = JAVAS_PROXY.sub("", without_logins(value))
    return value if name in SOUND_SECRET or not shows_secret(name, value) else None


def _git_settings(env: Mapping[str, str]) -> dict[str, str]:
    """git refuses to run if one of the numbered pairs is missing."""
    count = int(given) if (given := env.get("GIT_CONFIG_COUNT", "")).isdecimal() else 0
    pairs = [
        (without_logins(env[key]), without_logins(env.get(f"GIT_CONFIG_VALUE_{n}", "")))
        for n in range(min(count, len(env)))
        if (key := f"GIT_CONFIG_KEY_{n}") in env
    ]
    pairs = [(k, v) for k, v in pairs if not shows_secret(f"{k.split('.')[0]}.{k.split('.')[-1]}", v)]
    numbered = {"GIT_CONFIG_COUNT": str(len(pairs))} if pairs else {}
    for n, (key, value) in enumerate(pairs):
        numbered |= {f"GIT_CONFIG_KEY_{n}": key, f"GIT_CONFIG_VALUE_{n}": value}
    return numbered


def proxies(env: Mapping[str, str]) -> dict[str, str]:
    """With their logins: they are for the sandbox's own proxy, which runs outside."""
    return {k: v for k, v in env.items() if v and re.fullmatch(r"(?:https?|all|no)_proxy", k, re.I)}
