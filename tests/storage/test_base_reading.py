"""Settings, workflows, gates and tickets are the base's, whatever the checkout holds."""

import json
import subprocess
import sys

import pytest

from tests.support.readings import Readings
from tests.support.waiting import until
from tests.trackers.boards import documented, draft_epic, tracker_of
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.project import checkout_state
from wavedeck.supervisor.service.project.config import Config
from wavedeck.supervisor.trackers.common.protocol import NewTicket

FLOW = """digraph c { graph [version="1", entry="a"]
a [prompt_file="../../docs/ask.md"]; z [shape="Msquare"]; a -> z }"""


@pytest.fixture
def seen(repo, monkeypatch):
    monkeypatch.setattr(checkout_state, "BRIEF", 0.05)
    return Readings(repo, monkeypatch)


def with_spike(repo, top=""):
    repo.write(".wavedeck/workflows/chore.dot", FLOW)
    repo.write("docs/ask.md", "The base asks.")
    repo.epic({"T-1": []}, gate="base").git("switch", "-qc", "spike")
    repo.settings(gate="spike", top=top)
    repo.write("docs/ask.md", "The spike asks.")
    repo.write("notes.txt", "spike\n")
    repo.ticket("T-9")
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.write("notes.txt", "main\n")
    repo.commit()


def gate(world):
    return world.checks[0].split()[0]


def assert_is_the_bases(world):
    assert (world.settings.base, gate(world), set(world.board.tickets)) == ("main", "base", {"E-1", "T-1"})
    assert "The base asks." in str(world.template("chore"))


def start_git(repo, command):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(["git", *command.split()], cwd=repo.root, env=repo.env, **quiet)


@pytest.mark.parametrize(
    "command",
    ["switch spike", "switch --detach spike", "merge spike", "merge --squash spike", "rebase spike"],
)
@pytest.mark.slow
async def test_no_reading_takes_anything_from_another_branch(seen, repo, command):
    with_spike(repo, top='base = "spike"')
    seen.begin_work()
    await seen.world()
    start_git(repo, command).wait()
    assert "T-9" in repo.git("ls-files")
    assert_is_the_bases(await seen.world())
    assert_is_the_bases(await seen.world(asked=True))
    seen.restart()
    assert_is_the_bases(world := await seen.world())
    assert "read from main's last commit" in str(world.plan("E-1").warnings)


@pytest.mark.parametrize(("start", "end"), [("main", "spike"), ("spike", "main")])
async def test_nor_in_the_middle_of_a_checkout(seen, repo, start, end):
    with_spike(repo)
    repo.git("switch", "-q", end)
    repo.write(".gitattributes", "zz filter=slow\n")
    repo.write("zz", "last")
    repo.commit()
    repo.git("switch", "-q", start)
    repo.git("config", "filter.slow.smudge", "touch ../in; until [ -e ../go ]; do sleep 0.02; done; cat")
    seen.begin_work()
    await seen.world()
    with start_git(repo, f"switch {end}"):
        try:
            until((repo.home / "in").exists)
            assert_is_the_bases(await seen.world())
            seen.restart()
            assert_is_the_bases(await seen.world())
        finally:
            repo.write("../go", "")


async def test_edits_on_the_base_hold_through_a_lock_and_a_broken_file(seen, repo):
    repo.epic({"T-1": []}).settings(gate="edited")
    assert gate(await seen.world()) == "edited"
    lock = repo.write(".git/index.lock", "")
    assert gate(await seen.world()) == "edited" and seen.reloader.snapshot.held
    lock.unlink()
    repo.write(".wavedeck/config.toml", "[broken")
    await seen.reloader.try_refresh()
    assert "config.toml" in seen.reloader.fault and gate(seen.reloader.snapshot.world) == "edited"


async def test_commits_to_the_base_in_another_worktree_count(seen, repo):
    with_spike(repo)
    repo.git("switch", "-q", "spike")
    repo.git("worktree", "add", "-q", "../other", "main")
    await seen.world()
    repo.write("../other/tickets/T-2.md", "---\nepic: E-1\n---\n")
    repo.write("../other/.wavedeck/config.toml", '[gates]\ncheck = "newer"')
    repo.git("rm", "-q", "tickets/T-1.md", cwd="../other")
    repo.git("add", "-A", cwd="../other")
    repo.git("commit", "-qm", "More", cwd="../other")
    world = await seen.world()
    assert (gate(world), set(world.board.tickets)) == ("newer", {"E-1", "T-2"})
    repo.write("../other/.wavedeck/config.toml", "[broken")
    repo.git("commit", "-qam", "Break", cwd="../other")
    with pytest.raises(Refusal, match=r"^main:\.wavedeck/config\.toml"):
        await seen.world()


async def test_a_branch_that_names_itself_is_the_base_when_nothing_runs(seen, repo):
    with_spike(repo, top='base = "spike"')
    repo.git("switch", "-q", "spike")
    world = await seen.world()
    assert (world.settings.base, gate(world), world.board.problems) == ("spike", "spike", ())
    repo.git("switch", "-q", "--detach")
    assert_is_the_bases(await seen.world(asked=True))


async def test_what_no_branch_has_is_used_and_written_in_place(seen, repo):
    repo.git("branch", "old")
    repo.write(".gitignore", "tickets/\n.wavedeck/\n")
    repo.epic({"T-1": []}, gate="mine").git("switch", "-q", "old")
    world = await seen.world()
    assert (gate(world), world.in_git, world.uncommitted) == ("mine", False, set())
    seen.reloader.snapshot.config.tracker.set_status(world.board.tickets["T-1"], "doing")
    assert "doing" in repo.read("tickets/T-1.md")
    assert (await seen.world()).board.tickets["T-1"].status == "doing"


async def test_new_and_parked_tickets_survive_a_look_at_another_branch(seen, repo):
    repo.epic({"T-1": []}).git("branch", "old")
    repo.ticket("T-2")
    repo.commit()
    repo.ticket("T-1", status="backlog")
    until(lambda: repo.write("../now", "x").stat().st_mtime > (repo.root / "tickets/T-1.md").stat().st_mtime)
    repo.git("switch", "-q", "old")
    assert Config(seen.project).tracker.create(NewTicket("More", "", "", "E-1")) == (
        "T-3",
        ["tickets/T-3.md"],
    )
    world = await seen.world()
    assert repo.read("tickets/T-3.md") and world.uncommitted == {"T-3"}
    assert [world.board.tickets[name].status for name in ("T-1", "T-2")] == ["backlog", "todo"]


def test_gates_are_detected_on_the_base_and_settings_that_it_lacks_are_refused(seen, repo):
    repo.write("Makefile", "test:\n\ttrue\n")
    repo.ticket("T-1", epic=None)
    repo.commit()
    repo.git("switch", "-qc", "spike")
    repo.git("mv", "Makefile", "go.mod")
    repo.settings()
    repo.commit()
    assert Config(seen.project).settings.gates.check == ["make test"]
    assert "main has none" in repo.wavedeck("run", "T-1", "-y", "--detach", expect=1).stderr


@pytest.mark.parametrize("kind", ["markdown", "backlog-md", "taskmaster", "yoi", "script"])
@pytest.mark.slow
async def test_each_kind_of_board_in_git_is_the_bases(seen, repo, kind):
    repo.git("branch", "old")
    command = [sys.executable, "-S", "mine"]
    if kind == "script":
        tracker = tracker_of(repo.root, {"mine": documented("python")}, command=command)
        repo.settings(tail=f"[tracker]\ncommand = {json.dumps(command)}")
    else:
        tracker = tracker_of(repo.root, kind=kind)
    epic, *tickets = draft_epic(tracker)
    repo.commit()
    later, _ = tracker.create(NewTicket("Later", "feature", "More.", epic))
    assert (await seen.world()).uncommitted == (set() if kind == "script" else {later})
    repo.commit()
    assert not (await seen.world()).uncommitted
    repo.git("switch", "-q", "old")
    assert (await seen.world()).board.tickets.keys() >= {epic, later, *tickets}


@pytest.mark.slow
def test_queries_with_no_supervisor_show_the_base_of_the_work_under_way(repo):
    with_spike(repo, top='base = "spike"')
    repo.settings()
    repo.commit()
    repo.hold("T-1")
    repo.detach()
    repo.wavedeck("down")
    repo.git("switch", "-q", "spike")
    for query in ("status", "plan"):
        view = json.loads(repo.wavedeck(query, "E-1", "--json").stdout)
        assert [row["id"] for row in view["tickets"]] == ["T-1"] and "has left main" in str(view["warnings"])
    assert not list(repo.root.glob(".git/wavedeck/base-*"))
