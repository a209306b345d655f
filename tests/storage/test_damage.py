"""A damaged or lost store is named, with advice that saves the work."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.simulation import Simulation
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.project.config import Config
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.storage.recovery_advice import store_faults
from wavedeck.supervisor.service.storage.store import Store

ZEROED = "cast(substr(body, 1, 20) || zeroblob(8) || substr(body, 29) as blob)"


@pytest.fixture
def project(repo):
    """Its store holds a run of T-1, and 200 events."""
    project = Project.find(repo.root)
    project.make_private_folders()
    state = Simulation({"T-1": []}).start(auto=False).run().state
    assert state.runs
    with closing(Store(project.store, create=True)) as store:
        store.load()
        store.save(state, [{"time": 1.0, "ticket": "T-1", "type": "note", "text": "x"} for _ in range(200)])
    assert store_faults(project) == []
    yield project
    project.store.unlink(missing_ok=True)


def alter(project, statement):
    with closing(sqlite3.connect(project.store)) as db, db:
        db.execute(statement)


@pytest.mark.parametrize(
    "statement",
    [
        f"UPDATE records SET body = {ZEROED} WHERE section = 'runs'",
        "UPDATE records SET section = 'ru' WHERE section = 'runs'",
        "UPDATE records SET key = cast(x'ff' as text) WHERE section = 'runs'",
        "DELETE FROM records WHERE section = 'graphs'",
        "PRAGMA user_version = 0",
        "DROP TABLE records",
    ],
)
def test_a_bad_record_is_refused_with_advice(project, statement):
    alter(project, statement)
    with pytest.raises(Refusal, match="move it away"), closing(Store(project.store, create=True)) as store:
        store.load()
    assert "takes up the tickets' branches" in store_faults(project)[0]


def test_a_bad_event_is_reported_and_hides_no_other(project):
    alter(project, f"UPDATE events SET body = {ZEROED} WHERE seq = 2")
    with closing(Store(project.store)) as store:
        assert [event["text"] == "x" for event in store.after(0, 3)] == [True, False, True]
        assert len(store.latest("T-1", 500)) == 200
    assert "1 of its events" in store_faults(project)[0]


def test_every_zeroed_page_and_every_truncation_is_noticed(project):
    whole = project.store.read_bytes()
    for at in range(0, len(whole), 4096):
        for damaged in (whole[:at] + bytes(4096) + whole[at + 4096 :], whole[: at + 100]):
            project.store.write_bytes(damaged)
            assert "is damaged" in store_faults(project)[0], at


def test_a_lost_store_is_noticed_by_the_worktrees_that_it_left(project, repo):
    repo.git("worktree", "add", "-qb", "t-1", "../T-1")
    repo.git("worktree", "add", "-qb", "mine", "../mine")
    repo.write(".git/worktrees/T-1/wavedeck.json", "{}")
    repo.git("-C", "../T-1", "switch", "-qc", "an-agents-idea")
    assert store_faults(project) == []
    repo.git("-C", "../T-1", "switch", "-q", "t-1")
    project.store.unlink()
    assert "the work on t-1. " in store_faults(project)[0]
    Store(project.store, create=True).close()
    assert "the work on t-1. " in store_faults(project)[0]


@pytest.mark.parametrize("text", ["", "[]", "null", '{"tasks.md": 1}', '{"tasks.md": ["a"]}'])
def test_damaged_ids_of_lists_do_not_keep_the_board_from_being_read(repo, text):
    repo.epic({"T-1": []}).write(".git/wavedeck/list-ids.json", text)
    assert "T-1" in Config(Project.find(repo.root), repo.env).read_board().tickets
