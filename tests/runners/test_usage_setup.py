"""Counting what an agent spends displaces nothing of the user's."""

import json
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.agents.captures import PROFILES
from wavedeck.supervisor.agents.command_line import plan_launch
from wavedeck.supervisor.service.runners.agent_settings import AgentSetup
from wavedeck.supervisor.service.runners.metering.usage_setup import set_up_usage, usage_file

TELEMETRY = (
    '\ufeff{\r\n  // Mine.\r\n  "telemetry": {"enabled": true, "otlpEndpoint": "http://localhost:4317"},\r\n}'
)


def status_line(command, **more):
    return json.dumps({"statusLine": {"type": "command", "command": command, **more}})


@pytest.fixture
def plan(tmp_path):
    def plan(agent, files=(), variables=(), options=(), confined=False):
        for name, text in dict(files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        env = {"HOME": str(tmp_path / "home"), **dict(variables)}
        profile = replace(PROFILES[agent], command=[agent, *options])
        setup = AgentSetup(profile, env, place.root) if confined else None
        return plan_launch(
            profile,
            role="ticket",
            exchange=place.path / ".wavedeck-agent",
            folder=place.path,
            git_dir=place.root / ".git",
            prompt="Work.",
            conversation=None,
            allowed=(),
            wavedeck="wavedeck",
            confined=confined,
            usage=set_up_usage(profile, place, "ticket", env, setup),
        )

    place = SimpleNamespace(root=tmp_path / "root", path=tmp_path / "work", private=tmp_path / "it's private")
    plan.file = usage_file(place, "ticket")
    return plan


def claudes_status_line(plan):
    settings = next(text for path, text in plan.files.items() if path.name == "claude.json")
    return json.loads(settings).get("statusLine")


@pytest.mark.parametrize(
    ("agent", "users"),
    [
        ("gemini", {"files": {"home/.gemini/settings.json": TELEMETRY}}),
        ("gemini", {"files": {"work/.gemini/settings.json": TELEMETRY}}),
        ("gemini", {"files": {"work/.gemini/settings.json": TELEMETRY}, "confined": True}),
        ("gemini", {"files": {"home/.gemini/.env": "export GEMINI_TELEMETRY_ENABLED='true'\r\n"}}),
        ("gemini", {"variables": {"GEMINI_TELEMETRY_ENABLED": "1"}}),
        ("gemini", {"options": ["--sandbox"]}),
        ("aider", {"files": {"home/.aider.conf.yml": "analytics-log: mine.log\n"}}),
        ("aider", {"variables": {"AIDER_ANALYTICS_LOG": "mine.log"}, "confined": True}),
        ("aider", {"options": ["--analytics-log=mine.log"]}),
        ("claude", {"files": {"work/.claude/settings.json": status_line("date")}}),
        ("claude", {"files": {"root/.claude/settings.local.json": status_line("date")}}),
    ],
)
def test_an_outlet_that_the_user_has_taken_is_left_to_them(plan, agent, users):
    assert plan.file.name in repr(plan(agent))
    assert plan.file.exists()
    assert plan.file.name not in repr(plan(agent, **users))
    assert not plan.file.exists()


@pytest.mark.parametrize(
    "users",
    [
        {"files": {"home/.gemini/settings.json": '{"telemetry": {"enabled": false}}'}},
        {"files": {"home/.gemini/settings.json": "{torn"}},
        {"files": {"home/.gemini/settings.json": TELEMETRY}, "confined": True},  # It stays outside.
        {"variables": {"GEMINI_TELEMETRY_ENABLED": "False"}},
    ],
)
def test_telemetry_that_is_not_in_use_is_taken(plan, users):
    assert plan("gemini", **users).env["GEMINI_TELEMETRY_OUTFILE"].endswith(plan.file.name)


def test_settings_are_found_where_a_variable_has_moved_them(plan, tmp_path):
    moved = {"GEMINI_CLI_HOME": str(tmp_path / "moved")}
    assert (
        "GEMINI_TELEMETRY_OUTFILE"
        not in plan("gemini", {"moved/.gemini/settings.json": TELEMETRY}, moved).env
    )


@pytest.mark.parametrize(
    ("own", "shown"),
    [
        (None, ""),
        ("printf 'it'\\''s '; cat # Mine.", 'it\'s {"a": "\\n%s"}\n'),
        ("echo unread", "unread\n"),
    ],
)
def test_claudes_status_is_kept_and_the_users_own_line_is_given_it_too(plan, own, shown):
    files = {"home/.claude/settings.json": status_line(own, padding=2)} if own else {}
    ours, status = claudes_status_line(plan("claude", files)), '{"a": "\\n%s"}\n'
    assert subprocess.check_output(["sh", "-c", ours["command"]], input=status, text=True) == shown
    assert plan.file.read_text() == status
    assert ours.get("padding") == (2 if own else None)
