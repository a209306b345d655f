import asyncio
import json
import os
import random
import signal
import sys
from unittest import mock

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.waiting import eventually
from wavedeck.supervisor.system.tmux import control, panes
from wavedeck.supervisor.system.tmux import private_server as server_module
from wavedeck.supervisor.system.tmux.private_server import TmuxServer
from wavedeck.supervisor.system.tmux.syntax import TmuxError

AWKWARD = [
    "",
    ";",
    "a;",
    "\\;",
    "-t",
    "~",
    "$HOME",
    "#{pid}",
    "#(id)",
    "%if",
    "{",
    "}",
    "'\"",
    "a\nb",
    "日本🌊",
]
DUMP = "import json,os,sys; json.dump([sys.argv[2:], dict(os.environ), os.getcwd()], open(sys.argv[1], 'w'))"


@pytest.fixture
async def server(scratch):
    written = {}
    server = TmuxServer(
        scratch / "tmux", lambda pane, data: written.setdefault(pane, bytearray()).extend(data)
    )
    server.env, server.written = {"PATH": os.environ["PATH"], "HOME": str(scratch)}, written
    yield server
    await server.kill()


@pytest.fixture(params=["control", "polling"])
def either(request, server, wrap_tmux):
    if request.param == "polling":
        server.env["PATH"] = wrap_tmux('case " $* " in *" -C "*) exit 1; esac')
    return server


async def start(server, *argv, launch=1, folder="/", env=None):
    return await panes.create(server, argv, folder, env or server.env, panes.Tags(launch))


async def died(server, launch=1):
    while (pane := (await panes.list_panes(server))[0][launch]).exit_status is None:
        await asyncio.sleep(0.02)
    return pane


async def shown(server, pane, text):
    while text not in (found := await panes.capture(server, pane)).text:
        await asyncio.sleep(0.02)
    return found


async def test_any_text_arrives_as_it_is(either, scratch):
    dice = random.Random(1)
    words = AWKWARD + ["".join(dice.choices("\\\"'$~#;{}%\n\t\x01\x7f é0-", k=9)) for _ in range(100)]
    words.append("x" * 100_000)
    folder = scratch / "a #{pid} ## #[b] ##[c] $x;"
    folder.mkdir()
    env = {**either.env, **{f"V{n}": word for n, word in enumerate(words)}}
    await start(either, sys.executable, "-c", DUMP, f"{scratch}/out", *words, folder=folder, env=env)
    assert (await died(either)).exit_status == 0
    arguments, got, cwd = json.loads((scratch / "out").read_text())
    assert (arguments, cwd) == (words, str(folder))
    assert env.items() <= got.items()
    terminal = {"TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "COLORTERM", "TMUX", "TMUX_PANE"}
    assert got.keys() - env.keys() <= terminal | {"PWD", "SHELL", "LC_CTYPE"}


async def test_a_lone_program_is_not_read_by_a_shell(server, scratch):
    program = scratch / "my agent; a=$(b)"
    program.write_text("#!/bin/sh\nexit 7\n")
    program.chmod(0o755)
    await start(server, str(program))
    assert (await died(server)).exit_status == 7


async def test_every_exit_status_is_collected(server):
    for launch in range(1, 13):
        await start(server, "sh", "-c", f"exit {launch}", launch=launch)
    await start(server, "sh", "-c", "kill -9 $$", launch=137)
    for launch in [*range(1, 13), 137]:
        assert (await died(server, launch)).exit_status == launch


async def test_a_failure_spoils_only_its_own_request(either):
    good, bad, unknown, last = await asyncio.gather(
        either.run(("display", "-p", "one"), ("display", "-p", "two")),
        either.run(("send-keys", "-t", "%99", "x"), ("display", "-p", "skipped")),
        either.run(("kill-pane", "-t", "%98")),
        either.run(("display", "-p", "three")),
        return_exceptions=True,
    )
    assert (good, last) == (["one", "two"], ["three"])
    assert isinstance(bad, TmuxError) and "%99" in str(bad) and "%98" in str(unknown)


async def test_a_screen_that_imitates_the_protocol_is_only_a_screen(either):
    lines = "%end 1 2 1\n%error 1 2 1\n%begin 1 2 1\n%exit\nlast"
    pane = await start(either, "sh", "-c", 'printf %s "$0"; exec cat', lines)
    found = await shown(either, pane, "last")
    assert (found.text.rstrip(), found.cursor) == (lines, (4, 4))
    assert len(found.text.split("\n")) == 40


async def test_a_pane_of_another_launch_is_not_mistaken_for_ours(server):
    pane = await start(server, "cat")
    await server.kill()
    assert (await start(server, "cat", launch=2)).id == pane.id
    assert await panes.capture(server, pane) is None


async def test_output_is_streamed_unescaped(server):
    pane = await start(server, "sh", "-c", r"printf '\033[1m日本\\x41'; exec cat")
    await eventually(lambda: server.written.get(pane.id) == "\033[1m日本\\x41".encode())


async def test_a_connection_that_goes_deaf_is_replaced(server, monkeypatch):
    monkeypatch.setattr(server_module, "PATIENCE", 0.5)
    pane = await start(server, "cat")
    first = await eventually(lambda: server.stream)
    server._commands._transport.pause_reading()
    with pytest.raises(server_module.LinkLost):
        await panes.capture(server, pane)
    await server.run(*panes.paste(pane, "meanwhile"))
    await shown(server, pane, "meanwhile")
    await eventually(lambda: server.stream not in (None, first))


FROZEN = """
import asyncio, os, pathlib, signal, sys
from wavedeck.supervisor.system.tmux import panes, private_server
async def main():
    tmux = private_server.TmuxServer(pathlib.Path("tmux").absolute(), lambda *_: None)
    flood = "while [ ! -e go ]; do sleep 0.05; done; seq 400000; touch finished; exec cat"
    await panes.create(tmux, ["sh", "-c", flood], os.getcwd(), os.environ, panes.Tags(1))
    os.kill(os.getpid(), signal.SIGSTOP)
asyncio.run(main())
"""


async def test_a_frozen_supervisor_stalls_no_agent_and_its_clients_are_cleared_away(server, scratch):
    frozen = psutil.Popen([sys.executable, "-c", FROZEN], cwd=scratch, env=server.env)
    try:
        await eventually(lambda: frozen.status() == psutil.STATUS_STOPPED)
        (scratch / "go").touch()
        await eventually((scratch / "finished").exists)
        clients = frozen.children()
    finally:
        os.kill(frozen.pid, signal.SIGKILL)
        frozen.wait()
    assert len(clients) == 2 and 1 in (await panes.list_panes(server))[0]
    await eventually(lambda: not any(c.is_running() and c.status() != "zombie" for c in clients))


@given(
    st.lists(st.text("%beginderor 1\n", max_size=30), min_size=1, max_size=4),
    st.integers(1, 40),
)
def test_replies_are_the_same_however_the_bytes_are_cut(replies, size):
    async def parse():
        link = control.CommandConnection(())
        link.connection_made(mock.Mock(asyncio.Transport))
        result = link.run([("x",)] * len(replies))
        wire = "%begin 9 99 0\n%end 9 99 0\n" + "".join(
            f"%window-add @1\n%begin 9 {n} 1\n{text}\n%end 9 {n} 1\n" for n, text in enumerate(replies)
        )
        for at in range(0, len(wire), size):
            piece = wire[at : at + size].encode()
            link.get_buffer(0)[: len(piece)] = piece
            link.buffer_updated(len(piece))
        return result.result()

    assert asyncio.run(parse()) == replies
