"""Each real program asks for the chosen model, also on resuming, and keeps it out of its settings."""

import pytest

from tests.agents.captures import PROFILES
from tests.support.waiting import until

from .pane import Pane

# Codex's is superseded, so that it would offer a newer one.
CHOICES = {
    "claude": ("claude-haiku-4-5", "claude-sonnet-4-5"),
    "codex": ("gpt-5.5", "gpt-5.6-luna"),
    "gemini": ("gemini-2.5-flash", "gemini-2.5-pro"),
    "opencode": ("scripted/first", "scripted/second"),
    "aider": ("openai/first", "openai/second"),
}
SETTINGS = (
    ".claude/settings.json",
    ".codex/config.toml",
    ".gemini/settings.json",
    ".config/opencode/opencode.json",
    ".aider.conf.yml",
)


@pytest.mark.timeout(400)
@pytest.mark.parametrize("agent", CHOICES)
def test_a_chosen_model_is_asked_for_and_written_to_no_settings(agent, repo, model):
    known = repo.home / ".config/opencode/opencode.json"
    known.write_text(known.read_text().replace('"models": {', '"models": {"first": {}, "second": {}, '))
    pane, conversation = Pane(PROFILES[agent], repo), None
    for chosen in CHOICES[agent]:
        name, cue = chosen.rpartition("/")[2], f"Errand {len(model.asked_for)}."
        named = [repo.read(f"../{file}").count(name) for file in SETTINGS]
        try:
            plan = pane.launch(cue, conversation=conversation, model=chosen)
            until(
                lambda: any(name in asked and cue in body for asked, body in model.asked_for),  # noqa: B023
                120,
                lambda: f"{[asked for asked, _ in model.asked_for]}\n{pane.screen().text}",
            )
            pane.shows("idle")
            conversation = plan.conversation or pane.hooks().conversation
        finally:
            pane.close()
        until(lambda: not pane.tmux("list-sessions"))
        assert [repo.read(f"../{file}").count(name) for file in SETTINGS] == named
