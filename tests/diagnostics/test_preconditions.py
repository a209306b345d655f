import os
import shutil
import signal
import subprocess
import sys

import pytest

from tests.cli.test_setup import findings, only_on_path

OLD_GIT = f'[ "$1" = --version ] && echo git version 2.37.1 || exec {shutil.which("git")} "$@"'
PULL_REQUESTS = '[ship]\nvia = "pr"'


def faults(repo):
    return [text for level, _, text in findings(repo, expect=1) if level == "fault"]


@pytest.mark.parametrize(
    ("programs", "settings", "words"),
    [
        ({"git": OLD_GIT}, {}, "git 2.37.1 is too old. Install git 2.38 or newer."),
        ({"tmux": None}, {}, "tmux is not on PATH"),
        ({}, {"agent": 'command = ["absent"]'}, "absent is not installed"),
        ({}, {"agent": 'command = ["./absent"]'}, "missing or not executable"),
        ({}, {"agent": "interactive = false"}, "No command is known for the agent script"),
        ({}, {"tail": PULL_REQUESTS}, "gh is not on PATH"),
        ({"gh": "exit 1"}, {"tail": PULL_REQUESTS}, "main has no upstream"),
    ],
)
@pytest.mark.slow
def test_run_refuses_with_doctors_first_fault(repo, programs, settings, words):
    repo.epic({"T-1": []}, **settings)
    only_on_path(repo, **programs)
    first, *_ = faults(repo)
    assert words in first
    assert first in " ".join(repo.run(expect=1).stderr.split())
    assert not repo.steps()


def test_run_refuses_without_an_identity_and_doctor_lists_the_rest(repo):
    repo.epic({"T-1": []}, agent='command = ["absent"]')
    repo.write("../.gitconfig", "[user]\nuseConfigOnly = true\n")
    first, second = faults(repo)
    assert "who you are" in first and "absent is not installed" in second
    said = repo.run(expect=1).stderr
    assert "who you are" in said and "is not installed" not in said


def test_an_agents_program_may_be_named_from_the_home_folder(repo):
    (program := repo.home / "agent").write_text("#!/bin/sh\n")
    program.chmod(0o700)
    repo.epic({"T-1": []}, agent='command = ["~/agent"]')
    assert "--yes" in repo.wavedeck("run", "E-1", expect=1).stderr  # It got as far as asking.


def test_run_asks_no_agent_for_its_version(repo):
    only_on_path(repo, claude=': > "$HOME/asked"')
    repo.env["ANTHROPIC_API_KEY"] = "dummy"
    repo.epic({"T-1": []}).write(".wavedeck/config.toml", "gates.check = []")
    assert "--yes" in repo.wavedeck("run", "E-1", expect=1).stderr  # It got as far as asking.
    assert not (repo.home / "asked").exists()
    repo.wavedeck("doctor")
    assert (repo.home / "asked").exists()


def test_what_run_needs_imports_neither_gitpython_nor_libtmux():
    code = (
        "import sys; from wavedeck.supervisor.service.diagnostics import gate_doubts, preflight; "
        "print(*{'git', 'libtmux'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


@pytest.mark.slow
def test_doctor_says_how_far_the_base_is_from_its_upstream(repo):
    repo.epic({"T-1": []})
    repo.git("init", "-q", "--bare", "../origin")
    repo.git("remote", "add", "origin", "../origin")
    repo.git("push", "-qu", "origin", "main")
    assert "following origin/main\n" in repo.wavedeck("doctor").stdout
    repo.git("commit", "--allow-empty", "-qm", "More")
    assert "following origin/main (1 ahead, 0 behind)" in repo.wavedeck("doctor").stdout
    repo.git("update-ref", "-d", "refs/remotes/origin/main")
    assert "following origin/main\n" in repo.wavedeck("doctor").stdout


@pytest.mark.slow
def test_doctor_reports_the_private_server_and_never_starts_one(repo):
    repo.epic({"T-1": []})
    (repo.root / ".git/wavedeck").mkdir()
    tmux = ["tmux", "-S", repo.root / ".git/wavedeck/tmux"]
    start = [*tmux, "new-session", "-dP", "-F", "#{pid}", "cat"]
    pid = int(subprocess.check_output(start, env=repo.env))
    try:
        assert "private server is running (agents: 0)" in repo.wavedeck("doctor").stdout
        subprocess.run([*tmux, "set-option", "-p", "@launch", "1"], env=repo.env, check=True)
        assert "private server is running (agents: 1)" in repo.wavedeck("doctor").stdout
        os.kill(pid, signal.SIGSTOP)
        assert "does not answer" in repo.wavedeck("doctor").stdout
    finally:
        os.kill(pid, signal.SIGKILL)  # Which leaves its socket behind.
    assert "private server" not in repo.wavedeck("doctor").stdout
    assert "no server running" in subprocess.run([*tmux, "ls"], capture_output=True, text=True).stderr
