"""Cline and Kimi tell no usage by the protocol. The records here have the shape of the real programs'."""

import json

from tests.runners.test_usage_sources import PLACES, Launch


def started(tmp_path, agent, confined):
    launch = Launch(tmp_path, agent, confined, began=2)
    launch.append(launch.exchange.hooks, {"hook_event_name": "SessionStart", "session_id": "mine"})
    launch.meter.files.hooks.ending = True
    return launch


def counted(launch):
    launch.read(ending=True)
    return [
        (it.model, it.input_tokens, it.output_tokens, it.cache_read_tokens, it.cost_usd)
        for it in launch.requests.values()
    ]


@PLACES
def test_kimi_is_counted_from_the_logs_of_its_session_since_the_launch(tmp_path, confined):
    launch = started(tmp_path, "kimi", confined)
    logs = [("mine", "main", 1000), ("mine", "main", 3000), ("mine", "sub", 3000), ("other", "main", 4000)]
    for session, agent, time in logs:
        usage = {"inputOther": time, "output": 5, "inputCacheRead": 7, "inputCacheCreation": 0}
        record = {"type": "usage.record", "agentId": agent, "model": "m", "usage": usage, "time": time}
        log = launch.own / f".kimi-code/sessions/wd_shop/{session}/agents/{agent}/wire.jsonl"
        launch.append(log, b'{"type": "usage.record", "time": 9000}\n')
        launch.append(log, record)
    assert counted(launch) == counted(launch) == [("m", 3000, 5, 7, None)] * 2
    assert len({it.id for it in launch.requests.values()}) == 2


@PLACES
def test_cline_is_counted_once_though_it_rewrites_its_messages(tmp_path, confined):
    def answer(time, **more):
        metrics = {"inputTokens": 107, "outputTokens": 5, "cacheReadTokens": 7, **more}
        return {"id": f"m{time}", "ts": time, "modelInfo": {"id": "m"}, "metrics": metrics}

    launch = started(tmp_path, "cline", confined)
    file = launch.own / ".cline/data/sessions/mine/mine.messages.json"
    launch.append(file, b'{"messages": [{"id"')
    assert counted(launch) == []
    messages = [answer(1000), {"id": "asked", "ts": 2500}]
    for new in (answer(3000, cost=0), answer(4000, cost=0.5)):
        messages.append(new)
        file.write_text(json.dumps({"messages": messages}))
        found = counted(launch)
    assert found == [("m", 100, 5, 7, None), ("m", 100, 5, 7, 0.5)]
