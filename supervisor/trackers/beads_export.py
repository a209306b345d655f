"""Changes to the export that git keeps. bd's hooks rewrite it from a database that all worktrees share."""

from dataclasses import replace

from ..board.ticket import Board, Ticket
from .beads_rows import row_of
from .common.notes import only_adds_notes
from .common.values import Malformed, decode, line


def says_nothing_new(own: str, before: Board, after: Board, live: Board) -> bool:
    """Whether each issue is as it was, or as the database has or lately had it, but for its own notes."""
    if len(after.problems) > len(before.problems):
        return False
    for name in before.tickets.keys() | after.tickets.keys():
        was, now, true = (board.tickets.get(name) for board in (before, after, live))
        if now == was or (now is None and true is None):
            continue
        is_noted = name == own and was and now and _has_more_notes(was, now)
        if not (is_noted or (now and true and _is_nearer(was, now, true))):
            return False
    return True


def _is_nearer(was: Ticket | None, now: Ticket, live: Ticket) -> bool:
    """An export from before the base's would take back a note or a status."""
    return _is_copy(now, live) and (not (was and _is_copy(was, live)) or _is_copy(was, now))


def _is_copy(exported: Ticket, live: Ticket) -> bool:
    """The database goes on after an export, and may print no comments."""
    is_status_true = exported.status in ("todo", "doing") and not live.is_open
    is_status_true |= exported.status == live.status or (exported.status, live.status) == ("todo", "doing")
    bare = replace(exported, notes=exported.notes.partition("## Comments")[0])
    return is_status_true and _has_more_notes(bare, live)


def _has_more_notes(earlier: Ticket, later: Ticket) -> bool:
    return earlier.body == later.body and only_adds_notes(earlier, later)


def merged_export(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Line by line. Of two changes to one issue the later wins, as it does in bd."""
    try:
        was, mine, other = map(_lines, (base, ours, theirs))
        merged = []
        for key in {**mine, **other}:
            changed = {side.get(key) for side in (mine, other)} - {was.get(key)} or {was[key]}
            *earlier, latest = sorted(changed, key=lambda text: (_updated(text), len(text or ""), text))
            if not all(text and latest and _comes_before(text, latest) for text in earlier):
                return None
            merged.append(latest)
    except Malformed:
        return None
    mark = "\ufeff" if ours.startswith("\ufeff".encode()) else ""
    newline = "\r\n" if b"\r\n" in ours else "\n"
    return (mark + "".join(text + newline for text in merged if text)).encode()


def _lines(content: bytes) -> dict[str, str]:
    """By their issues' ids. One that is no issue is its own key."""
    texts = {text.strip("\ufeff\r"): None for text in decode(content).split("\n")}
    keyed = [((row["id"] if (row := row_of(text)) else text), text) for text in texts if text]
    if len(lines := dict(keyed)) < len(keyed):
        raise Malformed("an issue has two rows")
    return lines


def _comes_before(text: str, latest: str) -> bool:
    """bd dates a change to the second, and a comment not at all. Then the later row only adds."""
    was, now = (row_of(each) or {} for each in (text, latest))
    kept = (
        str(now.get(key, "")).startswith(str(value).removesuffix("]"))
        if key in ("notes", "comments")
        else now.get(key) == value
        for key, value in was.items()
        if value and not key.endswith("_count")
    )
    return _updated(text) < _updated(latest) or all(kept)


def _updated(text: str | None) -> str:
    return line(row_of(text or "") or {}, "updated_at")
