"""Finds out which tracker a repository keeps, and opens it. Only that tracker's module is imported."""

import os
from collections.abc import Mapping
from pathlib import Path

from ..settings import TrackerSettings
from .common.protocol import Tracker

# What gives each tracker away, in the order in which they are tried.
MARKERS = {
    "backlog-md": (
        "backlog.config.yml",
        *(f"{folder}/{name}" for folder in ("backlog", ".backlog") for name in ("config.yml", "tasks")),
    ),
    "beads": (".beads",),
    "taskmaster": (".taskmaster/tasks/tasks.json", "tasks/tasks.json"),
    "yoi": (".yoi/tickets", ".yoi/objectives"),
}
# Enough for the same answer in a copy. beads' database, which is large, is left out.
TELLING_FILES = (
    "tickets",
    *(marker for kind, markers in MARKERS.items() for marker in markers if kind != "beads"),
    *(f".beads/{name}" for name in ("config.yaml", "metadata.json", "issues.jsonl", "beads.jsonl")),
)


def choose_kind(root: Path, settings: TrackerSettings, files: Path) -> str:
    """`files` is the repository's root, or a copy of its `TELLING_FILES`."""
    return settings.kind or _implied_kind(files, settings) or detect_kind(root, files) or "markdown"


def detect_kind(root: Path, files: Path | None = None) -> str | None:
    files = files or root
    if _has_markdown_tickets(files):
        return "markdown"
    for kind, markers in MARKERS.items():
        if any(os.path.exists(files / marker) for marker in markers):
            return kind
    if os.path.isdir(files / "tickets") and not any((files / "tickets").glob("*.*")):
        return "markdown"
    from ..system.github.gh import github_remotes

    return "github" if github_remotes(root, os.environ) else None


def _has_markdown_tickets(root: Path) -> bool:
    """A folder named `tickets` may as well hold a program's source, and its README."""
    return any(path.stem.lower() != "readme" for path in (root / "tickets").rglob("*.[mM][dD]"))


def open_tracker(root: Path, settings: TrackerSettings, env: Mapping[str, str] | None = None) -> Tracker:
    env = os.environ if env is None else env
    match choose_kind(root, settings, root):
        case "backlog-md":
            from .backlog import BacklogTracker

            return BacklogTracker(root, settings)
        case "beads":
            from .beads import BeadsTracker

            return BeadsTracker(root, settings, env)
        case "taskmaster":
            from .taskmaster import TaskMasterTracker

            return TaskMasterTracker(root, settings)
        case "yoi":
            from .yoi import YoiTracker

            return YoiTracker(root, settings)
        case "script":
            from .script import ScriptTracker

            return ScriptTracker(root, settings, env)
        case "github":
            from .github import GitHubTracker

            return GitHubTracker(root, settings, env)
        case _:
            from .markdown import MarkdownTracker

            return MarkdownTracker(root, settings)


def _implied_kind(root: Path, settings: TrackerSettings) -> str | None:
    """A setting that only one tracker uses is enough to choose it."""
    if settings.command:
        return "script"
    if settings.repo:
        return "github"
    if not settings.path:
        return None
    path = root / settings.path
    if path.suffix in (".json", ".jsonl"):
        return "taskmaster" if path.suffix == ".json" else "beads"
    if os.path.exists(path / "config.yml") and os.path.exists(path / "tasks"):
        return "backlog-md"
    return {".beads": "beads", ".yoi": "yoi"}.get(path.name, "markdown")
