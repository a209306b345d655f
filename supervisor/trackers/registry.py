"""Finds out which trackers a repository keeps, and opens them. Only their modules are imported."""

import os
from collections.abc import Mapping
from pathlib import Path

from ..settings import TrackerSettings
from .common.protocol import Tracker
from .lists.locations import FOLDERS, LIST_KINDS, ListFile, find_lists, holds_stories

LISTS = "list"  # All the task lists are one tracker.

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
TASKMASTER_CONFIG = ".taskmaster/config.json"
# Enough for the same answer in a copy. beads' database, which is large, is left out.
TELLING_FILES = (
    "tickets",
    ".tickets",
    TASKMASTER_CONFIG,
    *(marker for kind, markers in MARKERS.items() for marker in markers if kind != "beads"),
    *(f".beads/{name}" for name in ("config.yaml", "metadata.json", "issues.jsonl", "beads.jsonl")),
)


def choose_kinds(root: Path, settings: TrackerSettings, files: Path) -> list[str]:
    """`files` is the repository's root, or a copy of its `TELLING_FILES`. New tickets go to the first."""
    if kind := settings.kind or _implied_kind(files, settings):
        return [LISTS if kind in LIST_KINDS else kind]
    kinds = detect_kinds(root, files)
    return [*(kinds or ["markdown"]), *([LISTS] if find_lists(files) else [])]


def detect_kinds(root: Path, files: Path | None = None) -> list[str]:
    """The boards, without the task lists. GitHub is one only where no other tracker of issues is kept."""
    files = files or root
    kinds = ["markdown"] if _has_markdown_tickets(files) else []
    kinds += (kind for kind, markers in MARKERS.items() if any(os.path.exists(files / m) for m in markers))
    tk = ["tk"] if os.path.isdir(files / ".tickets") else []
    if kinds:
        return kinds + tk
    if os.path.exists(files / TASKMASTER_CONFIG):  # `task-master init` makes no tasks.json.
        return ["taskmaster", *tk]
    if os.path.isdir(files / "tickets") and not any((files / "tickets").glob("*.*")):
        return [*tk, "markdown"]
    from ..system.github.gh import github_remotes

    return [*tk, "github"] if github_remotes(root, os.environ) else tk


def lists_of(root: Path, settings: TrackerSettings) -> list[ListFile]:
    kind = settings.kind or _implied_kind(root, settings)
    return find_lists(root, kind, settings.path) if kind is None or kind in LIST_KINDS else []


def hidden_lists(root: Path, settings: TrackerSettings) -> list[ListFile]:
    """Those that are not read, since the settings pick one tracker."""
    read = lists_of(root, settings)
    return [file for file in find_lists(root) if file not in read]


def _has_markdown_tickets(root: Path) -> bool:
    """A folder named `tickets` may as well hold a program's source, and its README."""
    return any(path.stem.lower() != "readme" for path in (root / "tickets").rglob("*.[mM][dD]"))


def open_tracker(root: Path, settings: TrackerSettings, env: Mapping[str, str] | None = None) -> Tracker:
    env = os.environ if env is None else env
    return joined_trackers({k: open_kind(k, root, settings, env) for k in choose_kinds(root, settings, root)})


def joined_trackers(trackers: Mapping[str, Tracker]) -> Tracker:
    if len(trackers) == 1:
        return next(iter(trackers.values()))
    from .combined import CombinedTracker

    return CombinedTracker(trackers)


def open_kind(kind: str, root: Path, settings: TrackerSettings, env: Mapping[str, str]) -> Tracker:
    match kind:
        case "list":
            from .lists.list_tracker import ListTracker

            return ListTracker(root, settings, lists_of(root, settings))
        case "tk":
            from .tk import TkTracker

            return TkTracker(root, settings)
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
    if path.suffix == ".json" and holds_stories(path) and path.name != "tasks.json":
        return "ralph"
    for kind, folder in FOLDERS.items():
        # `specs` itself may as well be a folder of Markdown tickets.
        is_its_own = Path(settings.path).is_relative_to(folder) and Path(settings.path) != Path("specs")
        if is_its_own and find_lists(root, kind, settings.path):
            return kind
    if path.suffix in (".json", ".jsonl"):
        return "taskmaster" if path.suffix == ".json" else "beads"
    if os.path.exists(path / "config.yml") and os.path.exists(path / "tasks"):
        return "backlog-md"
    return {".beads": "beads", ".yoi": "yoi", ".tickets": "tk"}.get(path.name, "markdown")
