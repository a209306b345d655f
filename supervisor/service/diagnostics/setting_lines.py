"""Says where a key of [gates] is set, for advice that names the line to change."""

import re
from pathlib import Path
from typing import Any

from ...toml_files import read_toml
from ..project.config import Config


def gate_setting(config: Config, key: str) -> tuple[Path, Any]:
    """The file that has the last word on the key, and the value as it stands there."""
    for path in filter(Path.exists, reversed(config.project.settings_files)):
        gates = read_toml(path).get("gates")
        if isinstance(gates, dict) and key in gates:
            return path, gates[key]
    return config.project.config, None


def place_of(config: Config, key: str) -> str:
    path, value = gate_setting(config, key)
    lines = [] if value is None else path.read_text(encoding="utf-8-sig").split("\n")
    sets = re.compile(rf"""\s*(?:gates\s*(?:\.|=\s*\{{.*)\s*)?["']?{key}["']?\s*=""")
    number = next((number for number, line in enumerate(lines, 1) if sets.match(line)), None)
    root = config.project.root
    return f"{path.relative_to(root) if path.is_relative_to(root) else path}{f':{number}' if number else ''}"
