"""The files that git LFS keeps outside the commits."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from .command import Git

DIGEST = re.compile("[0-9a-f]{64}")
POINTER = re.compile(rb"^oid sha256:([0-9a-f]{64})\r?\nsize (\d{1,18})\r?$", re.MULTILINE)
LONGEST_POINTER = 1024


def large_file_path(folder: Path, digest: str) -> Path:
    """`folder` is a git folder's `lfs`."""
    return folder / "objects" / digest[:2] / digest[2:4] / digest


def large_file_folder(git: Git, store: Path) -> Path:
    return store / (git.attempt("config", "lfs.storage").text or "lfs")


def uses_lfs(git: Git, commits: Iterable[str]) -> bool:
    searching = ("grep", "--quiet", "--fixed-strings", "filter=lfs", *commits, "--", "*.gitattributes")
    return git.succeeds("config", "--get-regexp", r"^filter\.lfs\.") and git.succeeds(*searching)


def fetches_on_checkout(git: Git) -> bool:
    skips = "--skip" in git.attempt("config", "--get-regexp", r"^filter\.lfs\.").text
    return not skips and os.environ.get("GIT_LFS_SKIP_SMUDGE", "0").lower() in ("", "0", "false")


def pointers_in(git: Git, wanted: Iterable[str], known: Iterable[str]) -> dict[str, int]:
    """The size of each file that is pointed to from the `wanted` commits or trees, and not the `known`."""
    revisions = "".join(f"{name}\n" for name in (*wanted, *(f"^{name}" for name in known)))
    small = (
        "--filter=object:type=blob",
        f"--filter=blob:limit={LONGEST_POINTER}",
        "--filter-provided-objects",
    )
    listing = ("rev-list", "--objects", "--no-object-names", "--missing=allow-any", *small, "--stdin")
    blobs = git.run(*listing, input=revisions.encode()).out
    found = POINTER.findall(git.run("cat-file", "--batch", input=blobs).out) if blobs else ()
    return {digest.decode(): int(size) for digest, size in found}


def store_large_file(folder: Path, digest: str, content: IO[bytes], draft: Path) -> None:
    """Only if its name is true."""
    with draft.open("w+b") as copy:
        shutil.copyfileobj(content, copy)
        copy.seek(0)
        if hashlib.file_digest(copy, "sha256").hexdigest() == digest:
            (target := large_file_path(folder, digest)).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(draft, target)
    draft.unlink(missing_ok=True)
