"""Carries commits from one repository to another, as a pack in a file."""

import os
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from ..programs import Outcome
from .command import TIMEOUT, Git

FEW_OBJECTS = 100  # So few are unpacked, as git itself does, so that packs do not pile up.


def present_objects(git: Git, names: Iterable[str]) -> list[str]:
    asked = "".join(f"{name}\n" for name in dict.fromkeys(names)).encode()
    lines = git("cat-file", "--batch-check", input=asked).splitlines() if asked else ()
    return [line.split()[0] for line in lines if not line.endswith(" missing")]


def shallow_commits(store: Path) -> list[str]:
    return (store / "shallow").read_text().split() if (store / "shallow").exists() else []


def is_partial_clone(git: Git) -> bool:
    return git.succeeds("config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$")


def objects_of_trees(git: Git, commits: list[str], known: list[str]) -> list[str]:
    """Of the commits' files and folders, at least those that the `known` ones lack. No file is read."""
    names = git("rev-parse", *(f"{commit}^{{tree}}" for commit in commits)).split()
    before = known[0] if known else git("hash-object", "-t", "tree", "--stdin")
    for commit in commits:
        git("ls-tree", "-r", "-d", commit)  # Of a clone with no trees, this fetches them.
        changes = git.run("diff-tree", "-r", "-t", "-z", "--no-renames", before, commit).fields[::2]
        names += [new for _, mode, _, new, _ in map(str.split, changes) if mode not in ("000000", "160000")]
        before = commit
    return list(dict.fromkeys(names))


def write_pack(
    git: Git, wanted: Iterable[str], known: Iterable[str], file: Path, shallow: Iterable[str] = ()
) -> None:
    """Of all that is wanted and that the other side does not have with the `known` commits.

    It has no parents of the `shallow` ones. What a partial clone has not fetched is left out.
    """
    cuts, had = (f"--shallow {it}" for it in shallow), (f"^{it}" for it in present_objects(git, known))
    _pack(git, (*cuts, *wanted, *had), file, "--revs", "--missing=allow-promisor")


def write_objects(git: Git, names: Iterable[str], file: Path) -> None:
    """A partial clone first fetches those that it lacks, all at once."""
    _pack(git, names, file)


def try_packing(git: Git, lines: Iterable[str], file: Path, *options: str) -> Outcome:
    packing = ("git", "-C", str(git.folder), "pack-objects", "-q", "--delta-base-offset", "--stdout")
    asked = "".join(f"{line}\n" for line in lines).encode()
    return git.execute(["sh", "-c", 'exec "$@" > "$0"', str(file), *packing, *options], asked, TIMEOUT)


def _pack(git: Git, lines: Iterable[str], file: Path, *options: str) -> None:
    if (made := try_packing(git, lines, file, *options)).status:
        raise git.failure("pack-objects", made)


def read_pack(git: Git, pack: IO[bytes], *, trusted: bool) -> None:
    """Of one that is not trusted, each object is checked, and must lead to none that is missing."""
    pack.flush()
    (count,) = struct.unpack(">I", os.pread(pack.fileno(), 4, 8).ljust(4, b"\0"))
    pack.seek(0)
    command = ("unpack-objects", "-q") if count < FEW_OBJECTS else ("index-pack", "--stdin")
    git.run(*command, *["--strict"] * (not trusted), input=pack)
