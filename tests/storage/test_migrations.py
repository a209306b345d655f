import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest

from tests.support.simulation import STATE
from wavedeck.supervisor.agents.usage import ModelRequest
from wavedeck.supervisor.board.ticket import Board
from wavedeck.supervisor.engine import core, status
from wavedeck.supervisor.engine.agent_jobs import CheckIdle
from wavedeck.supervisor.engine.inputs import WorldChanged
from wavedeck.supervisor.engine.jobs import ClosePullRequest, Gate, Job, KeepWork, SetAside
from wavedeck.supervisor.engine.world import World
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.json_records import to_json
from wavedeck.supervisor.service.runners.terminal.launch import LaunchRecord
from wavedeck.supervisor.service.storage.event_log import FORMAT
from wavedeck.supervisor.service.storage.store import Store
from wavedeck.supervisor.service.storage.usage_ledger import LedgerChange, MeteredLaunch
from wavedeck.supervisor.settings import Settings

SETTINGS = Settings.validate({"base": "main", "gates": {"setup": "npm ci", "check": "other"}})

# Where each field of format 1 has gone.
MOVES = [
    ("^/deck", "/shared"),
    ("/job/launch/", "/job/"),
    (r"/(seat|seats/\d+)/launch$", r"/\1/number"),
    ("/seats/", "/launches/"),
    (r"/seat\b", "/launch"),
    ("/site/", "/checkout/"),
    ("^/jobs/109/job/ticket$", "/jobs/109/job/checkout/ticket"),  # Of the Build.
    (r"/trial\b", "/candidate"),
    ("/moments/", "/milestones/"),
    (r"^(/\w+/[^/]+)/reason$", r"\1/hold/1"),
    (
        r"(/sessions/\w+)/(state|screen|detail|dialog|allowed|question|attended|exit_status|pane_lost)\b",
        r"\1/status/\2",
    ),
]


def restore(folder, name):
    with closing(sqlite3.connect(folder / "store")) as db:
        db.executescript((Path(__file__).parents[1] / f"fixtures/{name}.sql").read_text())
        return db.execute("SELECT section, key, body FROM records").fetchall()


def load(folder, name):
    restore(folder, name)
    with closing(Store(folder / "store", create=True)) as store:
        return store.load(), store.after(0)


def leaves(record, path=""):
    if not isinstance(record, dict | list):
        return {path: record}
    inside = record.items() if isinstance(record, dict) else enumerate(record)
    return {where: leaf for key, inner in inside for where, leaf in leaves(inner, f"{path}/{key}").items()}


def moved(path):
    for old, new in MOVES:
        path = re.sub(old, new, path)
    return path


@pytest.mark.parametrize("name", ["format-1", "format-1-jobs"])
def test_format_1_opens_whole_and_is_rewritten_only_by_a_save(tmp_path, name):
    records, before = restore(tmp_path, name), (tmp_path / "store").read_bytes()
    with closing(Store(tmp_path / "store", create=True)) as store:
        state = store.load()
        assert (tmp_path / "store").read_bytes() == before
        store.save(state, [])
    with closing(Store(tmp_path / "store")) as store:
        assert (store.format, store.load()) == (FORMAT, state)
    kept = leaves(json.loads(STATE.dump_json(state)))
    holders = {
        f"/{section}/{n}": each
        for section in ("runs", "queued")
        for n, each in getattr(state, section).items()
    }
    holders |= {
        f"/runs/{r.id}/sessions/{s.role}": s for r in state.runs.values() for s in r.sessions.values()
    }
    for path, holder in holders.items():
        kept |= {
            f"{path}/need/{name}": getattr(holder.need, name, None) for name in ("kind", "reason", "command")
        }
    for section, key, body in records:
        for path, value in leaves(json.loads(body), f"/{section}/{key}".rstrip("/")).items():
            assert kept.get(moved(path), "") == value or (path.endswith("/job/do") and value == "start"), path


def test_runs_of_format_1_are_where_they_were(tmp_path):
    state, events = load(tmp_path, "format-1")
    phases = {run.id: status.phase(run) for run in (*state.past.values(), *state.runs.values())}
    assert phases == {"T-1": "merged", "T-2": "ready", "T-3": "waiting"}
    (merge,) = state.merges.values()
    assert (merge.commit, merge.closes) == (state.past["T-1"].merge_commit, ("T-1",))
    assert state.runs["T-3"].need.command == 'wavedeck answer T-3 "…"'
    assert state.queued["T-4"].hold == ("blockers", "Waits for T-2")
    assert [event["ticket"] for event in events if event["type"] == "merged"] == ["T-1"]


def test_jobs_of_format_1_take_the_settings_and_a_gate_its_candidates_checks(tmp_path):
    state, _ = load(tmp_path, "format-1-jobs")
    state.shared.down = True  # So that no rule starts or cancels a job.
    core.step(state, World(SETTINGS, Board()), WorldChanged(fresh=True), 30)
    jobs = {type(pending.job): pending.job for pending in state.jobs.values()}
    assert set(jobs) == set(get_args(get_args(Job)[0])) - {SetAside, KeepWork, ClosePullRequest, CheckIdle}
    assert {(job.settings.base, job.settings.setup) for job in jobs.values()} == {("main", ("npm ci",))}
    assert jobs[Gate].checks == ("test",)
    assert state.queued["T-4"].need.code == state.queued["T-4"].hold.code == "attention-required"
    session = state.runs["T-2"].sessions["ticket"]
    assert (session.state, session.dialog.text, session.need.code) == ("prompt", "make", "dialog")


def test_a_pane_of_the_last_release_is_known_for_its_launch():
    seat = {"launch": 14, "ticket": "T-2", "role": "ticket", "agent": "claude", "folder": ".worktrees/T-2"}
    record = LaunchRecord.parse(json.dumps({"seat": seat, "command": "claude"}))
    assert record.launch.number == 14 and LaunchRecord.parse(to_json(record)) == record


def test_every_merge_of_a_looping_workflow_is_known_from_its_event(tmp_path):
    restore(tmp_path, "format-1-jobs")
    event = {"type": "merged", "ticket": "loop", "text": "Merged T-8, T-9 into main as abc", "commit": "abcd"}
    with closing(sqlite3.connect(tmp_path / "store")) as db, db:
        db.execute("INSERT INTO events (ticket, body) VALUES ('loop', ?)", [json.dumps(event)])
        again = event | {"text": "Merged T-9 into main as def", "commit": "def0"}
        db.execute("INSERT INTO events (ticket, body) VALUES ('loop', ?)", [json.dumps(again)])
    with closing(Store(tmp_path / "store")) as store:
        merges = store.load().merges
    assert (merges["abcd"].closes, merges["def0"].closes) == (("T-8",), ("T-9",))


def test_format_2_opens_whole_and_gains_its_ledger_with_the_first_save(tmp_path):
    records, before = restore(tmp_path, "format-2"), (tmp_path / "store").read_bytes()
    with closing(Store(tmp_path / "store", create=True)) as store:
        state, events = store.load(), store.after(0)
        assert (store.format, store.ledger.by_model(), (tmp_path / "store").read_bytes()) == (2, [], before)
        launch = MeteredLaunch(state.runs["T-5"].sessions["ticket"].launch, 1, "", False, 0)
        change = LedgerChange(store.ledger, [launch])
        change.count(launch, ModelRequest("1"), "big", 1.5)
        store.save(state, [], change)
    with closing(Store(tmp_path / "store")) as store:
        assert (store.format, store.load(), store.after(0)) == (FORMAT, state, events)
        assert store.ledger.open_launches() == [launch]
        assert [(row.ticket, row.usage.dollars) for row in store.ledger.by_model()] == [("T-5", 1.5)]
    phases = {run.id: status.phase(run) for run in (*state.past.values(), *state.runs.values())}
    assert phases == {"T-1": "merged", "T-2": "ready", "T-3": "waiting", "T-5": "running"}
    kept = leaves(json.loads(STATE.dump_json(state)))
    for section, key, body in records:
        assert leaves(json.loads(body), f"/{section}/{key}".rstrip("/")).items() <= kept.items()


def test_an_upgrade_that_fails_leaves_the_old_format_whole(tmp_path):
    restore(tmp_path, "format-2")
    with closing(Store(tmp_path / "store", create=True)) as store:
        state = store.load()
        with pytest.raises(Refusal):
            store.save(state, [{"ticket": ["no text"]}])
        assert (store.format, store.load()) == (2, state)
        store.save(state, [])
        assert (store.format, store.ledger.by_model()) == (FORMAT, [])
