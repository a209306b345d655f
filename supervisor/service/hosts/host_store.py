"""A git folder on a host: the mirror's own, or a submodule's. Home calls these, and they run there."""

import os
import shutil
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ...errors import Refusal
from ...system.git import large_files, packs
from ...system.git.pinned_submodules import git_in_store
from ...system.guarded_files import write_below
from .mirror import Mirror

NO_LFS = "The repository uses git LFS, and git-lfs is not on PATH. Install it there."


@dataclass(frozen=True)
class StoreUpdate:
    """What comes with a pack."""

    store: str  # Relative to the mirror's git folder.
    moves: Mapping[str, str | None]
    shallow: list[str] | None = None


def open_store(mirror: Mirror, store: str, config: bytes) -> list[str]:
    """Makes a submodule's. Returns a line for each ref, and for each commit where its history is cut."""
    folder = mirror.project.git_dir / store
    if store:
        for name in ("objects", "refs"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        write_below(folder, folder / "config", config)
        if not (folder / "HEAD").exists():
            write_below(folder, folder / "HEAD", b"ref: refs/heads/none\n")
    refs = (f"{commit} {name}" for name, commit in git_in_store(folder).refs().items())
    return [*refs, *packs.shallow_commits(folder)]


def take_pack(mirror: Mirror, file: Path, update: StoreUpdate) -> None:
    git = git_in_store(folder := mirror.project.git_dir / update.store)
    if file.stat().st_size:
        with file.open("rb") as pack:
            packs.read_pack(git, pack, trusted=True)
    if update.shallow is not None:
        write_below(folder, folder / "shallow", os.fsencode("".join(f"{it}\n" for it in update.shallow)))
        if not update.shallow:
            (folder / "shallow").unlink()
    mirror.move_refs(update.moves, git)


def give_pack(mirror: Mirror, file: Path, wanted: list[str], known: list[str]) -> None:
    packs.write_pack(mirror.repo, wanted, known, file)


def lacking_objects(mirror: Mirror, store: str, names: list[str]) -> list[str]:
    return list(
        set(names).difference(packs.present_objects(git_in_store(mirror.project.git_dir / store), names))
    )


def lacking_large_files(mirror: Mirror, store: str, digests: list[str]) -> list[str]:
    if not shutil.which("git-lfs"):
        raise Refusal(NO_LFS)
    folder = mirror.project.git_dir / store / "lfs"
    return [digest for digest in digests if not large_files.large_file_path(folder, digest).exists()]


def take_large_files(mirror: Mirror, file: Path, store: str) -> None:
    unpack_large_files(file, mirror.project.git_dir / store / "lfs", None)


def give_large_files(mirror: Mirror, file: Path, digests: list[str]) -> None:
    pack_large_files(file, mirror.project.git_dir / "lfs", digests)


def pack_large_files(file: Path, folder: Path, digests: list[str]) -> None:
    with tarfile.open(file, "w", dereference=True) as archive:
        for digest in digests:
            if (path := large_files.large_file_path(folder, digest)).is_file():
                archive.add(path, digest)


def unpack_large_files(file: Path, folder: Path, asked_for: Mapping[str, int] | None) -> None:
    with tarfile.open(file, "r:") as archive:
        for entry in archive:
            is_wanted = entry.isfile() and (asked_for is None or asked_for.get(entry.name) == entry.size)
            if is_wanted and (content := archive.extractfile(entry)):
                large_files.store_large_file(folder, entry.name, content, file.with_suffix(".large"))
