"""The fixtures are what the real programs wrote, cut short, and what the scripted model billed them.

Each had a subagent, was killed and resumed twice, and but for Gemini CLI compacted its conversation.
"""

import csv
import json
import os
import random
import shutil
from datetime import date, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.agents.captures import PROFILES
from wavedeck.supervisor.agents.usage import COUNTS
from wavedeck.supervisor.engine.agent_jobs import LaunchId
from wavedeck.supervisor.service.runners.agent_sandbox import own_folders
from wavedeck.supervisor.service.runners.metering import meter, usage_sources
from wavedeck.supervisor.service.runners.metering.launch_files import LaunchFiles
from wavedeck.supervisor.service.runners.metering.list_prices import ListPrices
from wavedeck.supervisor.service.runners.metering.meter import Meter
from wavedeck.supervisor.service.runners.metering.usage_setup import usage_file
from wavedeck.supervisor.service.storage.usage_ledger import MeteredLaunch

FIXTURES = Path(__file__).parents[1] / "fixtures/usage"
TRANSCRIPT = ".claude/projects/shop/session.jsonl"
PARENT, SUBAGENT = sorted((FIXTURES / "codex").glob("*.jsonl"))
TODAY = f".codex/sessions/{date.today():%Y/%m/%d}"
PLACES = pytest.mark.parametrize("confined", [True, False], ids=["confined", "unconfined"])


def moment(time):
    return datetime.fromisoformat(f"2027-01-04T{time}Z").timestamp()


def bill(agent):
    rows = list(csv.reader((FIXTURES / agent / "bill.csv").read_text().splitlines()))[1:]
    return [(kind, tuple(map(int, counts))) for kind, *counts in rows]


def billed(agent, *kinds):
    return sorted(counts for kind, counts in bill(agent) if kind in kinds)


class Launch:
    """Its files, and a meter on them whose readings are kept as the ledger keeps them."""

    def __init__(self, top, agent, confined=False, began=0):
        self.home, worktree = top / "home", top / "work"
        place = SimpleNamespace(path=worktree, private=top / "private")
        folder = worktree / ".wavedeck-agent"
        self.exchange = SimpleNamespace(place=place, worktree=worktree, folder=folder, hooks=folder / "hooks")
        self.own = place.private / "agents" / agent if confined else self.home
        self.usage_file = usage_file(place, "ticket")
        self._launch = MeteredLaunch(LaunchId(1, "T-1", "ticket", agent, "work"), 1, "given", confined, began)
        self.requests, self.allowances, self.complaint = {}, {}, ""
        self.restart()

    def restart(self):
        launch, env = self._launch, {"HOME": str(self.home)}
        places = own_folders(self.exchange.place, launch.id.agent, env, confined=True)
        profile = PROFILES[launch.id.agent]
        self.meter = Meter(
            LaunchFiles(launch, profile, self.exchange, env, places if launch.confined else None)
        )

    def append(self, path, content):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(content if isinstance(content, bytes) else json.dumps(content).encode() + b"\n")

    def hook_names(self, name):
        self.append(self.exchange.hooks, {"transcript_path": str(self.home / name)})

    def read(self, ending=False):
        while True:
            for tail in self.meter.files.tails:
                tail.ending = ending
            found = self.meter.read()
            self.requests |= {(it.conversation, it.id): it for it in found.requests}
            self.allowances |= {name: it.used_percent for name, it in found.allowances.items()}
            self.complaint = found.complaint or self.complaint
            if not found.behind:
                names = (*COUNTS, "cache_write_1h_tokens")
                return sorted(tuple(getattr(it, name) for name in names) for it in self.requests.values())

    def samples(self):
        """Where each of its agent's samples belongs."""
        agent = self._launch.id.agent
        if agent == "gemini":
            return {self.usage_file: FIXTURES / "gemini/telemetry.log"}
        if agent == "codex":
            self.hook_names(f"{TODAY}/{PARENT.name}")
            return {self.own / TODAY / sample.name: sample for sample in (PARENT, SUBAGENT)}
        self.hook_names(TRANSCRIPT)
        top = FIXTURES / "claude"
        logs = {(self.own / TRANSCRIPT).parent / it.relative_to(top): it for it in top.rglob("*.jsonl*")}
        return logs | {self.usage_file: top / "status.json"}

    def with_samples(self):
        for path, sample in self.samples().items():
            self.append(path, sample.read_bytes())
        return self


@pytest.fixture
def launch(tmp_path, caplog):
    made = []
    yield lambda *args, **more: made.append(Launch(tmp_path, *args, **more)) or made[-1]
    for each in made:
        each.meter.close()
    assert not caplog.get_records("call"), "a source failed"


@PLACES
@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_each_request_is_read_once_as_it_was_billed(launch, agent, confined):
    launch = launch(agent, confined).with_samples()
    assert launch.read(ending=True) == billed(agent, "turn", "compaction")
    assert launch.allowances == ({} if agent == "gemini" else {"5h": 42, "7d": 17})
    assert not any(it.estimated for it in launch.requests.values())


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_it_is_the_same_however_the_files_grow_and_whenever_the_supervisor_restarts(launch, agent, seed):
    launch, chance = launch(agent), random.Random(seed)
    left = {path: sample.read_bytes() for path, sample in sorted(launch.samples().items())}
    while left:
        path, size = chance.choice(list(left)), chance.choice((1, 40, 700, 5000))
        launch.append(path, left[path][:size])
        if rest := left.pop(path)[size:]:
            left[path] = rest
        if chance.random() < 0.1:
            launch.meter.close()
            launch.restart()
        launch.read()
    assert launch.read(ending=True) == billed(agent, "turn", "compaction")


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_a_line_with_a_wrong_value_anywhere_costs_no_other_line(launch, agent):
    launch, chance = launch(agent), random.Random(1)

    def spoiled(value):
        if isinstance(value, dict) and chance.random() < 0.9:
            return {key: spoiled(inner) if chance.random() < 0.4 else inner for key, inner in value.items()}
        return chance.choice((None, [], {}, -1, 1e400, 10**30, "x", "\0", True))

    for path, sample in launch.samples().items():
        text, indent = sample.read_text(), 2 if agent == "gemini" else None
        pieces = [f"{it}\n}}" for it in text.split("\n}\n")[:-1]] if indent else text.splitlines()
        for piece in pieces * 10 * (sample.name != "status.json"):
            launch.append(path, json.dumps(spoiled(json.loads(piece)), indent=indent).encode() + b"\n")
        launch.append(path, b'\xff{"usage": "token_count"' + b"[" * 9999 + b"\n" + text.encode())
    assert set(launch.read(ending=True)) >= set(billed(agent, "turn", "compaction"))


@pytest.mark.parametrize(
    ("agent", "began", "since"),
    [("claude", "21:57:21", 3), ("codex", "21:57:32", 4), ("gemini", "21:59:20", 3)],
)
def test_what_a_conversation_spent_before_the_launch_is_left_out(launch, agent, began, since):
    launch = launch(agent, began=moment(began)).with_samples()
    assert launch.read(ending=True) == sorted(counts for _, counts in bill(agent)[-since:])


def with_a_title(launch, name="claude-sonnet-5-6[1m]", forget_the_earlier=False):
    """As if the last of the sample's launches had asked for 100 tokens that no log shows."""
    transcript = launch.with_samples().own / TRANSCRIPT
    records = [json.loads(line) for line in transcript.read_text().splitlines()]
    totals = records[-1]["modelUsage"].pop("claude-sonnet-5-6")
    records[-1]["modelUsage"][name] = totals | {"inputTokens": totals["inputTokens"] + 100}
    kept = [it for it in records[:-1] if not (forget_the_earlier and it["type"] == "cost-state")]
    transcript.write_text("".join(json.dumps(it) + "\n" for it in [*kept, records[-1]]))
    return launch


def test_claudes_closing_total_gives_what_its_logs_lack_once_it_has_ended(launch):
    launch = with_a_title(launch("claude", began=moment("21:57:21")))
    logged = launch.read()
    assert len(logged) == 3
    assert launch.read(ending=True) == [(100, 0, 0, 0, 0), *logged]
    launch.restart()
    assert launch.read(ending=True) == [(100, 0, 0, 0, 0), *logged]


@pytest.mark.parametrize("doubt", [{"name": "as-a-gateway-calls-it"}, {"forget_the_earlier": True}])
def test_a_closing_total_that_might_count_something_twice_is_ignored(launch, doubt):
    assert len(with_a_title(launch("claude", began=moment("21:57:21")), **doubt).read(ending=True)) == 3


def test_a_compaction_that_an_older_claude_does_not_log_is_estimated(launch):
    launch = launch("claude")
    launch.hook_names(TRANSCRIPT)
    for line in (FIXTURES / "claude/session.jsonl").read_bytes().splitlines(keepends=True):
        launch.append(launch.own / TRANSCRIPT, line * (b"cost-state" not in line))
    launch.read(ending=True)
    (guess,) = (it for it in launch.requests.values() if it.estimated)
    assert (guess.model, guess.cache_read_tokens, guess.output_tokens) == ("claude-sonnet-5-6", 113396, 3821)


def test_the_blocks_of_one_answer_of_claudes_are_one_request(launch):
    launch = launch("claude")
    launch.hook_names(TRANSCRIPT)
    record = json.loads((FIXTURES / "claude/session.jsonl").read_text().splitlines()[0])
    for output in (1, 1, 695):
        record["message"]["usage"]["output_tokens"] = output
        launch.append(launch.own / TRANSCRIPT, record)
    assert launch.read() == [bill("claude")[1][1]]


def test_codex_is_priced_for_the_tier_that_it_asks_for(launch):
    (launch := launch("codex").with_samples()).read()
    (prices := ListPrices()).learn(requests := launch.requests.values())
    listed = sum(
        a * 2 + b * 10 + c * 0.2 + d * 2.5 for a, b, c, d, _ in billed("codex", "turn", "compaction")
    )
    assert sum(map(prices.cost, requests)) == pytest.approx(2 * listed / 1e6)


def test_another_conversations_rollout_of_that_day_is_not_taken_for_a_subagents(launch):
    launch = launch("codex").with_samples()
    other = (
        SUBAGENT.read_bytes()
        .replace(b"0c2f-7490", b"0c2f-7491")
        .replace(b'"response_id":"', b'"response_id":"x')
    )
    launch.append(launch.own / TODAY / SUBAGENT.name.replace("0e80", "0e81"), other)
    assert launch.read(ending=True) == billed("codex", "turn", "compaction")


def test_an_older_codex_is_read_by_its_counts_which_repeat(launch):
    launch = launch("codex")
    for path, sample in launch.samples().items():
        for line in sample.read_bytes().splitlines(keepends=True):
            launch.append(path, line * 2 * (json.loads(line)["type"] != "token_usage_record"))
    assert launch.read(ending=True) == billed("codex", "turn", "compaction")


def test_a_confined_agent_gets_nothing_of_the_operators_read_by_a_name_or_a_link(launch):
    launch = launch("claude", confined=True)
    shutil.copytree(FIXTURES / "claude", operators := (launch.home / TRANSCRIPT).parent)
    launch.hook_names(TRANSCRIPT)
    assert launch.read() == []
    (own := (launch.own / TRANSCRIPT).parent).mkdir(parents=True)
    launch.usage_file.parent.mkdir()
    launch.usage_file.symlink_to(operators / "status.json")
    (own / "session").symlink_to(operators / "session")
    os.mkfifo(own / "session.jsonl")
    assert launch.read(ending=True) == []
    assert not launch.allowances


def test_an_endless_log_is_given_up_with_a_word(launch, monkeypatch):
    monkeypatch.setattr(meter, "MAX_LOG_BYTES", 3 << 20)
    launch = launch("gemini").with_samples()
    os.truncate(launch.usage_file, 1 << 40)
    assert launch.read(ending=True) == billed("gemini", "turn")
    assert "over the limit" in launch.complaint


def test_an_agent_at_rest_is_searched_for_subagents_ever_less_often(launch, monkeypatch):
    launch, now, searches = launch("claude").with_samples(), 0, []
    monkeypatch.setattr(usage_sources, "time", SimpleNamespace(monotonic=lambda: now))
    launch.read()
    monkeypatch.setattr(launch.meter.files, "names_in", lambda _: searches.append(now) or [])
    for now in range(100):  # noqa: B007
        launch.read()
    launch.hook_names(TRANSCRIPT)
    launch.read()
    assert searches == [0, 5, 10, 20, 40, 70, 99]


def test_subagents_logs_are_not_held_open(launch):
    launch = launch("claude").with_samples()
    for number in range(300):
        launch.append((launch.own / TRANSCRIPT).with_suffix("") / f"subagents/agent-{number}.jsonl", {})
    before = len(os.listdir("/dev/fd"))
    assert launch.read() == billed("claude", "turn", "compaction")
    assert len(os.listdir("/dev/fd")) <= before + 2


@PLACES
def test_geminis_telemetry_is_emptied_once_it_is_large_and_nothing_is_lost(launch, monkeypatch, confined):
    monkeypatch.setattr(usage_sources, "LARGEST_TELEMETRY", 3000)
    launch, sizes = launch("gemini", confined), []
    for line in (FIXTURES / "gemini/telemetry.log").read_bytes().split(b'"attributes"'):
        launch.append(launch.usage_file, b'"attributes"' * bool(sizes) + line)
        launch.read()
        launch.read()
        sizes.append(launch.usage_file.stat().st_size)
    assert max(sizes) <= 3000
    assert launch.read(ending=True) == billed("gemini", "turn")


@PLACES
def test_geminis_chats_give_what_its_telemetry_had_yet_to_write_and_nothing_twice(launch, confined):
    launch = launch("gemini", confined)
    shutil.copytree(FIXTURES / "gemini/chats", launch.own / ".gemini/tmp/t-1/chats")
    launch.append(launch.own / ".gemini/projects.json", {"projects": {str(launch.exchange.worktree): "t-1"}})
    launch.append(launch.usage_file, (FIXTURES / "gemini/telemetry.log").read_bytes()[:-4000])
    assert launch.read(ending=True) == billed("gemini", "turn")
    assert not any(it.estimated for it in launch.requests.values())


def test_without_telemetry_of_ours_geminis_chats_give_an_estimate(launch):
    launch = launch("gemini")
    shutil.copytree(FIXTURES / "gemini/chats", launch.home / ".gemini/tmp/t-1/chats")
    launch.append(launch.home / ".gemini/projects.json", {"projects": {str(launch.exchange.worktree): "t-1"}})
    assert launch.read() == billed("gemini", "turn")
    assert all(it.estimated for it in launch.requests.values())


def test_aiders_requests_are_estimates_and_a_cost_of_nothing_is_unknown(launch):
    launch = launch("aider")
    for model, cost in (("None", 0), ("openai/REDACTED", 0), ("gpt-4.1", 0.25)):
        told = {
            "main_model": model,
            "prompt_tokens": 2326,
            "completion_tokens": 2,
            "cost": cost,
            "total_cost": 9,
        }
        launch.append(launch.usage_file, {"event": "message_send", "properties": told, "time": 1799099839})
    assert launch.read() == [(2326, 2, 0, 0, 0)] * 3
    told = [(it.model, it.cost_usd, it.estimated) for it in launch.requests.values()]
    assert told == [("given", None, True), ("given", None, True), ("gpt-4.1", 0.25, True)]


def test_without_a_log_of_ours_aiders_chat_is_read_from_this_launch_on(launch):
    launch = launch("aider", began=datetime(2027, 1, 4, 22).timestamp())
    chat = """
# aider chat started at 2027-01-04 21:00:00
> Tokens: 9.9k sent, 9 received.
# aider chat started at 2027-01-04 22:00:01
> Main model: claude-sonnet-4-5 with diff edit format, infinite output
> Tokens: 2.3k sent, 51 received. Cost: $0.0077 message, $0.0077 session.
> Tokens: 12k sent, 1.5k cache write, 8.0k cache hit, 1.1k received.
"""
    launch.append(launch.exchange.folder / "chat.md", chat.encode())
    assert launch.read() == [(2300, 51, 0, 0, 0), (2500, 1100, 8000, 1500, 0)]
    assert {it.model for it in launch.requests.values()} == {"claude-sonnet-4-5"}
