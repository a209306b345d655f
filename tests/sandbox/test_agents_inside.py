"""What an agent is given in its sandbox, and what it is not."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.agents.captures import AGENTS, PROFILES
from wavedeck.supervisor.agents.command_line import plan_launch
from wavedeck.supervisor.agents.hooks import MAX_REFUSALS, HookLog
from wavedeck.supervisor.agents.profile import load_profiles
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.diagnostics.sandbox_outlook import login_faults
from wavedeck.supervisor.service.project.config import Config
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.runners.agent_login import sign_in
from wavedeck.supervisor.service.runners.agent_sandbox import agent_access
from wavedeck.supervisor.service.runners.agent_settings import AgentSetup
from wavedeck.supervisor.settings import SandboxSettings
from wavedeck.supervisor.system.executor import LocalExecutor
from wavedeck.supervisor.system.sandbox.confinement import NO_MORE, Confinement

from .box import need_sandbox

PROMPTS_OFF = (
    "bypassPermissions",
    "skipDangerous",
    "danger-full-access",
    "yolo",
    '"bash": "allow"',
    "wavedeck-answer",
)
KEY = "sk-ant-0nly4TheAgent7x9QzLm2"


@pytest.fixture
def user(repo, monkeypatch):
    monkeypatch.setenv("HOME", str(repo.home))
    for name in ("XDG_STATE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    repo.env["PATH"] = "/usr/bin:/bin"
    return repo


def inside(user, script, profile=None, ticket="T-1"):
    """What it prints, as that agent or else as the same folder's setup."""
    need_sandbox()
    private, access = user.home / "private" / ticket, NO_MORE
    if profile:
        access = agent_access(
            profile, AgentSetup(profile, user.env, user.root), private, user.home, "/bin/sh", {}
        )
    executor = Confinement(LocalExecutor(""), user.root, user.env, True).executor(private, access, print)
    return executor.run(["sh", "-c", script], user.home, env=user.env, input=b"", timeout=30).text


def test_claudes_rm_takes_nothing_whole_that_must_stay(user):
    script = """. "$CLAUDE_ENV_FILE"; mkdir -p kept build/a /tmp/a; ln -s ~ link; touch .claude-login/token
    for slip in '$D/*' './$D/*' '~/$D' 'link/' 'kept .claude-login'; do
        sh -c "rm -rf $slip" 2>&1 | grep -c empty
    done
    D=build; rm -rf $D/* /tmp/a link && ls -d kept .claude-login/* build/* /tmp/a link 2>/dev/null"""
    assert inside(user, script, PROFILES["claude"]).split() == [*"11111", ".claude-login/token", "kept"]


@pytest.mark.parametrize("role", ["ticket", "fixer", "reviewer"])
@pytest.mark.parametrize("agent", [name for name in AGENTS if name != "aider"])
def test_prompts_are_off_only_in_a_sandbox(agent, role):
    def told(**confined):
        places = dict.fromkeys(("exchange", "folder", "git_dir"), Path("/nowhere"))
        plan = plan_launch(
            PROFILES[agent],
            role=role,
            prompt="Go",
            conversation=None,
            allowed=[],
            wavedeck="w",
            **places,
            **confined,
        )
        assert "" not in plan.argv
        return " ".join([*plan.argv, *plan.env.values(), *plan.files.values()])

    assert not any(words in told() for words in PROMPTS_OFF)
    assert any(words in told(confined=True) for words in PROMPTS_OFF)
    assert "sandbox_workspace_write" not in told(confined=True)


def test_it_has_the_users_settings_but_no_history_login_or_foreign_token(user):
    hooks = [{"command": f"python3 {script}"} for script in ("~/.claude/hooks/lint.py", "~/bin/ding.py")]
    settings = {
        "model": "opus",
        "env": {"ANTHROPIC_AUTH_TOKEN": KEY, "GH_TOKEN": "SECRET-1"},
        "hooks": {"Stop": [{"hooks": hooks}]},
        "statusLine": {"command": "not-installed --short"},
    }
    original = user.write("../.claude/settings.json", json.dumps(settings))
    for name in (
        ".claude/history.jsonl",
        ".claude/.credentials.json",
        ".claude.json",
        "dots/other",
        "bin/ding.py",
    ):
        user.write(f"../{name}", "SECRET-2")
    user.write("../.claude/hooks/lint.py", "")
    user.write("../dots/rules.md", "Be brief.")
    user.write("../dots/ship.md", "Ship it.")
    (user.home / ".claude/CLAUDE.md").symlink_to("../dots/rules.md")
    (user.home / ".claude/commands").mkdir()
    (user.home / ".claude/commands/ship.md").symlink_to("../../dots/ship.md")
    (user.home / ".claude/commands/all").symlink_to(user.home)
    user.write("CLAUDE.local.md", "Use port 9.")
    user.write(".claude/settings.local.json", '{"model": "by a ticket"}')
    user.git("add", "-f", ".claude")
    user.env |= {"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": "SECRET-3", "AWS_SECRET_ACCESS_KEY": "SECRET-4"}
    everything = "env; find ~ -type f -exec cat {} +"

    seen = inside(user, f"{everything}; cat ~/.claude/commands/ship.md", PROFILES["claude"])
    assert all(words in seen for words in ("opus", "lint.py", "Be brief.", "Ship it.", "Use port 9.", KEY))
    assert not any(words in seen for words in ("SECRET", "ding.py", "not-installed", "by a ticket"))
    assert KEY not in inside(user, everything) + inside(user, everything, PROFILES["codex"])
    inside(
        user, "cd ~/.claude; echo >settings.json; echo >CLAUDE.md; echo >commands/ship.md", PROFILES["claude"]
    )
    assert json.loads(original.read_text()) == settings
    assert user.read("../dots/rules.md") + user.read("../dots/ship.md") == "Be brief.Ship it."


def test_only_its_models_endpoint_is_opened_and_a_clouds_keys_only_when_used(user):
    user.write(
        "../elsewhere/config.toml",
        '[model_providers.own]\nbase_url = "http://10.1.2.3:8000/v1"\nenv_key = "OWN_KEY"\n'
        '[mcp_servers.db]\nurl = "http://localhost:5432"\n',
    )
    env = user.env | {"CODEX_HOME": f"{user.home}/elsewhere", "OWN_KEY": "k", "AWS_REGION": "eu-west-1"}
    codex = AgentSetup(PROFILES["codex"], env, user.root)
    assert {(host, port) for host, port in codex.endpoints if port != 443} == {("10.1.2.3", 8000)}
    assert codex.variables == {"OWN_KEY": "k"}
    assert "mcp_servers" not in codex.tables[".codex/config.toml"]
    claude = AgentSetup(PROFILES["claude"], env | {"CLAUDE_CODE_USE_BEDROCK": "1"}, user.root)
    assert ("bedrock-runtime.eu-west-1.amazonaws.com", 443) in claude.endpoints


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("GEMINI_API_KEY=\nDB_PASSWORD=mauve\n", None),
        ("UNSET=\nGEMINI_API_KEY=k\n", "k"),
        ("GEMINI_API_KEY= # Yours\n", None),
        ("export GEMINI_API_KEY = k#1 # Mine\n", "k#1"),
        ('GEMINI_API_KEY="two words" # Mine\n', "two words"),
        ("GEMINI_API_KEY='#k'\n", "#k"),
        ('GEMINI_API_KEY=""\n', None),
    ],
)
def test_a_variable_in_a_dotenv_file_has_its_own_whole_value(user, text, key):
    user.write("../.gemini/.env", text)
    assert AgentSetup(PROFILES["gemini"], user.env, user.root).variables.get("GEMINI_API_KEY") == key


LOCAL_MODEL = '[model_providers.own]\nbase_url = "http://localhost:1/v1"\n'


@pytest.mark.parametrize(
    ("agent", "env", "files", "advice"),
    [
        (
            "claude",
            {"ANTHROPIC_BASE_URL": "http://a"},
            {".claude/.credentials.json": "{}"},
            "wavedeck login claude",
        ),
        ("claude", {"CLAUDE_CODE_OAUTH_TOKEN": "t"}, {}, ""),
        ("claude", {}, {".claude/settings.json": '{"apiKeyHelper": "cat ~/key"}'}, ""),
        ("claude", {}, {".claude/settings.json": '{\n"a" 1}'}, "settings.json cannot be read, at line 2"),
        ("claude", {"CLAUDE_CODE_USE_BEDROCK": "1"}, {".aws/config": ""}, 'read = ["~/.aws"]'),
        ("claude", {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_SECRET_ACCESS_KEY": "s"}, {".aws/config": ""}, ""),
        ("codex", {}, {".codex/config.toml": LOCAL_MODEL}, ""),
        ("codex", {}, {".codex/config.toml": LOCAL_MODEL + 'env_key = "OWN_KEY"'}, "OWN_KEY"),
        ("gemini", {}, {".gemini/.env": "GEMINI_API_KEY=k"}, ""),
        (
            "opencode",
            {},
            {".config/opencode/opencode.jsonc": '{"model": "opencode/free", // A remark\n}'},
            "",
        ),
        (
            "opencode",
            {},
            {".config/opencode/opencode.jsonc": '{"a": [1, /**/ 2 /**/], "model": "opencode/free", /**/}'},
            "",
        ),
        ("aider", {}, {".aider.conf.yml": "model: ollama/qwen"}, ""),
        ("aider", {"GH_TOKEN": "t"}, {}, "Set OPENAI_API_KEY"),
    ],
)
def test_a_run_is_refused_only_if_the_agent_could_not_work(user, agent, env, files, advice):
    for name, text in files.items():
        user.write(f"../{name}", text)
    faults = list(login_faults(Config(Project.find(user.root), user.env | env), [agent]))
    assert [advice in fault for fault in faults] == [True] * bool(advice)


@pytest.mark.parametrize(
    ("way", "renewal"),
    [
        ("file", "echo second-token > auth.json"),
        ("link", 'real=$(readlink auth.json); echo second-token > "$real.new"; mv "$real.new" "$real"'),
    ],
)
def test_all_sandboxes_share_the_one_login_and_nothing_else(user, way, renewal):
    need_sandbox()
    script = (
        'test -z "$OPENAI_API_KEY" && cd ~/.codex && echo first-token > new && mv new auth.json && touch log'
    )
    table = {"like": "codex", "command": ["sh"], "sandbox": {"login": ["-c", script], "login_shared_as": way}}
    mine = load_profiles({"mine": table}, user.home)["mine"]
    user.env["OPENAI_API_KEY"] = KEY

    def run(argv, env):
        return subprocess.run(argv, env=env, stdin=subprocess.DEVNULL).returncode

    with pytest.raises(Refusal, match="did not sign in"):
        sign_in(mine, SandboxSettings(), user.env, user.root, lambda argv, env: 1)
    sign_in(mine, SandboxSettings(), user.env, user.root, run)
    assert inside(user, f"cd ~/.codex; cat auth.json; {renewal}; touch mark", mine) == "first-token"
    assert inside(user, "cd ~/.codex; cat auth.json; ls mark log", PROFILES["codex"], "T-2") == "second-token"
    assert inside(user, "cat ~/.codex/auth.json") == ""
    assert len([file for file in user.home.rglob("auth.json") if file.is_file() and file.stat().st_size]) == 1


def test_signing_in_has_a_terminal_of_its_own(user):
    need_sandbox()
    script = 'read code; echo "$code $(stat -Lc %T /dev/stdin)" > ~/.codex/auth.json'
    login = json.dumps(["-c", script])
    user.write("../.config/wavedeck/config.toml", f'[agents.codex]\ncommand = "sh"\nsandbox.login = {login}')
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"pasted\n")
    program = Path(sys.executable).with_name("wavedeck")
    subprocess.run(
        [program, "login", "codex"], cwd=user.home, env=user.env, stdin=terminal, check=True, timeout=60
    )
    code, number = user.read("../.local/state/wavedeck/logins/codex/.codex/auth.json").split()
    assert code == "pasted"
    assert int(number, 16) != os.minor(os.fstat(terminal).st_rdev)
    os.close(keyboard), os.close(terminal)


def test_forged_refusals_are_bounded_and_are_only_host_names():
    hosts = [
        ("a b\x1b[2J", 1),
        ("a.test", "1"),
        ("a.test", 0),
        *((f"h{n // 2}.test", 443) for n in range(999)),
    ]
    log = HookLog()
    for host, port in hosts:
        log.feed(json.dumps({"hook_event_name": "HostRefused", "host": host, "port": port}).encode() + b"\n")
    assert log.refused == [(f"h{n}.test", 443) for n in range(MAX_REFUSALS)]


STAND_IN = """#!/bin/sh
printf 'Run the tests? [y/n] '; read answer
for host in noisy.invalid wanted.invalid wanted.invalid; do
  python3 -c "import urllib.request as r; r.urlopen('http://$host/')" 2>/dev/null
done
echo "$answer $MY_KEY $(grep -c 'in a sandbox' "$WAVEDECK_PROMPT_FILE")" > T-1.out
wavedeck report done; read rest
"""


def test_a_program_of_the_users_own_lands_a_ticket_with_its_key_and_no_question(repo):
    need_sandbox()
    repo.epic({"T-1": []}).write("../agent", STAND_IN)
    repo.write(
        ".wavedeck/config.toml",
        'template = "chore"\n[agent]\nuse = "mine"\n'
        f'[agents.mine]\ncommand = ["{repo.home}/agent", "{{prompt}}"]\n'
        '[agents.mine.sandbox]\nkeys = "MY_KEY"\nquiet_hosts = "noisy.*"\n'
        """[sandbox]\nuse = true\nnetwork = "none"\n[gates]\nsetup = ['test -z "$MY_KEY"']\n"""
        """check = ['test -z "$MY_KEY"']\n""",
    )
    repo.commit()
    repo.env["MY_KEY"] = "mine"
    repo.run("--auto")

    assert repo.git("show", "main:T-1.out") == "y mine 1"
    thread = repo.wavedeck("events").stdout
    assert thread.count("The sandbox refused") == thread.count("refused wanted.invalid:80") == 1
