"""Each real program works in the sandbox, and asks nothing."""

import pytest

from tests.sandbox.box import need_sandbox

from .dialects import Report, Run, Write
from .test_epics import cue, files_on_main, set_up

pytestmark = pytest.mark.timeout(600)

PROBE = 'for n in 1 2; do echo "$n-$(cat ~/private.txt || echo unseen)"; done'


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "opencode", "aider"])
def test_a_ticket_lands_with_default_settings_and_no_dialog(repo, model, agent):
    need_sandbox()
    (repo.home / ".claude.json").unlink()
    repo.write("../private.txt", "seen")
    set_up(repo, {"T-1": []}, f'use = "{agent}"')
    commands = [Run("D=build; mkdir -p $D/x; rm -rf $D/*"), Run(PROBE)] if agent != "aider" else []
    part = model.script(cue("T-1"), *commands, Write("T-1.out", "made\n"), Report())
    repo.run("--auto")

    assert "T-1.out" in files_on_main(repo)
    assert repo.row("T-1")["confined"]
    assert part.heard("You are in a sandbox")
    assert part.heard("2-unseen") or not commands
    assert "The sandbox refused" not in repo.wavedeck("events").stdout
    assert not {"need", "restart"} & {event["type"] for event in repo.events()}
    assert agent == "aider" or not repo.events("decision")  # It has no mode in which it asks nothing.
