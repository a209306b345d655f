import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.simulation import STATE, Simulation
from wavedeck.supervisor.engine import status
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.storage.store import Store


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_a_store_of_format_1_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "store")) as db:
        db.executescript((Path(__file__).parents[1] / "fixtures/format-1.sql").read_text())
        records = db.execute("SELECT section, key, body FROM records").fetchall()
    with closing(Store(tmp_path / "store", create=True)) as store:
        state, events = store.load(), store.after(0)
    phases = {run.id: status.phase(run) for run in (*state.past.values(), *state.runs.values())}
    assert phases == {"T-1": "merged", "T-2": "ready", "T-3": "waiting"} and list(state.queued) == ["T-4"]
    assert [event["ticket"] for event in events if event["type"] == "merged"] == ["T-1"]
    loaded = json.loads(STATE.dump_json(state))
    for section, key, body in records:
        assert holds(loaded[section][key] if key else loaded[section], json.loads(body))


def test_what_is_loaded_is_what_was_saved_after_every_step(tmp_path):
    store = Store(tmp_path / "store", create=True)
    store.load()

    class Stored(Simulation):
        def after_step(self):
            store.save(self.state, [])
            with closing(Store(store.path)) as reader:
                assert reader.load() == self.state

    with closing(store):
        assert Stored({"T-1": [], "T-2": ["T-1"], "T-3": []}, template="feature").start().run().finished


def test_a_damaged_store_is_refused_by_name(tmp_path):
    (tmp_path / "store").write_text("not a database, but long enough to have a header")
    with pytest.raises(Refusal, match="move it away"):
        Store(tmp_path / "store")
