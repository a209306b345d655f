import asyncio
from types import SimpleNamespace

from wavedeck.supervisor.service.daemon.server import SocketServer


async def test_a_supervisor_that_is_leaving_greets_no_client(tmp_path):
    project, started, leaving = SimpleNamespace(socket=tmp_path / "s"), asyncio.Event(), asyncio.Event()
    supervisor = SimpleNamespace(project=project, started=started, leaving=leaving, clients=0)
    supervisor.consider_leaving = lambda: None
    server = object.__new__(SocketServer)
    server._supervisor, server._path = supervisor, project.socket
    await server.listen()

    async def greeting():
        reader, writer = await asyncio.open_unix_connection(project.socket)
        writer.write(b'{"call": "version", "arguments": {}}\n')
        reply = await reader.readline()
        writer.close()
        return reply

    assert b"result" in await greeting()
    leaving.set()
    assert await greeting() == b""
    server.close()
