"""What an agent is given of its ticket."""

from contextlib import suppress

from ...trackers.common.board_files import read_utf8
from ...trackers.common.values import Malformed
from .job_context import JobContext

QUOTED_LENGTH = 60_000


def text_for_agent(cx: JobContext, name: str | None, commit: str) -> str:
    """Documents that its epic points to are quoted if the commit lacks them, as when git ignores them."""
    texts, room = [cx.tickets.text(name)], QUOTED_LENGTH
    epic = cx.tickets.board.tickets.get(cx.tickets[name].epic or "") if name else None
    for path in epic.attachments if epic else ():
        if cx.repo.succeeds("cat-file", "-e", f"{commit}:{path}"):
            continue
        place = cx.project.root / path
        for file in sorted(place.rglob("*.*")) if place.is_dir() else [place]:
            with suppress(Malformed):
                if room > 0 and not file.is_symlink() and not place.is_symlink():
                    text, shown = read_utf8(file), str(file).removeprefix(f"{cx.project.root}/")
                    cut = "\n[Cut here.]" if len(text) > room else ""
                    texts.append(f"{shown} is not in your worktree. It says:\n\n{text[:room].strip()}{cut}")
                    room -= len(text)
    return "\n\n".join(texts)
