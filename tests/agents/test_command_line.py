import json
import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from wavedeck.supervisor.agents.command_line import plan_launch
from wavedeck.supervisor.agents.hooks import HookLog
from wavedeck.supervisor.agents.profile import load_profiles
from wavedeck.supervisor.agents.report import extract_report, report_instructions
from wavedeck.supervisor.errors import Refusal

from .captures import AGENTS, PROFILES

FOLDER = Path('/odd "shop" {{ x }}/é')
EXCHANGE = FOLDER / ".wavedeck-agent"


def plan(profile, prompt="Do it.", role="ticket", conversation=None):
    return plan_launch(
        PROFILES[profile] if isinstance(profile, str) else profile,
        role=role,
        exchange=EXCHANGE,
        folder=FOLDER,
        git_dir=FOLDER / ".git",
        prompt=prompt,
        conversation=conversation,
        allowed=['make lint && pytest -k "a b"', "npm run *"],
        wavedeck="/bin/wavedeck",
    )


def mine(scratch, **table):
    return load_profiles({"mine": table}, scratch)["mine"]


@pytest.mark.parametrize("agent", AGENTS)
def test_the_prompt_is_given_once_and_as_words(agent):
    launch = plan(agent, "!rm {{ 1 + 1 }} {prompt_file}")
    told = [word for word in [*launch.argv, launch.paste] if "rm {{" in word]
    assert [word.strip() for word in told] == ["Message: !rm {{ 1 + 1 }} {prompt_file}"]


@pytest.mark.parametrize("agent", AGENTS)
def test_a_big_prompt_arrives_whole(agent):
    prompt = "word " * 40_000 + "end"
    launch = plan(agent, prompt)
    assert launch.files[EXCHANGE / "prompt.md"] == prompt
    assert max(map(len, launch.argv)) < 4000
    assert str(EXCHANGE / "prompt.md") in launch.argv[-1] or launch.paste.strip() == prompt


@pytest.mark.parametrize("agent", AGENTS)
def test_resuming_keeps_the_conversation_and_the_prompt_file(agent):
    launch = plan(agent, "Carry on.", conversation="abc")
    assert launch.conversation == "abc"
    assert {"abc", "--restore-chat-history"} & set(launch.argv)
    assert EXCHANGE / "prompt.md" not in launch.files
    assert bool(launch.paste) == (agent in ("gemini", "opencode", "aider"))


def test_claude_may_run_the_gates_and_only_an_author_may_commit():
    author, reviewer = (
        json.loads(plan("claude", role=role).files[EXCHANGE / "claude.json"])["permissions"]["allow"]
        for role in ("ticket", "reviewer")
    )
    assert {"Bash(make lint)", "Bash(pytest -k 'a b')", "Bash(git diff *)"} <= set(reviewer)
    assert "Bash(git commit *)" in set(author) - set(reviewer)


def test_a_hook_appends_a_line(scratch):
    hooks = json.loads(plan("claude").files[EXCHANGE / "claude.json"])["hooks"]
    for event in ("UserPromptSubmit", "Stop"):
        subprocess.run(
            hooks[event][0]["hooks"][0]["command"],
            shell=True,
            input=json.dumps({"hook_event_name": event}).encode(),
            env={"WAVEDECK_HOOKS": str(scratch / "the hooks")},
        )
    events = HookLog().feed((scratch / "the hooks").read_bytes())
    assert [event.kind for event in events] == ["turn-start", "turn-end"]


def test_an_odd_folder_survives_each_format():
    argv = plan("codex").argv
    settings = tomllib.loads("\n".join(argv[index + 1] for index, word in enumerate(argv) if word == "-c"))
    assert list(settings["projects"]) == [str(FOLDER)]
    assert len(settings["hooks"]["state"]) == len(settings["hooks"]) - 1
    opencode = json.loads(plan("opencode").files[EXCHANGE / "opencode.json"])
    assert opencode["plugin"] == [str(EXCHANGE / "opencode.js")]
    assert next(iter(opencode["permission"]["bash"].items())) == ("*", "ask")


@pytest.mark.parametrize(
    ("command", "fits"),
    [("make lint", True), ("make lint && ls", True), ("make lint deploy", False), ("npm runner", False)],
)
def test_gemini_is_given_the_patterns_as_it_reads_them(command, fits):
    rules = tomllib.loads(plan("gemini").files[EXCHANGE / "gemini.toml"])["rule"]
    assert any(re.match(rule["commandRegex"], json.dumps(command)[1:]) for rule in rules) is fits


def test_a_command_that_places_the_prompt_is_the_whole_command_line(scratch):
    launch = plan(
        mine(scratch, like="claude", command=["x", "-p={prompt}", "{prompt_file}"]), "{prompt_file}"
    )
    assert launch.argv == ["x", "-p={prompt_file}", str(EXCHANGE / "prompt.md")]
    assert (launch.conversation, launch.paste) == (None, "")


def test_an_unknown_input_box_is_given_one_line(scratch):
    assert "prompt.md" in plan(mine(scratch, command=["x"]), "Two\nlines").paste
    assert plan(mine(scratch, command=["x"], interactive=False), "Two\nlines").paste == ""


@pytest.mark.parametrize(
    ("table", "cause"), [({}, "has no command"), ({"command": "x", "arguments": ["{{ nope }}"]}, "nope")]
)
def test_a_profile_that_cannot_launch_is_refused(scratch, table, cause):
    with pytest.raises(Refusal, match=cause):
        plan(mine(scratch, **table))


def test_aider_reports_in_its_last_answer():
    aider = PROFILES["aider"]
    prompt = "".join(f"#### {line}  \n" for line in report_instructions(aider, EXCHANGE, {}).split("\n"))
    answered = f'{prompt}\nDone.\n\n**WAVEDECK-REPORT** {{"status":\n "done"}} Bye.\n\n> Tokens: 9 sent  \n'
    assert extract_report(aider, answered) == '{"status":\n "done"}'
    assert extract_report(aider, prompt) is None
    assert extract_report(aider, f"{answered}\n#### Next step  \n\nThinking.") is None
    assert extract_report(aider, f"{answered}\n# aider chat started at noon\n\n> Restored.") is None
    assert extract_report(aider, f"{prompt}\nWAVEDECK-REPORT {{oops\nmore") == "{oops"
