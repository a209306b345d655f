"""Checks all that a run depends on. It changes nothing, and runs the gates only if asked to."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from ...board.plan import plan_epic
from ...board.ticket import Board
from ...codes import NO_EPIC
from ...engine.world import World
from ...errors import OLDEST, Refusal
from ...system.git.base_branch import BaseBranch, Upstream
from ...system.git.command import Git
from ...system.versions import Version, dotted, program_version
from ...trackers.registry import hidden_lists
from ...trackers.script import ScriptTracker
from ...workflow.loading import load_graph
from ..api.autostart import is_listening
from ..project.config import ONE_TRACKER, Config
from ..project.paths import Project
from ..storage.recovery_advice import store_faults
from .acp_greeting import greeting_fault
from .agent_releases import release_findings
from .gate_doubts import gate_doubts
from .missing_tools import missing_tools
from .preconditions import PRECONDITIONS, Requirements, tool_faults
from .remarks import Level, Remark
from .sandbox_outlook import asking_faults, login_faults, sandbox_doubts, which_confined, why_unconfined

LISTED = 10

Findings = Iterator[Remark]


class Finding(NamedTuple):
    subject: str
    level: Level
    text: str


def examine(
    project: Project,
    others: Mapping[str, Callable[[Config], Findings]],
    *,
    run_gates: bool = False,
    say: Callable[[str], None] = lambda progress: None,
) -> Iterator[Finding]:
    """What depends on git or on the settings is left out when those are at fault."""
    config = Config(project)
    required = Requirements(
        config,
        base=cache(lambda: BaseBranch.find(Git(project.root), config.settings.base)),
        agents=lambda: config.settings.agent.named,
    )
    first = {"git": _git(required), "tmux": _tmux(required), "settings": _settings(config)}
    then = {
        "base": _base(required),
        "checks": _gates(required),
        "agent": _agents(required),
        "sandbox": _sandbox(required),
        "workflows": _workflows(config),
        "tracker": _tracker(config),
        "shipping": _shipping(required),
        **{subject: check(config) for subject, check in others.items()},
        **({"gates": _trial(required, say)} if run_gates else {}),
        "hosts": _hosts(required, run_gates, say),
    }
    found = [finding for subject in first for finding in _findings(subject, first[subject], required)]
    yield from found
    if not any(finding.level == "fault" and finding.subject == "git" for finding in found):
        yield from _findings("store", _store(project), required)
    if not any(finding.level == "fault" and finding.subject != "tmux" for finding in found):
        for subject, details in then.items():
            yield from _findings(subject, details, required)


def _findings(subject: str, details: Findings, required: Requirements) -> Iterator[Finding]:
    """The details are a generator, which is started only if the subject's preconditions hold."""
    holds = True
    try:
        for fault in PRECONDITIONS[subject](required) if subject in PRECONDITIONS else ():
            holds = False
            yield Finding(subject, "fault", fault)
        for level, text in details if holds else ():
            yield Finding(subject, level, text)
    except Refusal as refusal:
        yield Finding(subject, "fault", str(refusal))


def _version(name: str, version: Version) -> Remark:
    if version:
        return "ok", dotted(version)
    return "warning", f"{name} does not tell its version. It must be {OLDEST[name]} or newer."


def _git(required: Requirements) -> Findings:
    yield _version("git", required.git_version)


def _tmux(required: Requirements) -> Findings:
    version, socket = program_version(["tmux", "-V"]), required.config.project.tmux_socket
    for fault in tool_faults(required, "tmux", version):
        raise Refusal(fault)
    yield _version("tmux", version)
    if is_listening(socket):
        from ..api.tmux_client import live_panes  # libtmux takes 35 ms to import.

        if (panes := live_panes(socket)) is None:
            yield "warning", f"The private server at {socket} does not answer. Resume or end its process."
        else:
            yield "ok", f"the private server is running (agents: {len(panes):,})"


def _settings(config: Config) -> Findings:
    _ = config.settings
    files = [str(path) for path in config.files if path.exists()]
    yield "ok", ", ".join(files) or "none, so the defaults hold. `wavedeck init` writes some."


def _store(project: Project) -> Findings:
    yield from (("fault", fault) for fault in store_faults(project))


def _base(required: Requirements) -> Findings:
    base = required.base()
    following = f", following {base.upstream}{_divergence(base, base.upstream)}" if base.upstream else ""
    yield "ok", f"{base.name} at {base.tip()[:7]}{following}"
    if unsafe := base.unsafe():
        yield "warning", unsafe


def _divergence(base: BaseBranch, upstream: Upstream) -> str:
    """As of the last fetch. GitPython's own reading of refs fails with SHA-256, so it is made to ask git."""
    import git  # Only now, as it fails without git on PATH.

    try:
        both = f"refs/heads/{base.name}...{upstream.ref}"
        ahead, behind = git.Git(base.repo.folder).rev_list("--left-right", "--count", both, "--").split()
    except git.GitCommandError:
        return ""  # It has never been fetched.
    return "" if ahead == behind == "0" else f" ({ahead} ahead, {behind} behind)"


def _gates(required: Requirements) -> Findings:
    config = required.config
    gates, root = config.settings.gates, config.project.root
    if not gates.check:
        yield "warning", "check = [], so tickets land untested."
    else:
        yield "ok", "; ".join(gates.check) + (" (detected)" if config.written.gates.check is None else "")
    yield from missing_tools(gates, root, config.env) if required.works_here else ()
    for name in gates.copy:
        if not (root / name).exists() and not any(root.glob(name)):
            yield "warning", f"`copy` names {name}, which does not exist."
    yield from (("warning", doubt) for doubt in gate_doubts(config))


def _is_confined(required: Requirements) -> bool:
    config = required.config
    world = World(config.settings, Board(), known_agents=config.known_agents)
    return which_confined(config, world, [(list(required.agents()), None)])[0]


def _sandbox(required: Requirements) -> Findings:
    config, agents = required.config, required.agents()
    if not required.works_here:
        return
    if not _is_confined(required) or config.sandbox_trouble:
        yield from (("fault", fault) for fault in asking_faults(config, agents))
    if not (use := config.settings.sandbox.use):
        yield "ok", "off, as use = false. Agents run with all your rights."
        return
    if why := config.sandbox_trouble:
        level: Level = "warning" if config.known_agents.issuperset(agents) else "ok"
        yield ("fault", why) if use is True else (level, f"Agents are not confined. {why}")
    elif _is_confined(required):
        yield "ok", "bubblewrap works, so agents and gates are confined"
        yield from (("fault", fault) for fault in login_faults(config, agents))
    elif not config.known_agents.issuperset(agents):
        yield "ok", f"bubblewrap works, but agents are not confined: {why_unconfined(config, agents)}"
    else:
        yield "ok", "bubblewrap works"  # No agent is installed, which has been said.
    yield from (("warning", doubt) for doubt in sandbox_doubts(config))


def _trial(required: Requirements, say: Callable[[str], None]) -> Findings:
    from .base_gates import BaseGates, in_foreground
    from .sandbox_trial import SandboxTrial

    async def outside() -> str:
        async with gates:
            return gates.judged(await gates.run(gates.settings))

    if (config := required.config).settings.gates.check and required.works_here:
        gates = BaseGates(config)
        if _is_confined(required) and not config.sandbox_trouble:
            yield "ok", gates.judged(in_foreground(SandboxTrial(gates, say).run()), " in the sandbox")
        else:
            yield "ok", in_foreground(outside())


def _hosts(required: Requirements, run_gates: bool, say: Callable[[str], None]) -> Findings:
    if required.config.settings.working_hosts:
        from .base_gates import in_foreground
        from .host_trial import try_hosts

        say("Trying the hosts…")
        yield from in_foreground(try_hosts(required.config, required.agents(), run_gates=run_gates))


def _agents(required: Requirements) -> Findings:
    for name in required.agents() if required.works_here else ():
        profile = required.config.profiles[name]
        path = required.which(profile.command[0]) or profile.command[0]
        yield from release_findings(required.config.project, profile, path)
        if profile.protocol == "acp" and (fault := greeting_fault(profile, path, required.config.env)):
            yield "fault", fault


def _workflows(config: Config) -> Findings:
    valid = []
    for path in sorted(config.workflows.glob("*.dot")):
        try:
            valid.append(load_graph(path).name)
        except Refusal as refusal:
            yield "fault", str(refusal)
    if (name := config.settings.template) and not (config.workflows / f"{name}.dot").exists():
        config.template(name)
    yield "ok", ", ".join([*valid, "the built-in ones"])


def _tracker(config: Config) -> Findings:
    tracker = config.tracker
    board = tracker.read()
    epics = [name for name in board.children if name in board.tickets and board.tickets[name].is_open]
    owners = {name: tracker.owner(ticket) for name, ticket in board.tickets.items()}
    sizes, open_epics = Counter(owners.values()), Counter(map(owners.get, epics))
    for member in tracker.members:
        if sizes[member] or member.kind != "markdown" or not sizes:
            yield "ok", f"{member.kind} (tickets: {sizes[member]:,}, open epics: {open_epics[member]:,})"
    if (path := config.settings.tracker.path) and not (config.project.root / path).exists():
        yield "warning", f"{path} does not exist. Create it, or correct `path` under [tracker]."
    elif not board.tickets:
        yield "warning", 'The board is empty. `wavedeck new "REQUEST"` drafts an epic.'
    if hidden := hidden_lists(config.project.root, config.written.tracker):
        yield "ok", f"Task lists such as {hidden[0].source} are not read. {ONE_TRACKER}"
    yield from (("warning", why) for member in tracker.members if (why := member.read_only))
    if isinstance(tracker, ScriptTracker):
        yield from tracker.try_calls(next(iter(board.tickets), None), next(iter(epics), None))
    elif board.tickets:
        tracker.text(next(iter(board.tickets.values())))
    plans = (plan_epic(board, name, config.settings.id_pattern) for name in epics)
    faults = (problem.message for problem in board.problems if problem.epic != NO_EPIC)
    errors = [*faults, *(error for plan in plans for error in plan.errors)]
    errors = list(dict.fromkeys(errors))
    yield from (("warning", error) for error in errors[:LISTED])
    if len(errors) > LISTED:
        yield "warning", f"And {len(errors) - LISTED:,} more. `wavedeck plan EPIC` lists an epic's."


def _shipping(required: Requirements) -> Findings:
    config = required.config
    if config.settings.ship.via == "pr":
        from ...system.github.pull_request_api import PullRequestApi

        remote = required.base().required_upstream().remote
        api = PullRequestApi(config.project.root, config.env, remote, config.settings.tracker.repo)
        yield "ok", f"by pull request to {api.writable()}"
