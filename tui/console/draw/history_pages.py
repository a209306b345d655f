"""The lines of the summary and of a transcript."""

import time

from wavedeck.supervisor.service.api.views import LaunchTranscript, SummaryView, TicketStory

from ... import summary_page
from ...text import PHASE_GLYPHS, count, narrowed, one_line
from .labels import phase_style
from .spans import Line, fold, gap, measure, span, spread, text_lines, wrap

LABEL_WIDTH = 11
VOICE_LOOKS = {"told": ("│ ", "muted"), "said": ("", ""), "tool": ("→ ", "working"), "screen": ("", "")}


def summary_lines(view: SummaryView, width: int) -> list[Line]:
    decisions = view["decisions"]
    overview = list(summary_page.overview(view))
    runs, (totals, *allowances) = overview[: len(view["runs"])], overview[len(view["runs"]) :]
    lines: list[Line] = [[], *wrap("\n".join(runs), width, "bold")]
    calling = [gap(2), span(f" ◆ {count(len(decisions), 'decision')} for you ", "bold reverse attention")]
    tally = [span(totals), *calling * bool(decisions)]
    lines += [tally] if measure(tally) <= width else [*wrap(totals, width), calling[1:] * bool(decisions)]
    lines += wrap("\n".join(allowances), width)
    for story in view["tickets"]:
        lines += [[], *_story(story, width)]
    if waiting := summary_page.yet_to_start(view):
        lines += [[], *wrap(waiting, width, "muted")]
    heading = span("◆ NEEDS YOU", "bold attention") if decisions else span("✓ Nothing needs you.", "success")
    lines += [[], [heading]]
    widest = max((len(it["ticket"] or "") for it in decisions), default=0)
    for it in decisions:
        line = [span(f"  {it['ticket'] or '':<{widest}}  ", "bold"), span(summary_page.decision_cause(it))]
        lines += fold(
            line if it["ticket"] else [*line, span(f"  {it['command']}", "accent")], width, widest + 4
        )
    return [*lines, []]


def _story(story: TicketStory, width: int) -> list[Line]:
    phase, last = story["phase"], ""
    style = phase_style(phase)
    title = [span(f"{PHASE_GLYPHS[phase]} {story['id']}  ", f"bold {style}"), span(story["title"], "bold")]
    facts = [gap(2), span(summary_page.story_facts(story), "muted")]
    fits = measure(title) + measure(facts) <= width
    lines = [spread(title, facts, width)] if fits else [*fold(title, width, 2), *fold(facts, width, 2)]
    for label, text in summary_page.story_entries(story):
        lead = f"  {label * (label != last)}".ljust(LABEL_WIDTH)
        lines += fold(
            [span(lead, "attention" if label in summary_page.WORRYING else "muted"), span(text)],
            width,
            len(lead),
        )
        last = label
    return lines


def transcript_lines(launches: list[LaunchTranscript], width: int) -> list[Line]:
    lines: list[Line] = []
    for launch in launches:
        heading = span(f"── {launch['agent']} as {launch['role']}, at {launch['step']} ", "bold accent")
        began = span(time.strftime(" %a %d %b %H:%M:%S", time.localtime(launch["began"])), "muted")
        lines += [[], spread([heading], [began], width, "─", "border")]
        last = ""
        for entry in launch["entries"]:
            (lead, style), is_tool = VOICE_LOOKS[entry["voice"]], entry["voice"] == "tool"
            lines += [[]] * (not is_tool or last != "tool")
            text = one_line(entry["text"]) if is_tool else entry["text"]
            if entry["voice"] == "screen":
                text = "\n".join(narrowed(line, width) for line in text_lines(text))
            for n, row in enumerate(wrap(text, width - len(lead), style)):
                lines.append([gap(2) if n and is_tool else span(lead, style), *row])
            last = entry["voice"]
        if not launch["entries"]:
            lines.append([span("It printed nothing.", "muted")])
    return lines
