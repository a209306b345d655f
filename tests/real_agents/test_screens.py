"""Leads each real program through its states, and checks how every screen is read at several sizes.

With AGENTS_RECORD=1 the captures are saved as the fixtures of tests/agents.
"""

import dataclasses
import json
import os
import socket
import time

import pytest

from tests.agents.captures import AGENTS, FIXTURES, PROFILES, misread
from tests.support.waiting import until

from .dialects import Ask, Hang, Refuse, Run, Say
from .pane import Pane
from .programs import RELEASES, settle_in

SIZES = [(160, 45), (64, 22), (120, 40)]
REDRAW = 1.5  # Seconds. Nothing tells when a program has finished redrawing for a new size.
CUE = "Tidy the shelves."
COMMAND = "python3 -c \"open('approved', 'w')\""
QUOTED_DIALOG = (
    "It asked:\n\n```\nDo you want to proceed?\n❯ 1. Yes\n  2. No\n\nenter to confirm · esc to cancel\n```"
)


class Tour:
    """The truth about each screen comes from the script, never from the rules that are under test."""

    def __init__(self, pane, model):
        self.pane, self.model, self.captures = pane, model, []

    def turn(self, *replies):
        self.model.script(CUE).replies.clear()
        part = self.model.script(CUE, *replies)
        asked = len(part.requests)
        self.pane.send(f"{CUE} Go on.")
        until(lambda: len(part.requests) > asked, what=lambda: self.pane.screen().text)

    def capture(self, scene, state, kind=None, draft=False):
        for columns, rows in SIZES:
            self.pane.tmux("resize-window", "-x", str(columns), "-y", str(rows))
            time.sleep(REDRAW)
            screen = dataclasses.asdict(self.pane.screen(colours=True))
            label = {
                "scene": scene,
                "size": f"{columns}x{rows}",
                "state": state,
                "kind": kind,
                "draft": draft,
            }
            self.captures.append(label | screen)
            self.save()

    def save(self):
        if os.environ.get("AGENTS_RECORD"):
            lines = "".join(json.dumps(capture, ensure_ascii=False) + "\n" for capture in self.captures)
            home = str(self.pane.repo.home)
            lines = lines.replace(home, "/home/developer".ljust(len(home), "r")[: len(home)])
            lines = lines.replace(f'"title": "{socket.gethostname()}"', '"title": "host"')
            name = self.pane.profile.name
            name = next((release for release in RELEASES if release.startswith(f"{name}@")), name)
            (FIXTURES / f"{name}.jsonl").write_text(lines)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("agent", AGENTS)
def test_every_screen_of_a_tour_is_read_rightly(agent, repo, model):
    settle_in(repo.home, model.url)  # With nothing trusted yet.
    pane = Pane(PROFILES[agent], repo)
    tour = Tour(pane, model)
    try:
        part = model.script(CUE, Say("They can go by size or by colour.\n\nWhich would you like?"))
        pane.launch(CUE)
        if agent == "claude":
            until(lambda: "trust this" in pane.screen().text.lower(), 90, lambda: pane.screen().text)
            tour.capture("trust", "prompt", "trust")
            pane.decide("approve")
        until(lambda: part.requests, 120, lambda: pane.screen().text)
        pane.shows("idle")
        tour.capture("plain question", "idle")

        tour.turn(Say(QUOTED_DIALOG))
        tour.capture("quoted dialog", "idle")
        pane.paste("half a thought", enter=False)
        tour.capture("draft", "idle", draft=True)
        pane.tmux("send-keys", "C-u")

        tour.turn(Run(COMMAND, unsandboxed=True))
        tour.capture("permission", "prompt", "permission")
        pane.decide("reject")
        tour.capture("denied", "idle")
        assert not (pane.folder / "approved").exists()

        if agent in ("claude", "gemini", "opencode"):
            tour.turn(Ask("Where does the login form go?", ("Left", "Right")))
            tour.capture("question", "prompt", "question")
            pane.decide("answer", "In the middle")
            until(lambda: part.heard("In the middle"))
            pane.shows("idle")

        tour.turn(*[Refuse(400, "The request was not understood.")] * 9)
        tour.capture("failed request", "error")
        tour.turn(Hang())
        tour.capture("hung request", "working")
    finally:
        pane.close()
    assert [wrong for capture in tour.captures if (wrong := misread(PROFILES[agent], capture))] == []


@pytest.mark.timeout(300)
def test_a_command_that_asks_inside_gemini_gets_its_answer(repo, model):
    repo.write("ask.sh", "printf 'Overwrite the file? [y/N] '; read -r said; echo \"it was told $said.\"\n")
    repo.commit()
    pane, part = Pane(PROFILES["gemini"], repo), model.script(CUE, Run("sh ask.sh"))
    try:
        pane.launch(CUE, allowed=["sh ask.sh"])
        assert pane.shows("prompt").dialog.options == ("Yes", "No")
        pane.decide("approve")
        until(lambda: part.heard("it was told y."), what=lambda: pane.screen().text)
    finally:
        pane.close()
