import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavedeck.supervisor.agents.states import AgentState
from wavedeck.supervisor.service.api.views import Phase
from wavedeck.tui.cli.typed_commands import parse_typed
from wavedeck.tui.text import GLYPHS, duration, notification, plain

NASTY = st.text(st.sampled_from("\x1b[]0;m\x07\\\r\n\t\x9b\u202ea日") | st.characters())


@given(NASTY)
def test_plain_text_holds_no_control_character(text):
    safe = plain(text)
    assert not [c for c in safe if unicodedata.category(c) in ("Cc", "Cs") and c not in "\n\t"]
    assert plain(safe) == safe


def test_colours_are_dropped_but_nothing_can_hide_in_a_sequence():
    assert plain("\x1b[1;31mred\x1b[0m\r\n[b]日本語\t👩‍💻") == "red\n[b]日本語\t👩‍💻"
    assert plain('"\x1b]"; evil(); "\x07"') == '"␛]"; evil(); "␇"'
    assert plain("rm -rf /\rls") == "rm -rf /␍ls"


@pytest.mark.parametrize(
    ("seconds", "shown"), [(-1, "0s"), (59.4, "59s"), (59.6, "1m 00s"), (7800, "2h 10m"), (97200, "1d 03h")]
)
def test_durations(seconds, shown):
    assert duration(seconds) == shown


def test_each_phase_and_agent_state_has_a_glyph():
    assert set(GLYPHS) == {*Phase.__args__, *AgentState.__args__, "suspended"}


def test_a_notice_cannot_be_ended_early(monkeypatch):
    monkeypatch.delenv("TMUX", raising=False)
    assert notification("a\x07\x1b\\\nb") == "\a\x1b]9;wavedeck: a␇␛\\ b\x1b\\"


@pytest.mark.parametrize(
    ("line", "parts"),
    [
        ("approve T-1\n", ("approve", "T-1", "")),
        ("reject T-1: too slow: really", ("reject", "T-1", "too slow: really")),
        ("reject T-1:why not", ("reject", "T-1", "why not")),
        ("  Reject  T-1 : it's wrong", ("reject", "T-1", "it's wrong")),
        ('wavedeck answer T-1 "use sqlite"', ("answer", "T-1", "use sqlite")),
        ('send T-1 "a" or "b"', ("send", "T-1", '"a" or "b"')),
        ("\n", ("", "", "")),
    ],
)
def test_typed_commands(line, parts):
    assert parse_typed(line) == parts


@given(st.text())
def test_whatever_is_typed_gives_only_its_own_words(line):
    _, ticket, text = parse_typed(line)
    assert ticket in line and text in line
