"""Commands that start and stop work."""

import click

from ....supervisor.errors import Refusal
from ....supervisor.service.api.views import ENDED, StatusView
from ...text import count
from .. import tables
from ..arguments import require_work, targets_argument
from ..invocation import Invocation, pass_invocation
from ..run_start import follow, run_options, say_how_confined, try_gates_inside, warn_of_gates


@click.command()
@targets_argument
@run_options
@pass_invocation
def run(
    invocation: Invocation,
    /,
    targets: tuple[str, ...],
    yes: bool,
    auto: bool,
    budget: str | None,
    **how: bool,
) -> None:
    """Land an epic, some tickets, or all that have no epic."""
    client = invocation.operator()
    preview = client.preview(targets)
    status, uncommitted = preview["status"], preview["uncommitted"]
    require_work(invocation, status)
    out = invocation.err if how["as_json"] else invocation.out
    under_way = status["run"] is not None and status["run"]["state"] not in ENDED
    if status["complete"] and not under_way and not status["errors"]:
        tables.show_results(out, status)
        ended = "finished or parked" if status["backlog"] else "finished"
        invocation.err.text(f"Every ticket is {ended}, so there is nothing to run.", "dim")
        return
    if run := status["run"] if under_way else None:
        # What a stalled run needs is listed as soon as it is followed.
        tables.show_status(out, status, needs=how["detach"] or run["state"] != "stalled")
    else:
        tables.show_plan(out, status)
    warn_of_gates(invocation)
    invocation.show_faults(status)
    if status["errors"]:
        raise Refusal("Nothing was started. Correct the tickets, and run again.")
    out.line()
    say_how_confined(invocation, preview["sandbox"], auto=auto)
    if uncommitted:
        invocation.err.text("These ticket files are not committed, so agents would not see them:", "yellow")
        invocation.err.text("\n".join(uncommitted), indent="  ")
    if not yes and (question := _question(status, under_way, auto, len(uncommitted))):
        invocation.confirm(question)
    try_gates_inside(invocation, preview["sandbox"])
    name = client.run(targets, auto=auto, commit=bool(uncommitted), budget=budget)
    if uncommitted:
        invocation.err.text(f"Committed {count(len(uncommitted), 'ticket file')}: {', '.join(uncommitted)}")
    follow(invocation, name, status["seq"], **how)


def _question(status: StatusView, under_way: bool, auto: bool, uncommitted: int) -> str | None:
    """None if the run merely carries on with what was already allowed."""
    fresh = sum(ticket["phase"] == "todo" for ticket in status["tickets"])
    if under_way and not fresh and not uncommitted:
        return None
    commit = f"commit {count(uncommitted, 'file')} and " if uncommitted else ""
    mode = " in auto mode, merging whatever passes" if auto else ""
    return f"{commit}queue {count(fresh, 'ticket')}{mode}?".capitalize()


@click.command()
@pass_invocation
def pause(invocation: Invocation) -> None:
    """Start no new tickets; agents at work go on."""
    invocation.out.text(invocation.operator().pause())


@click.command()
@pass_invocation
def resume(invocation: Invocation) -> None:
    """Go on after `pause` or `down`."""
    invocation.out.text(invocation.operator().resume())


@click.command()
@pass_invocation
def down(invocation: Invocation) -> None:
    """Stop the agents and the supervisor, and keep all work."""
    invocation.out.text(invocation.operator().down())


@click.command()
@pass_invocation
def clean(invocation: Invocation) -> None:
    """Remove merged worktrees and branches, and say why any is kept."""
    invocation.out.text(invocation.operator().clean())
