from pathlib import Path

import pytest

from tests import chaos


def test_the_supervisor_is_killed_before_and_after_every_kind_of_job(repo):
    repo.epic(chaos.TICKETS, template="feature").write("notes.txt", "my own edit\n")
    for ticket in chaos.TICKETS:
        repo.script(ticket, chaos.WORK)
    (repo.home / "crashes").mkdir()
    repo.env["PYTHONPATH"] = str(Path(__file__).parents[1] / "fixtures/crashing")
    repo.run("--auto")
    chaos.assert_whole(repo)
    kinds = ["inspect", "prepare", "launch", "dismiss", "hand-in", "update", "build", "gate", "land", "clean"]
    crashes = {path.name for path in (repo.home / "crashes").iterdir()}
    assert crashes >= {f"{when} {kind}" for when in ("before", "after") for kind in [*kinds, "write-status"]}
    assert repo.steps().count("T-10 ticket implement") == repo.steps().count("T-1 ticket plan") == 1


@pytest.mark.parametrize("seed", range(3))
def test_an_epic_survives_seeded_faults(repo, seed):
    chaos.weather(repo, seed)
