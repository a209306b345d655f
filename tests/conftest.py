import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.repo import Repo

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Under nohup, the programs under test would ignore it too.


@pytest.fixture
def scratch():
    """A folder whose path is short enough to hold a socket."""
    folder = Path(tempfile.mkdtemp(prefix="wd")).resolve()
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def repo(scratch):
    repo = Repo(scratch)
    yield repo
    repo.close()


@pytest.fixture
def wrap_tmux(scratch):
    """Returns a PATH on which some shell lines run before each tmux."""

    def wrap(script):
        wrapper = scratch / "bin" / "tmux"
        wrapper.parent.mkdir()
        wrapper.write_text(f'#!/bin/sh\n{script}\nexec {shutil.which("tmux")} "$@"\n')
        wrapper.chmod(0o755)
        return f"{wrapper.parent}:{os.environ['PATH']}"

    return wrap
