"""The status of each of the user's repositories. It starts no supervisor, and replaces none."""

import re
import shlex
import threading
import time
from pathlib import Path

from ...errors import Refusal
from ..api.views import RepositoryView
from ..project.known_repositories import open_remembered, remembered_roots
from .offline import open_client

PATIENCE = 5.0


def list_repositories(patience: float = PATIENCE) -> list[RepositoryView]:
    """Blocks for at most `patience`. Those that need a person come first."""
    roots = remembered_roots()
    late = f"It did not answer within {patience:g} s."
    views = {
        file: RepositoryView(name=r.name, root=str(r), status=None, fault=late) for file, r in roots.items()
    }

    def look(file: Path) -> None:
        try:
            if project := open_remembered(file, roots[file]):
                status = open_client(project).glance(2 * patience)
                for ticket in status["tickets"]:
                    if need := ticket["needs"]:
                        need["command"] = command_in(project.root, need["command"])
                views[file] = {**views[file], "status": status, "fault": ""}
            else:
                del views[file]
        except Exception as error:  # Whatever is wrong with one, the others are shown.
            views[file] = {**views[file], "fault": str(error) if isinstance(error, Refusal) else repr(error)}

    # Unlike a pool's, these threads are not waited for when the program ends.
    threads = [threading.Thread(target=look, args=(file,), daemon=True) for file in roots]
    deadline = time.monotonic() + patience
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return sorted((it for it in list(views.values()) if it["fault"] or _has_runs(it)), key=_urgency)


def command_in(root: Path | str, command: str) -> str:
    """One of wavedeck's, so that it works from any folder."""
    return re.sub("^wavedeck (?!-C )", lambda _: f"wavedeck -C {shlex.quote(str(root))} ", command)


def _has_runs(view: RepositoryView) -> bool:
    return bool(view["status"] and view["status"]["run"])


def _urgency(view: RepositoryView) -> tuple[bool, bool, str]:
    status = view["status"]
    needs = bool(status and any(ticket["needs"] for ticket in status["tickets"]))
    return not needs, bool(status and status["run"] and status["run"]["ended"]), view["root"]
