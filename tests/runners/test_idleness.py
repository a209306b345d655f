"""What keeps an agent at rest from being ended, and how one comes up again."""

import os
import signal

import pytest

from tests.support import fake_acp_agent
from tests.support.terminal import Terminal
from tests.support.waiting import eventually
from wavedeck.supervisor.engine.agent_jobs import CheckIdle
from wavedeck.supervisor.service.runners.terminal import idleness

SERVERS = """
import subprocess
subprocess.Popen(["sleep", "600"])
agent.log("job", subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
"""


@pytest.fixture(autouse=True)
def brief_look(monkeypatch):
    monkeypatch.setattr(idleness, "JOB_SPAN", 0.05)


async def may_end(rig, launch, spares_jobs=True):
    return (await rig.runner.check_idle(CheckIdle(launch, spares_jobs))).may_end


async def test_a_command_that_sleeps_keeps_it_but_not_a_server_on_standby(rig):
    launch = await rig.start(turn=SERVERS)
    (job,) = await eventually(lambda: rig.log("job"))
    await rig.seen(launch, "idle")
    assert not await may_end(rig, launch)
    assert await may_end(rig, launch, spares_jobs=False)
    os.kill(job, signal.SIGKILL)
    while not await may_end(rig, launch):
        pass


async def test_a_command_that_computes_keeps_it_for_however_long(rig, monkeypatch):
    monkeypatch.setattr(idleness, "JOB_SPAN", 0.5)
    launch = await rig.start(
        turn=SERVERS.replace('["sleep", "600"], s', '["sh", "-c", "while :; do :; done"], s')
    )
    await eventually(lambda: rig.log("job"))
    await rig.shows(launch, "for shortcuts")
    assert not await may_end(rig, launch, spares_jobs=False)


async def test_one_whose_profile_cannot_resume_stays(rig):
    rig.configure(rig.FAKE + "\nresume = []")
    launch = await rig.start(turn="agent.say('Ready.')")
    await rig.seen(launch, "idle")
    assert not await may_end(rig, launch)


async def test_a_woken_agent_is_starting_until_it_shows_its_conversation(rig):
    rig.configure(rig.FAKE + "\nhistory_shown = 'Long ago'")
    boot = 'agent.draw_box(); agent.wait("loaded"); agent.say("Long ago.")'
    launch = await rig.start(rig.job(conversation="old", prompted=False), boot=boot)
    await rig.shows(launch, "for shortcuts")
    await rig.ticks()
    assert "idle" not in rig.states(launch)
    rig.signal("loaded")
    await rig.seen(launch, "idle")
    assert not rig.log("message")


@pytest.mark.parametrize("protocol", ["terminal", "acp"])
async def test_a_draft_keeps_it_and_so_does_an_onlooker(rig, protocol):
    if protocol == "acp":
        rig.configure(fake_acp_agent.SETTINGS)
    launch = await rig.start(rig.job(text="do: say Ready."), turn="agent.say('Ready.')")
    await rig.shows(launch, "Ready.")
    await rig.seen(launch, "idle")
    assert await may_end(rig, launch)
    rig.tmux("send-keys", "-t", rig.launched.pane, "-l", "half")
    await rig.shows(launch, "half")
    assert not await may_end(rig, launch)
    rig.tmux("send-keys", "-t", rig.launched.pane, "C-u")
    while not await may_end(rig, launch):
        pass
    watch = ["env", "-u", "TMUX", "tmux", "-S", rig.project.tmux_socket, "attach", "-rt", rig.launched.pane]
    with Terminal(rig.home, watch, cwd=rig.home, env=rig.env) as terminal:
        terminal.shows("Ready.")
        assert not await may_end(rig, launch)
