"""Where a program that the settings name is. Cheap to import."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path


def locate_program(root: Path, env: Mapping[str, str], program: str) -> str | None:
    """A relative path starts at the main checkout, so a ticket cannot change the program that works on it."""
    if "/" in program:
        return shutil.which(str(path_of_program(root, env, program)))
    return shutil.which(program, path=os.pathsep.join(str(root / it) for it in os.get_exec_path(env)))


def path_of_program(root: Path, env: Mapping[str, str], program: str) -> Path:
    return root / (env["HOME"] + program[1:] if program.startswith("~/") and "HOME" in env else program)
