"""The words of the summary, for the command and for the console. Cheap to import."""

import re
import time
from collections import Counter
from collections.abc import Iterator

from ..supervisor.service.api.views import DecisionView, SummaryView, TicketStory
from .cost_text import allowance_figures, spent_figure, usage_sentence
from .text import GLYPHS, count, duration, epic_heading, listed, one_line

TEXT_SHOWN, TEXTS_SHOWN = 400, 4
WORRYING = ("Undone", "Trouble", "Denied", "Refused", "Flaky")  # Among the labels of a story.
TROUBLES = {
    "failed_checks": ("failed check", "failed checks"),
    "conflicts": ("conflict", "conflicts"),
    "retries": ("retry", "retries"),
    "restarts": ("restart", "restarts"),
    "denials": ("denial", "denials"),
}
STATES = {"moving": "still running", "stalled": "waits for you", "down": "stopped"}
MARKUP = re.compile(r"[\\`*_\[\]<>|~&#]")


def page_title(view: SummaryView) -> str:
    since = f", since {_when(view['since'])}" if view["since"] else ""
    return f"What happened in {one_line(view['repository'])}{since}"


def overview(view: SummaryView) -> Iterator[str]:
    for it in view["runs"]:
        name, run = epic_heading(it["epic"], it["title"], ": "), it["run"]
        if run and run["ended"]:
            state = f"{run['state']} {_when(run['ended'])}, after {duration(run['ended'] - run['started'])}"
        else:
            state = f"began {_when(run['started'])}, {STATES[run['state']]}" if run else "has not been run"
        cost = spent_figure(run["usage"], run["budget"]) if run else ""
        yield one_line(" · ".join(filter(None, (name, state, cost))))
    facts = [f"{n:,} {phase}" for phase, n in Counter(it["phase"] for it in view["tickets"]).items()]
    if sizes := [size for it in view["tickets"] if (size := it["size"])]:
        facts.append(f"+{sum(it['added'] for it in sizes):,} −{sum(it['removed'] for it in sizes):,}")
    yield " · ".join(facts) or ("No ticket has moved." if view["runs"] else "Nothing has been run here yet.")
    yield from (f"Allowance used: {used}" for used in allowance_figures(view["allowances"], resets=True))


def story_facts(story: TicketStory) -> str:
    landed = story["phase"] == "merged" and story["commit"]
    facts = [f"merged as {landed[:7]}" if landed else story["phase"]]
    if size := story["size"]:
        facts.append(f"{count(size['files'], 'file')}, +{size['added']:,} −{size['removed']:,}")
    return one_line(" · ".join([*facts, *filter(None, [story["pr"]])]))


def story_entries(story: TicketStory) -> list[tuple[str, str]]:
    """Labelled lines. Whatever has nothing to say is left out."""
    spent, counts = story["spent"], story["counts"]
    times = {"agents": spent["agents"], "checks": spent["gates"], "waiting for you": spent["person"]}
    reviews = [
        ("Passed" if it["passed"] else "Sent back")
        + (" by you" if it["by"] == "operator" else " by the reviewer")
        + (f": {it['findings']}" if it["findings"] else "")
        for it in story["reviews"]
    ]
    troubles = (f"{n:,} {words[n > 1]}" for name, words in TROUBLES.items() if (n := counts.get(name)))
    entries = {
        "Did": story["did"],
        "By hand": [f"You handed it in{f' {n:,} times' * (n > 1)}" if (n := counts.get("hand_ins")) else ""],
        "Undone": story["undone"],
        "Now": [story["reason"] or ""],
        "Review": reviews,
        "Trouble": [", ".join(troubles)],
        "Denied": story["denied"],
        "Refused": [", ".join(story["refused_hosts"])],
        "Flaky": [text.removeprefix("Flaky: ") for text in story["flaky"]],
        "Time": [", ".join(f"{name} {duration(took)}" for name, took in times.items() if took >= 0.5)],
        "Cost": [usage_sentence(story["usage"])],
    }
    return [(label, _brief(text)) for label, texts in entries.items() for text in _few(texts) if text]


def yet_to_start(view: SummaryView) -> str:
    return one_line(f"Not started: {listed(view['not_started'])}") if view["not_started"] else ""


def decision_cause(decision: DecisionView) -> str:
    return one_line(decision["cause"]) + (f" (holds up {n})" if (n := decision["holds_up"]) else "")


def summary_markdown(view: SummaryView) -> str:
    parts = [f"# {_escaped(page_title(view))}", "\n".join(f"- {_escaped(line)}" for line in overview(view))]
    for story in view["tickets"]:
        parts += [f"## {GLYPHS[story['phase']]} {_escaped(story['id'] + ' ' + story['title'])}"]
        entries = "\n".join(f"- **{label}:** {_escaped(text)}" for label, text in story_entries(story))
        parts += [_escaped(story_facts(story)), entries]
    parts += [_escaped(yet_to_start(view)), "## Needs you" if view["decisions"] else "Nothing needs you."]
    needs = (
        f"- {_escaped(': '.join(filter(None, (it['ticket'], decision_cause(it)))))} — {_code(it['command'])}"
        for it in view["decisions"]
    )
    return "\n\n".join(filter(None, [*parts, "\n".join(needs)])) + "\n"


def _few(texts: list[str]) -> list[str]:
    return texts if len(texts) <= TEXTS_SHOWN else [texts[0], "…", *texts[2 - TEXTS_SHOWN :]]


def _brief(text: str) -> str:
    line = one_line(text)
    return line if len(line) <= TEXT_SHOWN else line[:TEXT_SHOWN].rstrip() + "…"


def _when(moment: float) -> str:
    style = "%a %H:%M" if time.time() - moment < 6 * 86400 else "%d %b %Y"
    return time.strftime(style, time.localtime(moment))


def _escaped(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", one_line(text))


def _code(text: str) -> str:
    fence = "`" * (text.count("`") + 1)
    return f"{fence} {one_line(text)} {fence}" if "`" in text else f"`{one_line(text)}`"
