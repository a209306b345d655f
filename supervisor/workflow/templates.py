"""Which built-in workflow a ticket's type chooses."""

BY_TYPE = {
    **dict.fromkeys(("bug", "bugfix", "defect", "fix", "hotfix", "regression"), "bugfix"),
    "chore": "chore",
}


def template_for(ticket_type: str | None) -> str:
    return BY_TYPE.get((ticket_type or "").strip().lower(), "feature")
