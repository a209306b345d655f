import os
import shutil

import pytest

from wavedeck.supervisor.service.runners.terminal import answer, report_file, sampler
from wavedeck.supervisor.system.tmux.private_server import TmuxServer

from .rig import Rig


@pytest.fixture
async def server(scratch):
    written = {}
    server = TmuxServer(
        scratch / "tmux", lambda pane, data: written.setdefault(pane, bytearray()).extend(data)
    )
    server.env, server.written = {"PATH": os.environ["PATH"], "HOME": str(scratch)}, written
    yield server
    await server.kill()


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


@pytest.fixture
async def rig(repo, monkeypatch, caplog):
    monkeypatch.setattr(sampler, "TICK", 0.25)
    monkeypatch.setattr(report_file, "SETTLED_AFTER", 0.3)
    monkeypatch.setattr(answer, "SETTLES", 0)
    rig = Rig(repo)
    yield rig
    await rig.runner.close(kill=True)
    shutil.rmtree(rig.project.state)
    assert not [record for record in caplog.get_records("call") if record.levelname == "ERROR"]
