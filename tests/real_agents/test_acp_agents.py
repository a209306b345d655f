"""The programs that speak ACP: in the sandbox, with a chosen model, and with questions."""

import psutil
import pytest

from tests.sandbox.box import need_sandbox

from .acp_programs import ACP_AGENTS, OTHER_MODEL
from .dialects import Ask, Read, Report, Run, Use, Write
from .test_confined_agents import PROBE
from .test_epics import TESTS, UNCONFINED, cue, files_on_main, made, needs, set_up

pytestmark = pytest.mark.timeout(600)


@pytest.mark.parametrize("agent", ACP_AGENTS)
def test_a_ticket_lands_in_the_sandbox_with_no_dialog(agent, repo, model):
    need_sandbox()
    repo.write("../private.txt", "seen")
    set_up(repo, {"T-1": []}, f'use = "{agent}"', settings='[sandbox]\nnetwork = "none"')
    part = model.script(cue("T-1"), Run(PROBE), made(repo, agent), Report())
    repo.run("--auto")

    row, events = repo.row("T-1"), repo.events()
    assert "T-1.out" in files_on_main(repo) and row["confined"] and part.heard("2-unseen")
    assert not {"need", "restart", "decision"} & {event["type"] for event in events}
    assert not [event for event in events if "The sandbox refused" in event["text"]]
    told = tuple(row["usage"][f"{kind}_tokens"] for kind in ("input", "cache_read", "output"))
    billed = [(it.fresh, it.cache_read, it.output) for it in model.bill.charges if it.kind == "turn"]
    whole = tuple(map(sum, zip(*billed, strict=True)))
    if agent in ("kilo", "goose"):
        assert sum(told) == sum(billed[-1])
    else:
        unseen = sum(it.reasoning for it in model.bill.charges) * (agent == "cline")
        assert told == (*whole[:2], whole[2] - unseen) and row["usage"]["cost_usd"]


@pytest.mark.parametrize("agent", [agent for agent in ACP_AGENTS if agent != "cline"])
def test_a_chosen_model_and_the_mode_reach_no_settings(agent, repo, model):
    """Cline knows only one model of a provider that it has no list for."""
    before = [path.read_text() for path in repo.agent_settings]
    chosen = f"scripted/{OTHER_MODEL}" if agent == "kilo" else OTHER_MODEL
    set_up(repo, {"T-1": []}, f'use = "{agent}"\nmodel = "{chosen}"', settings=UNCONFINED)
    model.script(cue("T-1"), made(repo, agent), Report())
    repo.run("--auto")
    assert {name for name, body in model.asked_for if cue("T-1") in body and '"tools"' in body} == {
        OTHER_MODEL
    }
    assert [path.read_text() for path in repo.agent_settings] == before


EVERYDAY = {
    "copilot": [Use("rg", {"pattern": "Shop"}), Use("glob", {"pattern": "*.py"})],
    "cline": [Use("search_codebase", {"queries": ["Shop"]})],
    "goose": [Use("todo__todo_write", {"content": "- [ ] Make it"}), Use("tree", {"path": "."})],
    "kilo": [Use("grep", {"pattern": "Shop"})],
    "kimi": [Use("Grep", {"pattern": "Shop"})],
    "qwen": [Use("grep_search", {"pattern": "Shop"})],
    "vibe": [],
}
ASKS_NOTHING = {
    "COPILOT_ALLOW_ALL": "true",
    "GOOSE_MODE": "auto",
    "KILO_CONFIG_CONTENT": '{"permission": {"*": "allow", "bash": "allow"}}',
    "VIBE_BYPASS_TOOL_PERMISSIONS": "true",
    "VIBE_DEFAULT_AGENT": "auto-approve",
}


@pytest.mark.parametrize("agent", ACP_AGENTS)
def test_unattended_it_reads_and_tests_freely_and_is_denied_the_rest_whatever_its_default(agent, repo, model):
    repo.env |= ASKS_NOTHING
    set_up(repo, {"T-1": []}, f'use = "{agent}"', settings=UNCONFINED)
    work = made(repo, agent)
    read = Read(work.path.replace("T-1.out", "test_shop.py"), 1)
    read = Run("cat test_shop.py") if agent == "goose" else read  # It has no tool for that.
    denied = Run("python3 -c \"open('denied', 'w')\"")
    part = model.script(cue("T-1"), read, *EVERYDAY[agent], Run(TESTS), denied, work, Report())
    repo.run("--auto")

    assert (
        part.heard("class Shop") and part.heard("ran the tests of T-1") and part.heard("You may edit files")
    )
    (denial,) = [event for event in repo.events("decision") if event["by"] != "rule"]
    assert "open('denied'" in denial["text"]
    assert files_on_main(repo) & {"T-1.out", "denied"} == {"T-1.out"}


@pytest.mark.parametrize("agent", ["qwen", "kimi", "vibe"])
def test_a_question_comes_to_the_operator(agent, repo, model):
    set_up(repo, {"T-1": []}, f'use = "{agent}"')
    part = model.script(cue("T-1"), Ask("Which colour?", ("Red", "Blue")), made(repo, agent), Report())
    repo.detach("--auto")
    assert "Which colour?" in needs(repo, "question")["reason"]
    repo.wavedeck("answer", "T-1", "Blue")
    repo.run("--auto")
    assert "Blue" in part.requests[1].rpartition('"role": "tool"')[2].partition('"tools"')[0]


def test_an_agent_with_no_profile_is_paused_when_it_runs_a_command_unasked(repo, model):
    settings = '[agents.mine]\nprotocol = "acp"\ncommand = ["opencode", "acp"]'
    set_up(repo, {"T-1": []}, 'use = "mine"', settings=settings)
    model.script(cue("T-1"), Run("ls"), Run("touch first"), Run("touch second"), Report())
    repo.detach("--auto")
    assert "$ touch first" in needs(repo, "setup")["reason"]
    assert not (repo.root / ".worktrees/T-1/second").exists()
    repo.wavedeck("approve", "T-1")
    repo.run("--auto")
    assert {"first", "second"} <= files_on_main(repo)


@pytest.mark.parametrize("agent", ["cline"])
def test_tickets_side_by_side_share_no_daemon(agent, repo, model):
    tickets, daemons = ["T-1", "T-2"], []

    def look():
        for process in psutil.process_iter(["cmdline", "environ"]):
            is_ours = (process.info["environ"] or {}).get("HOME") == str(repo.home)
            daemons.extend([process] * (is_ours and "--cline-hub-daemon" in process.info["cmdline"]))

    set_up(repo, {name: [] for name in tickets}, f'use = "{agent}"', settings=UNCONFINED)
    parts = [
        model.script(cue(name), Run(TESTS), look, Write(f"{name}.out", "made\n"), Report())
        for name in tickets
    ]
    repo.run("--auto")
    assert not daemons and not repo.events("restart")
    assert all(part.heard(f"ran the tests of {name}") for name, part in zip(tickets, parts, strict=True))
