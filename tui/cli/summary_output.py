"""The summary on a terminal."""

from ...supervisor.service.api.views import SummaryView
from .. import summary_page
from ..text import GLYPHS, one_line
from .output import Printer, Row, wrapped
from .tables import PHASE_TONES

PAGE_WIDTH = 100  # Longer lines are tiring to read.
LABEL_WIDTH = 9


def show_summary(out: Printer, view: SummaryView) -> None:
    rows: list[Row] = []
    width = out.width and min(out.width, PAGE_WIDTH)

    def write(text: str, tone: str = "", lead: str = "", lead_tone: str = "") -> None:
        for n, line in enumerate(wrapped(text, width and width - len(lead))):
            rows.append(((" " * len(lead) if n else lead, lead_tone), (line, tone)))

    write(summary_page.page_title(view), "bold")
    for line in summary_page.overview(view):
        write(line)
    for story in view["tickets"]:
        rows.append(())
        phase, last = story["phase"], ""
        write(
            f"{story['id']}  {one_line(story['title'])}",
            "bold",
            f"{GLYPHS[phase]} ",
            PHASE_TONES.get(phase, ""),
        )
        write(summary_page.story_facts(story), "dim", "  ")
        for label, text in summary_page.story_entries(story):
            tone = "yellow" if label in summary_page.WORRYING else "dim"
            write(text, "", f"  {label * (label != last):<{LABEL_WIDTH}}", tone)
            last = label
    if waiting := summary_page.yet_to_start(view):
        rows.append(())
        write(waiting, "dim")
    rows += [(), (("Needs you", "bold yellow") if view["decisions"] else ("Nothing needs you.", "green"),)]
    widest = max((len(it["ticket"] or "") for it in view["decisions"]), default=0)
    for it in view["decisions"]:
        write(summary_page.decision_cause(it), "", lead := f"  {it['ticket'] or '':<{widest}}  ", "bold")
        rows.append((" " * len(lead), (one_line(it["command"]), "cyan")))  # Whole, so that it can be copied.
    out.lines(rows)
