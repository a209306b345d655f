"""An agent that speaks the Agent Client Protocol, from `run` to the merge."""

import pytest

from tests.sandbox.box import need_sandbox
from tests.support import fake_acp_agent
from tests.support.waiting import until


def test_an_acp_agent_lands_a_ticket_after_an_approval(repo):
    repo.epic({"T-1": []}, agent=fake_acp_agent.SETTINGS)
    repo.ticket("T-1", body="do: say I will **look**.\ndo: run touch approved\ndo: cost 0.25\ndo: report")
    repo.commit()
    repo.detach()
    until(lambda: repo.row("T-1")["needs"])
    assert "$ touch approved" in repo.wavedeck("screen", "T-1").stdout
    repo.wavedeck("approve", "T-1")
    repo.run("--auto")
    assert (repo.root / "approved").exists()
    transcript = repo.wavedeck("transcript", "T-1").stdout
    assert "I will **look**.\n" in transcript and "$ touch approved" in transcript
    assert repo.row("T-1")["usage"]["cost_usd"] == 0.25


def test_doctor_greets_an_acp_agent_and_run_refuses_one_that_never_asks(repo):
    repo.epic({"T-1": []}, agent=fake_acp_agent.SETTINGS)
    assert "no ACP agent" not in repo.wavedeck("doctor", expect=None).stdout
    repo.settings(agent='protocol = "acp"\ncommand = ["sh", "-c", "echo No such flag >&2", "pi-acp"]')
    repo.commit()
    said = " ".join(repo.wavedeck("doctor", expect=None).stdout.split())
    assert "no ACP agent: it exits. No such flag" in said and "runs every command without asking" in said
    assert "runs every command without asking" in repo.run(expect=1).stderr


@pytest.mark.slow
def test_in_the_sandbox_it_is_granted_all_and_cannot_reach_its_client(repo):
    need_sandbox()
    repo.epic({"T-1": []}, agent=fake_acp_agent.SETTINGS, tail="[sandbox]\nuse = true")
    probe = f"ls {repo.root}/.git/wavedeck/acp-* > seen; echo $WAVEDECK_ACP >> seen"
    repo.ticket("T-1", body=f"do: unasked touch one\ndo: run {probe}\ndo: report")
    repo.commit()
    repo.run("--auto")
    assert repo.row("T-1")["confined"] and not repo.events("need") + repo.events("decision")
    assert (repo.root / "one").exists() and repo.read("seen") == "\n"
