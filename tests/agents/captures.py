"""Labelled captures: the project's own, which tests/real_agents records, and the reference set."""

import json
import os
from pathlib import Path

from tests.support.shared import SHARED
from wavedeck.supervisor.agents.profile import load_profiles
from wavedeck.supervisor.agents.screen.reading import read_screen
from wavedeck.supervisor.agents.states import Screen

PROFILES = load_profiles({}, Path(os.devnull))
FIXTURES = Path(__file__).with_name("fixtures")
AGENTS = ["claude", "codex", "gemini", "opencode", "aider"]


def recorded(agent):
    return [json.loads(line) for line in (FIXTURES / f"{agent}.jsonl").open(encoding="utf-8")]


def scene(agent, name):
    """How one recorded scene is read, at the size that panes have."""
    capture = next(one for one in recorded(agent) if (one["scene"], one["size"]) == (name, "120x40"))
    return read_screen(PROFILES[agent], screen_of(capture))


def reference(agent, suffix=".txt"):
    folder = SHARED / "data/screens" / agent
    for label in map(json.loads, (folder / "labels.jsonl").open(encoding="utf-8")):
        if label["visible"]:
            yield label | {"text": (folder / label["file"]).with_suffix(suffix).read_text(encoding="utf-8")}


def screen_of(capture):
    cursor = capture.get("cursor")
    return Screen(capture["text"], capture["title"], cursor and tuple(cursor), capture.get("cursor_visible"))


def misread(profile, capture):
    """What is wrong with the reading of a recorded capture, if anything."""
    reading = read_screen(profile, screen_of(capture))
    seen = (reading.state, reading.dialog and reading.dialog.kind, bool(reading.draft))
    if seen != (capture["state"], capture["kind"], capture["draft"]):
        return f"{capture['scene']} at {capture['size']}: {seen} by {reading.rule}"
    return None
