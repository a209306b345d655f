import os

import pytest

from wavedeck.supervisor.hosts.tmux.server import Server


@pytest.fixture
async def server(scratch):
    written = {}
    server = Server(scratch / "tmux", lambda pane, data: written.setdefault(pane, bytearray()).extend(data))
    server.env, server.written = {"PATH": os.environ["PATH"], "HOME": str(scratch)}, written
    yield server
    await server.kill()
