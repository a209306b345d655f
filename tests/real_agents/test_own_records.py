"""The real programs' own records are read, and outlive the merge."""

import json

import pytest

from .dialects import Report, Run, Write
from .test_epics import TESTS, cue, set_up


@pytest.mark.timeout(300)
@pytest.mark.parametrize(("reviewer", "sandbox"), [("codex", "false"), ("claude", "true")])
def test_what_claude_and_codex_did_is_told_after_the_merge(repo, model, reviewer, sandbox):
    agents = f'use = "claude"\nreviewer = "{reviewer}"'
    set_up(repo, {"T-1": []}, agents, kind="feature", settings=f"[sandbox]\nuse = {sandbox}")
    model.script(cue("T-1"), Report({"plan": "Write one file."}), Write("T-1.out", "made\n"), Report())
    model.script(
        cue("T-1"), Report({"verdict": "pass"}), Run(TESTS), Report({"verdict": "pass"}), reviewing=True
    )
    repo.run("--auto")
    launches = json.loads(repo.wavedeck("transcript", "T-1", "--json").stdout)
    said = [(it["agent"], entry["voice"], entry["text"]) for it in launches for entry in it["entries"]]
    for who in (("claude", "told", cue("T-1")), ("claude", "tool", "T-1.out"), (reviewer, "tool", TESTS)):
        assert any(entry[:2] == who[:2] and who[2] in entry[2] for entry in said), who
