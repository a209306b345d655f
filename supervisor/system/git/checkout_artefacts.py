"""Files that git calls modified straight after checking them out, as when their stored line endings
disagree with `.gitattributes`. It does so only when it has a doubt about their times, and compares them."""

import hashlib
import os
import time
from collections.abc import Collection

from .command import Git

PLAIN = ("100644", "100755")
TICK = 0.02  # The clock of files lags by up to this much.


def artefacts_among(git: Git, names: Collection[str] | None = None) -> set[str]:
    """What has been staged, as by `git add --renormalize`, is meant."""
    if names is not None and not names:
        return set()
    fields, found = git.run("diff-index", "-z", "--ignore-submodules", "HEAD", "--").fields, set()
    for header, name in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, blob, staged, _ = header.removeprefix(":").split()
        suspect = old_mode == new_mode and old_mode in PLAIN and not staged.strip("0")
        if suspect and (names is None or name in names) and _is_as_checked_out(git, name, blob):
            found.add(name)
    return found


def _is_as_checked_out(git: Git, name: str, blob: str) -> bool:
    digest, has_returns = hashlib.new("sha1" if len(blob) == 40 else "sha256"), False
    try:
        with (git.folder / name).open("rb") as file:
            digest.update(b"blob %d\0" % os.fstat(file.fileno()).st_size)
            while chunk := file.read(1 << 20):
                digest.update(chunk)
                has_returns = has_returns or (b"\r\n" in chunk and b"\0" not in chunk)
    except OSError:
        return False
    if digest.hexdigest() == blob or not has_returns:
        return digest.hexdigest() == blob
    written = git.attempt(
        "cat-file", "--filters", f"--path={name}", blob
    ).out  # Mixed endings were converted.
    return len(written) == (git.folder / name).stat().st_size and written == (git.folder / name).read_bytes()


def hide_artefacts(git: Git) -> None:
    """Takes git's doubt away, so that `git add -A` passes them over and a merge is not refused."""
    if not (found := artefacts_among(git)):
        return
    # The others were only touched, or have something else staged.
    if names := [name for name, status in git.uncommitted().items() if status == " M" and name in found]:
        git("checkout-index", "--force", "-u", "-z", "--stdin", input=os.fsencode("\0".join(names)))
        time.sleep(1 - time.time() % 1 + TICK)  # git doubts a file of the same second as the index.
        os.utime(git.own_folder() / "index")
