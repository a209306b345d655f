"""An agent that speaks the Agent Client Protocol, from `run` to the merge."""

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
