"""The `wavedeck` command: finds the subcommand, and turns whatever ends it into an exit code."""

import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from ...supervisor.errors import Refusal, closest
from ...supervisor.service.api.calls import VERSION
from .invocation import FAILED, INTERRUPTED, Invocation, in_pane
from .output import Printer

# The sections of the help, each with the module that holds most of its commands.
SECTIONS = {
    "Get started": ("setup", "demo init login doctor completion"),
    "Run": ("run", "run do new workflow pause resume down clean"),
    "Look": ("inspect", "plan status summary usage log transcript diff screen attach events"),
    "Decide": (
        "decide",
        "approve comment reject answer merge retry restart stop send queue revert set-status",
    ),
    "Step in": ("decide", "shell edit hand-in drop"),
    "Workflows and agents": ("workflows", "validate template report detect"),
}
MODULES = {name: module for module, names in SECTIONS.values() for name in names.split()}
MODULES |= {
    "login": "login", "do": "one_off", "revert": "one_off", "new": "new", "workflow": "workflows",
    "comment": "comments", "shell": "work_folder", "edit": "work_folder",
    "report": "agent_report", "detect": "detect",
}  # fmt: skip
# Those after which the operator wants to know what is left. None is the console.
REMINDING = (None, "status", "plan", "down")
# A command is mostly imports, which make many objects and hardly any garbage.
OBJECTS_BEFORE_COLLECTION = 200_000


class CommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        module = import_module(f".commands.{MODULES[cmd_name]}", __package__)
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in MODULES and not args[0].startswith("-") and not ctx.resilient_parsing:
            for close in closest(args[0], MODULES):
                ctx.fail(f"No such command {args[0]!r}. Did you mean {close!r}?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        widest = max(map(len, MODULES))
        for title, (_, names) in SECTIONS.items():
            commands = {name: self.get_command(ctx, name) for name in names.split()}
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(widest), it.get_short_help_str(90)) for name, it in commands.items() if it]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.UsageError, click.exceptions.Exit):  # The second ends `--help`.
            ctx.obj.reminds = False
            raise
        except KeyboardInterrupt:
            Printer(sys.stderr).line()
            ctx.exit(INTERRUPTED)


@click.group(
    "wavedeck",
    cls=CommandGroup,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit codes: 0 done, 1 refused or failed, 2 usage, 3 stopped for a person.",
)
@click.option("--read-only", is_flag=True, help="Look, but refuse whatever would change a run.")
@click.option("--all", "everywhere", is_flag=True, help="Show all your repositories that have runs.")
@click.option(
    "-C",
    "folder",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False),
    help="Work as if started in this folder.",
)
@click.version_option(VERSION, message="%(prog)s %(version)s")
@click.pass_context
def wavedeck(ctx: click.Context, read_only: bool, everywhere: bool, folder: str | None) -> None:
    """Lands an epic's tickets with coding agents. With no command, opens the console."""
    invocation: Invocation = ctx.obj
    invocation.read_only, invocation.everywhere = read_only, everywhere
    if everywhere and ctx.invoked_subcommand not in (None, "status"):
        ctx.fail(f"--all goes with `status`. For another repository, use -C DIR {ctx.invoked_subcommand}.")
    if folder:
        os.chdir(folder)
    invocation.reminds = ctx.invoked_subcommand in REMINDING and not in_pane()
    if ctx.invoked_subcommand is None and everywhere:
        from .everywhere import show_all

        show_all(invocation, as_json=False, in_console=invocation.has_screen)
    elif ctx.invoked_subcommand is None:
        invocation.open_console()


def main() -> None:
    gc.set_threshold(OBJECTS_BEFORE_COLLECTION)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        stream = getattr(sys, name) or open(os.devnull, mode)  # noqa: SIM115 - it stands in for a closed one.
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
        setattr(sys, name, stream)
    invocation = Invocation()
    try:
        wavedeck(prog_name="wavedeck", obj=invocation)
    except (Refusal, OSError) as error:
        with suppress(OSError):  # The terminal itself may be what went away.
            invocation.err.text(_explain(error), "red")
        _discard_unwritten()
        sys.exit(FAILED)
    finally:
        if invocation.reminds:
            with suppress(Refusal, OSError):
                invocation.err.text(invocation.client.reminder(), "yellow")
        gc.freeze()  # Python would search all of them for cycles as it exits.


def _explain(error: Refusal | OSError) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)


def _discard_unwritten() -> None:
    """Python would try a full or closed stdout once more at exit, and print a traceback."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
