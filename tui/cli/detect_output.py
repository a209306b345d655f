"""Reads captured screens with the agent profiles, for `wavedeck detect`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, TypeAdapter, ValidationError, with_config

from ...supervisor.agents.profile import Profile, load_profiles
from ...supervisor.agents.screen.reading import Reading, read_screen
from ...supervisor.agents.states import Screen
from ...supervisor.errors import Refusal, explain
from ...supervisor.service.project.paths import Project
from ...supervisor.settings import load_settings
from .invocation import DONE, FAILED, Invocation


@with_config(ConfigDict(alias_generator=lambda field: "screen" if field == "text" else field))
@dataclass(frozen=True)
class AgentScreen(Screen):
    """A line of `--jsonl`."""

    title: Annotated[str, BeforeValidator(lambda title: "" if title is None else title)] = ""
    agent: str | None = None


def classify_one(invocation: Invocation, text: str, agent: str, as_json: bool) -> None:
    profiles = _profiles()
    if agent not in profiles:
        raise Refusal(f"There is no agent profile {agent}. Choose one of {', '.join(sorted(profiles))}.")
    reading = read_screen(profiles[agent], Screen(text))
    dialog = reading.dialog
    found = {
        **_verdict(reading),
        "rule": reading.rule,
        "text": dialog.text if dialog else reading.detail or reading.question or None,
    }
    options = list(dialog.options) if dialog else []
    if as_json:
        invocation.out.json({**found, "options": options})
    else:
        rows = [*found.items(), *(("option", option) for option in options)]
        invocation.out.table((), [((name, "dim"), value) for name, value in rows if value])


def classify_lines(invocation: Invocation, lines: Iterable[str], agent: str) -> int:
    """Every line gets an answer, so that the two files stay in step. An unknown agent is read as generic."""
    profiles, parser, code = _profiles(), TypeAdapter(AgentScreen), DONE
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            screen = parser.validate_json(line.removeprefix("\ufeff"))
        except ValidationError as error:
            invocation.err.text(f"line {number}: {explain(error)}.", "red")
            invocation.out.json({"state": None, "kind": None})
            code = FAILED
            continue
        profile = profiles.get(screen.agent or agent, profiles["generic"])
        invocation.out.json(_verdict(read_screen(profile, screen)))
    return code


def _verdict(reading: Reading) -> dict[str, str | None]:
    kind = reading.dialog.kind if reading.dialog and reading.state == "prompt" else None
    return {"state": reading.state, "kind": kind}


def _profiles() -> Mapping[str, Profile]:
    try:
        project = Project.find()
    except Refusal:
        project = Project(Path.cwd(), Path.cwd())  # Outside a repository the user's own profiles still count.
    return load_profiles(load_settings(project.settings_files).agents, project.user_folder)
