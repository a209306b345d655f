"""Replays what the real programs sent, through the client's readers."""

import json

import pytest

from tests.agents.captures import PROFILES
from tests.support.shared import SHARED
from wavedeck.supervisor.service.runners.acp.acp_monitor import read_state
from wavedeck.supervisor.service.runners.acp.agent_requests import FormRequest, PermissionRequest
from wavedeck.supervisor.service.runners.acp.conversation import Conversation
from wavedeck.supervisor.service.runners.acp.usage_lines import Counters, UsageCounter
from wavedeck.supervisor.service.runners.acp.wire import ClientSetup, ClientState

TRACES = SHARED / "data/acp-traces"
ASKING = ["copilot", "cline", "kilo-ask", "qwen-ask", "kimi", "vibe", "goose-ask"]
pytestmark = pytest.mark.skipif(not TRACES.exists(), reason="needs the reference data")


class Replay:
    def __init__(self, name, until=None):
        self.profile = PROFILES[name.partition("-")[0]]
        rules = self.profile.acp
        patterns = {"failed": rules.failed.pattern, "retrying": rules.retrying.pattern}
        setup = ClientSetup(agent=name, folder="/repo", tools=rules.tools, guarded=rules.guarded, **patterns)
        self.shown, self.requests, self.lines, self.readings = [], {}, [], {}
        self.talk = Conversation(setup, self.shown.append, lambda line: None)
        self.usage = UsageCounter(rules.token_counts, Counters())
        self.prompts = set()
        for line in map(json.loads, (TRACES / f"{name}.jsonl").open()):
            if "scene" in line:
                if (scene := line["scene"]) == until:
                    break
                if scene == "load":
                    self.prompts.clear()
                    self.usage = UsageCounter(rules.token_counts, self.usage.counters)
            else:
                self.take(scene, line["from"], line["msg"])

    def take(self, scene, sender, message):
        method, params, talk = message.get("method", ""), message.get("params"), self.talk
        if sender == "client":
            if method == "session/prompt":
                self.prompts.add(message["id"])
                talk.begin_turn(params["prompt"][0]["text"])
            return
        if method == "session/update":
            self.lines.append(self.usage.update(params["update"], replayed=scene == "load"))
            if scene != "load":
                talk.take(params["update"])
        elif method == "session/request_permission":
            self.requests[scene] = PermissionRequest(talk.call(params["toolCall"]), params["options"])
        elif method == "elicitation/create":
            self.requests[scene] = FormRequest(params)
        elif "retry" in method:
            talk.notice_retry(params)
        elif not method and message["id"] in self.prompts:
            result = message.get("result", {})
            self.lines.append(self.usage.turn_ended(result))
            talk.end_turn(result.get("stopReason", ""), message.get("error", {}).get("message", ""))
        state = ClientState(
            phase="working" if talk.in_turn else "idle", fault=talk.fault, retrying=talk.retrying
        )
        self.readings.setdefault(scene, []).append(read_state(self.profile.screen, state).state)

    def total(self, key):
        return sum(line.get(key, 0) for line in self.lines if line)


@pytest.mark.parametrize("name", ASKING)
def test_the_whole_command_is_found_and_only_a_yes_for_once_is_chosen(name):
    replay = Replay(name)
    request = replay.requests["allow"]
    (command,) = request.call.commands
    assert len(command) == 229 and command in request.dialog.text
    assert request.call.is_plain_command and not request.call.is_routine
    assert len(request.dialog.options) == 2
    chosen = [request.respond(choice)["outcome"]["optionId"].lower() for choice in ("approve", "reject")]
    assert "once" in chosen[0] and any(word in chosen[1] for word in ("reject", "cancel"))
    assert "edit" not in replay.requests or replay.requests["edit"].call.is_routine
    shown = [(passage.kind, passage.text) for passage in replay.shown]
    assert ("said", "Hello there.") in shown and ("tool", "Edit new.txt") in shown
    assert replay.readings["allow"][-1] == "idle"


@pytest.mark.parametrize("agent", ["copilot", "cline", "kilo", "qwen", "kimi", "vibe", "goose"])
def test_a_rate_limit_is_read_however_it_is_told(agent):
    readings = Replay(agent).readings
    assert "limited" in readings.pop("429")
    assert {state for states in readings.values() for state in states} == {"working", "idle"}


@pytest.mark.parametrize("agent", ["kimi", "qwen", "vibe"])
def test_a_question_is_put_with_its_choices(agent):
    request = Replay(f"{agent}-question").requests["question"]
    assert "Which one?" in request.dialog.text and request.dialog.options == ("Aa", "Bb")
    assert request.respond("answer", "bb") == {"action": "accept", "content": {"q0": "Bb"}}


@pytest.mark.parametrize("name", ["copilot", "qwen", "vibe"])
def test_tokens_are_counted_once_and_without_the_cache(name):
    """The model billed its nth request 1200 + n tokens in, of which 200 were cached, and 50 + n out."""
    replay = Replay(name, until="allow")
    totals = [replay.total(f"{kind}_tokens") for kind in ("input", "cache_read", "output")]
    assert totals[1] == 600 and totals[0] - 3000 == totals[2] - 150 < 30


def test_running_totals_are_not_counted_again_after_a_load():
    replay = Replay("vibe")
    assert (replay.total("input_tokens"), replay.total("output_tokens")) == (10856 - 1800, 506)
    assert replay.total("cost_usd") == pytest.approx(replay.usage.counters.cost)
    ids = [line["id"] for line in replay.lines if line]
    assert len(ids) == len(set(ids)) > 5
