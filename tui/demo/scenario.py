"""Reads `scenario.toml`: the demo's tickets, and the files that each of them adds."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

SCRIPT = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
COMMENT: dict[str, str] = SCRIPT["comment"]
CHECK = ["-S", "-B", "-m", "unittest", "-q"]  # Python's arguments.


@dataclass(frozen=True)
class ScriptedTicket:
    title: str
    type: str
    body: str
    module: str
    code: str
    cases: dict[str, list[str]]
    blocked_by: list[str] = field(default_factory=list)
    template: str = ""
    quirk: str = ""
    slip: list[str] = field(default_factory=list)

    @property
    def source_file(self) -> Path:
        return Path(f"shop/{self.module}.py")

    @property
    def test_file(self) -> Path:
        return Path(f"tests/test_{self.module}.py")

    @property
    def first_attempt(self) -> str:
        return self.code.replace(self.slip[1], self.slip[0]) if self.slip else self.code

    @property
    def tests(self) -> str:
        cases = "".join(
            f"\n    def test_{name}(self):\n        self.assertEqual({self.module}.{call}, {expected})\n"
            for name, (call, expected) in self.cases.items()
        )
        imports = f"import unittest\n\nfrom shop import {self.module}\n"
        return f"{imports}\n\nclass {self.module.title()}(unittest.TestCase):{cases}"


TICKETS = {name: ScriptedTicket(**table) for name, table in SCRIPT["tickets"].items()}
