"""Fresh installs of the programs that speak ACP, and how each is pointed at the scripted model."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.agents.captures import PROFILES

from .programs import FOLDER, KEY, NEWEST

ACP_AGENTS = ["copilot", "cline", "kilo", "qwen", "kimi", "vibe", "goose"]
HERE = FOLDER / "acp"  # They need a newer Node and a newer Python than the others.
NPM = {
    "copilot": "@github/copilot",
    "cline": "cline",
    "kilo": "@kilocode/cli",
    "qwen": "@qwen-code/qwen-code",
    "kimi": "@moonshot-ai/kimi-code",
}
GOOSE = "@aaif/goose@0.20.1"  # It brings the goose that the profile was tried on.
MODEL, OTHER_MODEL = "gpt-4o", "gpt-4.1"


def install_acp_agents():
    packages = [f"{it}@{'latest' if NEWEST else PROFILES[name].tried_on}" for name, it in NPM.items()]
    packages += [GOOSE, "mistral-vibe" if NEWEST else f"mistral-vibe=={PROFILES['vibe'].tried_on}"]
    receipt = HERE / "installed"
    if NEWEST or not receipt.exists() or receipt.read_text().split() != packages:
        subprocess.run(["npm", "install", "--prefix", HERE / "npm", "node@24", *packages[:-1]], check=True)
        if python := python_for_vibe():
            subprocess.run([python, "-m", "venv", HERE / "vibe"], check=True)
            subprocess.run([HERE / "vibe/bin/pip", "install", "-q", "--upgrade", packages[-1]], check=True)
            receipt.write_text("\n".join(packages))


def python_for_vibe():
    """One of 3.12 or later, from conda-forge if need be."""
    if sys.version_info >= (3, 12):
        return sys.executable
    if shutil.which("python3.12") and not subprocess.run(["python3.12", "-V"]).returncode:
        return "python3.12"
    if not (own := HERE / "python/bin/python").exists() and shutil.which("micromamba"):
        subprocess.run(
            ["micromamba", "create", "-yq", "-p", HERE / "python", "-c", "conda-forge", "python=3.12"]
        )
    return own if own.exists() else None


def users_settings(agent, url):
    """The files and the variables of a person who has set it up."""
    base, models = f"{url}/v1", (MODEL, OTHER_MODEL)
    if agent == "copilot":
        names = {"PROVIDER_BASE_URL": base, "PROVIDER_API_KEY": KEY, "MODEL": MODEL, "OFFLINE": "true"}
        return {".copilot/settings.json": {"theme": "dim"}}, {f"COPILOT_{k}": v for k, v in names.items()}
    if agent == "cline":
        settings = {"provider": "openai-compatible", "apiKey": KEY, "model": MODEL, "baseUrl": base}
        entry = {"settings": settings, "updatedAt": "2027-01-01T00:00:00.000Z", "tokenSource": "manual"}
        table = {
            "version": 1,
            "lastUsedProvider": "openai-compatible",
            "providers": {"openai-compatible": entry},
        }
        return {".cline/data/settings/providers.json": table}, {
            "CLINE_API_KEY": KEY,
            "CLINE_PROVIDER": "openai-compatible",
        }
    if agent == "kilo":
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": base, "apiKey": KEY},
            "models": {name: {"cost": {"input": 2.5, "output": 10, "cache_read": 1.25}} for name in models},
        }
        table = {
            "$schema": "https://app.kilo.ai/config.json",
            "model": f"scripted/{MODEL}",
            "provider": {"scripted": provider},
        }
        table["permission"] = {"bash": "allow"}  # Kilo adds this itself, the first time that it starts.
        return {".config/kilo/kilo.json": table}, {"KILO_DISABLE_MODELS_FETCH": "1"}
    if agent == "qwen":
        table = {"$version": 4, "security": {"auth": {"selectedType": "openai"}}}
        # Each of these would take a reply of the script.
        table |= {"ui": {"enableFollowupSuggestions": False}, "memory": {"enableManagedAutoMemory": False}}
        return {".qwen/settings.json": table}, {"OPENAI_BASE_URL": base, "OPENAI_MODEL": MODEL}
    if agent == "kimi":
        text = f'default_model = "{MODEL}"\n[providers.p]\ntype = "openai"\n'
        text += f'base_url = "{base}"\napi_key = "{KEY}"\n'
        for name in models:
            text += f'[models."{name}"]\nprovider = "p"\nmodel = "{name}"\nmax_context_size = 200000\n'
        return {".kimi-code/config.toml": text}, {}
    if agent == "vibe":
        text = f'active_model = "{MODEL}"\n[[providers]]\nname = "p"\napi_base = "{base}"\n'
        text += 'api_key_env_var = "OPENAI_API_KEY"\n'
        for name in models:
            text += f'[[models]]\nname = "{name}"\nalias = "{name}"\nprovider = "p"\n'
            text += "input_price = 2.5\noutput_price = 10\n"
        return {".vibe/config.toml": text}, {}
    text = f"GOOSE_PROVIDER: openai\nGOOSE_MODEL: {MODEL}\nOPENAI_HOST: {url}\n"
    return {".config/goose/config.yaml": text}, {"GOOSE_DISABLE_KEYRING": "1"}


def set_agent_up(agent, repo, url):
    """Returns the paths of its settings."""
    if agent == "vibe" and not (HERE / "vibe").exists():
        pytest.skip("Mistral Vibe needs python3.12, or micromamba to get it")
    files, env = users_settings(agent, url)
    for name, content in files.items():
        repo.write(f"../{name}", content if isinstance(content, str) else json.dumps(content, indent=2))
    folders = [HERE / "npm/node_modules/.bin", repo.env["PATH"], HERE / "vibe/bin"]
    repo.env |= {**env, "PATH": os.pathsep.join(map(str, folders))}
    return [repo.home / name for name in files]
