"""What was spent, coloured by how near it is to its limit."""

from wavedeck.supervisor.budget import NEARLY_SPENT
from wavedeck.supervisor.service.api.views import AllowanceView, BudgetView, RunView, StatusView, TicketView

from ...cost_text import allowance_figures, cost_figure, spent_figure, tokens_figure, usage_sentence
from .fragments import DOT
from .spans import Line, join, span

NEAR_ITS_END = 100 * NEARLY_SPENT


def _style(budget: BudgetView | None, usual: str) -> str:
    used = budget["used"] if budget else 0
    return "bold error" if used >= 1 else "attention" if used >= NEARLY_SPENT else usual


def run_cost(run: RunView | None, *, brief: bool) -> Line:
    """A brief one has its budget only when that is nearly spent."""
    if not run:
        return []
    budget = run["budget"]
    text = spent_figure(run["usage"], None if brief and budget and budget["used"] < NEARLY_SPENT else budget)
    return [span(text, _style(budget, "text"), ("budget",))] if text else []


def allowance_choices(status: StatusView) -> list[Line]:
    """All of them; then only the one that is most used, with and without its agent."""
    if not (allowances := status["allowances"]):
        return []
    most: AllowanceView = max(allowances, key=lambda it: it["used_percent"])
    style = "attention" if most["used_percent"] >= NEAR_ITS_END else "muted"
    short = [f"{most['used_percent']:.0f}% of {most['window']}"]
    texts = (allowance_figures(allowances), allowance_figures([most]), short)
    return [join(([span(text, style)] for text in each), DOT) for each in texts]


def card_cost(ticket: TicketView) -> Line:
    usage = ticket["usage"]
    text = cost_figure(usage, f"{tokens_figure(usage)} tok")
    return [span(text, _style(ticket["budget"], "muted"))] if text else []


def ticket_cost(ticket: TicketView) -> Line:
    budget, text = ticket["budget"], usage_sentence(ticket["usage"])
    if budget and budget["used"] >= NEARLY_SPENT:
        text += f" · {budget['used']:.0%} of {budget['text']}"
    return [span(text, _style(budget, ""))] if text else []
