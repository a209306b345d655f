"""What is spent is added up, and stops at the budgets with the work kept."""

from dataclasses import replace

import pytest

from tests.support.simulation import EPIC, Simulation
from wavedeck.supervisor.agents.usage import Allowance, UsageSum
from wavedeck.supervisor.budget import NO_BUDGET, Budget, parse_budget
from wavedeck.supervisor.engine import status
from wavedeck.supervisor.engine.agent_jobs import UsageSeen
from wavedeck.supervisor.engine.inputs import RunEpic, SetBudget, Switch, WorldChanged
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.queries.epic_status import EpicStatus
from wavedeck.supervisor.settings import BudgetSettings

ONE, TWO = {"T-1": []}, {"T-1": [], "T-2": []}


class Spending(Simulation):
    def is_interactive(self, launch):
        return True

    def spend(self, ticket, dollars=0, tokens=0):
        self.tell(UsageSeen({ticket: UsageSum(output_tokens=tokens, dollars=dollars, requests=1)}))
        return self.run(1)

    def set_budgets(self, **budgets):
        settings = replace(self.world.settings, budget=BudgetSettings.validate(budgets))
        self.world = replace(self.world, settings=settings)
        self.tell(WorldChanged())

    @property
    def warnings(self):
        return [(event.cause, event.notice) for event in self.events if event.type == "budget"]


def begun(tickets=ONE, **settings):
    return Spending(tickets, **settings).start().run(10)


def test_a_ticket_stops_at_fifty_dollars_alone_and_retry_grants_as_much_again():
    world = begun(TWO).spend("T-1", 39)
    assert not world.warnings
    world.spend("T-1", 1).spend("T-1", 9.99)
    assert world.warnings == [("ticket", True)] and world.agent("T-1")
    world.spend("T-1", 3)
    assert world.state.runs["T-1"].need.code == "ticket-budget" and not world.agent("T-1")
    assert world.run().order_of_landing == ["T-2"] and not status.is_moving(world.context, EPIC)
    assert world.order("retry", "T-1") == "Retrying T-1. It may spend another $50."
    assert world.run(10).spend("T-1", 49).agent("T-1") and len(world.warnings) == 2
    assert world.spend("T-1", 1).phase("T-1") == "blocked"
    world.order("retry", "T-1")
    assert world.run().finished and world.state.past["T-1"].usage.dollars == pytest.approx(102.99)


def test_a_warning_after_a_retry_says_that_it_is_not_of_the_whole_cost():
    world = begun().spend("T-1", 50)
    world.order("retry", "T-1")
    world.run(10).spend("T-1", 45)
    assert [event.text for event in world.events if event.type == "budget"] == [
        "It has spent $50.00 of its budget of $50",
        "It has spent $45.00 of its budget of $50 since that was last granted",
    ]


def test_many_small_costs_reach_a_budget_exactly():
    world = begun(budget={"ticket": 5})
    for _ in range(50):
        world.spend("T-1", 0.1)
    assert world.phase("T-1") == "blocked"


def test_a_budget_in_tokens_needs_no_price():
    world = begun(budget={"ticket": "2M tokens"})
    assert world.spend("T-1", dollars=900, tokens=1_999_999).agent("T-1")
    assert "2M tokens" in world.spend("T-1", tokens=1).state.runs["T-1"].need.reason


@pytest.mark.parametrize(("template", "phase"), [("chore", "merged"), ("feature", "blocked")])
def test_work_that_needs_no_more_of_an_agent_lands_but_none_skips_its_review(template, phase):
    world = begun(template=template)
    world.run(until=lambda: world.state.runs["T-1"].stage == "checking").spend("T-1", 60)
    assert not world.agent("T-1") and world.run().phase("T-1") == phase


def test_a_reviewer_spends_from_the_ticket_and_is_stopped_with_its_author():
    world = Spending(ONE, template="feature")
    world.work_time = lambda *step: 100
    world.start().run(until=lambda: world.agent("T-1", "reviewer")).run(5).spend("T-1", 50)
    assert not world.agents and world.phase("T-1") == "blocked"
    world.order("retry", "T-1")
    assert world.run().finished


def test_a_question_stays_to_be_answered():
    world = Spending(ONE)
    world.report = lambda *step: {"status": "ask", "question": "Which?"}
    world.start().run().spend("T-1", 50)
    assert world.state.runs["T-1"].need.code == "question" and not world.agents
    world.order("answer", "T-1", "That one.")
    assert world.run().state.runs["T-1"].need.code == "ticket-budget"


def test_raising_a_tickets_budget_in_the_settings_carries_on():
    world = begun().spend("T-1", 50)
    world.set_budgets(ticket=80)
    assert world.run().finished


@pytest.mark.parametrize("how", ["run", "budget", "settings"])
def test_a_run_at_its_budget_starts_nothing_and_stops_its_agents_until_it_is_raised(how):
    world = begun({**TWO, "T-3": []}, max_agents=2, budget={"run": 10}).spend("T-1", 4).spend("T-2", 4)
    assert world.warnings == [("run", True)]
    world.spend("T-2", 2).run()
    assert not world.agents and not status.is_moving(world.context, EPIC) and "T-3" in world.state.queued
    (need,) = [event for event in world.events if event.type == "need"]
    assert (need.command, need.notice) == ("wavedeck run E --budget 20", True)
    for ticket in ("T-1", "T-3"):
        with pytest.raises(Refusal, match="--budget 20"):
            world.order("retry", ticket)
    world.crash()
    assert not world.start().run().agents, "`run` alone does not lift it"
    if how == "settings":
        world.set_budgets(run=20)
    else:
        world.tell(SetBudget(EPIC, Budget(20)) if how == "budget" else RunEpic(EPIC, budget=Budget(20)))
    assert world.run().finished and world.warnings.count(("run", True)) == 1


def test_the_budget_given_to_a_run_stays_with_it_and_with_no_later_run():
    world = Spending(ONE, budget={"run": 100})
    world.tell(RunEpic(EPIC, auto=True, budget=parse_budget("1k tokens")))
    world.tell(Switch("down"))
    world.crash()
    world.start().run(10).spend("T-1", tokens=3500)
    assert world.state.runs["T-1"].need.command == "wavedeck run E --budget '4k tokens'"
    world.tell(SetBudget(EPIC, Budget(2000, "tokens")))
    assert "2k tokens" in world.state.runs["T-1"].need.reason
    world.tell(SetBudget(EPIC, NO_BUDGET))
    assert world.run().finished
    with pytest.raises(Refusal, match="not running"):
        world.tell(SetBudget(EPIC, Budget(1)))
    assert world.start().state.scopes[EPIC].budget is None


@pytest.mark.parametrize(
    ("budget", "warnings"),
    [({}, [("unpriced", False)]), ({"run": 9}, [("unpriced", True)]), ({"ticket": "9M tokens"}, [])],
)
def test_a_price_that_is_unknown_is_told_once_if_it_defeats_a_budget(budget, warnings):
    world = begun(TWO, budget=budget)
    for ticket in ("T-1", "T-2", "T-1"):
        world.tell(UsageSeen({ticket: UsageSum(9, requests=1, unpriced=1)}, {ticket: "mystery"}))
    assert world.warnings == warnings


@pytest.mark.parametrize(("budget", "warnings"), [({}, []), ({"ticket": 5}, [("uncounted", True)])])
def test_an_agent_that_tells_nothing_is_named_to_whoever_chose_a_budget(budget, warnings):
    assert begun(TWO, budget=budget).run().warnings == warnings


def test_an_old_figure_of_an_allowance_does_not_replace_a_newer_one():
    world = begun()
    for percent, resets_at, kept in [(40, 100, 40), (30, 100, 40), (5, 200, 5), (99, 100, 5)]:
        world.tell(UsageSeen(allowances=[("claude", Allowance("5h", percent, resets_at))]))
        assert world.state.shared.allowances["claude"]["5h"].used_percent == kept
    world.tell(UsageSeen(allowances=[("claude", Allowance(str(n), 1)) for n in range(50)]))
    assert len(world.state.shared.allowances["claude"]) == 4


@pytest.mark.parametrize("auto", [False, True], ids=["the epic keeps it", "the list takes it"])
@pytest.mark.parametrize("limited", [EPIC, "T-1,T-2"])
def test_a_ticket_in_two_runs_spends_from_both_and_stops_at_either_budget(limited, auto):
    world = Spending(TWO, max_agents=1).start(auto=False).run(10)
    world.tell(RunEpic("T-1,T-2", ("T-1", "T-2"), auto))
    world.tell(SetBudget(limited, Budget(5)))
    world.spend("T-1", 5).run()
    assert not world.agents and [scope.usage.dollars for scope in world.state.scopes.values()] == [5, 5]
    commands = {it.need.command for it in (world.state.runs["T-1"], world.state.queued["T-2"])}
    assert commands == {f"wavedeck run {limited.replace(',', ' ')} --budget 10"}
    assert EpicStatus().status(world.context, None, supervised=True)["run"]["usage"]["cost_usd"] == 5
    world.tell(SetBudget(limited, Budget(10)))
    assert world.run(10).agent("T-1")


def test_sending_back_a_ticket_that_its_budget_stopped_grants_as_much_again():
    world = begun().spend("T-1", 50)
    assert world.order("reject", "T-1", "Keep it simple.").endswith("It may spend another $50.")
    assert world.run().finished


def test_a_fixer_at_its_budget_keeps_its_work_and_is_the_one_need_of_all_who_wait():
    world = Spending(ONE)
    world.change("T-2", epic=None)
    world.passes = lambda edits: any("fixer" in str(edit) for edit in edits)
    world.start().run(10).tell(RunEpic("T-2", ("T-2",), auto=True))
    runs = world.state.runs
    world.run(until=lambda: runs["T-1"].fixer and runs["T-2"].fixer)
    world.spend(fixer := runs["T-1"].fixer, 50).run()
    for scope in (EPIC, "T-2"):
        tickets = EpicStatus().status(world.context, scope, supervised=True)["tickets"]
        assert [it["needs"]["command"] for it in tickets if it["needs"]] == [f"wavedeck retry {fixer}"]
    world.order("retry", fixer)
    assert world.run().finished
