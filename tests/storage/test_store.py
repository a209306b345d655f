from contextlib import closing

import pytest

from tests.support.simulation import Simulation
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.storage.store import Store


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
