"""What fails only in the sandbox is named, with settings that work when pasted."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from tests.sandbox.box import need_sandbox
from tests.support.repo import BIN
from tests.support.waiting import until
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.diagnostics import grants, sandbox_trial
from wavedeck.supervisor.service.diagnostics.base_gates import in_foreground
from wavedeck.supervisor.service.project.config import Config
from wavedeck.supervisor.service.project.paths import Project

SECRET = "tk9Xw2Lq8Zr4Vb7Nm1Pd"
ONLY_OUTSIDE = 'test -z "$WAVEDECK_PATH"'


def configure(repo, check, sandbox=""):
    agent = f'[agent]\nuse = "script"\n[agents.script]\ncommand = ["{repo.home}/agent"]\ninteractive = false'
    gates = f"[gates]\ncheck = [{json.dumps(check)}]"
    repo.write(
        ".wavedeck/config.toml", f'template = "chore"\n{agent}\n{gates}\n[sandbox]\nuse = true\n{sandbox}\n'
    )


@pytest.fixture
def attempt(repo, monkeypatch):
    """Returns what was said. The search knows of no server and no folder but the test's own."""
    need_sandbox()
    monkeypatch.setattr(grants, "NET", repo.home / ".local/share/wavedeck-net")
    monkeypatch.setattr(grants, "SHELVES", ())
    for name in [name for name in os.environ if name.startswith(("XDG_", "GIT_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(repo.home))

    async def attempt(check, sandbox=""):
        configure(repo, check, sandbox)
        said = []
        try:
            await sandbox_trial.try_before_run(Config(Project.find(repo.root), repo.env), said.append)
        except Refusal as refusal:
            said.append(f"Refused: {refusal}")
        assert_tidy(repo)
        return "\n".join(said)

    return attempt


def assert_tidy(repo):
    assert len(repo.git("worktree", "list").splitlines()) == 1
    assert not list(repo.home.glob(".local/share/wavedeck/*"))


def lines_in(said):
    return [line.strip() for line in said.splitlines() if line.startswith("  ")]


@pytest.mark.slow
async def test_several_causes_are_found_and_the_lines_work_when_pasted(repo, attempt):
    repo.env |= {"KEPT": "1", "SHOP_TOKEN": SECRET, "UNUSED": "1"}
    repo.write("../.kit/lib/data", "x")
    check = f'echo {SECRET} UNUSED; test "$KEPT" && test "$SHOP_TOKEN" && cat ~/.kit/lib/data'
    said = await attempt(check, 'env = ["KEPT"]')
    assert lines_in(said) == ['env = ["KEPT", "SHOP_TOKEN"]', 'read = ["~/.kit/lib/data"]']
    assert SECRET not in said and "the secret in SHOP_TOKEN" in said
    assert (await attempt(check, "\n".join(lines_in(said)))).endswith("They pass there.")
    assert await attempt(check, "\n".join(lines_in(said))) == ""


async def test_what_nothing_names_is_found_by_halving(repo, attempt):
    repo.write("../.ssh/id", "x")
    said = await attempt("cd && test -e .ss?/id")
    assert lines_in(said) == ['read = ["~/.ssh"]']
    assert "~/.ssh may hold keys" in said


@pytest.mark.slow
async def test_a_port_a_socket_and_a_file_of_the_checkout(repo, attempt):
    repo.write("local.ini", "x")
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(repo.home / "db.sock"))
        port = tcp.getsockname()[1]
        repo.write(grants.NET / "tcp", f"head\n0: 0100007F:{port:04X} 00000000:0000 0A rest\n")
        said = await attempt(
            f"cat {repo.root}/local.ini && test -S ~/db.sock && bash -c ': </dev/tcp/127.0.0.1/{port}'"
        )
    assert sorted(lines_in(said)) == [f"ports = [{port}]", 'read = ["local.ini", "~/db.sock"]']
    assert "~/db.sock is a way out" in said


def test_a_host_is_added_to_those_that_are_reached():
    settings = grants.JobSettings()
    assert list(grants.lines_granting(settings, [grants.Grant("network", "db.lan")]))[1:] == [
        '  network = ["public", "db.lan"]'
    ]


async def test_a_base_that_fails_outside_too_is_let_through_until_it_moves(repo, attempt):
    assert "not to blame" in await attempt("false")
    assert await attempt("false") == ""
    repo.commit()
    assert "not to blame" in await attempt("false")


async def test_a_flaky_check_is_not_blamed_on_the_sandbox(repo, attempt):
    count = repo.write("../count/runs", "")
    said = await attempt(
        f"echo >> {count}; test $(wc -l < {count}) != 1 -a $(wc -l < {count}) != 3", 'write = "~/count"'
    )
    assert said.endswith("They pass there.")


async def test_the_search_is_bounded_and_a_failure_is_not_remembered(repo, attempt, monkeypatch):
    monkeypatch.setattr(sandbox_trial, "MOST_TRIES", 1)
    said = await attempt(f"echo no $((6*7)); {ONLY_OUTSIDE}")
    assert lines_in(said) == ["use = false"] and "│ no 42" in said and "(tries: 1)" in said
    assert not (repo.root / ".git/wavedeck/sandbox-trial").exists()


@pytest.mark.slow
def test_an_interrupted_trial_and_one_that_is_put_down_leave_nothing(repo):
    need_sandbox()
    mark = repo.write("../marks/began", "")
    repo.epic({"T-1": []})
    configure(repo, f"echo x >> {mark}; sleep 60", 'write = "~/marks"')
    argv = [BIN / "wavedeck", "run", "E-1", "--yes"]
    with subprocess.Popen(argv, cwd=repo.root, env=repo.env, stdout=-1, stderr=-1, text=True) as run:
        until(mark.read_text)
        run.send_signal(signal.SIGINT)
        said = run.communicate(timeout=20)[1]
    assert run.returncode == 130 and "are confined" in said and "Trying the gates" in said
    assert_tidy(repo)
    as_console = (
        "from wavedeck.supervisor.service.queries.offline import Project, open_client;"
        "open_client(Project.find()).run(['E-1'])"
    )
    with subprocess.Popen([sys.executable, "-c", as_console], cwd=repo.root, env=repo.env, stderr=-1) as run:
        until(lambda: mark.read_text().count("x") == 2)
        assert repo.status()["run"] is None
        repo.wavedeck("down", timeout=20)
        assert run.wait(20)
    assert_tidy(repo)
    assert repo.status()["run"] is None


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM])
def test_a_trial_leaves_the_callers_signal_handlers(number):
    earlier = signal.signal(number, print)
    try:
        assert in_foreground(asyncio.sleep(0, "tried")) == "tried" and signal.getsignal(number) is print
    finally:
        signal.signal(number, earlier)
