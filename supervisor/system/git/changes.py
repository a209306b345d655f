"""What commits changed, by file and by line. Any number of commits costs one git command."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .command import Git
from .raw_diff import Version, versions, versions_in

LARGEST_TEXT = "512k"  # A larger file is known by its blob alone.
RAW = ("--no-renames", "--no-abbrev", "--raw", "-z", "--ignore-submodules=none")


class Edit(NamedTuple):
    """Of one file. Each side is its mode and its blob, or empty if there is no file."""

    old: str
    new: str

    def flipped(self) -> "Edit":
        return Edit(self.new, self.old)


class LineSwap(NamedTuple):
    removed: list[bytes]
    added: list[bytes]


@dataclass(frozen=True)
class TreeChange:
    old: str
    new: str
    edits: Mapping[str, Edit]
    message: str = ""
    is_merge: bool = False


def existing_commits(git: Git, names: Iterable[str]) -> set[str]:
    asked = "".join(f"{name}\n" for name in names).encode()
    return {
        line.split()[0]
        for line in git("cat-file", "--batch-check", input=asked).splitlines()
        if " commit " in line
    }


def changes_of(git: Git, *revisions: str, input: bytes = b"") -> list[TreeChange]:
    """Each commit against its first parent, the oldest first."""
    options = ("--reverse", "--diff-merges=first-parent", "--no-show-signature", "--format=%x01%H %P%n%B")
    fields = iter(git.run("log", *RAW, *options, *revisions, "--", input=input).fields)
    changes: list[TreeChange] = []
    edits: dict[str, Edit] = {}
    for field in fields:
        if field.startswith("\x01"):
            header, _, message = field[1:].partition("\n")
            commit, *parents = header.split()
            edits = {}
            if parents:
                changes.append(TreeChange(parents[0], commit, edits, message, len(parents) > 1))
        elif field.strip():
            edits[next(fields)] = _edit(versions_in(field))
    return changes


def change_between(git: Git, old: str, new: str) -> TreeChange:
    edits = {name: _edit(two) for name, two in versions(git, "diff-tree", "-r", *RAW, old, new).items()}
    return TreeChange(old, new, edits, is_merge=True)


def files_at(git: Git, commit: str) -> dict[str, str]:
    """Each as a side of an `Edit`."""
    entries = (entry.split("\t", 1) for entry in git.run("ls-tree", "-r", "-z", commit).fields)
    return {name: f"{facts[:6]} {facts.rpartition(' ')[2]}" for facts, name in entries}


def _edit(sides: Iterable[Version]) -> Edit:
    return Edit(*("" if side.absent else f"{side.mode} {side.blob}" for side in sides))


class Lines:
    """The hunks of each edit in the changes that it has loaded."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._loaded: set[tuple[str, str]] = set()
        self._hunks: dict[tuple[str, ...], list[LineSwap]] = {}

    def load(self, changes: Iterable[TreeChange]) -> None:
        if not (pairs := {(change.new, change.old) for change in changes} - self._loaded):
            return
        self._loaded |= pairs
        patch = self._git.with_settings(f"core.bigFileThreshold={LARGEST_TEXT}").run(
            *("diff-tree", "--stdin", "-r", "-p", "-U0"),
            *("--full-index", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color"),
            input="".join(f"{new} {old}\n" for new, old in pairs).encode(),
        )
        hunks: list[LineSwap] = []
        for line in patch.out.split(b"\n"):
            if line.startswith(b"diff "):
                hunks = []
            elif line.startswith(b"index "):
                blobs = line.split()[1].decode().split("..")
                self._hunks[tuple(blob if blob.strip("0") else "" for blob in blobs)] = hunks
            elif line.startswith(b"@@"):
                hunks.append(LineSwap([], []))
            elif hunks and line[:1] in (b"-", b"+") and (text := line[1:].rstrip()):
                (hunks[-1].added if line[:1] == b"+" else hunks[-1].removed).append(text)

    def of(self, edit: Edit) -> list[LineSwap]:
        blobs = edit.old[7:], edit.new[7:]
        if blobs in self._hunks:
            return self._hunks[blobs]
        return [LineSwap(hunk.added, hunk.removed) for hunk in self._hunks.get(blobs[::-1], ())]
