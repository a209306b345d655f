"""The variables of all that runs in a work folder."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from . import worktree_entries

OWN_CONFIG = "wavedeck.config"  # In a worktree's git folder. git's own kind would change the user's config.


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
