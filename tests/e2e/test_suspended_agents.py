"""Agents that are ended while their ticket waits, seen through the installed program."""

import psutil
import pytest

from tests.cli.terminal import Terminal
from tests.support import fake_acp_agent, fake_agent
from tests.support.faults import supervisor_of
from tests.support.waiting import until

WATCH = '[watch]\nsuspend_after = "1s"'
ASKS = """
if agent.resumed:
    agent.spin(until="seen")
    agent.finish()
else:
    agent.say("Which colour shall it be?")
"""


def await_suspension(repo):
    until(lambda: (repo.row("T-1")["agent"] or {}).get("state") == "suspended", what=repo.events)


def test_a_question_is_answered_in_the_pane_of_an_agent_that_was_suspended(repo):
    repo.epic({"T-1": []}, agent=fake_agent.SETTINGS, tail=WATCH)
    repo.write("../turn-T-1", ASKS)
    repo.detach("--auto")
    await_suspension(repo)
    (first,) = fake_agent.logged(repo.home, "T-1", "start")
    until(lambda: not psutil.pid_exists(first["pid"]))
    supervisor_of(repo).kill()
    assert "Which colour shall it be?" in repo.wavedeck("screen", "T-1").stdout
    with Terminal(repo, "attach", "T-1") as terminal:
        terminal.expect("for shortcuts")
        terminal.type("Blue.\r")
        repo.await_phase("T-1", "running")
        repo.write("../seen", "")
        repo.await_phase("T-1", "merged")
    before, after = (start["arguments"] for start in fake_agent.logged(repo.home, "T-1", "start"))
    assert after[after.index("--resume") + 1] == before[before.index("--session-id") + 1]
    assert fake_agent.logged(repo.home, "T-1", "message")[1:] == ["Blue."]


@pytest.mark.slow
def test_an_acp_agent_is_woken_for_a_message_and_its_cost_is_counted_once(repo):
    repo.epic({"T-1": []}, agent=fake_acp_agent.SETTINGS, tail=WATCH)
    repo.ticket("T-1", body="do: cost 0.25\ndo: report")
    repo.commit()
    repo.detach()
    await_suspension(repo)
    repo.wavedeck("send", "T-1", "do: cost 0.5")
    until(lambda: repo.row("T-1")["usage"]["cost_usd"] == 0.5, what=lambda: repo.row("T-1"))
    assert len(fake_acp_agent.logged(repo.home, "session/load")) == 1
    assert len(fake_acp_agent.logged(repo.home, "session/prompt")) == 2
