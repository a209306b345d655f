"""An epic as tables: its waves, what it needs from a person, and how it ended."""

import time
from collections import Counter
from collections.abc import Sequence

from ...supervisor.budget import NEARLY_SPENT
from ...supervisor.service.api.views import FINISHED, AllowanceView, StatusView, TicketView
from ..cost_text import allowance_figures, cost_figure, spent_figure, tokens_figure, usage_sentence
from ..text import GLYPHS, count, duration, epic_heading, host_load, listed
from .output import Printer, Row, Toned
from .stall_causes import causes_of, held_tickets

PHASE_TONES = {
    "queued": "blue",
    "running": "cyan",
    "fix": "magenta",
    "waiting": "yellow",
    "blocked": "red",
    "ready": "green",
    "pr-open": "magenta",
    "merged": "green",
    "done": "green",
}
RUN_STATES = {"moving": "running", "stalled": "waits for you", "down": "stopped"}
CONFINED = {True: ["confined"], False: ["not confined"], "partly": ["partly confined"], None: []}


def show_plan(out: Printer, status: StatusView, most: int | None = None) -> None:
    tickets = status["tickets"]
    todo = sum(map(len, status["waves"]))
    facts = [f"{count(todo, 'ticket')} in {count(len(status['waves']), 'wave')}"] if todo else []
    facts += _tally(
        finished=sum(t["phase"] in FINISHED for t in tickets),
        held=len(status["held"]),
        parked=len(status["backlog"]),
    )
    _heading(out, status, facts or ["nothing to run"])
    held = held_tickets(status)
    rows = [
        (wave, (t["id"], "bold"), t["title"], _priority(t), (t["template"], "dim"), _plan_note(t, held))
        for wave, t in _by_wave(tickets[:most])
    ]
    out.table(("wave", "ticket", "title", "priority", "template", "after"), rows, squeeze=(2, 5))
    if more := len(tickets) - len(rows):
        out.text(f"And {more:,} more, which `wavedeck plan` lists.", "dim")
    paths = {"Next": listed(status["next"]), "Critical path": listed(status["critical_path"], " → ")}
    if any(paths.values()):
        out.lines([(), *(((f"{name}: ", "dim"), path) for name, path in paths.items() if path)])


def show_status(out: Printer, status: StatusView, *, needs: bool = True) -> None:
    tickets, run = status["tickets"], status["run"]
    facts = [finished_so_far(status)]
    if run and run["state"] != "finished":
        facts.append(RUN_STATES.get(run["state"], run["state"]))
        facts += ["auto"] if run["auto"] else []
        facts += [estimate(status)] if estimate(status) else []
    facts += ["paused"] if status["paused"] else []
    facts += filter(None, [spent_figure(run["usage"], run["budget"])] if run else [])
    _heading(out, status, facts + CONFINED[run["confined"] if run else None])
    held, now = held_tickets(status), time.time()
    rows = [
        (
            wave,
            (t["id"], "bold"),
            t["title"],
            _priority(t),
            _phase(out, t),
            (t["host"] or "", "dim"),
            _agent(t, now),
            _model(t),
            _cost(t),
            _doing(t, held),
        )
        for wave, t in _by_wave(tickets)
    ]
    out.table(
        ("wave", "ticket", "title", "priority", "phase", "host", "agent", "model", "cost", "now"),
        rows,
        squeeze=(2, 7, 9),
        right=(8,),
    )
    if status["hosts"]:
        out.line()
        each = (host_load(it) + (f" ({it['trouble']})" if it["trouble"] else "") for it in status["hosts"])
        out.remark([("Hosts: ", "dim")], " · ".join(each))
    if status["allowances"]:
        out.line()
        show_allowances(out, status["allowances"])
    if needs and any(ticket["needs"] for ticket in tickets):
        out.line()
        show_needs(out, status)


def show_needs(out: Printer, status: StatusView) -> None:
    rows = [
        ((name, "bold"), (cause, "yellow"), (command, "cyan"))
        for name, (cause, command) in causes_of(status).items()
    ]
    out.table(("ticket", "cause", "command"), rows, squeeze=(1,), wrap=True)


def show_results(out: Printer, status: StatusView) -> None:
    tickets, run = status["tickets"], status["run"]
    facts = [f"{number} {phase}" for phase, number in Counter(t["phase"] for t in tickets).items()]
    if run and run["ended"]:
        facts.append(f"took {duration(run['ended'] - run['started'])}")
    _heading(out, status, facts + CONFINED[run["confined"] if run else None])
    rows = [
        (
            (t["id"], "bold"),
            t["title"],
            _phase(out, t),
            (tokens_figure(t["usage"]), "dim"),
            _cost(t),
            *_outcome(t),
        )
        for t in tickets
    ]
    out.table(
        ("ticket", "title", "result", "tokens", "cost", "commit", "pull request", "note"),
        rows,
        squeeze=(1, 7),
        right=(3, 4),
    )
    if run:
        spent = run["spent"]
        parts = f"agents {duration(spent['agents'])}, checks {duration(spent['gates'])}"
        person = f"waiting for you {duration(spent['person'])}"
        out.lines([(), (("Time, summed over the tickets: ", "dim"), f"{parts}, {person}")])
        show_cost(out, status)


def show_cost(out: Printer, status: StatusView) -> None:
    if (run := status["run"]) and (spent := usage_sentence(run["usage"])):
        budget = (
            f" · {run['budget']['used']:.0%} of its budget of {run['budget']['text']}"
            if run["budget"]
            else ""
        )
        out.remark([("Cost: ", "dim")], spent + budget)
    show_allowances(out, status["allowances"])


def show_allowances(out: Printer, allowances: list[AllowanceView]) -> None:
    for used in allowance_figures(allowances, resets=True):
        out.remark([("Allowance used: ", "dim")], used)


def finished_so_far(status: StatusView) -> str:
    tickets = status["tickets"]
    return f"{sum(ticket['phase'] in FINISHED for ticket in tickets)} of {len(tickets)} finished"


def estimate(status: StatusView) -> str:
    run = status["run"]
    left = run["seconds_left"] if run and run["state"] == "moving" else None
    return f"about {duration(left)} left" if left else ""


def _heading(out: Printer, status: StatusView, facts: Sequence[str]) -> None:
    title = epic_heading(status["epic"], status["title"])
    out.lines([((title or "All runs", "bold"),), ((" · ".join(facts), "dim"),), ()])


def _tally(**numbers: int) -> list[str]:
    return [f"{number:,} {name}" for name, number in numbers.items() if number]


def _by_wave(tickets: Sequence[TicketView]) -> list[tuple[Toned, TicketView]]:
    return [((str(ticket["wave"] or "-"), "blue" if ticket["wave"] else "dim"), ticket) for ticket in tickets]


def _plan_note(ticket: TicketView, held: dict[str, list[str]]) -> Toned:
    if ticket["id"] in held:
        return f"held by {listed(held[ticket['id']])}", "yellow"
    if ticket["phase"] in (*FINISHED, "backlog"):
        return f"({ticket['phase']})", "dim"
    return listed(ticket["blocked_by"])


def _priority(ticket: TicketView) -> Toned:
    name = ticket["priority"]
    return "" if name == "medium" else (name, "yellow" if name in ("next", "urgent", "high") else "dim")


def _phase(out: Printer, ticket: TicketView) -> Toned:
    phase = ticket["phase"]
    return f"{GLYPHS[phase]} {phase}" if out.is_fancy else phase, PHASE_TONES.get(phase, "dim")


def _agent(ticket: TicketView, now: float) -> Toned:
    agent = ticket["agent"]
    if not agent:
        return ""
    calm = agent["state"] in ("starting", "working", "idle", "suspended")
    return f"{agent['kind'] or agent['state']} {duration(now - agent['since'])}", "" if calm else "yellow"


def _model(ticket: TicketView) -> Toned:
    model = (ticket["agent"] or ticket)["model"] if ticket["phase"] not in FINISHED else None
    return model or "", "dim"


def _cost(ticket: TicketView) -> Toned:
    is_dear = ticket["budget"] and ticket["budget"]["used"] >= NEARLY_SPENT
    return cost_figure(ticket["usage"]), "yellow" if is_dear else ""


def _doing(ticket: TicketView, held: dict[str, list[str]]) -> Toned:
    if need := ticket["needs"]:
        return "needs you" + (f", holds up {need['holds_up']}" if need["holds_up"] else ""), "yellow"
    if moment := ticket["moment"]:
        return f"{moment['name']}: {moment['steps'][moment['current']]}"
    if ticket["id"] in held:
        return _plan_note(ticket, held)
    if ticket["phase"] in (*FINISHED, "pr-open"):
        return ticket["reason"] or ticket["pr"] or (ticket["commit"] or "")[:7], "dim"
    return (ticket["reason"], "dim") if ticket["reason"] else ticket["step"] or ""


def _outcome(ticket: TicketView) -> Row:
    kept = f"on branch {ticket['branch']}" if ticket["phase"] == "no-ship" and ticket["branch"] else ""
    note = "; ".join(filter(None, (ticket["reason"], kept, "flaky check" if ticket["flaky"] else "")))
    return ((ticket["commit"] or "")[:7], "yellow"), (ticket["pr"] or "", "blue"), (note, "dim")
