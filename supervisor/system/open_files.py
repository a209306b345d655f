"""This process's limit on open files, which it may raise for itself but not for agents and gates."""

import contextlib
import resource
from collections.abc import Sequence

WANTED = 4096

_inherited: list[int] = []


def file_limit() -> int:
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return WANTED if soft == resource.RLIM_INFINITY else soft


def raise_file_limit() -> None:
    soft, hard = file_limit(), resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    wanted = WANTED if hard == resource.RLIM_INFINITY else min(WANTED, hard)
    if soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            _inherited.append(soft)


def under_inherited_limit(argv: Sequence[str]) -> list[str]:
    """A shell lowers it, since no Python may run between fork and exec where there are threads."""
    if not _inherited:
        return list(argv)
    return ["/bin/sh", "-c", f'ulimit -Sn {_inherited[0]}; exec "$@"', "sh", *argv]
