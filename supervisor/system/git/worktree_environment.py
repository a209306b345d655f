"""The variables of all that runs in a worktree."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from ...folders import OPERATORS_VENV
from . import worktree_entries

OWN_CONFIG = "wavedeck.config"  # In a worktree's git folder. git's own kind would change the user's config.

# These make a tool install into, or build in, one place whatever folder it runs in.
SHARED = re.compile(
    r"VIRTUAL_ENV(_PROMPT)?|UV_PROJECT_ENVIRONMENT|(POETRY|PIPENV)_ACTIVE|CARGO_(BUILD_)?TARGET_DIR|MIX_(BUILD|DEPS)_PATH"
)
# These say where code is found.
SEARCHED = re.compile(
    r"[A-Z]*PATH|(NODE|LD_LIBRARY)_PATH|PERL5LIB|RUBYLIB|GEM_HOME|GOBIN|BUNDLE_GEMFILE|CONDA_PREFIX"
)
# Through uv's hard links, an edit to one environment would reach its cache and every other.
OWN_COPIES = {"UV_LINK_MODE": "copy"}


def environment_of(folder: Path, root: Path, env: Mapping[str, str]) -> dict[str, str]:
    return {**OWN_COPIES, **isolated_from(root, env), **variables_for(folder, env)}


def isolated_from(root: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Without the operator's active virtual environment, and with no way to the checkout's own code."""
    own = [os.path.realpath(folder) for folder in (root, env.get("VIRTUAL_ENV")) if folder]
    if os.path.realpath(env.get("HOME", "/")) == own[0]:
        own.pop(0)  # In a repository of dotfiles, every tool would lie in the checkout.

    def is_own(entry: str) -> bool:
        if "/.git/" in entry:
            return False  # Where wavedeck puts itself on PATH.
        # A link in the checkout that leads out of it, as to Nix's store, is the operator's toolchain.
        return os.path.isabs(entry) and any(
            Path(os.path.realpath(entry)).is_relative_to(each) for each in own
        )

    isolated = {}
    for name, value in env.items():
        entries = value.split(os.pathsep)
        kept = [entry for entry in entries if not is_own(entry)] if SEARCHED.fullmatch(name) else entries
        if kept and not SHARED.fullmatch(name):
            isolated[name] = os.pathsep.join(kept)
    theirs = env.get("UV_PROJECT_ENVIRONMENT") or env.get("VIRTUAL_ENV")
    return isolated | ({OPERATORS_VENV: theirs} if theirs else {})


def variables_for(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """To lay over `env`."""
    ceilings = filter(None, [str(folder.parent), env.get("GIT_CEILING_DIRECTORIES")])
    added = {"PWD": str(folder), "GIT_CEILING_DIRECTORIES": os.pathsep.join(ceilings)}
    if (entry := worktree_entries.entry_of(folder)) and (entry / OWN_CONFIG).exists():
        count = int(given) if (given := env.get("GIT_CONFIG_COUNT", "")).isdecimal() else 0
        pattern = re.sub(r"[\\*?\[]", r"\\\g<0>", str(entry))
        added[f"GIT_CONFIG_KEY_{count}"] = f"includeIf.gitdir:{pattern}.path"
        added[f"GIT_CONFIG_VALUE_{count}"] = str(entry / OWN_CONFIG)
        added["GIT_CONFIG_COUNT"] = str(count + 1)
    return added
