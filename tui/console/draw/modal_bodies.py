"""The bodies of the dialogs."""

from wavedeck.supervisor.codes import Verb
from wavedeck.supervisor.service.api.views import (
    EpicView,
    Preview,
    RevertPreview,
    SandboxView,
    TaskPreview,
    TicketView,
)

from ...text import count
from ..state.view_state import ViewState
from .fragments import bar, event_line, word_for
from .labels import RUN_LOOKS, state_label
from .pages import quoted
from .spans import Line, beside, fit, fit_block, fold, gap, span, wrap

MOST_LISTED = 200
CONSEQUENCES: dict[Verb, str] = {
    "merge": "It ships in its turn, once the checks pass on top of the base.",
    "restart": "Its agent is ended and launched again. The work in its worktree is kept.",
    "stop": "Its agent is ended and its work is kept. What depends on it waits until you retry it.",
    "hand-in": "Its agent is ended, and its folder is taken as it is. Checks and review follow.",
    "start-over": "It begins again at the base. A branch keeps its work, and any pull request is closed.",
}


def help_body(state: ViewState, width: int) -> list[Line]:
    groups = []
    for title, actions in state.keys.groups.items():
        lines = [[span(title.upper(), "bold muted")]]
        for action in actions:
            is_idle = action.is_occasional and not word_for(state, action.name, state.targets)
            if not (is_idle or (state.read_only and action.needs_control)):
                keys = fit([span(state.keys.all(action.name), "bold accent")], 12)
                lines.append([*keys, gap(1), span(action.help)])
        groups.append([*lines, []] if lines[1:] else [])
    half = (len(groups) + 1) // 2
    left, right = ([line for group in side for line in group] for side in (groups[:half], groups[half:]))
    if width < 116:
        return [*left, *right[:-1]]
    height = max(len(left), len(right)) - 1
    return beside(fit_block(left, width // 2, height), fit_block(right, width - width // 2, height))


def activity_body(state: ViewState, width: int) -> list[Line]:
    lines = []
    for event in reversed(state.activity):
        first, _, rest = event["text"].partition("\n")
        lines += fold(event_line(event | {"text": first}), width, 11)
        lines += ([gap(11), *row] for row in wrap(rest, width - 11))
    return lines or wrap("Nothing has happened since the console opened.", width, "muted")


def order_body(orders: list[tuple[Verb, TicketView]], skipped: int, width: int) -> list[Line]:
    lines: list[Line] = []
    for verb, ticket in orders[:MOST_LISTED]:
        commit = (
            [span(f" at {ticket['commit'][:7]}", "ready")] if verb == "merge" and ticket["commit"] else []
        )
        lines += fold([span(ticket["id"], "bold"), *commit, span(f"  {ticket['title']}")], width, 2)
        if verb == "approve" and (need := ticket["needs"]):
            lines += quoted(need["detail"] or need["reason"], width, "text")
    if more := len(orders[MOST_LISTED:]):
        lines += wrap(f"and {more:,} more", width, "muted")
    for verb in dict.fromkeys(verb for verb, _ in orders if verb in CONSEQUENCES):
        lines += [[], *wrap(("For each: " if len(orders) > 1 else "") + CONSEQUENCES[verb], width, "muted")]
    if skipped:
        lines += [[], *wrap(f"It does not apply to {count(skipped, 'other marked ticket')}.", width, "muted")]
    return lines


def start_body(preview: Preview, width: int) -> list[Line]:
    status = preview["status"]
    lines = [row for error in status["errors"] for row in wrap(f"✗ {error}", width, "error")]
    lines += [row for warning in status["warnings"] for row in wrap(f"! {warning}", width, "attention")]
    lines += _sandbox_lines(preview["sandbox"], width)
    if files := preview["uncommitted"]:
        lines += wrap(f"Starting first commits {', '.join(files)}.", width, "attention")
    lines += [[]] * bool(lines)
    held = {entry["id"] for entry in status["held"]}
    tickets, wave = status["tickets"], None
    widest = max((len(ticket["id"]) for ticket in tickets[:MOST_LISTED]), default=0)
    for ticket in tickets[:MOST_LISTED]:
        if not ticket["wave"]:
            lead = state_label(ticket, ticket["id"] in held).drawn()
        else:
            lead = (
                span(" │", "border")
                if ticket["wave"] == wave
                else span(f"Wave {ticket['wave']}", "bold accent")
            )
        wave = ticket["wave"]
        lines.append([*fit([lead], 11), span(f"{ticket['id']:<{widest}}  ", "bold"), span(ticket["title"])])
    if more := len(tickets[MOST_LISTED:]):
        lines += wrap(f"and {more:,} more", width, "muted")
    return lines


def _sandbox_lines(sandbox: SandboxView, width: int) -> list[Line]:
    trial = (
        "The gates are first tried in the sandbox, which takes as long as they do." * sandbox["tries_gates"]
    )
    style = "muted" if sandbox["confined"] is True else "attention"
    return [*wrap(sandbox["note"], width, style), *wrap(trial, width, "muted")]


def task_body(preview: TaskPreview, width: int) -> list[Line]:
    lines = [*wrap(preview["title"], width, "bold"), []]
    facts = {"agent": preview["agent"], "workflow": f"{preview['template']}: {preview['description']}"}
    for name, value in facts.items():
        lines += fold([span(f"{name:<10}", "muted"), span(value)], width, 10)
    notes = _sandbox_lines(preview["sandbox"], width)
    return [*lines, *[[]] * bool(notes), *notes]


def revert_body(preview: RevertPreview, width: int) -> list[Line]:
    lines = fold(
        [span(preview["subject"], "bold"), span(f"  takes out {preview['commit'][:7]}", "ready")], width
    )
    lists = {
        "Merged on top of it, and staying:": [f"{n}  {t}" for n, t in preview["merged_dependants"].items()],
        "Under way on top of it:": preview["running_dependants"],
        "It conflicts with later work, so it will stop for you:": preview["conflicts"],
    }
    for heading, items in lists.items():
        if items:
            lines += [[], *wrap(heading, width, "attention")]
            lines += ([gap(2), *row] for row in wrap("\n".join(items), width - 2))
    parks = f"It goes through the gates, and then parks {', '.join(preview['parks'])}."
    return [*lines, [], *wrap(parks, width, "muted"), *_sandbox_lines(preview["sandbox"], width)]


def epic_standing(epic: EpicView) -> Line:
    idle = ("○ partly done" if epic["finished"] else "○ to do", "muted")
    if "fault" in epic:
        idle = ("✗ has a fault", "error")
    word, style = RUN_LOOKS[epic["state"]] if epic["state"] else idle
    state = span(word.ljust(16), style)
    needs = [span(f"◆ {epic['needs']} for you  ", "bold attention")] if epic["needs"] else []
    shares = bar([(epic["finished"], "━", "success"), (epic["total"] - epic["finished"], "┄", "muted")], 8)
    tally = f"{epic['finished']}/{epic['total']}" if epic["total"] else ""
    return [*needs, state, *fit(shares, 8), span(tally.rjust(7), "muted")]
