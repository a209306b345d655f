"""A run that the last release began is finished by this code."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.chaos.epic import merges_on_main
from tests.chaos.oracle import assert_nothing_left
from tests.support import fake_agent
from tests.support.faults import processes_of, supervisor_of
from tests.support.waiting import until

RELEASE, VERSION, KEEPER = "80e2806", "0.1.0", "wavedeck.supervisor.service.keeper"
MERGED, READY, BLOCKED, AT_WORK, TALKING, QUEUED = TICKETS = [f"T-{number}" for number in range(1, 7)]

BEGIN = """
if [ "$turn" = 1 ]; then
    echo committed > "$WAVEDECK_TICKET.early" && git add -A && git commit -qm "Early work"
    echo uncommitted > "$WAVEDECK_TICKET.draft"
    git rev-parse HEAD >> "$HOME/commits"
fi
"""
GIVE_UP = """[ "$turn" = 1 ] && report '{"status":"blocked","reason":"No key"}'"""
WAIT = 'echo $$ >> "$HOME/pids"; while [ ! -e "$HOME/go" ]; do sleep 0.05; done'
TALK = f"""
if agent.starts == 1:
    Path("{TALKING}.draft").write_text("uncommitted")
agent.spin("go")
agent.finish()
"""


@pytest.fixture
def release(scratch):
    """The release's code, laid out as it is installed."""
    archive = ["git", "archive", RELEASE, "supervisor", "tui", "themes"]
    done = subprocess.run(archive, cwd=Path(__file__).parents[2], capture_output=True)
    if done.returncode:
        pytest.skip(f"this copy's history lacks the last release, {RELEASE}: {done.stderr.decode().strip()}")
    (package := scratch / "release/wavedeck").mkdir(parents=True)
    subprocess.run(["tar", "-x", "-C", package], input=done.stdout, check=True)
    return package.parent


def talker_starts(repo):
    return fake_agent.logged(repo.home, TALKING, "start")


def agent_pids(repo):
    return [*map(int, repo.read("../pids").split()), *(start["pid"] for start in talker_starts(repo))]


def begin_run(repo):
    repo.ticket(TALKING, extra="agent: talker")
    repo.epic(
        {MERGED: [], READY: [], BLOCKED: [], AT_WORK: [], QUEUED: [AT_WORK]},
        top="max_agents = 6",
        tail=f"[agents.talker]\n{fake_agent.SETTINGS}",
    )
    for ticket, script in {READY: "", BLOCKED: GIVE_UP, AT_WORK: WAIT}.items():
        repo.script(ticket, BEGIN + script)
    repo.write(f"../turn-{TALKING}", TALK)
    repo.write("notes.txt", "my own edit\n")
    repo.detach()
    until(lambda: repo.row(MERGED)["needs"], what=repo.events)
    repo.wavedeck("merge", MERGED)
    phases = dict(zip(TICKETS, ["merged", "ready", "blocked", "running", "running", "queued"], strict=True))
    until(lambda: repo.phases() == phases, what=repo.phases)
    until(lambda: len(agent_pids(repo)) == 2 and repo.read(f".worktrees/{TALKING}/{TALKING}.draft"))


@pytest.mark.parametrize(
    "down",
    ["never", *(pytest.param(f"{when} the upgrade", marks=pytest.mark.slow) for when in ("before", "after"))],
)
def test_a_run_begun_by_the_last_release_is_finished(repo, release, down):
    repo.env["PYTHONPATH"] = str(release)
    assert VERSION in repo.wavedeck("--version").stdout
    begin_run(repo)
    old, agents = supervisor_of(repo), set(agent_pids(repo))
    assert KEEPER in old.cmdline()  # A module that only the release has.
    if down == "before the upgrade":
        repo.wavedeck("down")

    shutil.rmtree(release)  # As pip does, under whatever still runs.
    del repo.env["PYTHONPATH"]
    if down == "after the upgrade":
        repo.wavedeck("down")
    if down != "never":
        until(lambda: not agents & {process.pid for process in processes_of(repo)})
    repo.detach("--auto")
    assert KEEPER not in supervisor_of(repo).cmdline() and old not in processes_of(repo)
    repo.wavedeck("retry", BLOCKED)
    until(lambda: {READY, BLOCKED} <= dict(merges_on_main(repo)).keys(), what=repo.events)
    launches = 1 if down == "never" else 2
    until(lambda: len(agent_pids(repo)) >= 2 * launches, what=repo.events)
    assert len(set(agent_pids(repo)) & {process.pid for process in processes_of(repo)}) == 2
    repo.write("../go", "")
    repo.run("--auto")

    assert repo.landed() == set(TICKETS)
    assert sorted(ticket for ticket, _ in merges_on_main(repo)) == TICKETS
    turns = [step.split()[0] for step in repo.steps()]
    assert sorted(turns) == [MERGED, READY, BLOCKED, BLOCKED, *[AT_WORK] * launches, QUEUED]
    first, *later = (start["arguments"] for start in talker_starts(repo))
    assert [arguments[:2] for arguments in later] == [["--resume", first[1]]] * (launches - 1)
    assert set(repo.read("../commits").split()) < set(repo.git("rev-list", "main").split())
    for ticket in (READY, BLOCKED, AT_WORK, TALKING):
        assert repo.git("show", f"main:{ticket}.draft") == "uncommitted"
    assert all("status: done" in repo.read(f"tickets/{name}.md") for name in (*TICKETS, "E-1"))
    assert repo.git("status", "--porcelain") == "M notes.txt" and repo.read("notes.txt") == "my own edit\n"
    assert_nothing_left(repo)
    assert repo.git("branch", "--format=%(refname:short)") == "main"
    assert not list(repo.root.glob(".worktrees/T-*"))
