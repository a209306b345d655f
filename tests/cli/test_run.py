import json
import os
import signal
import subprocess

import pytest

from tests.support.repo import BIN
from tests.support.waiting import until

from .terminal import Terminal


@pytest.mark.slow
def test_nothing_starts_until_the_operator_agrees(repo):
    repo.epic({"T-1": []})
    repo.ticket("T-2")
    assert "--yes" in repo.wavedeck("run", "E-1", "--headless", expect=1).stderr
    declined = repo.wavedeck("run", "E-1", "--headless", input="\n", expect=1)
    assert "tickets/T-2.md" in declined.stderr and "Commit 1 file and queue 2 tickets?" in declined.stderr
    assert not repo.events() and repo.git("status", "--porcelain")

    done = repo.wavedeck("run", "E-1", "--auto", input="y\n")
    assert repo.landed() == {"T-1", "T-2"}
    assert done.stderr.partition("[y/N]")[2].strip() == "Committed 1 ticket file: tickets/T-2.md"
    results = done.stdout.partition("RESULT")[2]
    assert all(row["commit"][:7] in results for row in repo.status()["tickets"]) and "agents " in results
    assert "nothing to run" in repo.wavedeck("run", "E-1").stderr


@pytest.mark.slow
def test_unattended_it_stops_with_ticket_cause_and_command(repo):
    repo.epic({"T-1": [], "T-2": ["OPS-7"]})
    repo.ticket("OPS-7", epic=None, extra="parent: E-1")
    repo.commit()
    done = repo.run(expect=3)
    assert done.stderr.count("the key parent is not read. Did you mean epic?") == 1
    table = done.stdout.partition("CAUSE")[2].splitlines()[1:]
    assert [(row.split()[0], row.rpartition("  ")[2]) for row in table] == [
        ("T-1", "wavedeck merge T-1"),
        ("T-2", "wavedeck run OPS-7"),
    ]
    repo.wavedeck("down")
    later = repo.wavedeck("plan", "E-1", "--json")
    assert "E-1" in later.stderr and "2 " in later.stderr and json.loads(later.stdout)


def test_typed_commands_and_one_bell_for_each_need(repo):
    repo.epic({"T-1": []})
    with Terminal(repo, "run", "E-1", "--headless") as terminal:
        terminal.expect("[y/N]")
        terminal.type("y\n")
        terminal.expect("CAUSE")
        terminal.type("frobnicate\napprove T-1\nreject t-1: say -it- twice\n")
        terminal.expect("no command 'frobnicate'")
        terminal.expect("nothing to approve")
        until(lambda: terminal.text.count("CAUSE") == 2, what=lambda: terminal.text)
        terminal.type("merge T-1\n")
        assert terminal.exit_code() == 0
        assert terminal.raw.count("\a") == len(repo.events("need")) == 2
    assert "say -it- twice" in repo.read("../prompt-T-1-implement-2") and repo.landed() == {"T-1"}


@pytest.mark.parametrize("leave", ["ctrl-c", "hang-up"])
@pytest.mark.slow
def test_leaving_stops_nothing(repo, leave):
    repo.epic({"T-1": []}).hold("T-1")
    with Terminal(repo, "run", "E-1", "--headless", "--yes", "--auto") as terminal:
        until(repo.steps)
        terminal.type("\x03") if leave == "ctrl-c" else terminal.hang_up()
        assert terminal.exit_code() == (130 if leave == "ctrl-c" else -signal.SIGHUP)
    repo.release("T-1")
    repo.await_phase("T-1", "merged")
    assert len(repo.steps()) == 1


def start(repo, *args):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([BIN / "wavedeck", *args], cwd=repo.root, env=repo.env, text=True, **pipes)


@pytest.mark.slow
def test_no_event_is_lost_or_repeated_when_the_supervisor_is_killed(repo):
    repo.epic({"T-1": [], "T-2": ["T-1"]}).hold("T-2")
    with start(repo, "run", "E-1", "--json", "--yes", "--auto") as run:
        until(lambda: len(repo.steps()) == 2)
        os.kill(repo.status()["supervisor"]["pid"], signal.SIGKILL)
        repo.release("T-2")
        printed, messages = run.communicate()
    assert run.returncode == 0 and "RESULT" in messages
    assert list(map(json.loads, printed.splitlines())) == repo.events()


@pytest.mark.slow
def test_down_ends_those_who_follow_and_stays_down(repo):
    repo.epic({"T-1": []}).hold("T-1")
    with start(repo, "run", "E-1", "--yes") as run, start(repo, "events", "--follow", "--json") as events:
        until(repo.steps)
        while json.loads(events.stdout.readline())["type"] != "launch":
            pass
        repo.wavedeck("down")
        assert (run.wait(), events.wait()) == (3, 0)
    until(lambda: repo.status()["supervisor"] is None)


@pytest.mark.parametrize("command", ["approve T-1", "merge T-1", "set-status T-1 done", "run E-1 -y", "down"])
def test_nothing_is_decided_from_a_pane_or_read_only(repo, command):
    repo.epic({"T-1": []})
    assert "--read-only" in repo.wavedeck("--read-only", *command.split(), expect=1).stderr
    in_pane = (
        {"TMUX": f"{repo.root}/.git/wavedeck/tmux,1,0"} if command == "down" else {"WAVEDECK_TICKET": "T-1"}
    )
    repo.env |= in_pane
    assert "ticket's pane" in repo.wavedeck(*command.split(), expect=1).stderr
    assert not (repo.root / ".git/wavedeck").exists()


def test_a_workflow_gets_its_inputs_and_its_failure_is_the_exit_code(repo):
    repo.epic({})
    repo.write(
        "flow.dot",
        'digraph flow { graph [version="1", entry="write", inputs="topic"]\n'
        'write [prompt="On {{ inputs.topic }}."]; poor [shape="Msquare", outcome="failed", label="No good"]\n'
        "write -> poor }",
    )
    assert "topic" in repo.wavedeck("workflow", "flow.dot", "-y", expect=1).stderr
    done = repo.wavedeck("workflow", "flow.dot", "-y", "--input", "topic=a=b", expect=1)
    assert "No good" in done.stdout.partition("RESULT")[2]
    assert "On a=b." in next(repo.home.glob("prompt-*")).read_text()
