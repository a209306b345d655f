"""`do` and `revert`, through the installed `wavedeck`."""

import json

import pytest

from wavedeck.supervisor.engine.jobs import Undo
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.jobs.undo import undone_tree
from wavedeck.supervisor.system.git.command import Git


def test_a_task_lands_with_no_board_and_can_be_taken_out_and_done_again(repo):
    repo.settings(template=None, tail='[ship]\nmethod = "squash"\nbranch = "agent/{{ id }}"')
    repo.commit()
    repo.wavedeck("do", "-", "--yes", "--auto", input="Mend the typo\n\nIt is in the notes.\n")
    assert (
        repo.landed() == {"do-1"}
        and repo.git("log", "--format=%s", f"{repo.start}..") == "do-1: Mend the typo"
    )
    assert repo.steps() == ["do-1 ticket implement", "do-1 reviewer review"]
    assert "+do-1 turn 1" in repo.wavedeck("diff", "DO-1").stdout

    repo.wavedeck("revert", "do-1", "--yes")
    (row,) = json.loads(repo.wavedeck("status", "do-1", "--json").stdout)["tickets"]
    assert (repo.landed(), row["phase"], row["can"][0], len(repo.steps())) == (set(), "backlog", "queue", 2)
    repo.wavedeck("queue", "do-1")
    repo.wavedeck("run", "do-1", "--yes", "--auto")
    assert repo.landed() == {"do-1"} and "It is in the notes." in repo.read("../prompt-do-1-implement-2")
    assert repo.git("status", "--porcelain") == "" and repo.git("branch") == "* main"


@pytest.mark.slow
def test_a_revert_names_dependants_parks_the_ticket_and_stops_at_a_conflict(repo):
    repo.epic({"T-1": [], "T-2": ["T-1"]})
    repo.script("T-2", "echo more >> T-1.out")
    repo.run("--auto")
    assert "revert" in repo.row("T-1")["can"]
    assert "T-2  Part T-2" in repo.wavedeck("revert", "T-1", input="n\n", expect=1).stderr
    assert "changed since" in repo.wavedeck("revert", "T-1", "--yes", "--token", "old", expect=1).stderr
    assert "wavedeck retry revert-T-1" in repo.wavedeck("revert", "T-1", "--yes", expect=3).stdout
    assert len(repo.steps()) == 2

    repo.script("revert-T-1", """rm T-1.out; report '{"status":"done"}'""")
    repo.wavedeck("retry", "revert-T-1")
    repo.wavedeck("run", "revert-T-1", "--yes", "--auto")
    assert repo.landed() == {"T-2"} and "status: backlog" in repo.read("tickets/T-1.md")
    assert "reverted" in repo.row("T-1")["reason"]
    assert "reverted" not in [event["code"] for event in repo.events("need")]


def test_an_old_record_of_a_merge_by_hand_does_not_take_out_the_commit_that_followed(repo):
    head = repo.start
    repo.write("theirs.txt", "A teammate's.\n")
    repo.commit()
    with pytest.raises(Refusal, match="merged by hand"):
        undone_tree(Git(repo.root), Undo(repo.start, "", head, (), "Revert"), repo.start, bool)


@pytest.mark.slow
def test_a_task_after_down_leaves_the_epic_down(repo):
    repo.epic({"T-1": [], "T-2": ["T-1"]}).run(expect=3)
    repo.wavedeck("down")
    repo.wavedeck("merge", "T-1")
    assert "stay down" in repo.wavedeck("do", "Mend the typo", "--yes", "--auto").stderr
    assert repo.landed() == {"do-1"} and repo.status()["run"]["state"] == "down"
    assert "`wavedeck run E-1` carries on" in repo.wavedeck("status").stderr
    repo.run("--auto")
    assert repo.landed() == {"do-1", "T-1", "T-2"}
