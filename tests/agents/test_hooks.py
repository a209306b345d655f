import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.shared import SHARED, needs_shared
from wavedeck.supervisor.agents.allowlist import is_allowed
from wavedeck.supervisor.agents.hooks import HookLog, parse_hook
from wavedeck.supervisor.agents.states import Dialog


def allows(log, dialog, patterns):
    request = log.pending_request(dialog)
    return bool(request and is_allowed(request.command, patterns))


def line(event, command=None, tool="Bash", **more):
    call = {"tool_name": tool, "tool_input": {"command": command}} if command else {}
    return json.dumps({"hook_event_name": event, **call, **more}).encode() + b"\n"


def asking(text):
    return Dialog("permission", f"Bash command\n{text}\nDo you want to proceed?", ("Yes", "No"), text)


def log_of(*lines):
    log = HookLog()
    log.feed(b"".join(lines))
    return log


def test_a_line_may_come_in_pieces():
    log, whole = HookLog(), line("SessionStart", session_id="abc-1")
    assert log.feed(b"torn\n\n" + whole[:9]) == []
    assert [event.kind for event in log.feed(whole[9:])] == ["session"]
    assert log.conversation == "abc-1"


def test_the_newest_conversation_wins_unless_it_could_be_an_option():
    names = ("old", "new", "--yolo")
    assert log_of(*(line("SessionStart", session_id=name) for name in names)).conversation == "new"


@pytest.mark.parametrize(
    "parent",
    [
        line("PreToolUse", "claude -p hi", session_id="own"),
        line("Stop", session_id="own", background_tasks=[{}]),
    ],
)
def test_a_nested_agent_is_not_taken_for_its_parent(parent):
    log = log_of(line("UserPromptSubmit", session_id="own"), parent)
    names = ("SessionStart", "UserPromptSubmit", "Stop")
    assert log.feed(b"".join(line(name, session_id="nested", source="startup") for name in names)) == []
    log.feed(line("Stop", session_id="own") + line("PermissionRequest", "ls", session_id="nested"))
    assert (log.conversation, log.turns, log.pending_request(asking("ls"))) == ("own", 1, None)


def test_a_cleared_conversation_is_followed_even_in_a_turn():
    started = line("UserPromptSubmit", session_id="own")
    assert log_of(started, line("SessionStart", session_id="new", source="clear")).conversation == "new"


def test_of_a_subagent_only_its_tools_are_heard():
    log, child = log_of(line("UserPromptSubmit", session_id="own")), {"session_id": "sub", "agent_id": "a"}
    lines = line("PostToolUseFailure", "make", **child) + line("PermissionRequest", "ls", **child)
    events = log.feed(lines + line("Stop", **child))
    assert [(event.kind, event.failed) for event in events] == [("tool-end", False), ("request", False)]
    assert (log.conversation, log.pending_request(asking("ls")).command) == ("own", "ls")


def test_the_whole_command_decides_though_the_screen_is_cut_off():
    shown = "npm run " + "x" * 80
    assert allows(log_of(line("PermissionRequest", shown + " more")), asking(shown), ["npm run *"])
    assert not allows(log_of(line("PermissionRequest", shown + "; rm -rf .")), asking(shown), ["npm run *"])


@pytest.mark.parametrize(
    "lines",
    [
        [],
        [line("PreToolUse", "npm test")],
        [line("PermissionRequest", "npm run other")],
        [line("PermissionRequest", "npm test", tool="apply_patch")],
        [line("PermissionRequest", "npm test; rm -rf ."), line("PermissionRequest", "npm test")],
        [line("PermissionRequest", "npm test"), line("PostToolUse", "npm test")],
        [line("PermissionRequest", "npm test"), line("UserPromptSubmit")],
    ],
)
def test_nothing_is_allowed_while_there_is_doubt(lines):
    assert not allows(log_of(*lines), asking("npm test"), ["npm *"])


def test_a_request_is_good_for_one_dialog():
    log = log_of(line("PermissionRequest", "npm test"))
    assert allows(log, asking("npm test"), ["npm test"])
    assert allows(log, asking("npm test"), ["npm test"])
    assert not allows(log, asking("npm test; rm -rf ."), ["npm test"])


def test_two_failures_that_differ_only_in_timing_are_the_same():
    first, second, other = (
        parse_hook(line("PostToolUseFailure", "make", error=error))
        for error in ("1 failed in 0.31s", "1 failed in 1.2s", "2 failed in 1.2s")
    )
    assert first.failed
    assert first == second != other


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=5), lambda inner: st.lists(inner, max_size=2)
)
NAMES = st.sampled_from(["session_id", "tool_name", "tool_input", "error", "hook_event_name"])


@given(st.dictionaries(NAMES, JSON), st.binary(max_size=20))
def test_odd_lines_name_no_command(fields, junk):
    odd = json.dumps({"hook_event_name": "PermissionRequest"} | fields).encode()
    assert log_of(junk, b"\n", odd, b"\n").pending_request(asking("x")) is None


@needs_shared
@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_real_payloads(agent):
    lines = (SHARED / f"data/hooks/{agent}--hook-payloads.jsonl").read_bytes().splitlines()
    events = list(filter(None, map(parse_hook, lines)))
    assert len({event.kind for event in events}) == 6
    assert all(event.conversation for event in events)
    assert len([event for event in events if event.kind == "request" and event.command]) == 1
