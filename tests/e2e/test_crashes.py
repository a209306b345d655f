from pathlib import Path

import pytest

from tests.chaos.epic import set_up_epic
from tests.chaos.oracle import assert_whole
from tests.chaos.trial import run_trial


@pytest.mark.slow
def test_the_supervisor_is_killed_before_and_after_every_kind_of_job(repo):
    record = set_up_epic(repo, template="feature")
    (repo.home / "crashes").mkdir()
    repo.env["PYTHONPATH"] = str(Path(__file__).parents[1] / "fixtures/crashing")
    repo.run("--auto")
    assert_whole(repo, record)
    kinds = ["inspect", "prepare", "launch", "dismiss", "hand-in", "update", "build", "gate", "land", "clean"]
    crashes = {path.name for path in (repo.home / "crashes").iterdir()}
    assert crashes >= {f"{when} {kind}" for when in ("before", "after") for kind in [*kinds, "write-status"]}
    assert repo.steps().count("T-10 ticket implement") == repo.steps().count("T-1 ticket plan") == 1


def test_an_epic_survives_seeded_faults():
    if failure := run_trial(0).failure:  # `make chaos` has the other seeds.
        pytest.fail(failure, pytrace=False)
