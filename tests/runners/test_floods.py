"""What an agent can write without end."""

import json
import tracemalloc
from datetime import datetime

from wavedeck.supervisor.agents.hooks import HookLog
from wavedeck.supervisor.agents.screen.usage_limits import seconds_left
from wavedeck.supervisor.agents.states import Dialog

MIB = 1 << 20


def request(command):
    given = {"hook_event_name": "PermissionRequest", "tool_name": "Bash", "tool_input": {"command": command}}
    return json.dumps(given).encode() + b"\n"


def test_an_endless_line_and_endless_requests_take_little_memory():
    log = HookLog()
    tracemalloc.start()
    for number in range(300):
        log.feed(request(f"{number} " + "a" * 90_000))
    for _ in range(40):
        log.feed(b"x" * MIB)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * MIB and log.skipped == 1
    assert [event.command for event in log.feed(b"x\n" + request("ls"))] == ["ls"]
    assert log.pending_request(Dialog("permission", "ls")).command == "ls"


async def test_endless_events_make_an_agent_stuck(rig):
    rig.shell_agent('yes "{}" | head -n 250000 >> .wavedeck-agent/hooks.jsonl; read line', interactive=False)
    assert "limit of 200,000 lines" in (await rig.seen(await rig.start(), "stuck")).detail


def test_a_usage_limit_ends():
    assert seconds_left(f"retry in {'9' * 400}h", datetime.now) == 31 * 86400
