"""The words for what was spent, in the commands and in the console. Cheap to import."""

import time

from ..supervisor.budget import dollars_text, tokens_text
from ..supervisor.service.api.views import AllowanceView, BudgetView, UsageView
from .text import count, one_line


def all_tokens(usage: UsageView) -> int:
    cached = usage["cache_read_tokens"] + usage["cache_write_tokens"]
    return usage["input_tokens"] + usage["output_tokens"] + cached


def cost_figure(usage: UsageView, unknown: str = "unknown") -> str:
    """$1.24; ~$1.24 for an estimate; $1.24+? if a part is unknown; empty if nothing was told."""
    if not usage["requests"]:
        return ""
    if usage["unpriced"] and not usage["priced_usd"]:
        return unknown
    return "~" * usage["estimated"] + dollars_text(usage["priced_usd"]) + "+?" * bool(usage["unpriced"])


def tokens_figure(usage: UsageView) -> str:
    return "~" * usage["estimated"] + tokens_text(tokens) if (tokens := all_tokens(usage)) else ""


def spent_figure(usage: UsageView, budget: BudgetView | None = None) -> str:
    """The one figure that says most: $1.24 of $200, or tokens if they are all that is known or limited."""
    if budget and budget["unit"] == "tokens":
        return f"{tokens_figure(usage) or 0} of {budget['text']}"
    cost = cost_figure(usage, "$?")
    if not budget:
        return f"{tokens_figure(usage)} tokens" if cost == "$?" else cost
    return f"{cost} of {budget['text']}" if cost else f"budget {budget['text']}"


def usage_sentence(usage: UsageView) -> str:
    """All of it, in words; empty if nothing was told."""
    if not usage["requests"]:
        return ""
    cost = "~" * usage["estimated"] + dollars_text(usage["priced_usd"])
    if usage["unpriced"]:
        rest = f"{cost}, and {count(usage['unpriced'], 'request')} of unknown price"
        cost = rest if usage["priced_usd"] else "price unknown"
    tokens = f" · {tokens_text(tokens_used)} tokens" if (tokens_used := all_tokens(usage)) else ""
    return cost + tokens + " · estimated" * usage["estimated"]


def allowance_figures(allowances: list[AllowanceView], *, resets: bool = False) -> list[str]:
    """One for each agent: claude 42% of 5h, 12% of 7d."""
    windows: dict[str, list[str]] = {}
    for it in allowances:
        when = f" (resets {_soon(it['resets_at'])})" if resets and it["resets_at"] else ""
        windows.setdefault(it["agent"], []).append(f"{it['used_percent']:.0f}% of {it['window']}{when}")
    return [one_line(f"{agent} {', '.join(used)}") for agent, used in windows.items()]


def _soon(moment: float) -> str:
    return time.strftime("%H:%M" if moment - time.time() < 20 * 3600 else "%d %b", time.localtime(moment))
