"""Fresh installs of the trackers' own programs. TRACKERS_FOLDER says where they are kept."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("TRACKERS_FOLDER") or Path(sys.prefix, "trackers"))


def from_npm(package, program):
    """Returns the folder to put first on PATH, which has a Node that is new enough too."""
    place = FOLDER / program
    if not (place / "node_modules/.bin" / program).exists():
        subprocess.run(
            [_installer("npm", package), "install", "--prefix", place, "node@22", package], check=True
        )
    return place / "node_modules/.bin"


def from_conda(program, *packages):
    place = FOLDER / program
    if not (place / "bin" / program).exists():
        options = "--yes", "--quiet", "--prefix", place, "--override-channels", "--channel", "conda-forge"
        subprocess.run([_installer("micromamba", program), "create", *options, *packages], check=True)
    return place / "bin"


def _installer(name, wanted):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH, so {wanted} cannot be installed")


def put_on_path(repo, folder, *programs):
    """Only these, since a package brings many others. Returns a function that runs the first."""
    (own := repo.home / "bin").mkdir()
    for program in programs:
        (own / program).symlink_to(folder / program)
    repo.env["PATH"] = f"{own}{os.pathsep}{repo.env['PATH']}"

    def call(*arguments):
        command = [own / programs[0], *arguments]
        done = subprocess.run(command, cwd=repo.root, env=repo.env, input="", text=True, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return call
