"""Files that git calls modified straight after checking them out, as when their stored line endings
disagree with `.gitattributes`. It does so only when it has a doubt about their times, and compares them."""

import os
import time
from collections.abc import Collection

from .command import Git
from .raw_diff import Version, versions

PLAIN = ("100644", "100755")
TICK = 0.02  # The clock of files lags by up to this much.


def artefacts_among(git: Git, names: Collection[str] | None = None) -> set[str]:
    """What has been staged, as by `git add --renormalize`, is meant."""
    if names is not None and not names:
        return set()
    return {
        name
        for name, (old, new) in versions(git, "diff-index", "--ignore-submodules", "HEAD", "--").items()
        if old.mode == new.mode and old.mode in PLAIN and not new.blob.strip("0")
        if (names is None or name in names) and _is_as_checked_out(git, name, old)
    }


def _is_as_checked_out(git: Git, name: str, version: Version) -> bool:
    blob, has_returns = version.blob, False
    try:
        with (git.folder / name).open("rb") as file:
            digest = version.digest(os.fstat(file.fileno()).st_size)
            while chunk := file.read(1 << 20):
                digest.update(chunk)
                has_returns = has_returns or (b"\r\n" in chunk and b"\0" not in chunk)
    except OSError:
        return False
    if digest.hexdigest() == blob or not has_returns:
        return digest.hexdigest() == blob
    # Mixed endings were converted.
    written = git.attempt("cat-file", "--filters", f"--path={name}", blob).out
    return len(written) == (git.folder / name).stat().st_size and written == (git.folder / name).read_bytes()


def hide_artefacts(git: Git) -> None:
    """Takes git's doubt away, so that `git add -A` passes them over and a merge is not refused."""
    if not (found := artefacts_among(git)):
        return
    # The others were only touched, or have something else staged.
    if names := [name for name, status in git.uncommitted().items() if status == " M" and name in found]:
        git("checkout-index", "--force", "-u", "-z", "--stdin", input=os.fsencode("\0".join(names)))
        time.sleep(1 - time.time() % 1 + TICK)  # git doubts a file of the same second as the index.
        os.utime(git.own_folder() / "index", follow_symlinks=False)
