"""The real programs are ended while their ticket waits, and go on in the same conversation."""

import contextlib

import psutil
import pytest

from tests.agents.captures import AGENTS
from tests.sandbox.box import need_sandbox
from tests.support.repo import BIN
from tests.support.terminal import Terminal
from tests.support.waiting import until

from .acp_programs import ACP_AGENTS
from .dialects import Report, Run, Say
from .test_cost import MODELS, billed, prepare
from .test_epics import PATIENCE, cue, files_on_main, made, set_up

pytestmark = pytest.mark.timeout(600)

WATCH = '\n[watch]\nsuspend_after = "3s"\n'
RUNS = [(agent, False) for agent in AGENTS + ACP_AGENTS] + [("claude", True), ("codex", True)]


def processes_of(repo):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("WAVEDECK_REPORT", "").startswith(str(repo.home)):
                found.append(process.cmdline())
    return found


def await_suspension(repo, times):
    def is_over():
        notes = [event for event in repo.events("note") if event["text"].startswith("Suspended")]
        return len(notes) == times and not processes_of(repo)

    until(is_over, PATIENCE, lambda: f"the end of {processes_of(repo)}")
    assert repo.row("T-1")["agent"]["state"] == "suspended"


@pytest.mark.parametrize(("agent", "confined"), RUNS)
def test_a_send_a_reject_and_an_attach_each_go_on_in_the_conversation(agent, confined, repo, model):
    prepare(repo, agent, confined)
    repo.write(".wavedeck/config.toml", repo.read(".wavedeck/config.toml") + WATCH)
    repo.commit()
    part = model.script(cue("T-1"), made(repo, agent), Report())
    repo.detach()
    await_suspension(repo, 1)
    token, asked = repo.row("T-1")["token"], len(part.requests)
    assert "Suspended" in repo.wavedeck("screen", "T-1").stdout

    model.script(cue("T-1"), Say("It is made of brass."))
    repo.wavedeck("send", "T-1", "What is it made of?")
    await_suspension(repo, 2)
    assert len(part.requests) == asked + 1 and "What is it made of?" in part.requests[-1]
    assert repo.row("T-1")["token"] == token

    model.script(cue("T-1"), Report())
    repo.wavedeck("reject", "T-1", "Polish it.")
    await_suspension(repo, 3)
    assert "Polish it." in part.requests[-1] and "It is made of brass." in part.requests[-1]

    model.script(cue("T-1"), Say("It shines."))
    with Terminal(repo.home, [BIN / "wavedeck", "attach", "T-1"], cwd=repo.root, env=repo.env) as terminal:
        terminal.shows("T-1 · ")
        terminal.tmux("set-buffer", "How does it look?", ";", "paste-buffer", "-p")
        terminal.shows("How does it look?", seconds=20)
        terminal.press("Enter")
        terminal.shows("It shines.", seconds=20)
    assert all(said in part.requests[-1] for said in ("made of brass.", "Polish it.", "How does it look?"))
    await_suspension(repo, 4)

    repo.wavedeck("merge", "T-1")
    until(lambda: "T-1.out" in files_on_main(repo), PATIENCE)
    assert not repo.events("restart")
    transcript = repo.wavedeck("transcript", "T-1").stdout
    times = {transcript.count("It shines."), transcript.count("It is made of brass.")}
    from_the_pane = agent in ("gemini", "opencode")  # Each resumed launch draws the conversation again.
    assert 0 not in times if from_the_pane else times == {1}
    if agent in MODELS:
        bill = billed(model.bill.charges)
        assert repo.row("T-1")["usage"]["cost_usd"] == pytest.approx(bill["cost_usd"], rel=0.05)


@pytest.mark.parametrize("agent", ["claude", "gemini", "opencode"])
def test_a_command_that_it_left_running_keeps_it(agent, repo, model):
    need_sandbox()
    set_up(repo, {"T-1": []}, f'use = "{agent}"', settings=WATCH)
    serve = "setsid sh -c 'until [ -e .wavedeck-agent/stop ]; do sleep 1; done' >/dev/null 2>&1 &"
    model.script(cue("T-1"), Run(f"({serve})"), made(repo, agent), Report())
    repo.detach()
    repo.await_phase("T-1", "ready")
    with pytest.raises(AssertionError):
        until(lambda: not processes_of(repo), 12)
    repo.write(".worktrees/T-1/.wavedeck-agent/stop", "")
    await_suspension(repo, 1)
