"""OpenCode's plugin, given events of the shapes that the real program sends."""

import json
import shutil
import subprocess

import pytest

from wavedeck.supervisor.agents.hooks import HookLog
from wavedeck.supervisor.agents.usage import ModelRequest, parse_usage_line

from .captures import PROFILES

NODE = shutil.which("node")
pytestmark = pytest.mark.skipif(not NODE, reason="Node is not installed")
PLAY = """
const plugin = await Wavedeck()
for (const [type, properties] of JSON.parse(process.argv[2]))
  await plugin.event({ event: { type, properties } })
"""


def hooks_after(folder, *events):
    (script := folder / "play.mjs").write_text(PROFILES["opencode"].files["opencode.js"] + PLAY)
    subprocess.run([NODE, script, json.dumps(events)], env={"WAVEDECK_HOOKS": folder / "hooks"}, check=True)
    return (folder / "hooks").read_bytes()


def message(name, session, cost=0, scale=1):
    tokens = {"input": 50 * scale, "output": 4 * scale, "reasoning": 3 * scale}
    tokens["cache"] = {"read": 200 * scale, "write": 10 * scale}
    about = {"id": name, "sessionID": session, "role": "assistant", "providerID": "openai", "modelID": "o"}
    return "message.updated", {"info": about | {"cost": cost, "tokens": tokens}}


def test_a_message_is_told_once_and_a_cost_of_nothing_is_unknown(tmp_path):
    events = [message("a", "parent", scale=0), *[message("a", "parent", 0.5)] * 2, message("b", "child")]
    asked = ("message.updated", {"info": {"id": "u", "role": "user"}})
    assert list(map(parse_usage_line, hooks_after(tmp_path, asked, *events).splitlines())) == [
        ModelRequest("a", "openai/o", 50, 7, 200, 10, 0.5, conversation="parent"),
        ModelRequest("b", "openai/o", 50, 7, 200, 10, None, conversation="child"),
    ]


def test_a_subagent_neither_ends_its_parents_turn_nor_takes_its_conversation(tmp_path):
    hooks = hooks_after(
        tmp_path,
        ("session.created", {"info": {"id": "parent"}}),
        ("session.created", {"info": {"id": "child", "parentID": "parent"}}),
        message("b", "child"),
        ("session.idle", {"sessionID": "child"}),
        ("session.idle", {"sessionID": "parent"}),
    )
    events = [(event.kind, event.conversation) for event in HookLog().feed(hooks)]
    assert events == [("session", "parent"), ("turn-end", "parent")]
