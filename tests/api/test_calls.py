import inspect
import os
from itertools import pairwise

import pytest

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api.calls import QUERIES, SIGNATURES, Calls, is_newer
from wavedeck.supervisor.service.daemon.handlers import Handlers
from wavedeck.supervisor.service.daemon.server import validate_call
from wavedeck.supervisor.service.queries.query_handlers import QueryHandlers


class Validating(Calls):
    def send(self, call, arguments):
        return validate_call({"call": call, "arguments": arguments})[1]


@pytest.mark.parametrize("call", sorted(SIGNATURES.keys() - {"hello", "version", "watch", "events"}))
def test_each_call_has_a_handler_that_takes_its_arguments(call):
    handler = getattr(QueryHandlers if call in QUERIES else Handlers, call)
    taken = inspect.signature(handler).parameters.keys() - {"cx", "snapshot"}
    assert taken == inspect.signature(SIGNATURES[call]).parameters.keys()


def test_a_handler_gets_the_defaults_and_the_callers_environment(monkeypatch):
    monkeypatch.setenv("ODD", os.fsdecode(b"\xff"))
    given = Validating().run(["E-\udcff"], True)
    assert given == {
        "targets": ["E-\ufffd"],
        "auto": True,
        "commit": False,
        "env": dict(os.environ),
        "budget": None,
    }


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ([], "A call is"),
        ({"call": "status", "arguments": []}, "A call is"),
        ({"call": "look_up", "arguments": {}}, "knows no call look_up"),
        ({"call": "act", "arguments": {"verb": "merge"}}, "ticket: Field required"),
        ({"call": "act", "arguments": {"verb": "explode", "ticket": "T-1"}}, "verb: Input should be"),
        ({"call": "run", "arguments": {"targets": "E-1"}}, "targets: "),
        ({"call": "run", "arguments": {"targets": ["E-1"], "auto": "no"}}, "auto: "),
        ({"call": "pause", "arguments": {"now": True}}, "now: unknown key"),
    ],
)
def test_a_malformed_call_is_refused_with_its_cause(request_, cause):
    with pytest.raises(Refusal, match=cause):
        validate_call(request_)


def test_versions_are_ordered_by_number_and_a_release_follows_its_previews():
    versions = ["0.1.0", "0.2.0.dev0", "0.2.0.dev1", "0.2.0", "0.10.0", "1.0.0"]
    for older, newer in pairwise(versions):
        assert is_newer(newer, older) and not is_newer(older, newer) and not is_newer(older, older)
