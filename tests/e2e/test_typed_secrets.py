"""Secrets that the operator writes: masked where they are kept or shown, and exact where they are needed."""

import json

import pytest

from tests.support import fake_agent
from tests.support.job_bench import JobBench
from tests.support.waiting import until
from wavedeck.supervisor.engine.agent_jobs import Answer, LaunchId

PASSWORD = "Zx81kqpLmw"
URL = f"postgres://app:{PASSWORD}@db/app"
ASKS = f"""
agent.menu(" Which database shall I use?", ["{URL}", "{PASSWORD}-v2"])
agent.finish()
"""
TWICE = """digraph twice {
  graph [entry=first, inputs=login]
  first [type=command, command="echo $WAVEDECK_INPUT_LOGIN > ~/first; until test -e ~/go; do sleep .1; done"]
  second [type=command, command="echo $WAVEDECK_INPUT_LOGIN > ~/second"]
  done [shape=Msquare]
  first -> second
  second -> done
}"""


def stored(repo):
    return b"".join(path.read_bytes() for path in (repo.root / ".git/wavedeck").glob("store*"))


@pytest.mark.slow
def test_a_dialog_gets_the_password_that_the_board_and_the_store_do_not_show(repo):
    repo.env["DATABASE_URL"] = URL
    repo.epic({"T-1": []}, agent=fake_agent.SETTINGS).write("../turn-T-1", ASKS)
    repo.write("tickets/E-1.md", f"---\ntitle: Shop\nstatus: todo\ntype: epic\n---\nStaging is {URL}\n")
    repo.write("tickets/T-1.md", repo.read("tickets/T-1.md").replace("Part T-1", f"Try {PASSWORD}"))
    repo.commit()
    repo.run(expect=3)  # With no supervisor yet, its plan shows the board as it is.
    said = repo.run(expect=3).stdout + json.dumps([repo.status(), repo.events()])
    repo.wavedeck("answer", "T-1", f"{PASSWORD}-v2")
    repo.run("--auto")
    assert fake_agent.logged(repo.home, "T-1", "chose") == [f"{PASSWORD}-v2"]
    (prompt,) = fake_agent.logged(repo.home, "T-1", "message")
    assert "Staging is [$DATABASE_URL]" in prompt and "Try [$DATABASE_URL]" in said
    assert PASSWORD not in said + prompt and PASSWORD.encode() not in stored(repo)
    assert repo.landed() == {"T-1"} and f"Try {PASSWORD}" in repo.read("tickets/T-1.md")


async def test_a_label_is_never_typed_after_a_restart(repo, monkeypatch):
    answer = Answer(LaunchId(1, "T-1", "ticket", "claude", ""), "", "answer", "[$DATABASE_URL]")
    assert "Answer again" in (await JobBench(repo, monkeypatch).attempt(answer)).reason


@pytest.mark.slow
def test_a_command_gets_its_input_exactly_or_not_at_all(repo):
    repo.env["DATABASE_URL"] = URL
    repo.write("twice.dot", TWICE)
    repo.epic({"T-1": []})
    start = ("workflow", "twice.dot", "--input", f"login={PASSWORD}", "--yes", "--auto")
    repo.wavedeck(*start, "--detach")
    until(lambda: repo.read("../first") == f"{PASSWORD}\n")
    repo.wavedeck("down")
    repo.write("../go", "")
    repo.wavedeck("resume")
    until(lambda: "held a secret" in json.dumps(repo.events()), what=repo.events)
    assert not repo.read("../second")
    repo.wavedeck(*start, "--detach")
    repo.wavedeck("retry", "twice-1")
    until(lambda: repo.read("../second") == f"{PASSWORD}\n", what=repo.events)
    assert PASSWORD.encode() not in stored(repo)
