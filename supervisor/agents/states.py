"""The states that an agent can be in, and the dialog that it may show."""

from dataclasses import dataclass
from typing import Literal

AgentState = Literal["starting", "working", "idle", "prompt", "limited", "error", "silent", "stuck", "gone"]
PromptKind = Literal["permission", "trust", "question", "plan", "login", "setup"]


@dataclass(frozen=True, slots=True)
class Dialog:
    kind: PromptKind
    text: str
    options: tuple[str, ...] = ()
    # Equal for two readings of one dialog, whatever blinks, and different for any other dialog.
    fingerprint: str = ""
