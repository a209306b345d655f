"""The real programs land tickets through wavedeck, with its default settings."""

import os
import signal
import subprocess
import time
from itertools import pairwise
from unittest import mock

import pytest

from tests.agents.captures import AGENTS
from tests.support.waiting import until
from wavedeck.supervisor.system.git import places

from .acp_programs import ACP_AGENTS
from .dialects import Hang, Read, Refuse, Report, Run, Write
from .programs import settle_in

pytestmark = pytest.mark.timeout(600)

PATIENCE = 90
TESTS = "python3 -m unittest"
UNCONFINED = "\n[sandbox]\nuse = false\n"  # Only then does an agent ask.
TEST_FILE = """import os, unittest

class Shop(unittest.TestCase):
    def test_parts(self):
        print("ran the tests of", os.environ.get("WAVEDECK_TICKET"), "as", os.environ.get("WAVEDECK_ROLE"))
        for name in os.listdir():
            if name.endswith(".out"):
                with open(name) as part:
                    self.assertIn("made", part.read())
"""
SLOW_TESTS = """import time

end = time.time() + 45
while time.time() < end:
    sum(range(99_999))
    time.sleep(0.01)
print("ran", "slowly")
"""


def cue(ticket):
    return f"Make the part that is numbered {ticket}."


def set_up(repo, tickets, agent, kind="chore", settings="", text=""):
    repo.write("test_shop.py", TEST_FILE)
    repo.write(".gitignore", "__pycache__/\n")
    repo.write("tickets/E-1.md", "---\ntitle: The epic\nstatus: todo\ntype: epic\n---\n")
    for ticket, blockers in tickets.items():
        repo.ticket(ticket, blockers, extra=f"type: {kind}", body=cue(ticket) + text)
    repo.write(".wavedeck/config.toml", f'[agent]\n{agent}\n[gates]\ncheck = ["{TESTS}"]\n{settings}')
    repo.commit()


def files_on_main(repo):
    return set(repo.git("ls-tree", "-r", "--name-only", "main").splitlines())


def made(repo, agent):
    """Some of the programs that speak ACP take only a whole path."""
    with mock.patch.dict(os.environ, HOME=str(repo.home)):
        folder = places.locate(repo.root, ".worktrees/T-1").path
    return Write(str(folder / "T-1.out") if agent in ACP_AGENTS else "T-1.out", "made\n")


def needs(repo, kind):
    def need():
        row = repo.row("T-1")
        return row["needs"] if row["needs"] and (row["agent"] or {}).get("kind") == kind else None

    return until(need, PATIENCE)


def test_claude_lands_four_tickets_in_three_waves_unattended(repo, model):
    tickets = {"T-1": [], "T-2": ["T-1"], "T-3": ["T-1"], "T-4": ["T-2", "T-3"]}
    set_up(repo, tickets, 'use = "claude"')
    parts = {
        ticket: model.script(
            cue(ticket),
            Write(f"{ticket}.out", "made\n"),
            Run(TESTS),
            Run(f"git add {ticket}.out && git commit -m 'Make {ticket}'"),
            Report(),
        )
        for ticket in tickets
    }
    repo.run("--auto")

    assert {f"{ticket}.out" for ticket in tickets} <= files_on_main(repo)
    assert all(part.heard(f"ran the tests of {ticket} as ticket") for ticket, part in parts.items())
    assert {f"Make {ticket}" for ticket in tickets} <= set(repo.git("log", "--format=%s").splitlines())
    assert repo.events("restart") == []
    assert repo.git("status", "--porcelain") == ""


def test_claude_is_trusted_with_a_repository_by_the_operator_and_only_once(repo, model):
    settle_in(repo.home, model.url)
    set_up(repo, {"T-1": [], "T-2": ["T-1"]}, 'use = "claude"', settings=UNCONFINED)
    for ticket in ("T-1", "T-2"):
        model.script(cue(ticket), Write(f"{ticket}.out", "made\n"), Report())
    assert "wavedeck approve T-1" in repo.run("--auto", expect=3).stdout
    repo.wavedeck("approve", "T-1")
    repo.run()


def test_codex_rejects_the_work_of_claude_once(repo, model):
    set_up(repo, {"T-1": []}, 'use = "claude"\nreviewer = "codex"', kind="feature")
    author = model.script(
        cue("T-1"),
        Report({"plan": "Write one file."}),
        *(Write("T-1.out", "made\n"), Report()),
        *(Write("T-1.label", "labelled\n"), Report()),
    )
    reviewer = model.script(
        cue("T-1"),
        Report({"verdict": "pass"}),
        *(Run(TESTS), Report({"verdict": "reject", "findings": "The part has no label."})),
        Report({"verdict": "pass"}),
        reviewing=True,
    )
    repo.run("--auto")

    assert [event["verdict"] for event in repo.events("report") if "verdict" in event] == ["reject", "pass"]
    assert author.heard("The part has no label.")
    assert reviewer.heard("ran the tests of T-1 as reviewer")
    assert {"T-1.out", "T-1.label"} <= files_on_main(repo)


@pytest.mark.parametrize("agent", AGENTS + ACP_AGENTS)
def test_a_ticket_lands_through_an_approval_a_denial_and_a_kill(agent, repo, model):
    set_up(repo, {"T-1": []}, f'use = "{agent}"', settings='[watch]\ndeny_after = "10m"' + UNCONFINED)
    before = files_on_main(repo)
    make = "python3 -c \"open('{}', 'w')\"".format
    part = model.script(
        cue("T-1"), Run(make("approved"), unsandboxed=True), Run(make("denied"), unsandboxed=True), Hang()
    )
    repo.detach("--auto")

    assert "approved" in needs(repo, "permission")["reason"]
    repo.wavedeck("approve", "T-1")
    if agent == "aider":  # Its turn ends with each command.
        repo.wavedeck("send", "T-1", "Go on.")
    until(lambda: "denied" in (repo.row("T-1")["needs"] or {}).get("reason", ""), PATIENCE)
    repo.wavedeck("reject", "T-1", "That file is not wanted.")
    until(model.hanging.is_set, PATIENCE)
    assert part.heard("That file is not wanted.")

    model.script(cue("T-1"), made(repo, agent), Report())
    status, asked = repo.status(), len(part.requests)
    pane = repo.row("T-1")["agent"]["pane"]
    tmux = ["tmux", "-S", status["tmux"]["socket"], "display", "-p", "-t", pane, "#{pane_pid}"]
    os.kill(int(subprocess.check_output(tmux)), signal.SIGKILL)
    until(lambda: "T-1.out" in files_on_main(repo), PATIENCE)

    last_kept = (
        "open('denied'" if agent == "cline" else "That file is not wanted."
    )  # It saves only whole turns.
    assert last_kept in part.requests[asked], "the conversation was not resumed"
    assert len(repo.events("restart")) == 1
    assert files_on_main(repo) - before == {"T-1.out", "approved"}


@pytest.mark.parametrize("agent", AGENTS + ACP_AGENTS)
def test_one_program_plans_writes_and_reviews_unattended(agent, repo, model):
    set_up(repo, {"T-1": []}, f'use = "{agent}"', kind="feature")
    model.script(cue("T-1"), Report({"plan": "Write one file."}), made(repo, agent), Report())
    model.script(cue("T-1"), *[Report({"verdict": "pass"})] * 2, reviewing=True)
    repo.run("--auto")
    assert "T-1.out" in files_on_main(repo)
    assert repo.events("restart") == []


@pytest.mark.parametrize("agent", AGENTS + ACP_AGENTS)
def test_a_refused_key_goes_to_the_operator_with_no_restart(agent, repo, model):
    set_up(repo, {"T-1": []}, f'use = "{agent}"')
    model.script(cue("T-1"), *[Refuse(401, "Incorrect API key provided.")] * 50)
    repo.detach("--auto")
    assert "attach" in needs(repo, "login")["command"]
    assert repo.events("restart") == []


def test_a_usage_limit_is_probed_long_before_its_end(repo, model):
    hour = 20
    shorten = f"""import sys
if "wavedeck.supervisor.service.daemon.keeper" in sys.orig_argv:
    from wavedeck.supervisor.engine.agent import provider_limits
    provider_limits.PROBE_AFTER = {hour}
"""
    site = repo.write("../site/sitecustomize.py", shorten)
    repo.env["PYTHONPATH"] = str(site.parent)
    set_up(repo, {"T-1": []}, 'use = "claude"')
    asked = []
    limit = [
        lambda: asked.append(time.time()),
        Refuse(429, "Usage limit reached. Try again in 5 hours.", True),
    ]
    model.script(
        cue("T-1"), *limit, *limit, lambda: asked.append(time.time()), Write("T-1.out", "made\n"), Report()
    )
    repo.detach("--auto")
    until(lambda: "the usage limit of claude, until" in (repo.row("T-1")["reason"] or ""), PATIENCE)
    until(lambda: "T-1.out" in files_on_main(repo), 2 * PATIENCE)
    assert all(later - earlier >= hour for earlier, later in pairwise(asked))
    assert "No longer waiting for the usage limit" in repo.wavedeck("events").stdout
    assert not repo.events("need") and not repo.events("restart")


def test_a_command_that_codex_asks_about_is_approved_by_rule(repo, model):
    set_up(repo, {"T-1": []}, 'use = "codex"\nallow = ["cp *"]', settings=UNCONFINED)
    commands = ["cp notes.txt copy.txt && git add copy.txt", "git commit -m 'Copy the notes'"]
    model.script(cue("T-1"), *(Run(command, unsandboxed=True) for command in commands), Report())
    repo.run("--auto")
    assert [event["by"] for event in repo.events("decision")].count("rule") == 2
    assert "Copy the notes" in repo.git("log", "--format=%s")


@pytest.mark.parametrize("agent", AGENTS)
def test_a_ticket_of_200_kb_arrives_whole(agent, repo, model, monkeypatch):
    lines = [f"Requirement {number} is that the part fits its place." for number in range(4200)]
    set_up(repo, {"T-1": []}, f'use = "{agent}"', text="\n\n" + "\n".join(lines))
    monkeypatch.setenv("HOME", str(repo.home))
    prompt = str(places.locate(repo.root, ".worktrees/T-1").path / ".wavedeck-agent/prompt.md")
    work = [Write("T-1.out", "made\n"), Report()]
    part = (
        model.script(cue("T-1"), *work)
        if agent == "aider"
        else model.script(prompt, Read(prompt, 4190), *work)
    )
    repo.run("--auto")
    assert part.heard(lines[-1])
    assert "T-1.out" in files_on_main(repo)


@pytest.mark.parametrize("agent", AGENTS)
def test_a_hung_request_is_restarted(agent, repo, model):
    set_up(repo, {"T-1": []}, f'use = "{agent}"', settings='[watch]\nstuck_after = "20s"')
    model.script(cue("T-1"), Hang(), Write("T-1.out", "made\n"), Report())
    repo.run("--auto")
    assert [event["state"] for event in repo.events("agent")].count("stuck") == 1
    assert "T-1.out" in files_on_main(repo)


@pytest.mark.parametrize("agent", ["claude", "gemini", "opencode"])
def test_a_long_test_run_is_left_to_finish(agent, repo, model):
    repo.write("slow.py", SLOW_TESTS)
    set_up(
        repo,
        {"T-1": []},
        f'use = "{agent}"\nallow = ["python3 slow.py"]',
        settings='[watch]\nstuck_after = "20s"',
    )
    part = model.script(cue("T-1"), Run("python3 slow.py"), Write("T-1.out", "made\n"), Report())
    repo.run("--auto")
    assert part.heard("ran slowly")
    assert repo.events("restart") == []


@pytest.mark.parametrize("agent", ["claude", "gemini", "opencode"])
def test_git_may_read_unasked_but_not_write_a_file(agent, repo, model):
    set_up(repo, {"T-1": []}, f'use = "{agent}"', settings=UNCONFINED)
    commands = [Run("git log -1 --output=../../written.txt"), Run("git log -1 --format=read%x20git")]
    part = model.script(cue("T-1"), *commands, Write("T-1.out", "made\n"), Report())
    repo.run("--auto")
    assert part.heard("read git")
    assert not (repo.root / "written.txt").exists()
    assert repo.events("decision") == []
