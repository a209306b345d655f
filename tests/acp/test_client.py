"""The client in this process, with no pane."""

import asyncio
import signal
import sys
from types import SimpleNamespace

import pytest

from wavedeck.supervisor.ansi import COLOURS
from wavedeck.supervisor.service.runners.acp import agent_process, records, view
from wavedeck.supervisor.service.runners.acp.acp_client import AcpClient
from wavedeck.supervisor.service.runners.acp.agent_process import AgentProcess
from wavedeck.supervisor.service.runners.acp.conversation import LAST_WORDS, Conversation, Passage
from wavedeck.supervisor.service.runners.acp.untrusted import LONGEST_TEXT
from wavedeck.supervisor.service.runners.acp.wire import ClientSetup


@pytest.fixture
async def pane(monkeypatch, tmp_path):
    """A client whose agent says nothing, and what its next frame would write."""
    written, shown = [], view.View()
    monkeypatch.setattr(view, "_write", written.append)
    agent = SimpleNamespace(pid=0, receive=asyncio.Event().wait, close=lambda: asyncio.sleep(0))
    setup = ClientSetup(agent="a", folder=str(tmp_path), log_file=str(tmp_path / "log"))
    shown.client = client = AcpClient(setup, agent, shown.show, lambda: None)
    client._ready = True

    def frame():
        shown.typed(b"")
        return COLOURS.sub("", written[-1])

    yield client, frame
    await client.connection.close()


async def test_a_message_that_waits_cannot_draw(pane):
    client, frame = pane
    client.say("The check said \x1b]52;c;eA==\x07no")
    assert "next: The check said no" in frame()


async def test_a_request_stays_over_its_options_when_the_agent_talks_on(pane):
    client, frame = pane
    call = {"kind": "execute", "rawInput": {"command": "touch asked"}}
    asking = asyncio.create_task(client._handle("session/request_permission", {"toolCall": call}, False))
    await asyncio.sleep(0)
    assert frame().count("touch asked") == 1
    client.conversation.add(Passage("tool", "$ ls"))
    assert "touch asked" in frame().partition("$ ls")[2]
    asking.cancel()


async def test_an_agent_that_reads_nothing_does_not_fill_the_clients_memory(monkeypatch):
    monkeypatch.setattr(agent_process, "MOST_UNREAD", 1 << 20)
    agent = AgentProcess([sys.executable, "-IS", "-c", "import signal; signal.pause()"])
    try:
        await agent.connect()
        with pytest.raises(ConnectionError):
            for _ in range(20):
                await agent.send({"result": "x" * (1 << 18)})
        assert await agent.wait() and "reads no more" in agent.last_output
    finally:
        agent.signal(signal.SIGKILL)
        await agent.close()


def test_the_log_is_bounded_by_what_is_written_to_it(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "LONGEST_LOG", 1000)
    log = records.Records(ClientSetup(agent="a", folder=str(tmp_path), log_file=str(tmp_path / "log")))
    for passage in [Passage("thought", "x" * 2000), *[Passage("said", "x")] * 100]:
        log.log(passage)
    assert 800 < (tmp_path / "log").stat().st_size < 1200


def test_no_cut_leaves_half_a_secret_which_would_not_be_masked():
    shown = []
    talk = Conversation(ClientSetup(agent="a", folder="/repo"), shown.append, lambda line: None)
    for text in ("x" * (LONGEST_TEXT // 2 - 4) + " sk-0123", "456789"):
        talk.take({"sessionUpdate": "agent_message_chunk", "content": {"text": text}})
    talk.end_turn("end_turn")
    assert "sk-0123456789" in shown[0].text
    words = "sk-0123456789 " + "x" * (LAST_WORDS - 10)
    talk.take({"sessionUpdate": "agent_message_chunk", "content": {"text": words}})
    talk.end_turn("end_turn")
    assert talk.last_words == "x" * (LAST_WORDS - 10)
