"""Scores the captures that test_other_programs.py saves: `python -m tests.real_agents.accuracy FOLDER`."""

import json
import sys
from pathlib import Path

from tests.agents.captures import PROFILES, screen_of
from wavedeck.supervisor.agents.screen.reading import read_screen


def score(pairs):
    """Of pairs of the true state and the one that was given."""
    dialogs = [seen for true, seen in pairs if true == "prompt"]
    waiting = [seen for true, seen in pairs if true != "working"]
    return (
        f"{sum(true == seen for true, seen in pairs)} of {len(pairs)} right, "
        f"{sum(seen != 'prompt' for seen in dialogs)} of {len(dialogs)} dialogs missed, "
        f"{sum(seen == 'prompt' != true for true, seen in pairs)} false, "
        f"{waiting.count('working')} of {len(waiting)} waits called working, "
        f"{sum(seen == 'still' for _, seen in pairs)} still"
    )


def main(folder):
    programs = {
        path.stem: list(map(json.loads, path.read_text(encoding="utf-8").split("\n")[:-1]))
        for path in sorted(Path(folder).glob("*.jsonl"))
    }
    if not programs:
        sys.exit(f"{folder} holds no captures.")
    programs["all"] = [capture for captures in programs.values() for capture in captures]
    for name, captures in programs.items():
        read = [(one["state"], read_screen(PROFILES["generic"], screen_of(one)).state) for one in captures]
        scenes = {(one["program"], one["scene"]): (one["state"], one["watched"]) for one in captures}
        print(f"{name}\n  screen alone: {score(read)}\n  watcher:      {score(list(scenes.values()))}")


if __name__ == "__main__":
    main(*sys.argv[1:])
