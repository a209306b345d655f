"""Checks all that a run depends on. It changes nothing, and runs the gates only if asked to."""

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Iterator, Mapping
from typing import Literal, NamedTuple

from ...agents.profile import Profile
from ...board.plan import plan_epic
from ...errors import Refusal
from ...system.git.base_branch import BaseBranch
from ...system.git.command import Git
from ...trackers.script import ScriptTracker
from ...workflow.loading import load_graph
from ..project.config import Config
from ..project.detect_gates import detect_checks, detect_setup, source_folders
from ..project.paths import Project

OLDEST = {"git": ("--version", (2, 38)), "tmux": ("-V", (3, 2))}
VERSION = re.compile(r"\d+(?:\.\d+)+")
PATIENCE = 30
LISTED = 10
ASSIGNMENT = re.compile(r"\w+=")
PYTHON_TESTS = re.compile(r"\b(?:pytest|unittest)\b")
# What makes Python import the worktree's own code.
OWN_CODE = re.compile(r"PYTHONPATH|\b(?:uv|poetry|pdm|hatch|pixi|tox|nox|docker|install)\b")
SHELL_WORDS = frozenset(
    {"cd", "export", "set", "source", "exec", "exit", "for", "if", "while", "case", "eval"}
)

Level = Literal["ok", "warning", "fault"]
Findings = Iterator[tuple[Level, str]]
Check = Callable[[Config], Findings]


class Finding(NamedTuple):
    subject: str
    level: Level
    text: str


def examine(project: Project, others: Mapping[str, Check], *, run_gates: bool = False) -> Iterator[Finding]:
    """What depends on git or on the settings is left out when those are at fault."""
    config = Config(project)
    first = {"git": lambda _: _tool("git"), "tmux": lambda _: _tool("tmux"), "settings": _settings}
    then = {
        "base": _base,
        "checks": _gates,
        "agent": _agents,
        "workflows": _workflows,
        "tracker": _tracker,
        "shipping": _shipping,
        **others,
        **({"gates": _trial} if run_gates else {}),
    }
    found = [finding for subject, check in first.items() for finding in _ask(subject, check, config)]
    yield from found
    if not any(finding.level == "fault" and finding.subject != "tmux" for finding in found):
        for subject, check in then.items():
            yield from _ask(subject, check, config)


def _ask(subject: str, check: Check, config: Config) -> Iterator[Finding]:
    try:
        for level, text in check(config):
            yield Finding(subject, level, text)
    except Refusal as refusal:
        yield Finding(subject, "fault", str(refusal))


def _tool(name: str) -> Findings:
    flag, oldest = OLDEST[name]
    wanted = f"Install {name} {_dotted(oldest)} or newer."
    if not shutil.which(name):
        raise Refusal(f"{name} is not on PATH. {wanted}")
    version = _version([name, flag])
    if not version:
        yield "warning", f"{name} does not tell its version. It must be {_dotted(oldest)} or newer."
    elif version < oldest:
        yield "fault", f"{_dotted(version)} is too old. {wanted}"
    else:
        yield "ok", _dotted(version)


def _settings(config: Config) -> Findings:
    _ = config.settings
    files = [str(path) for path in config.project.settings_files if path.exists()]
    yield "ok", ", ".join(files) or "none, so the defaults hold. `wavedeck init` writes some."


def _base(config: Config) -> Findings:

    repo = Git(config.project.root)
    base = BaseBranch.find(repo, config.settings.base)
    if not repo.succeeds("var", "GIT_COMMITTER_IDENT"):
        yield "fault", "git does not know who you are. Set user.name and user.email with `git config`."
    if not repo("rev-list", "--max-count=1", "--all"):
        raise Refusal(
            "The repository has no commits, and agents see only what is committed. Commit your files."
        )
    yield "ok", f"{base.name} at {base.tip()[:7]}" + (f", following {base.upstream}" if base.upstream else "")
    if unsafe := base.unsafe():
        yield "warning", unsafe


def _gates(config: Config) -> Findings:
    gates, root = config.settings.gates, config.project.root
    if gates.check is None:
        raise Refusal('None is set or detected. Set check = ["…"] under [gates] in .wavedeck/config.toml.')
    if not gates.check:
        yield "warning", "check = [], so tickets land untested."
    else:
        yield "ok", "; ".join(gates.check) + (" (detected)" if config.written.gates.check is None else "")
    for command in (*gates.setup, *gates.check):
        program = _program(command)
        if re.fullmatch(r"\w[\w.-]*", program) and program not in SHELL_WORDS and not shutil.which(program):
            yield "warning", f"{program} is not on PATH, and `{command}` needs it."
    for name in gates.copied:
        if not (root / name).exists() and not any(root.glob(name)):
            yield "warning", f"`copy` names {name}, which does not exist."
    yield from (("warning", doubt) for doubt in gate_doubts(config))


def _program(command: str) -> str:
    return next((word for word in command.split() if not ASSIGNMENT.match(word)), "")


def gate_doubts(config: Config) -> Iterator[str]:
    """Ways in which a check in a worktree may really test the main checkout."""
    gates, root = config.settings.gates, config.project.root
    commands = "\n".join((*gates.setup, *(gates.check or ())))
    if PYTHON_TESTS.search(commands) and not OWN_CODE.search(commands) and (folders := source_folders(root)):
        yield (
            f"Python would import your installed copy, not a ticket's {folders[0]}/, so broken work may pass."
            f"\nBegin the check with PYTHONPATH={':'.join(folders)}."
        )
    is_usual = set(map(_program, gates.check or ())) & set(map(_program, detect_checks(root)))
    if is_usual and "setup" not in gates.model_fields_set and (setup := detect_setup(root)):
        yield (
            "No setup is set, and a fresh worktree has none of the project's dependencies.\n"
            f"Under [gates], set setup = {json.dumps(setup)}, or [] if the checks need none."
        )


def _trial(config: Config) -> Findings:
    from .gate_trial import try_gates

    if config.settings.gates.check:
        yield "ok", try_gates(config)


def _agents(config: Config) -> Findings:
    chosen, profiles = config.settings.agent, config.profiles
    for name in dict.fromkeys(map(chosen.for_role, ("ticket", "reviewer", "fixer"))):
        if name in profiles:
            yield _agent(config, profiles[name])
        else:
            yield "fault", f"There is no profile {name}. Under [agent], name one of {', '.join(profiles)}."


def _agent(config: Config, profile: Profile) -> tuple[Level, str]:
    if not profile.command:
        return "fault", f'{profile.name} has no command. Set command = ["…"] under [agents.{profile.name}].'
    program = profile.command[0]
    path = shutil.which(config.project.root / program if os.sep in program else program)
    if not path:
        if " " in program.strip() and len(profile.command) == 1:
            words = json.dumps(program.split())
            return (
                "fault",
                f"No program is named {program!r}. In [agents.{profile.name}], set command = {words}.",
            )
        if os.sep in program:
            return (
                "fault",
                f"{program} is missing or not executable. See `command` in [agents.{profile.name}].",
            )
        return "fault", f"{program} is not installed. Install it, or change `use` under [agent]."
    if not profile.version_command:
        return "ok", f"{profile.name}: {path}"
    version = _version([path, *profile.version_command[1:]])
    if not version:
        return "warning", f"`{shlex.join(profile.version_command)}` gives no version. Check that it starts."
    if profile.tried_on and version > _numbers(profile.tried_on):
        return "warning", (
            f"{profile.name} {_dotted(version)} is newer than {profile.tried_on}, which its profile was "
            "tried on.\nIf its state is misread, `wavedeck detect` names the rule to change."
        )
    return "ok", f"{profile.name} {_dotted(version)}"


def _workflows(config: Config) -> Findings:
    valid = []
    for path in sorted(config.project.workflows.glob("*.dot")):
        try:
            valid.append(load_graph(path).name)
        except Refusal as refusal:
            yield "fault", str(refusal)
    if (name := config.settings.template) and not (config.project.workflows / f"{name}.dot").exists():
        config.template(name)
    yield "ok", ", ".join([*valid, "the built-in ones"])


def _tracker(config: Config) -> Findings:
    tracker = config.tracker
    board = tracker.read()
    epics = [name for name in board.children if name in board.tickets and board.tickets[name].is_open]
    yield "ok", f"{tracker.kind} (tickets: {len(board.tickets):,}, open epics: {len(epics):,})"
    if (path := config.settings.tracker.path) and not (config.project.root / path).exists():
        yield "warning", f"{path} does not exist. Create it, or correct `path` under [tracker]."
    elif not board.tickets:
        yield "warning", 'The board is empty. `wavedeck new "REQUEST"` drafts an epic.'
    if tracker.read_only:
        yield "warning", tracker.read_only
    if isinstance(tracker, ScriptTracker):
        yield from tracker.try_calls(next(iter(board.tickets), None), next(iter(epics), None))
    elif board.tickets:
        tracker.text(next(iter(board.tickets.values())))
    plans = (plan_epic(board, name, config.settings.id_pattern) for name in epics)
    errors = [*(p.message for p in board.problems), *(error for plan in plans for error in plan.errors)]
    errors = list(dict.fromkeys(errors))
    yield from (("warning", error) for error in errors[:LISTED])
    if len(errors) > LISTED:
        yield "warning", f"And {len(errors) - LISTED:,} more. `wavedeck plan EPIC` lists an epic's."


def _shipping(config: Config) -> Findings:
    if config.settings.ship.via == "pr":
        from ...system.git.base_branch import BaseBranch
        from ...system.git.command import Git
        from ...system.github.pull_request_api import PullRequestApi

        root, settings = config.project.root, config.settings
        remote = BaseBranch.find(Git(root), settings.base).required_upstream().remote
        api = PullRequestApi(root, os.environ, remote, settings.tracker.repo)
        yield "ok", f"by pull request to {api.writable()}"


def _version(command: list[str]) -> tuple[int, ...]:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE)
    except (OSError, subprocess.TimeoutExpired):
        return ()
    return () if done.returncode else _numbers((done.stdout + done.stderr).decode(errors="replace"))


def _numbers(text: str) -> tuple[int, ...]:
    found = VERSION.search(text)
    return tuple(map(int, found[0].split("."))) if found else ()


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
