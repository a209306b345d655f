"""Commands that start and stop work."""

import sys

import click

from ....supervisor.budget import parse_budget
from ....supervisor.errors import Refusal
from ....supervisor.service.api.views import SandboxView, StatusView
from ...text import count, duration
from .. import tables
from ..arguments import Callback, require_work, targets_argument, yes_option
from ..invocation import Invocation, pass_invocation


def _check_budget(ctx: click.Context, param: click.Parameter, given: str | None) -> str | None:
    try:
        return None if given is None else parse_budget(given).written
    except ValueError as fault:
        raise click.BadParameter(f"{fault}.") from None


RUN_OPTIONS = (
    yes_option,
    click.option("--auto", is_flag=True, help="Let the reviewer decide plans, and merge what passes."),
    click.option(
        "--budget", metavar="N", callback=_check_budget, help='Stop the run at N dollars, or at "20M tokens".'
    ),
    click.option("--headless", is_flag=True, help="Print events instead of opening the console."),
    click.option("--json", "as_json", is_flag=True, help="Headless, with each event as one line of JSON."),
    click.option("--detach", is_flag=True, help="Return at once; the run goes on."),
)


def run_options(command: Callback) -> Callback:
    for option in reversed(RUN_OPTIONS):
        command = option(command)
    return command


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
    under_way = status["run"] is not None and status["run"]["state"] not in ("finished", "failed")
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
    doubt_the_gates(invocation)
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


def doubt_the_gates(invocation: Invocation) -> None:
    from ....supervisor.service.diagnostics.gate_doubts import gate_doubts

    for doubt in gate_doubts(invocation.config):
        invocation.err.remark([("warning: ", "yellow")], doubt)


def say_how_confined(invocation: Invocation, sandbox: SandboxView, *, auto: bool) -> None:
    if sandbox["note"]:
        invocation.err.remark([("note: ", "cyan")], sandbox["note"])
    if auto and sandbox["confined"] in (False, "partly"):
        say_what_will_be_denied(invocation)


def try_gates_inside(invocation: Invocation, sandbox: SandboxView) -> None:
    """Here, and not in the supervisor, so that it shows its progress and ends with the command."""
    if sandbox["tries_gates"]:
        from ....supervisor.service.diagnostics.base_gates import in_foreground
        from ....supervisor.service.diagnostics.sandbox_trial import try_before_run

        in_foreground(try_before_run(invocation.config, lambda text: invocation.err.text(text, "dim")))


def say_what_will_be_denied(invocation: Invocation) -> None:
    """For an auto run whose agents are not confined, and so must ask."""
    from ....supervisor.agents.command_patterns import describe_allowed
    from ....supervisor.service.project.granted_commands import chosen_patterns

    settings = invocation.config.settings
    allowed = describe_allowed(chosen_patterns(invocation.project, settings))
    wait = f"after {duration(settings.watch.deny_after)}"
    when = wait if settings.awaits_operator else f"at once if nobody is watching, and otherwise {wait}"
    invocation.err.remark(
        [("note: ", "cyan")],
        f"Agents may edit, commit, and run the gates, {allowed}.\n"
        f"Whatever else they ask for, such as an install or a script, is denied {when}. "
        "To allow more, list it in `allow` under [agent], or use `wavedeck approve ID --always`.\n"
        "A login, or a question whether to trust this repository, waits for you.",
    )


def _question(status: StatusView, under_way: bool, auto: bool, uncommitted: int) -> str | None:
    """None if the run merely carries on with what was already allowed."""
    fresh = sum(ticket["phase"] == "todo" for ticket in status["tickets"])
    if under_way and not fresh and not uncommitted:
        return None
    commit = f"commit {count(uncommitted, 'file')} and " if uncommitted else ""
    mode = " in auto mode, merging whatever passes" if auto else ""
    return f"{commit}queue {count(fresh, 'ticket')}{mode}?".capitalize()


def follow(
    invocation: Invocation,
    name: str,
    after: int,
    *,
    headless: bool,
    as_json: bool = False,
    detach: bool = False,
) -> None:
    if detach:
        invocation.err.text(f"{name} runs in the background. `wavedeck` opens the console.")
    elif headless or as_json or not invocation.has_screen:
        from ..headless import Headless

        sys.exit(Headless(invocation, name, as_json=as_json).follow(after))
    else:
        invocation.open_console(name)
        status = invocation.client.status(name)
        if status["run"] and status["run"]["state"] in ("finished", "failed"):
            tables.show_results(invocation.out, status)
            sys.exit(status["run"]["state"] == "failed")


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
