"""What the commands that start a run share: their options, what is said first, and following it."""

import sys
from collections.abc import Callable

import click

from ...supervisor.budget import parse_budget
from ...supervisor.service.api.views import ENDED, SandboxView
from ..text import duration
from . import tables
from .arguments import Callback, yes_option
from .invocation import Invocation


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


def warn_of_gates(invocation: Invocation) -> None:
    from ...supervisor.service.diagnostics.gate_doubts import gate_doubts

    for doubt in gate_doubts(invocation.config):
        invocation.err.remark([("warning: ", "yellow")], doubt)


def say_how_confined(invocation: Invocation, sandbox: SandboxView, *, auto: bool) -> None:
    if sandbox["note"]:
        invocation.err.remark([("note: ", "cyan")], sandbox["note"])
    if auto and sandbox["confined"] in (False, "partly"):
        _say_what_will_be_denied(invocation)


def try_gates_inside(invocation: Invocation, sandbox: SandboxView) -> None:
    """Here, and not in the supervisor, so that it shows its progress and ends with the command."""
    if sandbox["tries_gates"]:
        from ...supervisor.service.diagnostics.base_gates import in_foreground
        from ...supervisor.service.diagnostics.sandbox_trial import try_before_run

        in_foreground(try_before_run(invocation.config, lambda text: invocation.err.text(text, "dim")))


def _say_what_will_be_denied(invocation: Invocation) -> None:
    """For an auto run whose agents are not confined, and so must ask."""
    from ...supervisor.agents.command_patterns import describe_allowed
    from ...supervisor.service.project.granted_commands import chosen_patterns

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


def try_then_follow(
    invocation: Invocation, sandbox: SandboxView, start: Callable[[], str], **how: bool
) -> None:
    try_gates_inside(invocation, sandbox)
    after = invocation.client.status()["seq"]
    follow(invocation, start(), after, **how)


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
        from .headless import Headless

        sys.exit(Headless(invocation, name, as_json=as_json).follow(after))
    else:
        invocation.open_console(name)
        status = invocation.client.status(name)
        if status["run"] and status["run"]["state"] in ENDED:
            tables.show_results(invocation.out, status)
            sys.exit(status["run"]["state"] == "failed")
