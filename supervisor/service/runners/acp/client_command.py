"""Puts a client in front of an agent's command. The client stays outside the sandbox, out of its reach."""

import shlex
import sys
from functools import cache
from pathlib import Path

from ....agents.allowlist import allowed_commands
from ....agents.command_line import fill_template, takes_model
from ....engine.agent_jobs import Launch, LaunchId
from ....errors import Refusal
from ....json_records import to_json
from ....system.own_programs import UNPACKED, module_command
from ....system.programs import run_program
from ...project.paths import Project
from ...storage.kept_transcripts import transcript_folder
from ..exchange import Exchange
from ..terminal.launch import LaunchRecord
from ..terminal.resources import Resources
from .wire import SETUP, ClientSetup

# The pane's variables and its folder are the agent's, and must not choose what the client imports.
CLIENT = module_command(f"{__package__}.pane_program", ignore_variables=True, site_packages=True)
SDK = "agent-client-protocol>=1.2,<2"


@cache
def require_sdk(agent: str) -> None:
    """Blocks. It is compiled in part, so it is not sent to another host. A refusal is not remembered."""
    trial = module_command(f"{__package__}.sdk", ignore_variables=True, site_packages=True)
    if UNPACKED and run_program(trial, cwd=Path("/"), timeout=60).status:
        raise Refusal(
            f"{agent} speaks ACP, which needs a library that this host's Python lacks. "
            f"Run there: {shlex.join([sys.executable, '-m', 'pip', 'install', SDK])}"
        )


def socket_of(project: Project, launch: LaunchId) -> Path:
    return project.socket.with_name(f"acp-{launch.number}")


def last_state_file(exchange: Exchange, launch: LaunchId) -> Path:
    return exchange.folder / f"{launch.role}-last-state.json"


def with_client(
    resources: Resources, job: Launch, record: LaunchRecord, argv: list[str], env: dict[str, str]
) -> tuple[list[str], dict[str, str]]:
    if record.protocol != "acp":
        return argv, env
    launch, project = job.launch, resources.project
    profile, exchange = resources.profiles[launch.agent], Exchange(project.root, launch)
    rules, known = profile.acp, {"role": launch.role, "confined": record.confined, "model": job.model}
    if profile.never_asks and not record.confined:
        raise Refusal(profile.never_asks)
    watched = not record.confined and rules.unasked_commands == "stop"
    options = {name: fill_template(profile, text, known) for name, text in rules.options.items()}
    setup = ClientSetup(
        agent=launch.agent,
        folder=str(exchange.worktree),
        socket=str(socket_of(project, launch)),
        prompted=job.prompted,
        prompt_file=str(exchange.prompt),
        resume_file=str(exchange.message) if record.conversation else "",
        report_file=str(exchange.report),
        hooks_file=str(exchange.hooks),
        log_file=str(exchange.folder / f"{launch.role}-conversation.jsonl"),
        last_state_file=str(last_state_file(exchange, launch)),
        counters_file=str(transcript_folder(project, launch.ticket) / f"{launch.role}.counters"),
        conversation=record.conversation,
        confined=record.confined,
        model=job.model,
        usual_model=resources.env_of(launch.agent).get(rules.model_variable, ""),
        model_is_given=takes_model(profile),
        ping_after=resources.settings.watch.silent_after / 4,
        allowed=allowed_commands(launch.role, resources.granted, resources.wavedeck) if watched else None,
        auth_method=rules.auth_method,
        mode=fill_template(profile, rules.mode, known),
        options={name: value for name, value in options.items() if value},
        tools={**rules.tools},
        guarded=rules.guarded,
        failed=rules.failed.pattern,
        retrying=rules.retrying.pattern,
        login=f"{profile.screen.login.pattern}|{profile.screen.unpaid.pattern}",
        token_counts=rules.token_counts,
        counts_usage=not profile.own_usage_record,
    )
    exchange.discard(Path(setup.last_state_file), Path(setup.log_file))
    return [*CLIENT, *argv], {**env, SETUP: to_json(setup)}
