"""Prices requests whose agents give no cost."""

import json
import logging
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ....agents.usage import ModelRequest
from ....system.own_programs import module_command
from ....system.programs import run_program

LOOKUP = module_command(f"{__package__}.price_lookup")
PATIENCE = 20.0
FRESH_FOR = 1800  # Some rates change with the hour of the day.
MAX_MODELS = 500  # That are remembered.

log = logging.getLogger(__name__)


class Rates(NamedTuple):
    least_input: int  # With the cache. The last tier that a request reaches prices all of it.
    fee: float
    per_token: list[float]  # Input, output, cache reads, and cache writes for minutes and for an hour.


class ListPrices:
    def __init__(self) -> None:
        self._rates: dict[tuple[str, str], list[Rates]] = {}
        self._period = 0.0

    def learn(self, requests: Iterable[ModelRequest]) -> None:
        """Blocks, if one of their models is new."""
        if not (wanted := {(it.model, it.tier) for it in requests if it.model and it.cost_usd is None}):
            return
        if (period := time.time() // FRESH_FOR) != self._period or len(self._rates) > MAX_MODELS:
            self._rates, self._period = {}, period
        if new := sorted(wanted - self._rates.keys()):
            try:
                outcome = run_program(LOOKUP, timeout=PATIENCE, cwd=Path("/"), input=json.dumps(new).encode())
                found = [[Rates(*tier) for tier in tiers] for tiers in json.loads(outcome.out)]
            except (OSError, ValueError):
                log.exception("Looking up prices failed")
            else:
                self._rates.update(zip(new, found, strict=True))

    def cost(self, request: ModelRequest) -> float | None:
        """None if it is unknown."""
        if request.cost_usd is not None:
            return request.cost_usd
        lasting = request.cache_write_1h_tokens
        cache = (request.cache_read_tokens, request.cache_write_tokens - lasting, lasting)
        counts = (request.input_tokens, request.output_tokens, *cache)
        for tier in reversed(self._rates.get((request.model, request.tier), ())):
            if request.input_tokens + sum(cache) >= tier.least_input:
                return tier.fee + sum(n * rate for n, rate in zip(counts, tier.per_token, strict=True))
        return None if any(counts) else 0
