"""Commands for a first day: the demo, the settings and the tools."""

import os
import signal
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...text import GLYPHS, count
from .. import tables
from ..arguments import json_option
from ..invocation import FAILED, Invocation, pass_invocation

if TYPE_CHECKING:
    from ....supervisor.service.diagnostics.doctor import Findings
    from ....supervisor.service.project.config import Config

FINDING_LOOKS = {
    "ok": (GLYPHS["done"], "green"),
    "warning": ("!", "yellow"),
    "fault": (GLYPHS["blocked"], "red"),
}
DEMO_INTRODUCTION = """\
This is a scratch repository, and the agents are scripted stand-ins. The supervisor, tmux and git are real.
One agent fails its check, two conflict, one hangs, and one asks permission: approve it, or it is denied.
One ticket waits for you to comment on a line of its change. If you do not look, the demo comments for you.
"""


@click.command()
@click.option("--headless", is_flag=True, help="Print events instead of opening the console.")
@click.option("--keep", is_flag=True, help="Leave the scratch repository to look at.")
@click.option("--pace", type=click.FloatRange(0, 100), default=1.0, help="Scale the agents' pauses by this.")
@pass_invocation
def demo(invocation: Invocation, headless: bool, keep: bool, pace: float) -> None:
    """Watch scripted agents land an epic in a scratch repository."""
    import shutil
    import tempfile
    from contextlib import ExitStack

    from ...demo import EPIC, create_demo, isolated, standing_in
    from ..run_start import follow

    for ending in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(ending, lambda number, frame: sys.exit(128 + number))
    folder = Path(tempfile.mkdtemp(prefix="wavedeck-demo-")).resolve()
    with ExitStack() as afterwards:
        if keep:
            afterwards.callback(invocation.err.text, f"The demo's repository is kept in {folder}.")
        else:
            afterwards.callback(shutil.rmtree, folder, ignore_errors=True)
        afterwards.callback(os.chdir, Path.cwd())
        os.chdir(create_demo(folder, pace))
        afterwards.enter_context(isolated(folder))
        scratch = Invocation()
        scratch.is_demo = True
        afterwards.callback(invocation.err.text, "The demo is over, and its agents have stopped.", "dim")
        afterwards.callback(scratch.client.down)
        afterwards.callback(_finish_undisturbed)
        invocation.err.text(DEMO_INTRODUCTION + "\n", "dim")
        tables.show_plan(scratch.out, scratch.client.preview([EPIC])["status"])
        scratch.out.line()
        name = scratch.client.run([EPIC], auto=True)
        with standing_in(scratch.client, pace):
            follow(scratch, name, 0, headless=headless)


def _finish_undisturbed() -> None:
    for ending in (signal.SIGHUP, signal.SIGTERM, signal.SIGINT):
        signal.signal(ending, lambda number, frame: None)


@click.command()
@pass_invocation
def init(invocation: Invocation) -> None:
    """Write settings, detecting the tracker, agent and tests."""
    from ..settings_template import AGENTS, Detected

    invocation.operator()
    config = invocation.project.config
    if os.path.lexists(config):
        invocation.err.text(
            f"{os.path.relpath(config)} exists, and is left as it is. `wavedeck doctor` checks it."
        )
        return
    found = Detected.in_project(invocation.project)
    config.parent.mkdir(exist_ok=True)
    config.write_text(found.as_settings(), encoding="utf-8")
    rows = {
        "tracker": ", ".join(found.trackers) or ("none found; Markdown files in tickets/ will do", "yellow"),
        "agent": found.agent or (f"none found; install one of {', '.join(AGENTS)}", "yellow"),
        "setup": "; ".join(found.setup),
        "check": "; ".join(found.checks) or ("none found; set `check` under [gates]", "yellow"),
    }
    invocation.out.table((), [((name, "dim"), value) for name, value in rows.items() if value])
    invocation.out.lines([(), ((f"Wrote {os.path.relpath(config)}.", "green"),)])
    invocation.err.text(
        "Next, `wavedeck doctor --gates` checks it, and tries the tests in a worktree.", "dim"
    )


@click.command()
@click.option("--gates", is_flag=True, help="Also run setup and the checks on the base, in a fresh worktree.")
@json_option
@pass_invocation
def doctor(invocation: Invocation, gates: bool, as_json: bool) -> None:
    """Check the settings, the tools, the agents and the tracker."""
    from ....supervisor.service.diagnostics.doctor import examine

    out, findings = invocation.out, []
    say = partial(invocation.err.text, tone="dim")
    for finding in examine(invocation.project, {"console": _console}, run_gates=gates, say=say):
        findings.append(finding)
        if not as_json:
            glyph, tone = FINDING_LOOKS[finding.level]
            mark = glyph if out.is_fancy else f"{finding.level:<7}"
            out.remark([(mark, tone), " ", (f"{finding.subject:<10}", "bold")], finding.text)
    faults = sum(finding.level == "fault" for finding in findings)
    if as_json:
        out.json([finding._asdict() for finding in findings])
    else:
        out.lines(
            [(), [(f"{count(faults, 'fault')} to mend.", "red") if faults else ("Ready to run.", "green")]]
        )
    sys.exit(FAILED if faults else 0)


def _console(config: "Config") -> "Findings":
    """The settings that only the console can judge."""
    settings = config.settings
    if settings.keys or "theme" in settings.console.given:
        from ...console.actions.action_table import GROUPS, REVIEW_GROUPS
        from ...console.state.keymap import Keymap
        from ...console.theming import load_theme

        Keymap(GROUPS, settings.keys, REVIEW_GROUPS)
        load_theme(settings.console.theme, config.project.user_folder)
        yield "ok", f"the theme {settings.console.theme}, {count(len(settings.keys), 'action')} rebound"


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print a shell's completion script, ticket ids included.

    \b
    bash, zsh:  eval "$(wavedeck completion bash)"
    fish:       wavedeck completion fish | source
    """
    from click.shell_completion import shell_complete

    shell_complete(ctx.find_root().command, {}, "wavedeck", "_WAVEDECK_COMPLETE", f"{shell}_source")
