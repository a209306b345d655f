"""The environment that agents and gates get. It stays in memory, and its secrets stay out of records."""

import re
from collections.abc import Mapping

# These describe the terminal, checkout or pane that a command was typed in.
LOCAL = re.compile(
    r"TMUX|TMUX_PANE|OLDPWD|PWD|GIT_(DIR|WORK_TREE|INDEX_FILE|PREFIX|COMMON_DIR|NAMESPACE)"
    r"|WAVEDECK_(TICKET|ROLE|STEP|PROMPT_FILE|REPORT|SLOT|SHELL|OWNER|GIT)"
)
SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|_PAT$|_DSN$", re.IGNORECASE)
URL_WITH_PASSWORD = re.compile(r"://[^/\s:]*:[^/\s]+@")
SHORTEST_SECRET = 8


class Environment:
    def __init__(self, given: Mapping[str, str]) -> None:
        self.values = {name: value for name, value in given.items() if not LOCAL.fullmatch(name)}
        secrets = [
            (value, f"[${name}]")
            for name, value in self.values.items()
            if len(value) >= SHORTEST_SECRET and (SECRET_NAME.search(name) or URL_WITH_PASSWORD.search(value))
        ]
        self._secrets = sorted(secrets, key=lambda pair: -len(pair[0]))

    def redact(self, text: str) -> str:
        for secret, name in self._secrets:
            text = text.replace(secret, name)
        return text
