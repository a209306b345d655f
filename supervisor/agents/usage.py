"""What agents spend: one request to a model, a sum of requests, and a subscription's allowance."""

import json
from dataclasses import dataclass
from typing import Any

COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
# For one request. Each is far beyond any real one, and keeps sums exact.
MAX_TOKENS = 10_000_000_000
MAX_DOLLARS = 1_000_000
MAX_ID, MAX_MODEL, MAX_WINDOW = 1000, 200, 20
MAX_PERCENT, MAX_TIME = 1000, 1e11


class BadUsage(ValueError):
    """Says which field is wrong, and never what it held."""


def _check_number(name: str, value: object, most: float, kind: Any = int | float) -> None:
    if isinstance(value, bool) or not isinstance(value, kind) or not 0 <= value <= most:
        raise BadUsage(f"{name} must be a {'whole ' * (kind is int)}number from 0 to {most:,.0f}")


def _check_text(name: str, value: object, least: int, most: int) -> None:
    if not (isinstance(value, str) and least <= len(value) <= most and value.isprintable()):
        raise BadUsage(f"{name} must be text of {least} to {most:,} printable characters")


@dataclass(frozen=True, slots=True)
class ModelRequest:
    """Raises `BadUsage` for any value that is out of bounds. One that is told again can only grow."""

    id: str
    model: str = ""  # Empty for the one that the launch was given.
    input_tokens: int = 0  # Without the cache.
    output_tokens: int = 0  # With reasoning.
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None  # None for the model's list price.
    estimated: bool = False  # The agent counted the tokens itself.
    cache_write_1h_tokens: int = 0  # The part of the cache writes that lasts an hour, and costs more.
    # Within which the id is unique. Empty for the launch's own, which a resumed launch carries on.
    conversation: str = ""
    tier: str = ""  # Of service, such as "priority" or "fast", which may have prices of its own.

    def __post_init__(self) -> None:
        _check_text("id", self.id, 1, MAX_ID)
        _check_text("session_id", self.conversation, 0, MAX_ID)
        _check_text("model", self.model, 0, MAX_MODEL)
        _check_text("tier", self.tier, 0, MAX_WINDOW)
        for name in COUNTS:
            _check_number(name, getattr(self, name), MAX_TOKENS, int)
        _check_number("cache_write_1h_tokens", self.cache_write_1h_tokens, self.cache_write_tokens, int)
        if self.cost_usd is not None:
            _check_number("cost_usd", self.cost_usd, MAX_DOLLARS)


@dataclass(frozen=True, slots=True)
class Allowance:
    """How much of one of a subscription's limits is used. Raises `BadUsage` likewise."""

    window: str  # As it is shown: "5h", "7d".
    used_percent: float
    resets_at: float | None = None  # Seconds since the epoch.

    def __post_init__(self) -> None:
        _check_text("window", self.window, 1, MAX_WINDOW)
        _check_number("used_percent", self.used_percent, MAX_PERCENT)
        if self.resets_at is not None:
            _check_number("resets_at", self.resets_at, MAX_TIME)


@dataclass(frozen=True, slots=True)
class UsageSum:
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    dollars: float = 0  # Of the requests whose price is known.
    requests: int = 0
    unpriced: int = 0  # These two count requests.
    estimated: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens + self.cache_read_tokens + self.cache_write_tokens

    def __add__(self, other: "UsageSum") -> "UsageSum":
        return self._with(other, 1)

    def __sub__(self, other: "UsageSum") -> "UsageSum":
        return self._with(other, -1)

    def _with(self, other: "UsageSum", sign: int) -> "UsageSum":
        # Rounded, so that fifty requests of ten cents reach five dollars.
        return UsageSum(*(round(getattr(self, n) + sign * getattr(other, n), 9) for n in self.__slots__))


NO_USAGE = UsageSum()


def parse_usage_line(line: bytes) -> ModelRequest | Allowance | None:
    """A line of the hooks' file. None if it is of something else; `BadUsage` if it is ours, and wrong."""
    if b'"Usage"' not in line and b'"Allowance"' not in line:
        return None
    try:
        payload = json.loads(line)
        name = payload["hook_event_name"]
    except (KeyError, TypeError):
        return None
    except (ValueError, RecursionError):
        if b'"hook_event_name":"Usage"' in line.replace(b" ", b""):
            raise BadUsage("it must be one JSON object") from None
        return None
    given = {key: _whole(value) for key, value in payload.items() if value is not None}
    if name == "Allowance":
        return Allowance(given.get("window", ""), given.get("used_percent", -1), given.get("resets_at"))
    if name != "Usage":
        return None
    optional = ("model", *COUNTS, "cost_usd", "cache_write_1h_tokens")
    return ModelRequest(
        _as_text(given.get("id", "")),
        conversation=_as_text(given.get("session_id", "")),
        estimated=given.get("estimated") is True,
        **{key: given[key] for key in optional if key in given},
    )


def _whole(value: Any) -> Any:
    """Some languages write every number with a point."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value
