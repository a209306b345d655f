"""The real Claude Code on a host, against the scripted model."""

import pytest

from tests.real_agents.dialects import Report, Run, Write
from tests.real_agents.model import Model
from tests.real_agents.programs import KEY
from tests.real_agents.test_cost import MODELS, billed
from tests.real_agents.test_epics import cue

from .lab import ADDRESS
from .scene import EVERY_RIG

pytestmark = pytest.mark.timeout(900)

PROBE = 'echo "on-$(hostname)-$(cat /home/far/private.txt || echo unseen)"'


@pytest.fixture
def model(repo):
    model = Model(ADDRESS)
    repo.env |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": KEY}
    repo.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
    yield model
    model.close()


@EVERY_RIG
def test_claude_lands_an_epic_with_no_dialog_and_its_cost_is_known(scene, repo, rig, model):
    for host in getattr(rig, "hosts", {}).values():
        host.shell("echo seen > private.txt")
    agent = f'use = "claude"\nmodel = "{MODELS["claude"]}"'
    hosts = rig.settings.replace("engine =", 'options = ["--network=host"], engine =')  # The lab's network.
    scene.epic({"T-1": [], "T-2": ["T-1"]}, agent=agent, template="feature", body=cue, hosts=hosts)
    parts = {}
    for ticket in scene.tickets:
        work = [Run(PROBE), lambda: scene.look_for_secrets(rig.specs()), Write(f"{ticket}.out", "work\n")]
        commit = Run(f"git add -A && git commit -m 'Make {ticket}'")
        parts[ticket] = model.script(cue(ticket), Report({"plan": "One file."}), *work, commit, Report())
        model.script(cue(ticket), *[Report({"verdict": "pass"})] * 2, reviewing=True)  # The plan, the work.
    scene.finish()

    for ticket, part in parts.items():
        assert part.results()[PROBE][1].endswith("-unseen")
        assert repo.git("log", "--format=%an", f"--grep=^Make {ticket}") == "Tester"
        assert repo.row(ticket)["confined"]
    assert not {"need", "restart", "unstick"} & {event["type"] for event in repo.events()}
    assert {event["by"] for event in repo.events("decision")} == {"reviewer"}
    bill, rows = billed(model.bill.charges), [repo.row(ticket)["usage"] for ticket in parts]
    assert {name: sum(row[name] for row in rows) for name in bill} == pytest.approx(bill, rel=0.05)
    assert "unseen" in repo.wavedeck("transcript", "T-1").stdout
