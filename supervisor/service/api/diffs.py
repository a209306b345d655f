"""A ticket's change as data: two commits, their files, hunks and numbered lines. Cheap to import."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from subprocess import PIPE, Popen
from typing import Literal, NamedTuple

from ...errors import MissingProgram, Refusal
from ..project.paths import Project
from .views import ChangeView

PATCH_LIMIT = 8 << 20
OPTIONS = ("-r", "-p", "--find-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
# diff-tree ignores the rest of a user's settings for diffs.
SETTINGS = (
    *("core.quotePath=true", "core.abbrev=auto", f"core.attributesFile={os.devnull}"),
    *("diff.suppressBlankEmpty=false", "diff.indentHeuristic=true", "diff.renameLimit=1000"),
)
FILE = re.compile(rb"^diff --git (.*)\n((?:(?!diff --git |@@ ).*\n)*)", re.MULTILINE)
FIELD = re.compile(
    rb"^((?:old|new|new file|deleted file) mode|rename from|rename to|index) (.*)", re.MULTILINE
)
BINARY = re.compile(rb"^(Binary files |GIT binary patch)", re.MULTILINE)
HUNK = re.compile(rb"^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@ ?(.*)\n", re.MULTILINE)

ChangeKind = Literal["added", "deleted", "renamed", "modified"]


class DiffLine(NamedTuple):
    old: int | None  # Its number in each commit. An added line has no old one, and a removed line no new one.
    new: int | None
    text: str
    has_newline: bool


class Hunk(NamedTuple):
    old_start: int
    new_start: int
    heading: str  # Such as the function that it lies in.
    body: bytes  # Lines are made on demand, since there can be millions.

    def count_lines(self, sign: bytes) -> int:
        return self.body.startswith(sign) + self.body.count(b"\n" + sign)

    def lines(self) -> Iterator[DiffLine]:
        old, new, body = self.old_start, self.new_start, io.BytesIO(self.body)
        for line in body:
            if (sign := line[:1]) != b"\\":  # "\ No newline at end of file", said of the line before.
                text = line[1:].removesuffix(b"\n").decode(errors="replace")
                ends = not self.body.startswith(b"\\", body.tell())
                yield DiffLine(None if sign == b"+" else old, None if sign == b"-" else new, text, ends)
                old, new = old + (sign != b"+"), new + (sign != b"-")


class FileDiff(NamedTuple):
    """A file that becomes a link or a submodule is deleted, and then added."""

    kind: ChangeKind
    old_path: str | None
    new_path: str | None
    old_mode: str | None  # Such as "100755". Neither mode is known of a file that was only renamed.
    new_mode: str | None
    is_binary: bool
    hunks: list[Hunk]


class Diff(NamedTuple):
    old: str
    new: str
    patch: bytes  # As git wrote it, up to the limit.
    is_cut: bool = False

    @property
    def cut_notice(self) -> str:
        return f"[Cut here. The rest: git diff {self.old[:12]} {self.new[:12]}]" if self.is_cut else ""

    def files(self) -> Iterator[FileDiff]:
        for header, body in _sections(FILE, self.patch):
            hunks = [
                Hunk(int(start[1]), int(start[2]), start[3].decode(errors="replace"), lines)
                for start, lines in _sections(HUNK, body)
            ]
            yield _file(header[1], header[2], hunks)


def read_diff(project: Project, change: ChangeView | None) -> Diff:
    """To be shown by file. Only the two commits are read, and never the ticket's folder."""
    if change is None:
        return Diff("", "", b"")
    try:
        from git import Git, GitError

        # A `Repo` keeps children, is not safe across threads, and holds a whole diff in memory.
        started = Git(project.root).execute(_command(change), env=_environment(project), as_process=True)
    except ImportError:  # Importing it runs git.
        raise MissingProgram("git") from None
    except GitError as error:
        raise Refusal(f"git diff-tree failed: {error}") from None
    return _collect(started.proc, change)


def read_patch(project: Project, change: ChangeView | None, *, binary: bool = False) -> Diff:
    """To be printed as git wrote it, which takes less time than importing GitPython.

    With `binary` the patch holds the contents of binary files, without which `git apply` refuses it.
    """
    if change is None:
        return Diff("", "", b"")
    command, env = _command(change, *["--binary"] * binary), os.environ | _environment(project)
    try:
        return _collect(Popen(command, cwd=project.root, env=env, stdout=PIPE, stderr=PIPE), change)
    except FileNotFoundError:
        raise MissingProgram("git") from None


def _command(change: ChangeView, *options: str) -> list[str]:
    settings = (word for setting in SETTINGS for word in ("-c", setting))
    return ["git", *settings, "diff-tree", *OPTIONS, *options, change["old"], change["new"]]


def _environment(project: Project) -> dict[str, str]:
    """GitPython cannot unset what a hook or a shell has exported."""
    return {
        "GIT_DIR": str(project.git_dir),
        "GIT_COMMON_DIR": str(project.git_dir),
        "GIT_WORK_TREE": str(project.root),
        "GIT_OBJECT_DIRECTORY": str(project.git_dir / "objects"),
        "GIT_INDEX_FILE": str(project.git_dir / "index"),
        "GIT_DIFF_OPTS": "",
    }


def _collect(git: Popen[bytes] | None, change: ChangeView) -> Diff:
    assert git and git.stdout and git.stderr
    with git:  # Leaving closes its pipe, which ends a git that has more to say.
        patch = git.stdout.read(PATCH_LIMIT + 1)
        if len(patch) <= PATCH_LIMIT and git.wait():
            raise Refusal(f"git diff-tree failed: {git.stderr.read().decode(errors='replace').strip()}")
    return Diff(change["old"], change["new"], patch[:PATCH_LIMIT], len(patch) > PATCH_LIMIT)


def _sections(start: re.Pattern[bytes], text: bytes) -> Iterator[tuple[re.Match[bytes], bytes]]:
    match = start.search(text)
    while match:
        following = start.search(text, match.end())
        yield match, text[match.end() : following.start() if following else None]
        match = following


def _file(names: bytes, header: bytes, hunks: list[Hunk]) -> FileDiff:
    fields = {name.decode(): value.decode(errors="replace") for name, value in FIELD.findall(header)}
    is_binary = bool(BINARY.search(header))
    kept = fields.get("index", "").partition(" ")[2] or None
    modes = fields.get("old mode", kept), fields.get("new mode", kept)
    if "rename to" in fields:
        old, new = _path(fields["rename from"]), _path(fields["rename to"])
        return FileDiff("renamed", old, new, *modes, is_binary, hunks)
    path = _path(names[: len(names) // 2].decode(errors="replace"))[2:]  # "a/PATH b/PATH"
    if mode := fields.get("new file mode"):
        return FileDiff("added", None, path, None, mode, is_binary, hunks)
    if mode := fields.get("deleted file mode"):
        return FileDiff("deleted", path, None, mode, None, is_binary, hunks)
    return FileDiff("modified", path, path, *modes, is_binary, hunks)


def _path(written: str) -> str:
    """git quotes an odd name as C would. GitPython's reader of patches garbles some of them."""
    if written.startswith('"'):
        with suppress(UnicodeError):  # The limit may have cut the header.
            return os.fsdecode(written[1:-1].encode().decode("unicode_escape").encode("latin-1"))
    return written
