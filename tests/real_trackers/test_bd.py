"""The real `bd` reads back what wavedeck wrote, and wavedeck what it wrote."""

import getpass
import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.waiting import until
from wavedeck.supervisor.trackers.beads_export import merged_export

from .installs import from_conda, put_on_path
from .steps import new_epic, run_auto, side_by_side, worked_on


@pytest.fixture(scope="module")
def server():
    """The folder of the programs, and the port of a database."""
    programs = from_conda("bd", "beads=0.62", "mysql-server")
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(prefix="wd"))
        stack.callback(shutil.rmtree, folder)
        mysqld = [
            programs / "mysqld",
            "--no-defaults",
            f"--user={getpass.getuser()}",
            f"--datadir={folder}/data",
        ]
        subprocess.run([*mysqld, "--initialize-insecure"], check=True, capture_output=True)
        options = "--skip-networking", "--mysqlx=OFF", "--sql-mode=", "--skip-log-bin"
        database = stack.enter_context(subprocess.Popen([*mysqld, f"--socket={folder}/s", *options]))
        stack.callback(database.terminate)
        until((folder / "s").exists)
        stand_in = [sys.executable, Path(__file__).with_name("dolt_stand_in.py"), folder / "s"]
        relay = stack.enter_context(subprocess.Popen(stand_in, stdout=subprocess.PIPE, text=True))
        stack.callback(relay.terminate)
        yield programs, relay.stdout.readline().strip()


@pytest.fixture
def bd(server, repo):
    programs, port = server
    repo.env["BEADS_DOLT_SERVER_PORT"] = port
    bd = put_on_path(repo, programs, "bd")
    bd("init", "--quiet", "--prefix=shop", f"--database={repo.home.name}", f"--server-port={port}")
    repo.write(".beads/config.yaml", "validation:\n  on-close: error\n")
    return bd


def rows(bd):
    return {row["title"]: row for row in map(json.loads, bd("export").splitlines())}


def test_a_new_epic_runs_while_its_agents_write_notes(repo, bd):
    epic = new_epic(repo)
    a, b, c = (rows(bd)[f"Do {key}"]["id"] for key in "abc")
    assert {row["id"] for row in json.loads(bd("ready", "--json"))} - {epic} == {a, b}
    for status, word in (
        ("backlog", "deferred"),
        ("archived", "closed"),
        ("doing", "in_progress"),
        ("todo", "open"),
    ):
        repo.wavedeck("set-status", a, status)
        assert rows(bd)["Do a"]["status"] == word
    bd("comments", "add", c, "Mind the\numlauts.")
    bd("export", "-o", ".beads/issues.jsonl")
    repo.commit()
    notes = (
        "bd update {0} --append-notes Noted && bd comments add {0} Said && bd export > .beads/issues.jsonl"
    )
    side_by_side(repo, {name: notes.format(name) for name in (a, b)})
    said = run_auto(repo, epic).stdout
    assert worked_on(repo) == [a, b, c] and "Could not set" not in said and "conflict" not in said
    assert {row["status"] for row in rows(bd).values()} == {"closed"} and rows(bd)["Do a"]["notes"] == "Noted"
    assert "Mind the\n  umlauts." in repo.read(f"../prompt-{c}-implement-1")
    assert repo.read(".beads/issues.jsonl").count('"notes":"Noted"') == 2


def test_a_gate_waits_for_its_person(repo, bd):
    bd("config", "set", "types.custom", "gate")
    first = bd("create", "--silent", "--title=Build").strip()
    gate = bd("create", "--silent", "--title=Legal agrees", "--type=gate", f"--deps={first}").strip()
    last = bd("create", "--silent", "--title=Publish", f"--deps={gate}").strip()
    repo.settings()
    repo.commit()
    assert f"bd gate resolve {gate}" in run_auto(repo, expect=3).stdout
    assert "never changes" in repo.wavedeck("set-status", gate, "done", expect=1).stderr
    assert worked_on(repo) == [first] and rows(bd)["Legal agrees"]["status"] == "open"
    bd("gate", "resolve", gate)
    run_auto(repo)
    assert worked_on(repo) == sorted([first, last]) and rows(bd)["Publish"]["status"] == "closed"


def test_a_blocked_issue_is_dropped(repo, bd):
    first = bd("create", "--silent", "--title=Build").strip()
    last = bd("create", "--silent", "--title=Publish", f"--deps={first}").strip()
    repo.settings()
    repo.commit()
    repo.wavedeck("drop", last, "--yes")
    until(lambda: rows(bd)["Publish"]["status"] == "closed")
    assert rows(bd)["Build"]["status"] == "open"


def test_a_comment_between_two_exports_is_no_conflict(repo, bd):
    name = bd("create", "--silent", "--title=Build").strip()
    sides = [bd("export").encode()]
    for change in (("update", name, "--append-notes=Noted"), ("comments", "add", name, "Said")):
        bd(*change)
        sides.append(bd("export").encode())
    assert merged_export(*sides) == merged_export(sides[0], sides[2], sides[1]) == sides[2]
