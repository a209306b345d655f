"""The codes by which the engine and its clients tell things apart. Cheap to import."""

from typing import Literal

NO_EPIC = "no-epic"  # Stands for all the open tickets that have no epic, wherever an epic is named.

Role = Literal["ticket", "reviewer", "fixer"]  # The part that an agent takes in a run.
Status = Literal["backlog", "todo", "doing", "review", "done", "archived"]
Verb = Literal[
    "queue", "approve", "reject", "answer", "merge", "retry", "restart", "stop", "send",
    "hand-in", "drop", "start-over", "reassign", "queue-next",
]  # fmt: skip
# The verbs that are flags of another on the command line.
FLAGGED = {
    "start-over": "retry {} --fresh",
    "reassign": "retry {} --agent NAME",
    "queue-next": "queue {} --next",
}
# What becomes of the tickets that wait on a dropped one.
Dependants = Literal["park", "keep", "drop"]

# Why a ticket stands still although no person is needed.
HoldCode = Literal[
    "blockers", "has-run", "overlap", "usage-limit", "no-free-agent",
    "base-repair", "stack-not-ready", "ship-order", "wave-unfinished", "pr-lags", "same-cause", "shortage",
    "outage", "forge", "unreachable", "no-host",
]  # fmt: skip

# What a person is asked for. The kind says how it is shown, and the code what caused it.
NeedKind = Literal[
    "dialog", "question", "plan", "checkpoint", "approval", "merge", "blocked", "held", "still"
]
NeedCode = Literal[
    "dialog", "dialog-question", "login", "question", "plan", "checkpoint", "approval", "merge",
    # An agent that may be waiting for a person. This passes by itself.
    "still",
    # A ticket that is held until a person acts.
    "ticket-missing", "attention-required", "claimed", "cannot-start", "undeliverable",
    "checkout-in-the-way", "upstream", "pr-waits", "uncommitted", "reverted", "run-budget", "outsider",
    "sign-off", "unseen",
    # A ticket that is blocked.
    "stopped", "agent-blocked", "agent-failed", "report-refused", "too-many-checkpoints", "workflow-failed",
    "bad-workflow", "job-failed", "no-check", "no-change", "merge-abandoned", "unchecked-commit",
    "base-broken", "stack-abandoned", "pr-closed", "pr-rejected", "review-rejected", "keeps-changing",
    "blocker-reverted", "revert-stuck", "ticket-budget", "outsider-edited",
    # From a store of format 1, which kept no cause.
    "held", "blocked",
]  # fmt: skip
