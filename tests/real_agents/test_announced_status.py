"""Real programs that announce their status, watched through profiles that know too little of their looks."""

import json
import re
import time

import pytest

from tests.sandbox.box import need_sandbox
from tests.support.waiting import until

from .dialects import Chat, Run, Say
from .programs import QWEN
from .test_epics import PATIENCE, cue, files_on_main, needs, set_up

pytestmark = pytest.mark.timeout(600)

# With no busy mark and no error mark, their screens alone read as idle throughout.
BLIND = "\n".join(
    f"screen.{key} = ''" for key in ("busy_entry", "busy_footer", "busy_status", "busy_title", "failed")
)
MAKE = "python3 -c \"open('T-1.out', 'w').write('made')\" && wavedeck report done"
QWEN_COMMAND = [str(QWEN), "--auth-type=openai", "--model=model", "--approval-mode=auto-edit"]
QWENS_ASIDES = re.compile(r"\[SUGGESTION MODE|memory-extractor")  # They must use up no scripted reply.
PROFILES = {
    "codex": f'like = "codex"\n{BLIND}',
    "qwen": f"command = {json.dumps([*QWEN_COMMAND, '-i', '{prompt}'])}\n{BLIND}",
    "claude": 'like = "claude"',  # It announces nothing under tmux, and must be none the worse for asking.
}


@pytest.fixture
def start(repo, model, monkeypatch):
    def call_qwens_tool(self, reply):
        given = {"command": reply.command, "is_background": False}
        function = {"name": "run_shell_command", "arguments": json.dumps(given)}
        return {"index": 0, "id": f"call_{self.id}", "type": "function", "function": function}

    def start(agent, confined):
        if confined:
            need_sandbox()
        monkeypatch.setattr(Chat, "_call", call_qwens_tool)
        monkeypatch.setattr(Chat, "is_turn", lambda chat: not QWENS_ASIDES.search(str(chat.body)))
        repo.env["OPENAI_BASE_URL"] = f"{model.url}/v1"
        port = model.url.rpartition(":")[2]
        sandbox = f'[sandbox]\nuse = {json.dumps(confined)}\nenv = ["OPENAI_*"]\nports = [{port}]'
        settings = (
            f'[watch]\nstill_after = "5s"\ndeny_after = "5m"\n{sandbox}\n[agents.mine]\n{PROFILES[agent]}'
        )
        set_up(repo, {"T-1": []}, 'use = "mine"', settings=settings)
        repo.detach("--auto")

    return start


def agent_of(repo):
    return repo.row("T-1")["agent"] or {}


@pytest.mark.parametrize("confined", [False, True], ids=["unconfined", "confined"])
@pytest.mark.parametrize("agent", PROFILES)
def test_a_long_wait_is_work_and_the_end_of_a_turn_is_rest(repo, model, start, agent, confined):
    seen = []

    def wait_for_eight_seconds_of_work():
        def worked():
            seen.append(now := agent_of(repo))
            return now["state"] == "working" and time.time() - now["since"] > 8

        until(worked, PATIENCE, lambda: seen[-1:])

    part = model.script(cue("T-1"), wait_for_eight_seconds_of_work, Say("I have thought."))
    start(agent, confined)
    until(lambda: not part.replies and agent_of(repo)["state"] == "idle", PATIENCE)
    assert "7501" not in repo.wavedeck("screen", "T-1").stdout
    assert repo.row("T-1")["confined"] is confined

    model.script(cue("T-1"), Run(MAKE, unsandboxed=not confined))
    repo.wavedeck("send", "T-1", "Go on.")
    if not confined:
        assert "T-1.out" in needs(repo, "permission")["detail"]
        repo.wavedeck("approve", "T-1")
    until(lambda: "T-1.out" in files_on_main(repo), PATIENCE)
    assert not repo.events("restart") and "still" not in {need["code"] for need in repo.events("need")}
