"""Absurd settings, profiles and themes are refused by name, with little memory and time to do it in."""

import json
import os
import subprocess
import sys
import tomllib

import pytest

from wavedeck.supervisor.agents.profile import BUILT_IN
from wavedeck.supervisor.regex_limits import safe_regex
from wavedeck.supervisor.settings import Settings

LOADER = """
import json, pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (600 << 20, 600 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from wavedeck.supervisor.agents.profile import load_profiles
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.settings import load_settings
from wavedeck.tui.console.theming import load_theme
for folder in map(pathlib.Path, sys.argv[1:]):
    try:
        load_profiles(load_settings([folder / "config.toml"]).agents, folder)
        load_theme("mine", folder)
    except Refusal as refusal:
        print(json.dumps(str(refusal)))
"""
CHAIN = "".join(f'agents.a{n}.like = "a{n + 1}"\n' for n in range(150)) + "[agents.a150]"
ABSURD = [
    ("config.toml", "max_agents = 2_000_000_000", "max_agents: must be at least 1, and at most the limit of"),
    ("config.toml", "\nstack = " + "7" * 9000, "stack (line 2): a number over the limit of 100 digits"),
    ("config.toml", "keys = " + "{a=" * 3000, "limit of 32 levels"),
    ("config.toml", "a." * 400_000 + "a = 1", "limit of 32 levels"),
    ("config.toml", "#" * 2_000_000, "limit of 1 MiB"),
    ("config.toml", 'ship.poll = "' + "9" * 90_000 + 'h"', 'ship.poll: outside the limits of "1ms" and'),
    ("config.toml", 'ship.poll = "' + "9" * 90_000 + '"', "ship.poll: write a duration"),
    ("config.toml", "watch.restarts = nan", "watch.restarts: must be a finite number"),
    ("config.toml", 'gates.check = ["a\\u0000"]', "gates.check: holds a NUL"),
    ("config.toml", "agent.allow = [" + '"a",' * 20_000 + "]", "agent.allow: over the limit of 10,000"),
    ("config.toml", 'gates.copy = "**"', "whole checkout"),
    ("config.toml", 'gates.copy = "a**"', "must stand alone"),
    ("config.toml", f'tracker.path = "{"a" * 300}"', "tracker.path: over the limit"),
    ("config.toml", 'id_pattern = "(a?){4000000000}"', "id_pattern: a count in it is over the limit"),
    ("config.toml", f'id_pattern = "{"(" * 3000}{")" * 3000}"', "id_pattern: its groups are nested"),
    ("config.toml", "id_pattern = '^SHOP-(\\d+)+$'", "id_pattern: it can take over the limit of 1 s"),
    ("config.toml", CHAIN, "limit of 32 profiles"),
    ("config.toml", os.mkfifo, "not a regular file"),
    ("agents/mine.toml", "screen.noise = '(\\w|\\w\\w)*!'", "screen.noise: it can take over the limit"),
    ("agents/mine.toml", lambda path: path.symlink_to("/dev/zero"), "not a regular file"),
    ("themes/mine.toml", "like = " + "[" * 5000, "like (line 1): nested deeper"),
]


def test_each_is_refused_with_its_file_its_key_and_the_limit(tmp_path):
    folders = [tmp_path / str(index) for index in range(len(ABSURD))]
    for folder, (name, content, _) in zip(folders, ABSURD, strict=True):
        (folder / name).parent.mkdir(parents=True)
        content(folder / name) if callable(content) else (folder / name).write_text(content)
    done = subprocess.run(
        [sys.executable, "-c", LOADER, *folders], capture_output=True, text=True, timeout=90
    )
    assert not done.stderr
    for said, (name, _, words) in zip(map(json.loads, done.stdout.splitlines()), ABSURD, strict=True):
        assert name in said and words in said and len(said) < 600


def test_numbers_that_were_meant_as_no_limit_still_load():
    given = 'max_agents = 999999\nwatch = { restarts = 99999999, deny_after = "9999d" }'
    assert Settings.validate(tomllib.loads(given)).max_agents == 999_999


@pytest.mark.parametrize("pattern", [r"^([A-Z]+-)+\d+(\.\d+)*$", r".*a.*b.*c", r"(?i)[^\W_]+(?<!x)-\d{1,6}"])
def test_an_ordinary_pattern_passes(pattern):
    assert safe_regex(pattern) == pattern


def test_a_built_in_pattern_may_be_copied_and_changed():
    rules = tomllib.loads((BUILT_IN / "generic.toml").read_text())["screen"]
    assert all(safe_regex(f"{pattern}|mine") for pattern in (*rules["box"], rules["failed"], rules["noise"]))
