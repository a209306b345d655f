import re
import tomllib
from pathlib import Path

import pytest

from wavedeck.supervisor.agents.profile import load_profiles
from wavedeck.supervisor.agents.screen.reading import read_screen
from wavedeck.supervisor.agents.states import Screen
from wavedeck.supervisor.errors import Refusal


def test_settings_lie_over_the_users_files_and_those_over_the_built_ins(scratch):
    (scratch / "agents").mkdir()
    (scratch / "agents/claude.toml").write_bytes(b'\xef\xbb\xbfcommand = ["/opt/cc"]\r\ntried_on = "9"\r\n')
    profiles = load_profiles({"claude": {"tried_on": "10"}, "fast": {"like": "claude"}}, scratch)
    fast = profiles["fast"]
    assert (fast.name, fast.program, fast.tried_on) == ("fast", "cc", "10")
    assert fast.version_command == ["/opt/cc", "--version"]


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"a": {"like": "nobody"}}, "'nobody' is not one of a, aider"),
        ({"a": {"like": ""}}, "'' is not one of"),
        ({"a": {"like": "b"}, "b": {"like": "a"}}, "a -> b -> a"),
        ({"a": {"comand": ["x"]}}, "did you mean command"),
        ({"a": {"screen": {"box": "("}}}, "screen.box.0: not a regular expression"),
        ({"a": {"dialog": {"kinds": {"other": "x"}}}}, "dialog.kinds.other"),
    ],
)
def test_a_faulty_table_is_named(scratch, tables, cause):
    with pytest.raises(Refusal, match=rf"\[agents\.[ab]\].*{re.escape(cause)}"):
        load_profiles(tables, scratch)


def test_a_faulty_file_is_named(scratch):
    (scratch / "agents").mkdir()
    (scratch / "agents/mine.toml").write_text("interactive = 7")
    with pytest.raises(Refusal, match=r"mine\.toml: interactive"):
        load_profiles({}, scratch)


def test_a_pattern_may_start_with_flags(scratch):
    profile = load_profiles({"a": {"screen": {"box": "(?i)you:(?P<draft>.*)\\Z"}}}, scratch)["a"]
    assert read_screen(profile, Screen("Hello\nYOU: hi")).draft == "hi"


def test_the_examples_of_the_manual_load(scratch):
    manual = (Path(__file__).parents[2] / "docs/agents.md").read_text(encoding="utf-8")
    examples = [
        tomllib.loads(text).get("agents", {}) for text in re.findall(r"```toml\n(.*?)```", manual, re.S)
    ]
    profiles = load_profiles(
        {name: table for example in examples for name, table in example.items()}, scratch
    )
    assert read_screen(profiles["scribe"], Screen("Done.\nscribe » ")).box
    assert read_screen(profiles["scribe"], Screen("Penning (4s)\nscribe » ")).state == "working"
