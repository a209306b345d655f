"""Which merges the base has been rid of, as each reading reports them."""

import subprocess

import pytest

from tests.support.readings import Readings
from wavedeck.supervisor.system.git.command import Git

LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def seen(repo, monkeypatch):
    repo.write("app.txt", LINES)
    repo.epic({"T-1": [], "T-2": [], "T-3": []}).git("branch", "upstream")
    return Readings(repo, monkeypatch)


def edited(repo, old, new):
    return {"app.txt": repo.read("app.txt").replace(old, new)}


def commit_edit(repo, old, new):
    repo.write("app.txt", edited(repo, old, new)["app.txt"])
    repo.commit("Edit")


def revert_unnamed(repo, *commits):
    repo.git("revert", "-n", "-m1", *commits)
    repo.git("commit", "-qm", "Back out")


def land_two(seen):
    first = seen.land("T-1", {**edited(seen.repo, "line 3\n", "three\n"), "one.txt": "one\n"})
    return first, seen.land("T-2", edited(seen.repo, "line 12\n", "twelve\n"))


def plain(seen, first, second):
    seen.repo.git("revert", "-m1", "--no-edit", first)
    return {"T-1"}


def reworded(seen, first, second):
    revert_unnamed(seen.repo, first)
    commit_edit(seen.repo, "line 3\n", "otherwise\n")
    return {"T-1"}


def several(seen, first, second):
    revert_unnamed(seen.repo, second, first)
    return {"T-1", "T-2"}


def one_upon_another(seen, first, second):
    third = seen.land("T-3", edited(seen.repo, "twelve", "XII"))
    commit_edit(seen.repo, "line 18", "eighteen")
    revert_unnamed(seen.repo, third, second)
    return {"T-2", "T-3"}


def in_two_commits(seen, first, second):
    commit_edit(seen.repo, "three\n", "line 3\n")
    seen.repo.git("rm", "-q", "one.txt")
    seen.repo.commit()
    return {"T-1"}


def merged_in(seen, first, second):
    seen.repo.git("switch", "-qc", "undo")
    revert_unnamed(seen.repo, first)
    seen.repo.git("switch", "-q", "main")
    seen.repo.git("merge", "--no-ff", "--no-edit", "undo")
    return {"T-1"}


def reset(seen, first, second):
    seen.repo.git("reset", "--hard", first)
    return {"T-2"}


def rebase_that_drops(seen, first, second):
    seen.repo.git("rebase", "--onto", f"{first}^", first)
    return {"T-1"}


def rebase_that_keeps(seen, first, second):
    seen.repo.git("switch", "-q", "upstream")
    commit_edit(seen.repo, "line 18\n", "theirs\n")
    seen.repo.git("rebase", "upstream", "main")
    return set()


def rebase_onto_nothing_new(seen, first, second):
    """As `git pull --rebase` does. The first ticket's commit stays as it is, and only its merge goes."""
    seen.repo.git("rebase", "upstream")
    return set()


def flattened(seen, first, second):
    seen.repo.git("reset", "--hard", f"{second}^2")
    return set()


def revert_after_a_rebase(seen, first, second):
    rebase_that_keeps(seen, first, second)
    seen.repo.git("revert", "--no-edit", "HEAD^")
    return {"T-1"}


def later_edits(seen, first, second):
    commit_edit(seen.repo, "twelve", "a dozen")
    seen.repo.ticket("T-2")
    seen.repo.commit()
    return set()


def renamed(seen, first, second):
    seen.land("T-3", {"new.txt": LINES})
    seen.repo.git("mv", "new.txt", "moved.txt")
    seen.repo.write("moved.txt", LINES + "more\n")
    seen.repo.commit()
    return set()


def renamed_and_rewritten(seen, first, second):
    seen.land("T-3", {"new.py": "def new():\n    return 1\n"})
    seen.repo.git("mv", "new.py", "fresh.py")
    seen.repo.write("fresh.py", "def fresh():\n    return 1\n")
    seen.repo.ticket("T-1")
    seen.repo.commit()
    return set()


def reopened_with_a_note(seen, first, second):
    seen.repo.git("revert", "-n", "-m1", first)
    seen.repo.write("why.txt", "It broke the build.\n")
    seen.repo.commit()
    return {"T-1"}


def tidied(seen, first, second):
    seen.land("T-3", {"new.txt": "new\n"})
    seen.repo.git("rm", "-q", "new.txt", "notes.txt")
    commit_edit(seen.repo, "line 18", "eighteen")
    return set()


def another_ticket(seen, first, second):
    seen.land("T-3", edited(seen.repo, "twelve\n", "line 12\n"), squash=True)
    return set()


def reverted_twice(seen, first, second):
    revert_unnamed(seen.repo, second, first)
    revert_unnamed(seen.repo, "HEAD")
    return set()


def conflict_resolved_by_hand(seen, first, second):
    commit_edit(seen.repo, "twelve", "a dozen")
    revert = ["git", "revert", "-m1", second]
    assert subprocess.run(revert, cwd=seen.repo.root, env=seen.repo.env, capture_output=True).returncode
    seen.repo.write("app.txt", "written again\n")
    seen.repo.git("commit", "-qa", "--no-edit")
    return {"T-2"}


@pytest.mark.parametrize(
    "act",
    [
        *(plain, reworded, several, one_upon_another, in_two_commits, merged_in, reset, rebase_that_drops),
        *(rebase_that_keeps, revert_after_a_rebase, later_edits, renamed, another_ticket, reverted_twice),
        *(rebase_onto_nothing_new, flattened),
        *(tidied, conflict_resolved_by_hand, renamed_and_rewritten, reopened_with_a_note),
    ],
)
@pytest.mark.slow
async def test_the_verdict_is_the_same_live_after_a_restart_and_with_no_record(seen, act):
    merges = land_two(seen)
    assert not await seen.reverted()
    record = (path := seen.project.state / "reverts.json").read_bytes()
    expected = act(seen, *merges)
    assert await seen.reverted() == expected
    for restore in (lambda: None, lambda: path.write_bytes(record), path.unlink):
        restore()
        seen.restart()
        assert await seen.reverted() == expected


async def test_a_revert_that_is_reverted_later_no_longer_counts_on_an_ignored_board(seen):
    seen.repo.git("rm", "-rq", "--cached", "tickets")
    seen.repo.write(".gitignore", "tickets/\n")
    seen.repo.commit()
    revert_unnamed(seen.repo, land_two(seen)[0])
    assert await seen.reverted() == {"T-1"} and not (await seen.world()).in_git
    seen.repo.git("revert", "--no-edit", "HEAD")
    assert not await seen.reverted()


async def test_a_ticket_is_not_reopened_by_a_revert_until_that_is_committed(seen):
    seen.repo.git("revert", "-n", "-m1", land_two(seen)[0])
    assert (await seen.world()).board.tickets["T-1"].status == "done"
    seen.repo.git("reset", "-q")
    assert (await seen.world()).board.tickets["T-1"].status == "done"
    seen.repo.ticket("T-2")
    seen.repo.git("checkout", "app.txt")
    assert (await seen.world()).board.tickets["T-2"].status == "todo"


async def test_merges_into_another_base_are_not_taken_for_dropped(seen):
    land_two(seen)
    await seen.world()
    seen.begin_work("upstream")
    assert not await seen.reverted()


async def test_a_base_at_rest_is_not_searched_again(seen, monkeypatch):
    plain(seen, *land_two(seen))
    await seen.world()
    seen.restart()
    commands, attempt = [], Git.attempt
    monkeypatch.setattr(Git, "attempt", lambda git, *a, **k: commands.append(a[0]) or attempt(git, *a, **k))
    assert await seen.reverted() == {"T-1"} and not {"log", "diff-tree", "rev-list"} & set(commands)
