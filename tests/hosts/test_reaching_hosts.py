"""What the operator's own commands do when a ticket is on another host."""

import json

import pytest

from tests.sandbox.box import need_sandbox
from tests.support import fake_agent
from tests.support.repo import BIN
from tests.support.terminal import Terminal
from tests.support.waiting import until

SUSPENDS = '[watch]\nsuspend_after = "1s"'
ASKS_AS_REVIEWER = """
if os.environ["WAVEDECK_ROLE"] == "ticket":
    agent.report(outputs={"plan": "Write one file."})
else:
    Path("own-notes").touch()
    agent.report("ask", question="Is that the plan?")
"""


def with_terminal(far):
    words = ["env", "-i", f"HOME={far.home}", "PATH=/usr/bin:/bin"]
    far.settings += f"terminal_prefix = {json.dumps(words)}\n"


@pytest.mark.slow
def test_attach_shell_edit_and_diff_reach_the_folder_and_down_says_what_it_could_not_end(fleet):
    repo, far = fleet.repo, fleet.host("far")
    with_terminal(far)
    repo.env |= {"NAMED": "named", "PRIVATE": "private", "EDITOR": "/elsewhere/touch"}
    fleet.epic({"T-1": []}, agent=fake_agent.SETTINGS, tail='[sandbox]\nenv = ["NAMED"]')
    far.write("turn-T-1")
    repo.detach()
    fleet.until(lambda: (fleet.row("T-1")["agent"] or {}).get("state") == "idle")

    with Terminal(repo.home, [BIN / "wavedeck", "attach", "T-1"], cwd=repo.root, env=repo.env) as person:
        person.shows("ctrl+q returns to wavedeck", "T-1 · script")
        person.press("h", "Enter")
        until(lambda: "h" in fake_agent.logged(far.home, "T-1", "message"))
        person.press("C-q")
        person.shows("[exit 0]")

    repo.wavedeck("shell", "T-1", "--", "sh", "-c", 'echo "$NAMED $PRIVATE ü" > by-hand; exit 7', expect=7)
    repo.wavedeck("edit", "T-1", "edited")
    diff = repo.wavedeck("diff", "T-1").stdout
    assert "+named  ü" in diff and "edited" in diff

    agent = fake_agent.logged(far.home, "T-1", "start")[0]["pid"]
    far.write("cut")
    for process in far.processes("wavedeck-worker"):
        process.kill()
    fleet.until(lambda: "No route" in json.dumps(fleet.client.status("E-1")["hosts"]))
    assert "No route to host" in repo.wavedeck("shell", "T-1", "--", "true", expect=1).stderr
    assert "may still be at work on far: No route to host" in repo.wavedeck("down", expect=1).stderr
    assert agent in {each.pid for each in far.processes()}
    far.mend()
    repo.wavedeck("down")
    until(lambda: not far.processes())
    assert "is on far" in repo.wavedeck("shell", "T-1", expect=1).stderr


@pytest.mark.slow
def test_doctor_tries_every_host_and_leaves_nothing_there(fleet):
    repo, far, cut = fleet.repo, fleet.host("far"), fleet.host("cut")
    cut.write("cut")
    fleet.containers()
    repo.write("../far/bin/tool", "#!/bin/sh\n").chmod(0o755)
    repo.write("../far/bin/only-far", "#!/bin/sh\n").chmod(0o755)
    far.settings += 'path = ["~/bin"]\n'
    fleet.epic({"T-1": []}, gate="tool", agent='command = ["only-far"]')
    found = json.loads(repo.wavedeck("doctor", "--gates", "--json", expect=1).stdout)
    faults = [each["text"] for each in found if each["level"] == "fault"]
    assert [text[:32] for text in faults] == [
        "cut: No route to host",
        "box: tool is not on PATH, and `t",
        "box: The agent's program only-fa",
        "box: `tool && git rev-parse HEAD",
    ]
    assert any(each["text"].startswith("far: the gates pass on main") for each in found)
    assert not [*far.home.glob(".local/share/wavedeck/mirrors/*"), *repo.home.glob("containers/*")]
    until(lambda: not far.processes())


def test_a_login_is_made_on_the_host_and_stays_there(fleet):
    need_sandbox()
    repo, far = fleet.repo, fleet.host("far")
    with_terminal(far)
    login = json.dumps(["-c", 'echo Code?; read code; echo "$code" > ~/.codex/auth.json'])
    fleet.epic({"T-1": []}, tail=f'[agents.codex]\ncommand = "sh"\nsandbox.login = {login}')
    command = [BIN / "wavedeck", "login", "codex", "--host", "far"]
    with Terminal(repo.home, command, cwd=repo.root, env=repo.env) as person:
        person.shows("Code?")
        person.press("pasted", "Enter")
        person.shows("codex is signed in on far", "[exit 0]")
    (login,) = (file for file in repo.home.rglob("auth.json") if file.stat().st_size)
    assert login.is_relative_to(far.home) and login.read_text() == "pasted\n"


@pytest.mark.slow
def test_an_attach_resumes_a_reviewer_that_was_suspended_on_a_host(fleet):
    repo, far = fleet.repo, fleet.host("far")
    with_terminal(far)
    fleet.epic({"T-1": []}, template="feature", agent=fake_agent.SETTINGS, tail=SUSPENDS)
    far.write("boot-T-1", "agent.say(f\"Has its notes: {os.path.exists('own-notes')}\")")
    far.write("turn-T-1", ASKS_AS_REVIEWER)
    repo.detach("--auto")
    fleet.until(lambda: (fleet.row("T-1")["agent"] or {}).get("state") == "suspended")
    fleet.until(lambda: not far.processes(fake_agent.__file__))
    with Terminal(repo.home, [BIN / "wavedeck", "attach", "T-1"], cwd=repo.root, env=repo.env) as person:
        person.shows("T-1 · script as reviewer", "Has its notes: True")


def test_doctor_says_what_to_do_about_a_python_that_is_not_there(fleet):
    repo, config = fleet.repo, ".wavedeck/config.toml"
    fleet.host("far")
    fleet.epic({"T-1": []})
    repo.write(config, repo.read(config).partition("python = ")[0] + 'python = "python9"\n')
    assert "far: python9 is not found there. Install" in repo.wavedeck("doctor", "--json", expect=1).stdout
