import pytest

from wavedeck.supervisor.agents.usage import UsageSum
from wavedeck.supervisor.budget import NO_BUDGET, Budget, parse_budget, tokens_text
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.queries.usage_views import budget_view, usage_view
from wavedeck.supervisor.settings import load_settings
from wavedeck.tui.cost_text import cost_figure, spent_figure


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        (50, "$50"), (0.5, "$0.50"), ("$1,200.5", "$1200.50"), (" 20 USD ", "$20"),
        ("1.5b Tokens", "1.5B tokens"), ("1,250,000 tokens", "1250k tokens"), ("1234 tokens", "1234 tokens"),
        ("20M tokens", "20M tokens"), ("none", "none"), (False, "none"),
    ],
)  # fmt: skip
def test_a_budget_is_read_as_people_write_it(given, shown):
    budget = parse_budget(given)
    assert str(budget) == shown and parse_budget(budget.written) == budget


@pytest.mark.parametrize(
    "value", ["0", "-5", "nan", "inf", "1e30", "true", "[5]", '"20M"', '"1,5"', '"$5 tokens"', '""']
)
def test_a_bad_budget_is_refused_by_its_key(tmp_path, value):
    (file := tmp_path / "config.toml").write_text(f"[budget]\nticket = {value}")
    with pytest.raises(Refusal, match=r'budget\.ticket: .*("none"|finite)'):
        load_settings([file])


def test_tokens_take_three_digits():
    shown = [tokens_text(n) for n in (0, 999, 1000, 12_440, 99_960, 999_600, 1_250_000_001)]
    assert shown == ["0", "999", "1k", "12.4k", "100k", "1M", "1.3B"]


@pytest.mark.parametrize(
    ("usage", "cost", "spent"),
    [
        (UsageSum(), "", ""),
        (UsageSum(9, dollars=0, requests=1), "$0.00", "$0.00"),
        (UsageSum(9, dollars=0.001, requests=1), "<$0.01", "<$0.01"),
        (UsageSum(9, dollars=1.239, requests=1, estimated=1), "~$1.24", "~$1.24"),
        (UsageSum(9, dollars=1.239, requests=2, unpriced=1), "$1.24+?", "$1.24+?"),
        (UsageSum(9000, requests=1, unpriced=1), "unknown", "9k tokens"),
    ],
)
def test_what_is_unknown_or_estimated_never_looks_exact(usage, cost, spent):
    view = usage_view(usage)
    assert (cost_figure(view), spent_figure(view, budget_view(NO_BUDGET, 0))) == (cost, spent)
    assert (view["cost_usd"] is None) == (usage.unpriced > 0 or not usage.requests)


def test_a_budget_is_shown_in_its_own_unit():
    view = usage_view(UsageSum(9000, dollars=3, requests=1))
    shown = [spent_figure(view, budget_view(it, 0)) for it in (Budget(20), Budget(2e6, "tokens"))]
    assert shown == ["$3.00 of $20", "9k of 2M tokens"]
