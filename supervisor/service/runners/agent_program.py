"""Finds an agent's program, or says why it cannot be run."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from ...agents.profile import Profile
from ...errors import Refusal
from ..project.program_path import locate_program, path_of_program


def find_program(root: Path, env: Mapping[str, str], profile: Profile, program: str) -> str:
    found = locate_program(root, env, program)
    fix = f"or set `command` under [agents.{profile.name}]"
    if not found and "/" in program and path_of_program(root, env, program).is_file():
        raise Refusal(f"The agent's program {program} is not executable. Run chmod +x on it, {fix}.")
    if not found:
        where = "does not exist" if "/" in program else "is not on PATH"
        raise Refusal(f"The agent's program {program} {where}. Install it, {fix}.")
    if (interpreter := _interpreter(found)) and (interpreter.endswith("\r") or not shutil.which(interpreter)):
        # tmux would only show an empty pane.
        raise Refusal(f"The first line of {found} names {interpreter!r}, which is not a program. Correct it.")
    return found


def _interpreter(program: str) -> str:
    try:
        with open(program, "rb") as file:
            first = file.readline(256)
    except OSError:
        return ""
    if not first.startswith(b"#!"):
        return ""
    return os.fsdecode(first[2:].strip(b" \t\n").replace(b"\t", b" ").partition(b" ")[0])
