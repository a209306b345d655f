"""`usage` on a terminal."""

from ...supervisor.budget import tokens_text
from ...supervisor.service.api.views import UsageReport, UsageView
from ..cost_text import allowance_figures, cost_figure, spent_figure, usage_sentence
from ..text import count, one_line
from .output import Printer, Row

FIGURES = ("requests", "input", "output", "cache read", "cache write", "cost")
BRIEF_FIGURES = ("requests", "input", "output", "cache", "cost")
WIDE = 110
NO_MODEL = "(not told)"


def show_usage(out: Printer, report: UsageReport) -> None:
    total, run = report["usage"], report["run"]
    title = "  ".join(dict.fromkeys(filter(None, (report["epic"], one_line(report["title"])))))
    out.line((title or "All tickets", "bold"))
    if not total["requests"]:
        out.text("No agent has told of any usage.", "dim")
        return
    out.text(f"{usage_sentence(total)} · {count(total['requests'], 'request')}", "dim")
    if run and run["budget"]:
        out.line(("Budget of the run: ", "dim"), spent_figure(run["usage"], run["budget"]))
    for used in allowance_figures(report["allowances"], resets=True):
        out.remark([("Allowance used: ", "dim")], used)
    wide = (out.width or WIDE) >= WIDE

    def table(names: tuple[str, ...], rows: list[tuple[Row, UsageView]], squeeze: tuple[int, ...]) -> None:
        headings = (*names, *(FIGURES if wide else BRIEF_FIGURES))
        cells = [(*lead, *_figures(usage, wide)) for lead, usage in rows]
        out.line()
        out.table(headings, cells, squeeze, right=range(len(names), len(headings)))

    rows: list[tuple[Row, UsageView]] = [
        (((ticket["id"] * (not n), "bold"), part["role"], (part["model"] or NO_MODEL, "dim")), part["usage"])
        for ticket in report["tickets"]
        for n, part in enumerate(ticket["parts"])
    ]
    table(("ticket", "role", "model"), rows, (2,))
    for name, totals in (("role", report["roles"]), ("model", report["models"])):
        if len(totals) > 1 and len(rows) > len(totals):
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
