"""`wavedeck detect`: reads captured screens with the agent profiles."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ....supervisor.agents.profile import Profile, load_profiles
from ....supervisor.agents.screen.reading import Reading, Screen, read_screen
from ....supervisor.errors import Refusal, explain
from ....supervisor.service.project.paths import Project
from ....supervisor.settings import load_settings
from ..invocation import DONE, FAILED, Invocation

MAX_CAPTURE = 1 << 20


class Capture(BaseModel):
    screen: str
    agent: str | None = None
    title: str | None = None
    cursor: tuple[int, int] | None = None
    cursor_visible: bool | None = None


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
    profiles, code = _profiles(), DONE
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            capture = Capture.model_validate_json(line.removeprefix("\ufeff"))
        except ValidationError as error:
            invocation.err.text(f"line {number}: {explain(error)}.", "red")
            invocation.out.json({"state": None, "kind": None})
            code = FAILED
            continue
        screen = Screen(capture.screen, capture.title or "", capture.cursor, capture.cursor_visible)
        profile = profiles.get(capture.agent or agent, profiles["generic"])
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
