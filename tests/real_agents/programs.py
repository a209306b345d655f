"""Fresh installs of the real agent programs, and a scratch HOME that points each at the scripted model."""

import ctypes
import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

from tests.agents.captures import PROFILES

from .dialects import AIDER_MODEL

NPM = {
    "claude": "@anthropic-ai/claude-code",
    "codex": "@openai/codex",
    "gemini": "@google/gemini-cli",
    "opencode": "opencode-ai",
}
NEWEST = bool(os.environ.get("AGENTS_NEWEST"))
FOLDER = Path(os.environ.get("AGENTS_FOLDER") or Path(sys.prefix, "agents-newest" if NEWEST else "agents"))
# Other releases to use, as in AGENTS_VERSIONS="codex@0.145.0 aider@0.82.3". Each has a folder of that name.
RELEASES = os.environ.get("AGENTS_VERSIONS", "").split()
QWEN = FOLDER / "generic/node_modules/.bin/qwen"  # It is run under the generic profile.
KEY = "sk-dummy-key-for-the-scripted-model"
CLONE_NEWUSER, CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x10000000, 0x40000000, 0x8914, 1


def install():
    """Installs the versions that the profiles were tried on, or with AGENTS_NEWEST=1 the newest."""
    packages = [
        f"{package}@{'latest' if NEWEST else PROFILES[name].tried_on}" for name, package in NPM.items()
    ]
    packages.append("aider-chat" if NEWEST else f"aider-chat=={PROFILES['aider'].tried_on}")
    receipt = FOLDER / "installed"
    if NEWEST or not receipt.exists() or receipt.read_text().split() != packages:
        subprocess.run(["npm", "install", "--prefix", FOLDER / "npm", "node@22", *packages[:-1]], check=True)
        subprocess.run([sys.executable, "-m", "venv", FOLDER / "aider"], check=True)
        subprocess.run(
            [FOLDER / "aider/bin/pip", "install", "--quiet", "--upgrade", packages[-1]], check=True
        )
        receipt.write_text("\n".join(packages))
    if NEWEST or not QWEN.exists():
        qwen = f"@qwen-code/qwen-code@{'latest' if NEWEST else '0.35.1'}"
        subprocess.run(["npm", "install", "--prefix", FOLDER / "generic", qwen], check=True)
    for release in RELEASES:
        name, _, version = release.partition("@")
        if (release_folder(release) / name).exists():
            continue
        if name == "aider":
            subprocess.run([sys.executable, "-m", "venv", FOLDER / release], check=True)
            subprocess.run([FOLDER / release / "bin/pip", "install", f"aider-chat=={version}"], check=True)
        else:
            subprocess.run(
                ["npm", "install", "--prefix", FOLDER / release, f"{NPM[name]}@{version}"], check=True
            )


def release_folder(release):
    return FOLDER / release / ("bin" if release.startswith("aider@") else "node_modules/.bin")


def leave_the_network():
    """Gives this process, and all that it starts, loopback alone. Says whether the system let it."""
    if sys.platform != "linux":
        return False
    user, group = os.getuid(), os.getgid()
    if ctypes.CDLL(None).unshare(CLONE_NEWNET | (CLONE_NEWUSER if user else 0)):
        return False
    if user:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    return True


def settle_in(home, url, trusted=()):
    """Makes `home` that of a person who has set each program up, and returns their whole environment."""
    onboarded = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY[-20:]]}}
    onboarded["projects"] = {str(folder): {"hasTrustDialogAccepted": True} for folder in trusted}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {"model": {"name": "Model"}},
    }
    files = {
        ".claude.json": onboarded,
        ".codex/config.toml": 'model_provider = "scripted"\ncheck_for_update_on_startup = false\n'
        f'[model_providers.scripted]\nname = "Scripted"\nbase_url = "{url}/v1"\nenv_key = "OPENAI_API_KEY"\n',
        ".gemini/settings.json": {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
        },
        ".config/opencode/opencode.json": {
            "model": "scripted/model",
            "autoupdate": False,
            "provider": {"scripted": provider},
        },
        ".aider.conf.yml": {"model": f"openai/{AIDER_MODEL}", "edit-format": "diff", "map-tokens": 0},
        ".aider.model.metadata.json": {
            f"openai/{AIDER_MODEL}": {
                "litellm_provider": "openai",
                "mode": "chat",
                "max_input_tokens": 200_000,
            }
        },
    }
    for name, content in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(content if isinstance(content, str) else json.dumps(content))
    folders = [FOLDER / "npm/node_modules/.bin", Path(sys.executable).parent, FOLDER / "aider/bin"]
    for release in RELEASES:  # Python must still be this one, so aider's come after it.
        folders.insert(-1 if release.startswith("aider@") else 0, release_folder(release))
    # Codex's own sandbox needs links that it does not make in a HOME under the temporary folder.
    (temporary := home / "tmp").mkdir(exist_ok=True)
    return {
        "TMPDIR": str(temporary),
        "PATH": os.pathsep.join(map(str, [*folders, os.environ["PATH"]])),
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "TERM": "xterm-256color",
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "OPENAI_API_BASE": f"{url}/v1",
        "OPENAI_API_KEY": KEY,
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_API_KEY": KEY,
        "npm_config_offline": "true",  # Or OpenCode spends a minute trying to fetch packages.
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
    }
