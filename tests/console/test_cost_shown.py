"""What was spent, in the header, on the cards and in the panel; and the key for the budget."""

import pytest

from tests.console.conftest import text_of
from tests.console.scripted import needy, shop, working
from wavedeck.supervisor.agents.usage import UsageSum
from wavedeck.supervisor.budget import Budget
from wavedeck.supervisor.service.queries.usage_views import budget_view, usage_view
from wavedeck.tui.console.draw.history_pages import summary_lines

ALLOWANCES = [
    {"agent": "claude", "window": window, "used_percent": used, "resets_at": None}
    for window, used in (("5h", 42), ("7d", 12))
]


def spent(dollars, **more):
    return usage_view(UsageSum(1_200_000, dollars=dollars, requests=3, **more))


def push_costs(client, tickets):
    run = client.now["run"] | {"usage": spent(52.3), "budget": budget_view(Budget(200), 0.26)}
    client.push(tickets=tickets, run=run, allowances=ALLOWANCES)


@pytest.mark.parametrize(
    ("size", "allowance"), [((80, 24), "42% of 5h"), ((140, 40), "claude 42% of 5h, 12% of 7d")]
)
async def test_cost_is_shown_beside_all_that_was_there(console, client, size, allowance):
    costs = {
        "T-6": spent(0, unpriced=3),
        "T-5": spent(1, estimated=1),
        "T-7": spent(2, unpriced=1),
    }
    push_costs(client, [each | {"usage": costs.get(each["id"], each["usage"])} for each in shop()])
    async with console(size=size, showing="E-1") as you:
        await you.sees("$52.30", allowance, "5 need you", "1/10", "holds up 2", "~$1.00")
        assert ("$52.30 of $200" in you.screen()) == (size[0] > 100)
        await you.selects("T-6")
        await you.sees("1.2M tok", without="$0.00")
        await you.selects("T-7")
        await you.sees("$2.00+?")


async def test_the_key_that_a_budget_asks_for_raises_it(console, client):
    held = needy("T-2", "blocked", "The run E-1 has reached its budget of $200", can=[])
    held["needs"] |= {"kind": "held", "code": "run-budget", "verb": "budget"}
    push_costs(client, [held, working("T-3")])
    async with console() as you:
        await you.selects("T-2")
        await you.sees("$ budget")
        await you.press("$")
        await you.sees("The budget of E-1 · $52.30 of $200")
        await you.press(*"400", "enter")
        await you.has_ordered(("budget", "E-1", "400"))


def test_the_summary_counts_decisions_beside_its_totals_and_not_its_allowance(client):
    lines = text_of(summary_lines(client.summary() | {"allowances": ALLOWANCES}, 100)).split("\n")
    assert lines[1].startswith("Nothing has been run") and "decisions for you" in lines[1]
    assert lines[2] == "Allowance used: claude 42% of 5h, 12% of 7d"
