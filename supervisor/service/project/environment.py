"""The environment of the latest `run`. It stays in memory."""

import re
from collections.abc import Mapping

# These describe the terminal, checkout or pane that a command was typed in.
LOCAL = re.compile(
    r"TMUX|TMUX_PANE|OLDPWD|PWD|GIT_(DIR|WORK_TREE|INDEX_FILE|PREFIX|COMMON_DIR|NAMESPACE)"
    r"|WAVEDECK_(TICKET|ROLE|STEP|PROMPT_FILE|REPORT|SLOT|SHELL|OWNER|GIT)"
)


class Environment:
    def __init__(self, given: Mapping[str, str]) -> None:
        self.values = {name: value for name, value in given.items() if not LOCAL.fullmatch(name)}
