"""`wavedeck attach`, from inside a tmux of the person's own."""

import subprocess
from types import SimpleNamespace

import pytest

from tests.support import fake_agent
from tests.support.repo import BIN
from tests.support.terminal import Terminal
from tests.support.waiting import until
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api.tmux_client import attach_argv
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.queries.offline import open_client

IN_PANE = "ctrl+q returns to wavedeck"


@pytest.fixture
def idle(repo):
    """Two agents at rest."""
    repo.epic({"T-1": [], "T-2": []}, agent=fake_agent.SETTINGS)
    for ticket in ("T-1", "T-2"):
        repo.write(f"../turn-{ticket}", "")
    repo.detach()
    until(lambda: all(row["agent"] and row["agent"]["state"] == "idle" for row in repo.status()["tickets"]))
    return repo


def attached(repo, *flags):
    command = [BIN / "wavedeck", "attach", "T-2", *flags]
    return Terminal(repo.home, command, cwd=repo.root, env=repo.env, size=(90, 30))


def tmux(repo, *arguments):
    command = ["tmux", "-S", Project.find(repo.root).tmux_socket, *arguments]
    return subprocess.run(command, env=repo.env, capture_output=True, text=True).stdout.strip()


def size(repo):
    return tmux(repo, "display", "-p", "-t", repo.row("T-2")["agent"]["pane"], "#{pane_width}x#{pane_height}")


def messages(repo):
    return fake_agent.logged(repo.home, "T-2", "message")[1:]


@pytest.mark.slow
def test_a_person_types_in_the_pane_undisturbed_and_returns_with_one_key(idle):
    with attached(idle) as person:
        person.shows(IN_PANE, "T-2 · script")
        until(lambda: size(idle).startswith("90x"))
        idle.wavedeck("send", "T-2", "Hello.")
        person.press("h", "C-b", "Enter")
        assert until(lambda: messages(idle)) == ["h\x02"]
        person.press("C-q")
        person.shows("[exit 0]")
    until(lambda: size(idle) == "120x40" and tmux(idle, "ls", "-F", "#S") == "wavedeck")
    until(lambda: any("Hello." in message for message in messages(idle)))


@pytest.mark.slow
def test_an_onlooker_cannot_type_and_holds_nothing_up(idle):
    with attached(idle, "--read-only") as person:
        person.shows(IN_PANE, "read-only")
        person.press("x")
        idle.wavedeck("send", "T-2", "Hello.")
        until(lambda: messages(idle))
        assert fake_agent.logged(idle.home, "T-2", "key") == ["Enter"] and size(idle) == "120x40"
        person.press("C-q")
        person.shows("[exit 0]")
    until(lambda: tmux(idle, "ls", "-F", "#S") == "wavedeck")


def test_a_person_is_returned_when_the_agent_is_stopped(idle):
    with attached(idle) as person:
        person.shows(IN_PANE)
        idle.wavedeck("stop", "T-2")
        person.shows("[exit ")
    with attached(idle) as person:
        person.shows("no pane", "[exit 1]")


@pytest.mark.slow
def test_an_attach_that_fails_leaves_no_session_and_starts_no_server(idle):
    project = Project.find(idle.root)
    command = attach_argv(open_client(project), "T-2", read_only=False)
    failed = subprocess.run(command, env=idle.env, input="", capture_output=True, text=True)
    assert "not a terminal" in failed.stderr
    until(lambda: tmux(idle, "ls", "-F", "#S") == "wavedeck", 10)
    assert tmux(idle, "list-panes", "-a", "-f", "#{@launch}", "-F", "#{pane_dead}").split() == ["0", "0"]

    idle.wavedeck("down")
    assert subprocess.run(command, env=idle.env, input=b"", capture_output=True).returncode
    late = SimpleNamespace(
        resume_agent=str, pane=lambda ticket: {"socket": str(project.tmux_socket), "launch": 1}
    )
    with pytest.raises(Refusal, match="no pane"):
        attach_argv(late, "T-2", read_only=False)
    assert not project.tmux_socket.exists()
