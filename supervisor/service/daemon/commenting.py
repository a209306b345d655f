"""Takes a comment: finds its place in the change that the operator looked at, and quotes the lines."""

import posixpath
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from ...engine.inputs import Commented, CommentEdited
from ...engine.run.line_comments import open_to_comments
from ...engine.state import LineComment, Run
from ...errors import Refusal, closest
from ...system.git.command import readable
from ...system.threads import blocking
from ..api.diffs import Diff, FileDiff, read_patch
from ..api.views import ChangeView
from ..queries.review_round import looks_this_round
from ..queries.ticket_change import own_change
from ..queries.ticket_detail import ticket_name
from ..storage.snapshot import Snapshot
from .supervisor import Supervisor

PLACE = re.compile(r"(.+):(-?)(\d{1,9})(?:-(\d{1,9}))?:?", re.DOTALL)
COMMIT = re.compile(r"[0-9a-f]{7,64}")
LINES_QUOTED, LONGEST_LINE, LONGEST_COMMENT, PLACES_NAMED = 40, 500, 20_000, 8


async def keep_comment(
    supervisor: Supervisor, ticket: str, place: str, text: str, shown: Mapping[str, str] | None
) -> str:
    cx, snapshot, mask = supervisor.context(), supervisor.snapshot, supervisor.jobs.secrets.mask
    run = open_to_comments(cx, ticket_name(cx, ticket))
    if shown and not all(COMMIT.fullmatch(shown.get(end, "")) for end in ("old", "new")):
        raise Refusal("A change is given by the hashes of its two ends.")
    change = ChangeView(old=shown["old"], new=shown["new"]) if shown else None
    change = change or await blocking(own_change, snapshot, supervisor.executor, run.id, run)
    found = comment_at(await blocking(read_patch, supervisor.project, change), place)
    if not shown:
        await blocking(_check_as_seen, snapshot, run, found)
    lines = mask(found.lines).split("\n")  # Before it is cut, which could halve a secret.
    quoted = [line[:LONGEST_LINE] for line in lines[:LINES_QUOTED]] + ["…"] * (len(lines) > LINES_QUOTED)
    comment = replace(found, lines="\n".join(quoted), text=_checked(text))
    return supervisor.driver.order(Commented(run.id, comment))


def reword_comment(supervisor: Supervisor, ticket: str, number: int | None, text: str | None) -> str:
    """With no text, it is deleted."""
    name = ticket_name(supervisor.context(), ticket)
    return supervisor.driver.order(CommentEdited(name, number, "" if text is None else _checked(text)))


def _checked(text: str) -> str:
    if not text.strip():
        raise Refusal("A comment needs some text for the agent.")
    if len(text) > LONGEST_COMMENT:
        raise Refusal(f"The comment is over the limit of {LONGEST_COMMENT:,} characters.")
    return text.strip()


def _check_as_seen(snapshot: Snapshot, run: Run, found: LineComment) -> None:
    """The numbers were read off the last diff, and the agent may have worked on since."""
    for _, commit in looks_this_round(snapshot, run)[:1]:
        then = None
        with suppress(Refusal):
            seen = ChangeView(old=snapshot.base.own_start(commit, run.stacked.values()), new=commit)
            then = comment_at(read_patch(snapshot.config.project, seen), found.place)
        if then and then.lines != found.lines:
            raise Refusal(
                f"{found.place} has changed since you looked, so nothing was kept. "
                f"`wavedeck diff {run.id}` shows it as it is now."
            )


def comment_at(diff: Diff, place: str) -> LineComment:
    """With no text yet. Any line that the diff shows will do."""
    if not (parts := PLACE.fullmatch(place)):
        raise Refusal(f"{place} is not a place. Write PATH:LINE, PATH:3-7, or PATH:-3 for a removed line.")
    first, last = int(parts[3]), int(parts[4] or parts[3])
    if last < first:
        raise Refusal(f"The lines of {place} run backwards. Write the lower number first.")
    path, files = _files_at(diff, parts[1])
    removed = bool(parts[2]) or not any(file.new_path for file in files)
    hunks = [
        {number: line.text for line in hunk.lines() if (number := line.old if removed else line.new)}
        for file in files
        for hunk in file.hunks
    ]
    shown = {number: text for hunk in hunks for number, text in hunk.items()}
    if not shown:
        lacks = "has no removed lines" if removed else f"has no new lines. A removed one is {path}:-LINE"
        cause = "is binary" if files[0].is_binary else lacks if hunks else "has no changed lines"
        raise Refusal(f"{place} is not in the change: {path} {cause}.")
    if not {first, last} <= shown.keys():
        spans = [f"{min(hunk)}-{max(hunk)}" if len(hunk) > 1 else str(*hunk) for hunk in hunks if hunk]
        listed = ", ".join(spans[:PLACES_NAMED] + ["…"] * (len(spans) > PLACES_NAMED))
        raise Refusal(
            f"{place} is not in the change, which shows these {'old ' * removed}lines of it: {listed}."
        )
    chosen = (number for number in shown if first <= number <= last)
    lines = (("" if n == first or n - 1 in shown else "…\n") + shown[n].removesuffix("\r") for n in chosen)
    return LineComment(path, first, last, removed, diff.new, "\n".join(lines), "")


def _files_at(diff: Diff, given: str) -> tuple[str, list[FileDiff]]:
    by_path: dict[str, list[FileDiff]] = {}
    old_names = {}
    for file in diff.files():
        by_path.setdefault(path := readable(file.new_path or file.old_path or ""), []).append(file)
        old_names[readable(file.old_path or path)] = path
    for name in (given, posixpath.normpath(given), re.sub("^[ab]/", "", given)):
        if (path := name if name in by_path else old_names.get(name, "")) in by_path:
            return path, by_path[path]
    if diff.is_cut:
        raise Refusal(f"{given} is not in the part of the change that can be shown. {diff.cut_notice}")
    near = [path for path in by_path if path.endswith(f"/{given}")] or closest(given, by_path)
    advice = f"Did you mean {near[0]}?" if near else "Give a path as `wavedeck diff` shows it."
    raise Refusal(f"{given} is not in the change. {advice if by_path else 'Nothing has changed yet.'}")
