"""Says where a key of [gates] is set, for advice that names the line to change."""

import re
from pathlib import Path
from typing import Any

from ...toml_files import read_toml
from ..project.base_source import CONFIG
from ..project.config import Config


def gate_setting(config: Config, key: str) -> tuple[Path, Any]:
    """The file that has the last word on the key, and the value as it stands there."""
    for path in filter(Path.exists, reversed(config.files)):
        gates = read_toml(path).get("gates")
        if isinstance(gates, dict) and key in gates:
            return path, gates[key]
    return config.file, None


def place_of(config: Config, key: str) -> str:
    path, value = gate_setting(config, key)
    lines = [] if value is None else path.read_text(encoding="utf-8-sig").split("\n")
    sets = re.compile(rf"""\s*(?:gates\s*(?:\.|=\s*\{{.*)\s*)?["']?{key}["']?\s*=""")
    number = next((number for number, line in enumerate(lines, 1) if sets.match(line)), None)
    name = CONFIG if path == config.file else path
    return f"{name}:{number}" if number else str(name)
