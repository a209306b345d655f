"""A branch's changes to the board's files. The tracker says whose they are, and how they merge."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import PurePosixPath

from ...board.ticket import Ticket
from ...engine.jobs import Undo, Update
from ...system.git import commits
from ...system.git.command import Git
from .job_context import JobContext


def changed_for_others(cx: JobContext, work: str | None, files: list[str], start: str, head: str) -> set[str]:
    """Those of the changed files that are the board's, where the change is not only the ticket's own."""
    tracker = cx.tickets.tracker
    exports = tracker.exports
    changed = [name for name in files if cx.tickets.is_board_file(name) or name in exports]
    if not (work and changed):
        return set(changed)
    ticket = cx.tickets[work]
    before, after = (cache(partial(cx.repo.read, commit)) for commit in (start, head))
    renamed = tracker.renamed_to(ticket, changed, after)
    if renamed and before(renamed) is not None:  # It has taken another file's place.
        return set(changed)

    def under_old_name(path: str) -> bytes | None:
        return after(renamed if renamed and path == ticket.source else path)

    return {
        name
        for name in changed
        if not tracker.is_own_change(
            ticket, ticket.source if name == renamed else name, before, under_old_name
        )
    }


def where_now(cx: JobContext, ticket: Ticket, changed: list[str], tree: str) -> Ticket:
    """The ticket with its file's name in the tree, since its tracker's program may have renamed that."""
    renamed = cx.tickets.tracker.renamed_to(ticket, changed, cache(partial(cx.repo.read, tree)))
    return replace(ticket, source=renamed) if renamed else ticket


def merged_with_board(cx: JobContext, ours: str, theirs: str) -> tuple[str, list[str]]:
    """The merged tree, and the files in it that conflict for the tracker too."""
    tree, conflicts = commits.merge_trees(cx.repo, ours, theirs)
    if not (suspects := on_board(cx, conflicts)):
        return tree, conflicts
    sides = commits.own_start(cx.repo, theirs, [ours]), ours, theirs
    files = {name: content for name in suspects if (content := _merged(cx, name, sides))}
    return commits.with_files(cx.repo, tree, files), [name for name in conflicts if name not in files]


def conflicting_sides(cx: JobContext, job: Update, names: list[str]) -> dict[str, tuple[str, str, str]]:
    """Of a worktree that is in the middle of a merge. As text, with a character for each byte."""
    git = cx.worktree(job.checkout.folder).git

    def side(stage: int, name: str) -> str:
        return (git.read(f":{stage}", name) or b"").decode("latin-1")

    return {name: (side(1, name), side(2, name), side(3, name)) for name in names}


def joined_by_tracker(cx: JobContext, conflicts: Mapping[str, tuple[str, str, str]]) -> dict[str, bytes]:
    sides = {name: [side.encode("latin-1") for side in each] for name, each in conflicts.items() if all(each)}
    joined = {name: cx.tickets.tracker.merge(name, *sides[name]) for name in on_board(cx, sides)}
    return {name: content for name, content in joined.items() if content}


def stage_resolved(git: Git, files: Mapping[str, bytes]) -> None:
    """git writes the files, as it may be confined."""
    for name, content in files.items():
        mode = git("ls-files", "--stage", "--", f":(literal){name}").split()[0]
        blob = git("hash-object", "-w", "--no-filters", "--stdin", input=content)
        git("update-index", "--cacheinfo", mode, blob, name)
        git("checkout-index", "--force", "--index", "--", name)


def with_progress_undone(cx: JobContext, tree: str, tickets: Iterable[Ticket], undo: Undo) -> str:
    """Takes back the ticks that the merge made, and leaves those that were there before it."""
    sources = on_board(cx, {ticket.source for ticket in tickets}) if undo.onto else []
    sides = undo.commit, tree, undo.onto
    files = {name: content for name in sources if (content := _merged(cx, name, sides))}
    return commits.with_files(cx.repo, tree, files)


def on_board(cx: JobContext, names: Iterable[str]) -> list[str]:
    boards = (*cx.tickets.paths, *cx.tickets.tracker.exports)
    return [name for name in names if any(map(PurePosixPath(name).is_relative_to, boards))]


def _merged(cx: JobContext, name: str, sides: tuple[str, str, str]) -> bytes | None:
    base, ours, theirs = (cx.repo.read(side, name) for side in sides)
    return cx.tickets.tracker.merge(name, base, ours, theirs) if base and ours and theirs else None
