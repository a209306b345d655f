"""`usage` on a terminal."""

from ...supervisor.budget import tokens_text
from ...supervisor.service.api.views import UsageReport, UsageView
from ..cost_text import cost_figure, spent_figure, usage_sentence
from ..text import epic_heading
from .output import Printer, Row
from .tables import show_allowances

FIGURES = ("requests", "input", "output", "cache read", "cache write", "cost")
BRIEF_FIGURES = ("requests", "input", "output", "cache", "cost")
WIDE = 110
NO_MODEL = "(not told)"


def show_usage(out: Printer, report: UsageReport) -> None:
    total, run = report["usage"], report["run"]
    out.line((epic_heading(report["epic"], report["title"]) or "All tickets", "bold"))
    if not total["requests"]:
        out.text("No agent has told of any usage.", "dim")
        return
    out.text(usage_sentence(total), "dim")
    if run and run["budget"]:
        out.line(("Budget of the run: ", "dim"), spent_figure(run["usage"], run["budget"]))
    show_allowances(out, report["allowances"])
    wide = (out.width or WIDE) >= WIDE

    def table(names: tuple[str, ...], rows: list[tuple[Row, UsageView]], squeeze: tuple[int, ...]) -> None:
        headings = (*names, *(FIGURES if wide else BRIEF_FIGURES))
        cells = [(*lead, *_figures(usage, wide)) for lead, usage in rows]
        out.line()
        out.table(headings, cells, squeeze, right=range(len(names), len(headings)))

    rows: list[tuple[Row, UsageView]] = []
    for ticket in report["tickets"]:
        name, parts = ticket["id"], ticket["parts"]
        if len(parts) > 1:
            rows.append((((name, "bold"), "all", ""), ticket["usage"]))
        lead = (name * (len(parts) == 1), "bold")
        rows += [((lead, it["role"], (it["model"] or NO_MODEL, "dim")), it["usage"]) for it in parts]
    table(("ticket", "role", "model"), rows, (2,))
    for name, totals in (("role", report["roles"]), ("model", report["models"])):
        if len(totals) > 1 and len(report["tickets"]) > 1:
            table((name,), [((key or NO_MODEL,), usage) for key, usage in totals.items()], (0,))
    notes = ["~ marks an estimate by the agent."] * total["estimated"]
    notes += ["On a subscription this is what the API would have charged."] * bool(report["allowances"])
    if notes:
        out.line()
        out.text("\n".join(notes), "dim")


def _figures(usage: UsageView, wide: bool) -> Row:
    cache = [usage["cache_read_tokens"], usage["cache_write_tokens"]]
    tokens = (usage["input_tokens"], usage["output_tokens"], *(cache if wide else [sum(cache)]))
    cost = cost_figure(usage), "yellow" if usage["unpriced"] else "bold"
    return f"{usage['requests']:,}", *map(tokens_text, tokens), cost
