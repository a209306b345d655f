"""Reads what requests cost from the agents' own logs, a line at a time. Any line may be torn or forged.

Each reader takes the lines of one file in order, and leaves out what came before the launch `began`.
"""

import json
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from .conversation_logs import FAULTS
from .usage import COUNTS, Allowance, ModelRequest

UsageEntry = ModelRequest | Allowance

MOST_MODELS, MOST_COMPACTIONS = 64, 1000
LARGEST_ATTRIBUTES = 64 << 10
CLAUDE_WINDOWS = {"five_hour": "5h", "seven_day": "7d"}
CLAUDE_TOTALS = {
    "inputTokens": "input_tokens",
    "outputTokens": "output_tokens",
    "cacheReadInputTokens": "cache_read_tokens",
    "cacheCreationInputTokens": "cache_write_tokens",
    "cacheCreationEphemeral1hInputTokens": "cache_write_1h_tokens",
}
CLAUDE_COUNTS = (*COUNTS, "cache_write_1h_tokens")


class LogReader:
    MARKS: tuple[bytes, ...] = ()  # A line with none of these is not parsed.

    def __init__(self, began: float) -> None:
        self.began = began

    def read(self, lines: Iterable[bytes]) -> Iterator[UsageEntry]:
        for line in lines:
            if any(mark in line for mark in self.MARKS):
                with suppress(*FAULTS, OSError):
                    yield from self._readings(json.loads(line))

    def _readings(self, record: Any) -> Iterator[UsageEntry]:
        raise NotImplementedError

    def _is_new(self, timestamp: str) -> bool:
        return datetime.fromisoformat(timestamp).timestamp() >= self.began


class ClaudeTotals:
    """Of all the logs of one launch. Its titles and other small requests show only in a closing total."""

    def __init__(self, began: float) -> None:
        self.began = began
        self.logged: dict[str, Counter[str]] = defaultdict(Counter)  # By model.
        # By when a total began to run, which resuming carries on unless the agent was killed.
        self.before: dict[int, dict[str, Counter[str]]] = {}
        self.after: dict[int, dict[str, Counter[str]]] = {}
        # Older releases log of a compaction only that it happened, and how large the context was.
        self.guessed: deque[ModelRequest] = deque(maxlen=MOST_COMPACTIONS)
        self.logs_calls = False

    def unlogged(self) -> Iterator[ModelRequest]:
        """Ask only when all the logs have been read to their ends."""
        if not (self.after or self.logs_calls):
            yield from self.guessed
        spent: dict[str, Counter[str]] = defaultdict(Counter)
        for start, models in self.after.items():
            if start < self.began * 1000 and start not in self.before:
                return  # It holds an unknown amount from before the launch.
            for model, counts in models.items():
                spent[model] += counts - self.before.get(start, {}).get(model, Counter())
        # A gateway may answer under another name than it was asked by, and all would then count twice.
        if self.logged.keys() <= spent.keys():
            for model, counts in spent.items():
                with suppress(*FAULTS):
                    if rest := counts - self.logged[model]:
                        rest["cache_write_1h_tokens"] = min(
                            rest["cache_write_1h_tokens"], rest["cache_write_tokens"]
                        )
                        name = f"unlogged {model} {sorted(spent[model].items())}"
                        given: dict[str, Any] = dict(rest)
                        yield ModelRequest(name, model, conversation=f"claude {min(self.after)}", **given)


class ClaudeLog(LogReader):
    """A transcript, a subagent's, or the record of the calls that are in neither, such as a compaction."""

    MARKS = (b'"usage"', b'"model_call"', b'"cost-state"', b'"compact_boundary"')

    def __init__(self, totals: ClaudeTotals) -> None:
        super().__init__(totals.began)
        self._totals = totals
        self._asked = ""  # The model of the call that awaits its answer.
        self._last: ModelRequest | None = None
        self._in_launch = False  # A total bears no time, so it goes by the request before it.

    def _readings(self, record: Any) -> Iterator[UsageEntry]:
        match record:
            case {"type": "assistant", "message": {"id": name, "model": model, "usage": usage}}:
                # There is a line for each block of an answer. A gateway may give every answer one id.
                name = f"{name} {record.get('requestRef') or record.get('requestId')}"
                yield from self._request(record, name, model, usage)
            case {"attachment": {"type": "model_call", "sent": {"model": model}}}:
                self._asked, self._totals.logs_calls = model, True
            case {"attachment": {"type": "model_call", "came": {"usage": usage}}}:
                yield from self._request(record, record["uuid"], self._asked, usage)
            case {"type": "cost-state", "startTime": int(start), "modelUsage": dict(models)}:
                self._note_total(start, models)
            case {"compactMetadata": {"preTokens": read} as sizes} if self._is_new(record["timestamp"]):
                model, written = self._last.model if self._last else "", sizes.get("postTokens", 0)
                self._totals.guessed.append(
                    ModelRequest(
                        record["uuid"], model, 0, written, read, estimated=True, conversation="claude"
                    )
                )

    def _request(self, record: Any, name: str, model: str, usage: Any) -> Iterator[ModelRequest]:
        written = usage.get("cache_creation_input_tokens") or 0
        request = ModelRequest(
            name,
            model,
            usage["input_tokens"],
            usage["output_tokens"],
            usage.get("cache_read_input_tokens") or 0,
            written,
            cache_write_1h_tokens=min(
                (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0, written
            ),
            conversation="claude",  # A fork of a conversation repeats its lines.
            tier="fast" if usage.get("speed") == "fast" else "",
        )
        if not any(getattr(request, count) for count in COUNTS):
            return  # Its own words, such as an error.
        self._in_launch = self._is_new(record["timestamp"])
        if self._in_launch and request != self._last:
            logged = self._totals.logged
            if model in logged or len(logged) < MOST_MODELS:
                again = self._last if self._last and self._last.id == name else None
                logged[model] += _counts(request) - _counts(again)
            self._last = request
            yield request

    def _note_total(self, start: int, models: Any) -> None:
        total: dict[str, Counter[str]] = defaultdict(Counter)
        for model, counts in list(models.items())[:MOST_MODELS]:
            named = {ours: int(counts.get(theirs, 0)) for theirs, ours in CLAUDE_TOTALS.items()}
            total[model.partition("[")[0]].update(named)  # As in claude-opus-4-6[1m].
        kept = self._totals.after if self._in_launch else self._totals.before
        kept[start] = total
        if len(kept) > MOST_MODELS:
            del kept[next(iter(kept))]


def _counts(request: ModelRequest | None) -> Counter[str]:
    return Counter({name: getattr(request, name) for name in CLAUDE_COUNTS} if request else {})


def claude_allowances(status: bytes) -> Iterator[Allowance]:
    """From what its status line is given."""
    for key, window in CLAUDE_WINDOWS.items():
        with suppress(*FAULTS):
            limit = json.loads(status)["rate_limits"][key]
            yield Allowance(window, limit["used_percentage"], limit.get("resets_at"))


class CodexLog(LogReader):
    """The rollout of a conversation, or of a subagent."""

    MARKS = (b'"token_usage_record"', b'"token_count"', b'"thread_settings_applied"', b'"turn_context"')

    def __init__(self, began: float) -> None:
        super().__init__(began)
        self._model = self._tier = ""
        self._has_records = False  # Older releases write none.

    def _readings(self, record: Any) -> Iterator[UsageEntry]:
        payload, is_new = record["payload"], self._is_new(record["timestamp"])
        match payload["type"] if record["type"] == "event_msg" else record["type"]:
            case "turn_context":
                self._model = payload["model"]
            case "thread_settings_applied":
                self._tier = payload["thread_settings"].get("service_tier") or ""
            case "token_usage_record":
                self._has_records = True
                if is_new:
                    # A local server may give its answers no ids of their own.
                    name = f"{payload['response_id']} {payload['thread_token_usage']['total_tokens']}"
                    yield self._request(name, payload.get("model") or self._model, payload["usage"])
            case "token_count" if is_new:
                # These events repeat, with the same total. One after a compaction has no input.
                info = None if self._has_records else payload["info"]
                if info and info["last_token_usage"]["input_tokens"]:
                    name = json.dumps(list(info["total_token_usage"].values()))
                    yield self._request(name, self._model, info["last_token_usage"])
                yield from _codex_allowances(payload["rate_limits"])

    def _request(self, name: str, model: str, usage: Any) -> ModelRequest:
        read, written = usage["cached_input_tokens"], usage.get("cache_write_input_tokens") or 0
        fresh = max(usage["input_tokens"] - read - written, 0)
        # A subagent that is forked from its parent begins with a copy of the parent's lines.
        return ModelRequest(
            name, model, fresh, usage["output_tokens"], read, written, conversation="codex", tier=self._tier
        )


def _codex_allowances(limits: Any) -> Iterator[Allowance]:
    if limits and limits.get("limit_id") in (None, "codex"):  # Others are for one model.
        for limit in filter(None, (limits.get("primary"), limits.get("secondary"))):
            hours = round(limit["window_minutes"] / 60)
            window = f"{hours}h" if hours % 24 else f"{hours // 24}d"
            yield Allowance(window, limit["used_percent"], limit.get("resets_at"))


def codex_conversation(rollout_start: bytes) -> str | None:
    """That of a rollout, which a subagent shares with its parent. None while too little is written."""
    found = re.search(rb'"(?:session_id|parent_thread_id)": ?"([^"]+)"', rollout_start)
    if found:
        return found[1].decode(errors="replace")
    return "" if b'"cwd"' in rollout_start else None


class GeminiTelemetry(LogReader):
    """Indented JSON objects, end to end. Only their `attributes` are gathered, and only while small."""

    MARKS = (b'"gemini_cli.api_response"',)

    def __init__(self, began: float) -> None:
        super().__init__(began)
        self._gathered: bytearray | None = None
        self._alike: Counter[str] = Counter()

    def read(self, lines: Iterable[bytes]) -> Iterator[UsageEntry]:
        return super().read(self._attributes(lines))

    def _attributes(self, lines: Iterable[bytes]) -> Iterator[bytes]:
        for line in lines:
            if line == b'  "attributes": {':
                self._gathered = bytearray(b"{")
            elif self._gathered is None:
                continue
            elif line.startswith(b"  }"):
                whole, self._gathered = bytes(self._gathered), None
                yield whole + b"}"
            elif len(self._gathered) + len(line) <= LARGEST_ATTRIBUTES:
                self._gathered += line
            else:
                self._gathered = None

    def _readings(self, record: Any) -> Iterator[UsageEntry]:
        if record["event.name"] == "gemini_cli.api_response" and self._is_new(record["event.timestamp"]):
            kinds = ("input", "cached_content", "tool", "output", "thoughts")
            counts = [record.get(f"{kind}_token_count") or 0 for kind in kinds]
            request = _gemini_request(record["model"], counts)
            self._alike[request.id] += 1
            times = self._alike[request.id]
            yield request if times == 1 else replace(request, id=f"{request.id} {times}")


class GeminiChat(LogReader):
    """It lacks routing and compaction, but is written at once, and telemetry only a second later."""

    MARKS = (b'"tokens"',)

    def _readings(self, record: Any) -> Iterator[UsageEntry]:
        if record["type"] == "gemini" and self._is_new(record["timestamp"]):
            counts = [
                record["tokens"].get(kind) or 0 for kind in ("input", "cached", "tool", "output", "thoughts")
            ]
            yield _gemini_request(record["model"], counts)


def _gemini_request(model: str, counts: list[int]) -> ModelRequest:
    """Its two records have no id in common, so a request is known by its counts."""
    prompt, cached, tools, answer, thoughts = counts
    fresh = max(prompt - cached, 0) + tools
    return ModelRequest(str(counts), model, fresh, answer + thoughts, cached, conversation="gemini")


class AiderAnalytics(LogReader):
    """While it streams, aider counts the tokens itself. The log does not say whether it did."""

    MARKS = (b'"message_send"',)
    _sent = 0

    def _readings(self, record: Any) -> Iterator[UsageEntry]:
        if record["event"] == "message_send" and record["time"] >= int(self.began):
            told = record["properties"]
            model = told.get("main_model", "None")
            self._sent += 1
            yield ModelRequest(
                f"{record['time']} {self._sent}",
                "" if model == "None" or model.endswith("/REDACTED") else model,
                told["prompt_tokens"],
                told["completion_tokens"],
                cost_usd=told["cost"] or None,  # It has 0 for a model whose price it lacks.
                estimated=True,
            )


class AiderChat(LogReader):
    """What it showed of each answer, to two or three digits. One file holds all its launches."""

    STARTED = re.compile(rb"# aider chat started at ([\d :-]{19})")
    MODEL = re.compile(rb"> (?:Main model|Model): (\S{1,200}) with ")
    FIGURE = re.compile(rb"(\d{1,9}(?:\.\d{1,3})?)(k?) (sent|received|cache hit|cache write)")

    def __init__(self, began: float) -> None:
        super().__init__(int(began))
        self._started = self._model = ""
        self._sent = 0

    def read(self, lines: Iterable[bytes]) -> Iterator[UsageEntry]:
        for line in lines:
            with suppress(*FAULTS, OSError):
                if found := self.STARTED.match(line):
                    self._started, self._sent = found[1].decode(), 0
                elif found := self.MODEL.match(line):
                    self._model = found[1].decode()
                elif line.startswith(b"> Tokens: ") and self._is_new(self._started):
                    yield self._request(line[:200])

    def _request(self, line: bytes) -> ModelRequest:
        shown = {kind: round(float(n) * (1000 if k else 1)) for n, k, kind in self.FIGURE.findall(line)}
        read, written = shown.get(b"cache hit", 0), shown.get(b"cache write", 0)
        fresh, output = max(shown[b"sent"] - read - written, 0), shown[b"received"]
        self._sent += 1
        name = f"{self._started} {self._sent}"
        return ModelRequest(name, self._model, fresh, output, read, written, estimated=True)
