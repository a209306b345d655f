"""Programs that no rule for reading screens was written for, and how each is pointed at the scripted model.

Once a rule has been written with one of them in view, it measures nothing: put another in its place.
"""

import json
import subprocess
from dataclasses import dataclass, field

from .programs import FOLDER, KEY

OTHERS = FOLDER / "others"
NPM = [
    "@aaif/goose@0.20.1",
    "@moonshot-ai/kimi-code@2.12.0",
    "@kilocode/cli@7.7.7",
    "enquirer@2.4.1",
    "prompts@2.4.2",
]
PYTHON = {
    "fast-agent": ["fast-agent-mcp==0.10.48"],
    "openhands": ["openhands==1.16.0"],
    "prompts": ["questionary==2.1.1", "simple-term-menu==1.6.6", "rich==15.0.0"],
}
MODULES = OTHERS / "npm/node_modules"
LLM = {"model": "openai/gpt-4.1", "api_key": KEY, "base_url": "$URL/v1", "usage_id": "agent"}


@dataclass
class Agent:
    """`$URL` is the scripted model's."""

    command: list
    ready: str  # On its screen once it takes a message.
    approve: tuple[str, ...] = ()  # With no keys for that, it does not ask.
    env: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    trust: str = ""  # In a dialog at its start, which Enter closes.


AGENTS = {
    "goose": Agent(
        [MODULES / "@aaif/goose-binary-linux-x64/bin/goose", "session"],
        ready="goose is ready",
        approve=("Enter",),
        env={
            "GOOSE_PROVIDER": "openai",
            "GOOSE_MODEL": "gpt-4.1",
            "GOOSE_MODE": "approve",
            "GOOSE_DISABLE_KEYRING": "1",
            "GOOSE_TELEMETRY_ENABLED": "false",
            "OPENAI_HOST": "$URL",
        },
    ),
    "kimi-code": Agent(
        [MODULES / ".bin/kimi"],
        ready="context",
        approve=("Enter",),
        files={
            ".kimi-code/config.toml": 'default_model = "m"\n'
            f'[providers.p]\ntype = "openai"\nbase_url = "$URL/v1"\napi_key = "{KEY}"\n'
            '[models.m]\nprovider = "p"\nmodel = "gpt-4.1"\nmax_context_size = 200000\n'
        },
        trust="Trust this project",
    ),
    "kilo": Agent(
        [MODULES / ".bin/kilo"],
        ready="Ask anything",
        approve=("Enter",),
        env={
            "KILO_DISABLE_MODELS_FETCH": "1",
            "KILO_CONFIG": "$HOME/.config/opencode/opencode.json",
            "KILO_CONFIG_CONTENT": '{"permission": {"bash": "ask"}}',
        },
    ),
    "openhands": Agent(
        [OTHERS / "openhands/bin/openhands"],
        ready="Type your message",
        approve=("Enter",),
        files={".openhands/agent_settings.json": json.dumps({"kind": "Agent", "tools": [], "llm": LLM})},
    ),
    "fast-agent": Agent(
        [OTHERS / "fast-agent/bin/fast-agent", "go", "-x", "--model", "generic.gpt-4.1"],
        ready="❯",
        env={"GENERIC_BASE_URL": "$URL/v1", "GENERIC_API_KEY": KEY},
    ),
}

# Each library's own default look for each kind of question. `ask` is a call that returns once it is answered.
PYTHON_SCRIPT = """import time
{imports}
COLOURS = ["Red", "Green", "Blue"]
for number, ask in enumerate([{asks}]):
    open(f"asking-{{number}}", "w")
    ask()
    open(f"answered-{{number}}", "w")
    print("Mixing the paint")
    while not __import__("os").path.exists(f"go-{{number}}"):
        time.sleep(0.1)
"""
NODE_SCRIPT = """const fs = require("fs"), library = require({library});
const COLOURS = ["Red", "Green", "Blue"];
(async () => {{
  for (const [number, question] of [{asks}].entries()) {{
    fs.writeFileSync(`asking-${{number}}`, "");
    await library.prompt({{name: "answer", ...question}});
    fs.writeFileSync(`answered-${{number}}`, "");
    console.log("Mixing the paint");
    while (!fs.existsSync(`go-${{number}}`)) await new Promise((wake) => setTimeout(wake, 100));
  }}
}})();
"""


def _python(imports, **asks):
    script = PYTHON_SCRIPT.format(imports=imports, asks=", ".join(f"lambda: {ask}" for ask in asks.values()))
    return [OTHERS / "prompts/bin/python", "-c", script], list(asks)


def _node(library, **asks):
    script = NODE_SCRIPT.format(library=json.dumps(str(MODULES / library)), asks=", ".join(asks.values()))
    return ["node", "-e", script], list(asks)


LIBRARIES = {
    "questionary": _python(
        "import questionary as q",
        confirm='q.confirm("Overwrite the file?").ask()',
        select='q.select("Which colour?", COLOURS).ask()',
        several='q.checkbox("Select the colours", COLOURS).ask()',
        text='q.text("Name of the project").ask()',
    ),
    "rich": _python(
        "from rich.prompt import Confirm, Prompt",
        confirm='Confirm.ask("Overwrite the file?")',
        select='Prompt.ask("Which colour?", choices=COLOURS, default="Red")',
        text='Prompt.ask("Name of the project")',
    ),
    "simple-term-menu": _python(
        "from simple_term_menu import TerminalMenu as Menu",
        confirm='Menu(["Yes", "No"], title="Overwrite the file?").show()',
        select='Menu(COLOURS, title="Which colour?").show()',
        several='Menu(COLOURS, title="Select the colours", multi_select=True).show()',
    ),
    "enquirer": _node(
        "enquirer",
        confirm='{type: "confirm", message: "Overwrite the file?"}',
        select='{type: "select", message: "Which colour?", choices: [...COLOURS]}',
        several='{type: "multiselect", message: "Select the colours", choices: [...COLOURS]}',
        text='{type: "input", message: "Name of the project"}',
    ),
    "prompts": _node(
        "prompts",
        confirm='{type: "confirm", message: "Overwrite the file?"}',
        select='{type: "select", message: "Which colour?", choices: COLOURS}',
        several='{type: "multiselect", message: "Select the colours", choices: COLOURS}',
        text='{type: "text", message: "Name of the project"}',
    ),
}


def install_others():
    """It needs uv, since these programs want Python 3.12."""
    if not MODULES.exists():
        subprocess.run(["npm", "install", "--prefix", OTHERS / "npm", *NPM], check=True)
    for name, packages in PYTHON.items():
        if not (folder := OTHERS / name).exists():
            subprocess.run(["uv", "venv", "--python", "3.12", folder], check=True)
            subprocess.run(["uv", "pip", "install", "--python", folder / "bin/python", *packages], check=True)
