"""Reads as much of a Makefile or justfile as tells what a target runs."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

ASSIGNMENT = re.compile(r"(?:(?:export|override|define|alias) +)*([\w.-]+) *(?:[:?+!]{0,2}=(.*)|$)")
INCLUDE = re.compile(r"(?:-?include|sinclude|import\??) +(.*)")
RULE = re.compile(r"([^:#]+?)::?(?!=)([^;]*)(?:;(.*))?")
CONDITIONAL = re.compile(r"(?:ifn?eq|ifn?def|else|endif)\b")


@dataclass
class Recipes:
    just: bool
    needs: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    lines: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    variables: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    directives: list[str] = field(default_factory=list)  # They bear on every target.

    def read(self, lines: list[str]) -> list[str]:
        """Returns the files that it includes."""
        targets: list[str] = []
        included, defining = [], ""
        for line in "\n".join(lines).replace("\\\n", " ").split("\n"):
            text = " ".join(line.split())
            if not text or text.startswith("#"):
                continue
            if defining:
                self.variables[defining].append(text)
                defining = "" if text == "endef" else defining
            elif targets and line.startswith((" ", "\t") if self.just else "\t"):
                for target in targets:
                    self.lines[target].append(text)
            elif CONDITIONAL.match(text) or (self.just and text.startswith("set ")):
                self.directives.append(text)
            elif found := INCLUDE.fullmatch(text):
                included += [name.strip("'\"") for name in found[1].split()]
            elif found := ASSIGNMENT.fullmatch(text):
                self.variables[found[1]].append((found[2] or "").strip())
                defining, targets = found[1] if text.startswith("define ") else "", []
                if text.startswith("export ") or found[1] in ("SHELL", ".SHELLFLAGS", "MAKEFLAGS", "PATH"):
                    self.directives.append(text)
            elif found := RULE.fullmatch(text.partition(" #")[0]):
                targets = found[1].lstrip("@").split()[: 1 if self.just else 100]
                for target in targets:
                    self.needs[target] += found[2].split()
                    self.lines[target] += filter(None, [found[3]])
                if targets in ([".IGNORE"], [".ONESHELL"]):
                    self.directives.append(text)
        return included

    def default(self) -> list[str]:
        named = self.variables.get(".DEFAULT_GOAL", [])[-1:]
        return named or [name for name in self.needs if not name.startswith(".") and "%" not in name][:1]

    def expand(self, text: str, used: set[str]) -> str:
        """Notes the variables that it draws on."""

        def value(found: re.Match[str]) -> str:
            name = found[1] or found[2]
            if name in self.variables:
                used.add(name)
                return " ".join(self.variables[name])[:2000]
            return "make" if name == "MAKE" else found[0]

        for _ in range(4):
            text = re.sub(r"\$[({](?:call )?([\w.-]+)[)},:]|\{\{ *([\w-]+) *\}\}", value, text)[:4000]
        return text
