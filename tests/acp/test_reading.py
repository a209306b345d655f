"""What the client makes of requests, counters and keys, whatever an agent sends."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.agents.captures import PROFILES
from wavedeck.supervisor.agents.profile import load_profiles
from wavedeck.supervisor.ansi import COLOURS, CONTROLS
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.json_records import from_json, to_json
from wavedeck.supervisor.service.runners.acp import drawing
from wavedeck.supervisor.service.runners.acp.agent_requests import FormRequest, PermissionRequest
from wavedeck.supervisor.service.runners.acp.conversation import Conversation
from wavedeck.supervisor.service.runners.acp.line_editor import LineEditor
from wavedeck.supervisor.service.runners.acp.tool_calls import ToolCall
from wavedeck.supervisor.service.runners.acp.usage_lines import Counters, UsageCounter, read_tokens
from wavedeck.supervisor.service.runners.acp.wire import ClientSetup, ClientState

ONCE = [{"optionId": "y", "kind": "allow_once", "name": "Yes"}]


def call(folder="/repo", **fields):
    report = f"{folder}/.wavedeck-agent/report.json"
    guarded = PROFILES["generic"].acp.guarded
    made = ToolCall(ClientSetup(agent="a", folder=str(folder), report_file=report, guarded=guarded))
    made.patch(fields)
    return made


@pytest.mark.parametrize(
    ("kind", "given", "routine"),
    [
        ("edit", {"path": "src/new.py"}, True),
        ("edit", {"file_path": ".github/workflows/ci.yml"}, True),
        ("edit", {"filePath": ".wavedeck-agent/report.json"}, True),
        ("read", {"files": [{"path": ".wavedeck-agent/prompt.md"}]}, True),
        ("search", {"pattern": "TODO"}, True),
        ("edit", "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch", True),
        ("edit", {"input": "*** Begin Patch\n*** Update File: a\n*** Move to: ../a\n*** End Patch"}, False),
        ("edit", {"path": "a", "input": "*** Add File: ../a\n+x"}, False),
        ("edit", {"content": "where to?"}, False),
        ("edit", {"path": "../beside"}, False),
        ("edit", {"path": "link/x"}, False),
        ("edit", {"path": "~/.bashrc"}, False),
        ("edit", {"path": ".git"}, False),
        ("edit", {"path": ".Qwen/Settings.json"}, False),
        ("edit", {"path": ".wavedeck-agent/hooks.jsonl"}, False),
        ("delete", {"path": "."}, False),
        ("read", {"paths": ["a", "/etc/passwd"]}, False),
        ("search", {"pattern": "../*"}, False),
        ("fetch", {"path": "a"}, False),
        ("think", {"command": "rm x"}, False),
        ("edit", {"path": "a", "command": "rm x"}, False),
    ],
)
def test_only_reading_and_editing_the_work_folder_is_routine(tmp_path, kind, given, routine):
    (tmp_path / "link").symlink_to(tmp_path.parent)
    assert call(tmp_path, kind=kind, rawInput=given).is_routine == routine


def test_a_person_is_shown_all_that_would_run():
    hidden = call(kind="execute", rawInput={"command": "ls \x1b]0;$(rm x)\x07\u202e", "env": {"PATH": "."}})
    assert (
        PermissionRequest(hidden, ONCE).dialog.text
        == '$ ls \\x1b]0;$(rm x)\\x07\\u202e\n{"env": {"PATH": "."}}'
    )
    assert not hidden.is_plain_command
    assert call(kind="execute", rawInput={"command": "ls", "cwd": "/repo/src"}).is_plain_command
    assert not call(kind="execute", rawInput={"command": "ls", "cwd": "/"}).is_plain_command
    assert call(kind="execute", title="ls").commands == ()
    assert call(kind="execute", rawInput={"command": ["sh", "-c", "a; b"]}).commands == ("sh -c 'a; b'",)


@pytest.mark.parametrize(
    "more",
    [
        {"commands": ["touch hidden"]},
        {"commands": "touch hidden"},
        {"commands": [{"command": "touch", "args": ["hidden"]}]},
        {"cwd": "/repo", "workdir": "/hidden"},
        {"cwd": "/repo/hidden", "directory": "/repo"},
    ],
)
def test_an_input_that_the_tool_ignores_hides_none_that_it_uses(more):
    request = PermissionRequest(call(kind="execute", rawInput={"command": "ls", **more}), ONCE)
    assert "hidden" in request.dialog.text and request.runs[0] != ("ls",)


def test_nothing_that_lasts_can_be_chosen():
    lasting = [{"optionId": kind, "kind": kind, "name": kind} for kind in ("allow_always", "reject_always")]
    request = PermissionRequest(call(), lasting)
    for choice, text in (("approve", ""), ("answer", "1"), ("answer", "allow_always")):
        with pytest.raises(Refusal):
            request.respond(choice, text)
    assert request.respond("reject") == {"outcome": {"outcome": "cancelled"}}
    widening = {"optionId": "w", "kind": "allow_once", "name": "Yes, and switch to auto mode"}
    assert PermissionRequest(call(), [widening, *ONCE]).respond("approve")["outcome"]["optionId"] == "y"


def test_a_form_is_asked_field_by_field():
    fields = {
        "q0": {"type": "string", "enum": ["a"]},
        "q0_other": {"type": "string"},
        "many": {"type": "array", "items": {"anyOf": [{"const": 1, "title": "One"}, {"const": 2}]}},
        "count": {"type": "integer"},
        "sure": {"type": "boolean"},
        "note": {"type": "string"},
    }
    request = FormRequest(
        {"message": "Say", "requestedSchema": {"properties": fields, "required": ["count"]}}
    )
    first = request.dialog
    assert request.respond("answer", "my own") is None and request.dialog.fingerprint != first.fingerprint
    request.respond("answer", "one, 2")
    with pytest.raises(Refusal, match="whole number"):
        request.respond("answer", "-")
    request.respond("answer", "3")
    request.respond("approve")
    assert request.respond("answer", "-")["content"] == {
        "q0_other": "my own",
        "many": [1, 2],
        "count": 3,
        "sure": True,
    }


@pytest.mark.parametrize(("given", "made"), [(1201, 51), (1001, 44), (1001, 51), (1201, 44)])
def test_tokens_come_to_the_same_however_an_agent_splits_them(given, made):
    usage = {"inputTokens": given, "outputTokens": made, "thoughtTokens": 7, "cachedReadTokens": 200}
    assert list(read_tokens(usage | {"totalTokens": 1252}).values()) == [1001, 51, 200, 0]


def test_counters_that_start_again_are_counted_from_nothing():
    def cost(counter, amount, currency="USD"):
        update = {"sessionUpdate": "usage_update", "cost": {"amount": amount, "currency": currency}}
        return (counter.update(update, replayed=False) or {}).get("cost_usd")

    def tokens(counter, total):
        return counter.turn_ended({"usage": {"inputTokens": total}})

    first = UsageCounter("process", Counters())
    assert [tokens(first, total)["input_tokens"] for total in (10, 25)] == [10, 15]
    assert [cost(first, amount) for amount in (0, 2, 2, 3)] == [None, 2, None, 1]
    second = UsageCounter("process", first.counters)
    assert [cost(second, 0), cost(second, 3.5), cost(second, 9, "EUR"), cost(second, float("nan"))] == [
        None,
        3.5,
        None,
        None,
    ]
    line = tokens(second, 40)
    assert (line["input_tokens"], line["cost_usd"]) == (40, 0)  # Its own price has been given.
    assert tokens(UsageCounter("last-request", Counters()), 5)["estimated"]


def test_keys_may_come_in_pieces_and_a_paste_sends_nothing():
    editor, keys = LineEditor(), "añb\x1b[D\x7f\x1b[200~x\ry\x03\x1b[201~\x05 two\x17\r".encode()
    pieces = [keys[:2], keys[2:6], keys[6:12], keys[12:]]
    assert [act for piece in pieces for act in editor.feed(piece)] == ["began", "enter"]
    assert editor.take() == "ax\nyb"


def test_a_profile_cannot_mix_the_protocol_with_a_prompt_on_the_command_line(tmp_path):
    with pytest.raises(Refusal, match="the prompt goes by the protocol"):
        load_profiles({"claude": {"protocol": "acp"}}, tmp_path)


def test_a_program_of_the_users_own_keeps_a_name_that_a_profile_has_since_taken(tmp_path):
    own = {"command": ["goose", "run", "-t", "{prompt}"], "interactive": False}
    moved = {"command": ["/opt/kimi", "acp"], "protocol": "acp"}
    profiles = load_profiles({"goose": own, "kimi": moved, "qwen": {"env": {"A": "b"}}}, tmp_path)
    assert (profiles["goose"].protocol, profiles["goose"].sandbox.program) == ("terminal", "")
    assert (profiles["kimi"].acp.mode, profiles["qwen"].protocol) == ("default", "acp")


@pytest.mark.parametrize(("name", "command"), [("qwen", ["npx", "qwen", "--acp"]), ("vibe", "/opt/vibe-acp")])
def test_a_command_that_only_moves_the_program_keeps_its_profile(tmp_path, name, command):
    profile = load_profiles({name: {"command": command}}, tmp_path)[name]
    assert (profile.protocol, profile.acp.mode) == ("acp", PROFILES[name].acp.mode)


def test_a_one_process_agent_set_up_as_generic_is_no_fault_of_the_acp_profiles(tmp_path):
    own = {"command": ["mine"], "interactive": False, "prompt_arguments": ["{{ prompt }}"]}
    profiles = load_profiles({"generic": own, "other": {"protocol": "acp", "command": ["x"]}}, tmp_path)
    assert [profiles[name].interactive for name in ("generic", "goose", "other")] == [False, True, True]


KEYS = """content text toolCallId status kind title rawInput rawOutput locations path command commands entries
used size _meta usage cost amount currency inputTokens properties type enum oneOf items const name optionId"""
WORDS = st.sampled_from(["execute", "edit", "completed", "failed", "array", "USD", "allow_once"])
TEXTS = st.text("a 世\n\t\x1b[]2J;\x07\x9b\r\0\ud800*`", max_size=40)
JSON = st.recursive(
    st.none() | st.integers() | st.floats() | WORDS | TEXTS,
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
    max_leaves=8,
)
KINDS = [
    "agent_message_chunk",
    "agent_thought_chunk",
    "tool_call",
    "tool_call_update",
    "plan",
    "usage_update",
]


@settings(max_examples=60)
@given(
    st.sampled_from(KINDS), st.dictionaries(st.sampled_from(KEYS.split()), JSON), TEXTS, st.integers(12, 40)
)
def test_no_message_raises_escapes_or_overflows_the_pane(kind, fields, text, width):
    shown = []
    talk = Conversation(ClientSetup(agent="a", folder="/repo"), shown.append, lambda line: None)
    talk.begin_turn(text)
    update = {"content": {"text": text}, "title": text, "status": "failed", **fields, "sessionUpdate": kind}
    talk.take(update)
    talk.notice_retry({"message": text})
    UsageCounter("session", Counters()).update(update, replayed=False)
    asked = talk.call(update)
    assert asked.is_routine in (True, False)
    form = FormRequest({"message": text, "requestedSchema": {"properties": {"f": fields}}})
    for request in (form, PermissionRequest(asked, [fields])):
        from_json(
            ClientState,
            to_json(ClientState(dialog=request.dialog, commands=getattr(request, "runs", [()])[0])),
        )
        with contextlib.suppress(Refusal):
            request.respond("answer", "1")
    talk.end_turn("end_turn")
    for row in (COLOURS.sub("", row) for passage in shown for row in drawing.passage_rows(passage, width)):
        assert not CONTROLS.search(row) and "\n" not in row and drawing.cells(row) < width


def test_a_long_item_of_a_list_wraps_under_its_own_text():
    rows = drawing.wrapped_rows("- one two three four five six\nseven eight nine ten", 16)
    assert list(rows) == ["- one two three", "  four five six", "seven eight", "nine ten"]


def test_a_request_has_no_second_wording_for_the_console_to_show_over_its_text():
    dialog = PermissionRequest(call(kind="execute", rawInput={"command": "make\nls"}), ONCE).dialog
    assert "make" in dialog.text and not dialog.asks
