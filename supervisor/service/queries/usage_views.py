"""What was spent, as clients see it."""

from ...agents.usage import UsageSum
from ...budget import Budget
from ...engine.context import Context
from ..api.views import AllowanceView, BudgetView, UsageView


def usage_view(usage: UsageSum) -> UsageView:
    return {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cache_read_tokens": usage.cache_read_tokens,
        "cache_write_tokens": usage.cache_write_tokens,
        "cost_usd": usage.dollars if usage.requests and not usage.unpriced else None,
        "priced_usd": usage.dollars,
        "requests": usage.requests,
        "unpriced": usage.unpriced,
        "estimated": usage.estimated > 0,
    }


def budget_view(budget: Budget, used: float) -> BudgetView | None:
    return (
        {"amount": budget.amount, "unit": budget.unit, "text": str(budget), "used": used} if budget else None
    )


def allowance_views(cx: Context) -> list[AllowanceView]:
    """Of a window that has been reset, nothing is known."""
    return [
        {"agent": agent, "window": it.window, "used_percent": it.used_percent, "resets_at": it.resets_at}
        for agent, windows in cx.shared.allowances.items()
        for it in windows.values()
        if it.resets_at is None or it.resets_at > cx.wall
    ]
