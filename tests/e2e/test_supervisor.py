"""The background process: its life, its clients and its store."""

import json
import socket
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
import pytest

from tests.support.faults import failing_disk, processes_of, supervisor_of
from tests.support.waiting import until


def dial(repo, call, **arguments):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(repo.root / ".git/wavedeck/supervisor"))
    connection.sendall(json.dumps({"call": call, "arguments": arguments}).encode() + b"\n")
    return connection


def at_work(repo, tickets=None, **settings):
    repo.epic(tickets or {"T-1": []}, **settings).hold("T-1")
    repo.detach("--auto")
    until(repo.steps)
    return repo


@pytest.mark.slow
def test_two_operators_share_one_supervisor_which_leaves_when_all_is_done(repo):
    repo.epic({"T-1": [], "T-2": ["T-1"]})
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: repo.run("--auto"), range(3)))
    assert repo.landed() == {"T-1", "T-2"} and len(repo.steps()) == 2
    until(lambda: not processes_of(repo), what=lambda: [p.cmdline() for p in processes_of(repo)])


def test_a_killed_supervisor_comes_back_by_itself_with_the_environment_of_the_latest_run(repo):
    at_work(repo, {"T-1": [], "T-2": ["T-1"]}).script("T-2", 'echo "$FLAVOUR" > flavour')
    repo.env["FLAVOUR"] = "mint"
    repo.detach()
    del repo.env["FLAVOUR"]
    supervisor_of(repo).kill()
    repo.release("T-1")
    until(lambda: repo.read("flavour"))
    assert repo.read("flavour") == "mint\n" and len(repo.steps()) == 2


@pytest.mark.slow
def test_down_keeps_the_work_and_later_commands_remind(repo):
    at_work(repo, {"T-1": [], "T-2": ["T-1"]}).write(".worktrees/T-1/half.txt", "half\n")
    assert "+half" in repo.wavedeck("diff", "T-1").stdout
    repo.write(".wavedeck/config.toml", (settings := repo.read(".wavedeck/config.toml")) + "[[[")
    repo.wavedeck("down")
    until(lambda: not processes_of(repo))
    repo.write(".wavedeck/config.toml", settings)
    assert "2 tickets are left" in repo.wavedeck("plan", "E-1").stderr
    assert not repo.wavedeck("plan", "--help").stderr + repo.wavedeck("log", "T-1").stderr
    assert repo.status()["supervisor"] is None
    repo.release("T-1")
    repo.run()
    assert repo.read("half.txt") == "half\n"


def test_clients_that_never_read_or_talk_nonsense_hold_up_nobody(repo):
    at_work(repo)
    deaf, garbled = dial(repo, "watch", epic=None, after=0), dial(repo, "no-such-call")
    with deaf, garbled, dial(repo, "events", after=0) as greedy:
        greedy.sendall(b'{"call": "events", "arguments": {"after": 0}}\n' * 1000)
        garbled.sendall(b"\xff not json\n")
        repo.release("T-1")
        repo.run()
    assert repo.landed() == {"T-1"}


@pytest.mark.slow
def test_a_supervisor_steps_aside_for_a_newer_version_and_its_agents_go_on(repo):
    old = supervisor_of(at_work(repo))
    with dial(repo, "hello", version="99.0") as connection:
        assert b"result" in connection.recv(1000)
    until(lambda: old not in processes_of(repo))
    repo.release("T-1")
    repo.run()
    assert len(repo.steps()) == 1


def test_an_older_client_does_not_replace_the_supervisor(repo):
    running = supervisor_of(at_work(repo))
    with dial(repo, "hello", version="0.1.0") as connection:
        assert b"Use the newer one" in connection.recv(1000)
    assert repo.status()["supervisor"] == {"pid": running.pid}


@pytest.mark.slow
def test_a_store_from_a_newer_release_is_refused_and_left_alone(repo):
    at_work(repo).wavedeck("down")
    store = repo.root / ".git/wavedeck/store.sqlite"
    with closing(sqlite3.connect(store)) as db:
        db.execute("PRAGMA user_version = 99")
    before = store.read_bytes()
    for command in (["status", "E-1"], ["events"], ["resume"]):
        said = repo.wavedeck(*command, expect=1).stderr
        assert "newer wavedeck" in said and "Traceback" not in said
    assert store.read_bytes() == before


@pytest.mark.slow
def test_nothing_is_made_while_acceptance_cannot_be_recorded(repo):
    at_work(repo)
    with failing_disk(repo):
        repo.ticket("T-2")
        until(lambda: "disk is full" in str(repo.status()["warnings"]))
        assert "disk is full" in repo.wavedeck("pause", expect=1).stderr
        assert not repo.git("branch", "--list", "t-2") and len(repo.steps()) == 1
    repo.release("T-1")
    repo.run()
    assert repo.landed() == {"T-1", "T-2"}


@pytest.mark.slow
def test_state_is_private_and_holds_no_environment_value(repo):
    secret = repo.env["SHOP_API_KEY"] = "sk-0f1e2d3c4b5a"
    at_work(repo, gate="env")
    for process in processes_of(repo):
        with suppress(psutil.Error):
            assert secret not in " ".join(process.cmdline())
    repo.release("T-1")
    repo.run()
    state = repo.root / ".git/wavedeck"
    assert stat.S_IMODE(state.stat().st_mode) == 0o700
    assert not [
        path for path in repo.root.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()
    ]
    assert "SHOP_API_KEY=[$SHOP_API_KEY]" in repo.events("gate")[0]["detail"]


@pytest.mark.slow
def test_the_notify_command_hears_of_each_need_once(repo):
    repo.epic({"T-1": []}, tail="""[notify]\ncommand = 'cat >> "$HOME/heard"'""").run(expect=3)
    until(lambda: repo.read("../heard"))
    supervisor_of(repo).kill()
    repo.run("--auto")
    until(lambda: "finished" in repo.read("../heard"))
    event, end = map(json.loads, repo.read("../heard").splitlines())
    assert (end["type"], end["repository"]) == ("finished", "shop")
    assert (event["ticket"], event["command"]) == ("T-1", "wavedeck merge T-1")


@pytest.mark.slow
def test_a_repository_at_a_long_odd_path_works(repo):
    moved = repo.home / ("my shop's #{1} $x 店; " + "long" * 20)
    repo.epic({"T-1": []})
    repo.root = repo.root.rename(moved)
    repo.run("--auto")
    assert repo.landed() == {"T-1"}
