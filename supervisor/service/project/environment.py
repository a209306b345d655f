"""The environment of the latest `run`. It stays in memory."""

import re
from collections.abc import Mapping

# These describe the terminal, checkout or pane that a command was typed in.
LOCAL = re.compile(
    r"TMUX|TMUX_PANE|OLDPWD|PWD|GIT_(DIR|WORK_TREE|INDEX_FILE|PREFIX|COMMON_DIR|NAMESPACE)"
    r"|WAVEDECK_(TICKET|ROLE|STEP|PROMPT_FILE|REPORT|SLOT|SHELL|OWNER|GIT|HOOKS)"
)
# What a coding agent sets for the commands that it runs. Another agent that finds them takes itself for a
# nested or a sandboxed one. Each is named, since the user's own settings have the same prefixes.
AGENT_MARKS = re.compile(
    r"CLAUDECODE|CLAUDE_(PID|EFFORT|PROJECT_DIR|ENV_FILE|AGENT_SDK_VERSION)"
    r"|CLAUDE_CODE_(CHILD_SESSION|ENTRYPOINT|EXECPATH|SSE_PORT|MESSAGING_\w+|SESSION_(ID|KIND|NAME|ATTENDED))"
    r"|CODEX_(CI|THREAD_ID|SESSION_ID|VERSION|SANDBOX(_NETWORK_DISABLED)?|PERMISSION_PROFILE|MANAGED_(BY_\w+|PACKAGE_ROOT))"
    r"|CODEX_INTERNAL_ORIGINATOR_OVERRIDE"
    r"|GEMINI_CLI(_NO_RELAUNCH|_IN_SHELL|_NESTED_SESSION|_SESSION_ID|_IDE_\w+)?|GEMINI_(SESSION_ID|PROJECT_DIR)"
    r"|OPENCODE(_PID|_CLIENT|_RUN_ID|_PROCESS_ROLE)?|CURSOR_(AGENT|CLI|TRACE_ID|SANDBOX|INVOKED_AS)"
    r"|QWEN_CODE|COPILOT_CLI|CLINE_ACTIVE|GOOSE_TERMINAL|AMP_CURRENT_THREAD_ID|AI_AGENT"
)
AGENT_NAMES = ("1", "amp", "goose")  # Values of AGENT, a name that anyone might use.


class Environment:
    def __init__(self, given: Mapping[str, str]) -> None:
        self.values = {
            name: value
            for name, value in given.items()
            if not (
                LOCAL.fullmatch(name)
                or AGENT_MARKS.fullmatch(name)
                or (name == "AGENT" and value in AGENT_NAMES)
            )
        }
