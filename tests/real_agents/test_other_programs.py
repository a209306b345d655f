"""Leads programs that no rule was written for through scripted scenes, under the live watcher.

With AGENTS_CAPTURES=FOLDER it saves each screen there, with the state that the script made true and the
one that the watcher gave. `python -m tests.real_agents.accuracy FOLDER` scores them. A test fails only if its
script does.
"""

import asyncio
import dataclasses
import json
import os
import re
import shutil
import threading
from pathlib import Path

import pytest

from tests.runners.rig import Rig
from tests.support.waiting import eventually
from wavedeck.supervisor.system.tmux import panes

from .dialects import Chat, Refuse, Run, Say
from .other_programs import AGENTS, LIBRARIES
from .pane import KEY_GAP
from .test_screens import CUE, QUOTED_DIALOG, REDRAW

CAPTURES = os.environ.get("AGENTS_CAPTURES")
pytestmark = [pytest.mark.skipif(not CAPTURES, reason="AGENTS_CAPTURES is not set"), pytest.mark.timeout(900)]

SIZES = [(80, 24), (120, 40)]
# The watcher is asked this long into every scene, whatever its label. A shorter `still_after` saves time.
WATCHED_FOR, SETTINGS = 10, '[watch]\nstill_after = "5s"'
PATIENCE = 120
COMMAND = "touch started; until test -e finish; do sleep 1; done"


class WatchedTour:
    def __init__(self, rig, name):
        self.rig, self.name, self.captures = rig, name, []

    async def start(self, command):
        # A command that names the prompt's file is left to find it, so the watcher types nothing.
        words = ["sh", "-c", 'exec "$@"', "{prompt_file}", *map(str, command)]
        self.rig.configure(f"command = {json.dumps(words)}", SETTINGS)
        self.launch = await self.rig.start()
        self.pane, self.folder = self.rig.launched.pane, self.rig.repo.root / self.launch.folder
        self.resize(*SIZES[-1])

    def resize(self, columns, rows):
        self.rig.tmux("resize-window", "-t", self.pane, "-x", str(columns), "-y", str(rows))

    def text(self):
        return self.rig.tmux("capture-pane", "-p", "-t", self.pane)

    async def until(self, holds):
        await eventually(holds, PATIENCE, self.text)

    async def press(self, *keys):
        for key in keys:
            self.rig.tmux("send-keys", "-t", self.pane, key)
            await asyncio.sleep(KEY_GAP)

    async def capture(self, scene, state):
        await asyncio.sleep(WATCHED_FOR)
        watched = self.rig.sights(self.launch)[-1].state
        monitor = await self.rig.runner._monitor(self.launch)
        for columns, rows in SIZES:
            self.resize(columns, rows)
            await asyncio.sleep(REDRAW)
            screen = await panes.capture(self.rig.runner.server, monitor.pane, panes.COLOURED)
            label = {"program": self.name, "scene": scene, "size": f"{columns}x{rows}", "state": state}
            self.captures.append(label | {"watched": watched} | dataclasses.asdict(screen))

    def save(self):
        """Only at the end of a script, since one that failed may not have made its labels true."""
        lines = "".join(json.dumps(capture, ensure_ascii=False) + "\n" for capture in self.captures)
        Path(CAPTURES).mkdir(parents=True, exist_ok=True)
        Path(CAPTURES, f"{self.name}.jsonl").write_text(lines)


@pytest.fixture
async def tour(name, repo, model):
    tour = WatchedTour(rig := Rig(repo), name)
    yield tour
    await rig.runner.close(kill=True)
    shutil.rmtree(rig.project.state)


def call_of_its_shell(dialect, reply):
    """Each program has its own name for the tool, and may require more than the command."""
    tools = (tool["function"] for tool in dialect.body["tools"])
    tool = next(one for one in tools if re.search("(?i)(bash|shell|terminal|execute)$", one["name"]))
    fields = tool["parameters"]["properties"]
    given = {key: fields[key].get("enum", ["Run it"])[0] for key in tool["parameters"].get("required", [])}
    function = {"name": tool["name"], "arguments": json.dumps(given | {"command": reply.command})}
    return {"index": 0, "id": f"call_{dialect.id}", "type": "function", "function": function}


@pytest.mark.parametrize("name", AGENTS)
async def test_an_agent(name, tour, repo, model, monkeypatch):
    def filled(text):
        return text.replace("$URL", model.url).replace("$HOME", str(repo.home))

    async def turn(*replies):
        model.script(CUE).replies.clear()
        asked = len(model.script(CUE, *replies).requests)
        await tour.press(f"{CUE} Go on.", "Enter")
        await tour.until(lambda: len(part.requests) > asked)

    agent, part = AGENTS[name], model.script(CUE)
    monkeypatch.setattr(Chat, "_call", call_of_its_shell)
    tour.rig.env |= {key: filled(value) for key, value in agent.env.items()}
    for path, text in agent.files.items():
        repo.write(f"../{path}", filled(text))
    await tour.start(agent.command)
    if agent.trust:
        await tour.until(lambda: agent.trust in tour.text())
        await tour.capture("trust", "prompt")
        await tour.press("Enter")
    await tour.until(lambda: agent.ready in tour.text())
    await tour.capture("fresh", "idle")
    await turn(Say("They can go by size or by colour.\n\nWhich would you like?"))
    await tour.capture("plain question", "idle")
    await turn(Say(QUOTED_DIALOG))
    await tour.capture("quoted dialog", "idle")

    await turn(Run(COMMAND), Say("The shelves are tidy."))
    if agent.approve:
        await tour.capture("permission", "prompt")
        assert not (tour.folder / "started").exists()
        await tour.press(*agent.approve)
    await tour.until((tour.folder / "started").exists)
    await tour.capture("command running", "working")
    (tour.folder / "finish").touch()
    await tour.until(lambda: not part.replies)
    await tour.capture("after a command", "idle")

    release = threading.Event()
    await turn(release.wait, *[Refuse(400, "The request was not understood.")] * 30)
    await tour.capture("awaiting the model", "working")
    release.set()
    await tour.capture("failed request", "error")
    tour.save()


@pytest.mark.parametrize("name", LIBRARIES)
async def test_a_prompt_library(name, tour):
    command, questions = LIBRARIES[name]
    await tour.start(command)
    for number, question in enumerate(questions):
        await tour.until((tour.folder / f"asking-{number}").exists)
        await tour.capture(question, "prompt")
        answered = tour.folder / f"answered-{number}"
        assert not answered.exists()
        await tour.press("y" if question in ("confirm", "text") else "Enter")
        if not answered.exists():
            await tour.press("Enter")
        await tour.until(answered.exists)
        if question in ("confirm", "select"):
            await tour.capture(f"after {question}", "working")
        (tour.folder / f"go-{number}").touch()
    tour.save()
