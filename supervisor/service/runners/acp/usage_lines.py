"""Turns the tokens and cost that an agent reports into `Usage` lines, each for what is new."""

import secrets
from typing import Any

from pydantic import BaseModel, Field

from ....agents.profile import TokenCounts
from .untrusted import table

Tokens = dict[str, int]
LARGEST = 10**15


class Counters(BaseModel):
    """The running totals that have been passed on. They outlast the launch, as the agent's may."""

    conversation: str = ""
    prefix: str = Field(default_factory=lambda: f"acp-{secrets.token_hex(6)}")
    lines: int = 0
    cost: float = 0
    tokens: Tokens = {}


def _number(value: object) -> float:
    return value if isinstance(value, int | float) and 0 <= value < LARGEST else 0


def read_tokens(usage: dict[str, Any]) -> Tokens:
    """Agents differ on whether the input holds the cache, and the output the thoughts. The total tells."""

    def count(*names: str) -> int:
        return max(int(_number(usage.get(name))) for name in names)

    given, made = count("inputTokens", "promptTokens"), count("outputTokens", "completionTokens")
    read, written = count("cachedReadTokens", "cachedTokens"), count("cachedWriteTokens")
    beyond, thoughts = count("totalTokens") - given - made, count("thoughtTokens")
    if beyond >= read + written or given < read + written:
        beyond -= read + written
    else:
        given -= read + written
    made += thoughts if beyond >= thoughts else 0
    counts = {"input": given, "output": made, "cache_read": read, "cache_write": written}
    return {f"{name}_tokens": count for name, count in counts.items()} if any(counts.values()) else {}


class UsageCounter:
    def __init__(self, counts: TokenCounts, counters: Counters) -> None:
        self._counts, self.counters = counts, counters
        self.model = ""
        self._by_request = False
        if counts == "process":
            counters.tokens, counters.cost = {}, 0

    def update(self, update: dict[str, Any], *, replayed: bool) -> dict[str, Any] | None:
        meta = table(update.get("_meta"))
        if update.get("sessionUpdate") != "usage_update":
            if replayed or not (tokens := read_tokens(table(meta.get("usage")))):
                return None
            self._by_request = True
            return self._line(tokens, 0)
        # Totals that come with a replay hold what the last launch spent and had no time to tell.
        tokens = self._added(read_tokens(meta)) if self._counts == "session" else {}
        cost = table(update.get("cost"))
        total = _number(cost.get("amount")) if cost.get("currency") == "USD" else 0
        spent = total - self.counters.cost if total >= self.counters.cost else total
        self.counters.cost = total or self.counters.cost
        return self._line(tokens, spent)

    def turn_ended(self, response: dict[str, Any]) -> dict[str, Any] | None:
        if self._by_request:
            return None
        tokens = read_tokens(table(response.get("usage")))
        return self._line(self._added(tokens) if self._counts in ("process", "session") else tokens, 0)

    def _added(self, totals: Tokens) -> Tokens:
        before = self.counters.tokens
        if not totals:
            return {}
        self.counters.tokens = totals
        if sum(totals.values()) < sum(before.values()):  # It counts from nothing again.
            return totals
        return {name: max(total - before.get(name, 0), 0) for name, total in totals.items()}

    def _line(self, tokens: Tokens, cost: float) -> dict[str, Any] | None:
        if not (cost or any(tokens.values())):
            return None
        self.counters.lines += 1
        line: dict[str, Any] = {
            "hook_event_name": "Usage",
            "id": f"{self.counters.prefix}-{self.counters.lines}",
            "model": self.model,
            **{f"{name}_tokens": 0 for name in ("input", "output", "cache_read", "cache_write")},
            **tokens,
        }
        if self.counters.cost:  # Even 0, or tokens that it has priced would be priced again.
            line["cost_usd"] = round(cost, 10)
        elif self._counts in ("", "last-request") and not self._by_request:
            line["estimated"] = True
        return line
