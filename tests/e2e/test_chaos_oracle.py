"""The chaos runs prove something only if their oracle can fail."""

import subprocess

import pytest

from tests.chaos.epic import OTHER_TEXT, TICKETS, set_up_epic
from tests.chaos.injector import CRASHES, OTHERS
from tests.chaos.oracle import assert_nothing_left, assert_whole
from tests.chaos.trial import draw_faults

LAND = """
land() {
    git switch -qc "work-$1" && echo "$2" >> "$1.out" && git add "$1.out" && git commit -qm Work
    git switch -q main && git merge -q --no-ff -m "Merge $1: Part" "work-$1" && git branch -qd "work-$1"
    git rev-parse HEAD >> ../passed
}
"""
DAMAGE = {
    "landed unchecked": "echo x > code && git add code && git commit -qm Unchecked",
    "main has the work of": "land T-99",
    "conflict markers": "land T-3 '<<<<<<< HEAD'",
    "the merges are": "land T-3",
    "two agents": "echo T-1 > ../second-agents",
    "branch's checks": "echo x > ../wrong-checks",
    "branch's tickets": f"echo '{OTHER_TEXT}' > ../prompt-T-3-implement-1",
    "was moved": "git branch -f spike main",
    "not on main": "git commit-tree -m Lost main^{tree} >> ../commits",
    "has left main": "git switch -q --detach",
    "changes are": "git add notes.txt",
    "edit was changed": "echo other > notes.txt",
    "ended as": "echo more >> tickets/T-1.md && git commit -qm Text tickets",
    "index.lock": "touch .git/index.lock",
    "traceback": "echo Traceback > ../client.log",
}


def shell(repo, script):
    subprocess.run(["sh", "-ec", LAND + script], cwd=repo.root, env=repo.env, check=True)


@pytest.fixture
def record(repo):
    """Of an epic that was landed by hand, with nothing wrong."""
    record = set_up_epic(repo)
    for name in repo.git("ls-files", "tickets").split():
        repo.write(name, repo.read(name).replace("status: todo", "status: done"))
    shell(repo, "git commit -qm Done tickets\n" + "\n".join(f"land {ticket}" for ticket in TICKETS))
    return record


@pytest.mark.parametrize("complaint", DAMAGE)
@pytest.mark.slow
def test_each_kind_of_damage_is_found(repo, record, complaint):
    shell(repo, DAMAGE[complaint])
    with pytest.raises(AssertionError, match=complaint):
        assert_whole(repo, record)


def test_a_hand_edit_that_is_kept_in_silence_counts_as_lost(repo, record):
    assert_whole(repo, record)
    record.edits["By hand."] = "T-1"
    repo.write(".git/wavedeck-kept/T-1/file", "By hand.\n")
    with pytest.raises(AssertionError, match="vanished"):
        assert_whole(repo, record)


def test_a_message_that_no_agent_heard_is_found(repo, record):
    record.questions["Are you there?"] = "T-1"
    with pytest.raises(AssertionError, match="unheard"):
        assert_whole(repo, record)


def test_a_process_that_is_left_is_found(repo):
    with subprocess.Popen(["cat"], env=repo.env, stdin=subprocess.PIPE), pytest.raises(AssertionError):
        assert_nothing_left(repo, seconds=0)


def test_the_default_seeds_draw_every_fault():
    assert {name for seed in range(200) for _, name in draw_faults(seed)} == {*CRASHES, *OTHERS}
