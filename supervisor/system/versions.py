"""Asks a program for its version."""

import re
from collections.abc import Mapping

from .programs import run_program

VERSION = re.compile(r"\d+(?:\.\d+)+")
VERSION_TIMEOUT = 30

Version = tuple[int, ...]  # Empty if unknown.


def program_says(command: list[str], env: Mapping[str, str] | None = None) -> str:
    """Both of its streams. Empty if it fails."""
    try:
        outcome = run_program(command, timeout=VERSION_TIMEOUT, env=env)
    except OSError:
        return ""
    return "" if outcome.status else f"{outcome.text}\n{outcome.said}"


def program_version(command: list[str], env: Mapping[str, str] | None = None) -> Version:
    return parse_version(program_says(command, env))


def parse_version(text: str) -> Version:
    found = VERSION.search(text)
    return tuple(map(int, found[0].split("."))) if found else ()


def dotted(version: Version) -> str:
    return ".".join(map(str, version))
