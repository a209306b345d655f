"""A program that prints models' rates. The price list takes 20 MB, which the supervisor never carries."""

import json
import sys
from contextlib import suppress

from genai_prices import Usage, calc_price
from genai_prices.types import PriceCalculation, TieredPrices

from .list_prices import Rates


def _calculate(usage: Usage, name: str, provider: str | None, service: str) -> PriceCalculation:
    # OpenAI's word, and Anthropic's.
    context = {"service_tier": service, "speed": service} if service else None
    return calc_price(usage, name, provider_id=provider, price_context=context)


def _price(name: str, provider: str | None, service: str, *counts: int) -> float:
    plain, output, read, write, write_1h = counts
    usage = Usage(
        input_tokens=plain + read + write + write_1h,
        output_tokens=output,
        cache_read_tokens=read,
        cache_write_tokens=write + write_1h,
        cache_write_1h_tokens=write_1h,
    )
    return float(_calculate(usage, name, provider, service).total_price)


def _tiers(name: str, provider: str | None, service: str) -> list[Rates]:
    """A price is linear between two thresholds of input, so a token more of each kind gives its rate."""
    prices = vars(_calculate(Usage(), name, provider, service).model_price).values()
    thresholds = {tier.start + 1 for it in prices if isinstance(it, TieredPrices) for tier in it.tiers}
    tiers = []
    for least in sorted({0} | thresholds):
        base = _price(name, provider, service, least, 0, 0, 0, 0)
        probes = ([least * (kind == 0) + (kind == more) for kind in range(5)] for more in range(5))
        rates = [round(_price(name, provider, service, *counts) - base, 14) for counts in probes]
        tiers.append(Rates(least, round(base - least * rates[0], 7), rates))
    return tiers


def rates_of(model: str, service: str = "") -> list[Rates]:
    """Empty if the model is unknown. Its name may begin with its provider's, as in openai/gpt-4.1."""
    provider, _, rest = model.partition("/")
    if provider.startswith(("ollama", "lm_studio", "lmstudio")):
        return []  # It runs on the user's own machine, whatever a vendor would ask for it.
    names = [(rest, provider)] * bool(rest) + [(model, None), (model.rpartition("/")[2], None)]
    for name, among in names:
        with suppress(LookupError, ValueError):
            return _tiers(name, among, service)
    return []


if __name__ == "__main__":
    json.dump([rates_of(*wanted) for wanted in json.load(sys.stdin)], sys.stdout)
